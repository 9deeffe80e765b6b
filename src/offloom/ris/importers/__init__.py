"""Instances from channel files and task tables."""
