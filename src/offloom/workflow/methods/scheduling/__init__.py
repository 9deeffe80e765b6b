"""List scheduling, which the baselines, the planner and the learners share."""
