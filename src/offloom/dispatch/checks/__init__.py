"""The constraints that a plan breaks, and explanations in words."""
