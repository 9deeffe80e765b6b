"""Profiling workflows and running their plans on Dask workers."""
