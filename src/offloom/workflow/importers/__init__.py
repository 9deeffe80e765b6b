"""Workflow files and tracks from other tools."""
