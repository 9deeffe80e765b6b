"""Comparisons of methods on identical cases."""
