"""The planner's search against the simulator: for shared links, streams, memory and begun work."""
