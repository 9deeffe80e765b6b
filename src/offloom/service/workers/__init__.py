"""The processes that solve requests."""
