"""The process that speaks HTTP: routes, access, limits and metrics."""
