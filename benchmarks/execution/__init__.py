"""Plans run for real, on hosts in network namespaces."""
