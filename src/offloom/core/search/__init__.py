"""What searches share: time limits, random numbers and a plan to start from."""
