"""The client's side of a Dask cluster: starting or joining it, and sending it code."""
