"""Generated instances, the example, and the plans that warm up a server."""
