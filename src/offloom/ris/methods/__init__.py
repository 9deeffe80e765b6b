"""Every way to make a plan: baselines, exact solvers, learned policies and the planner."""
