"""Workflow files of other tools. Each format has a reader, which returns a `graph.Graph`.

`importers/files.py` tells the format from the content, and calls the reader.
"""
