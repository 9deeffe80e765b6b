"""Dispatch instances from users' files."""
