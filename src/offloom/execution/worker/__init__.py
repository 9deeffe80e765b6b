"""The code that runs inside each Dask worker.

It is sent there by value, so a robot needs Dask and not offloom. It imports nothing else of ours.
"""
