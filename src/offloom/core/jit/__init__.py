"""Compiling kernels with Numba, and caching them."""
