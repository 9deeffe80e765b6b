"""The largest instance that offloom takes."""

MAX_NODES = 1_000
MAX_TASKS = 50_000
MAX_DEPENDENCIES = 500_000
MAX_TASK_NODE_PAIRS = 10_000_000
MAX_READINGS = 1_000_000
MAX_SAMPLES = 200
MAX_JOBS = 200_000
"""Tasks, with those of a stream counted once for each frame that a plan lists."""
MAX_TRANSFERS = 2_000_000
MAX_ROUTE_HOPS = 20_000_000
"""The routes that a plan could use, times the hops of the longest."""
