"""Playing an instance through time: the world, and what a method sees of it at each release."""
