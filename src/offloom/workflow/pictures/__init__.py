"""The panels of a plan's picture."""
