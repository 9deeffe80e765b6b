"""Recorded tracks of robots and vehicles. Each format has a reader, which returns `Readings`.

`tracks/files.py` tells the format from the content, and calls the reader.
"""
