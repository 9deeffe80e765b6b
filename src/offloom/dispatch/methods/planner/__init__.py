"""The planner and its search."""
