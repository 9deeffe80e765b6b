"""The game in which whole workflows take turns, which the shipped policies play."""
