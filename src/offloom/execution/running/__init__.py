"""Running a plan, and planning again when the machines change."""
