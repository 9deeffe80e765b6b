"""Solvers of assignment and packing problems, which several methods share."""
