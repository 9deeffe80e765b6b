"""The names of columns that a comparison's tables keep for themselves."""

OWN_COLUMNS = ("method", "run", "case", "seed", "decision_ms", "error", "cases", "runs", "failed")

INTERVAL_SUFFIX = "_ci95"
"""Follows the name of a mean, in the name of the column with its 95% half-width."""
