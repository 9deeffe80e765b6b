"""A comparison's results, their statistics and their summary."""
