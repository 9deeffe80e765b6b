"""Playing the cases of a comparison, in any number of processes, and keeping their results."""
