"""Learners in PyTorch, and the runs that train them. Nothing here knows a problem."""
