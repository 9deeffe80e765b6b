"""How far workflow methods overrun a time limit: `python -m benchmarks.workflow_limits`.

The instances are as large as the limits allow, each in another direction.
"""

import logging
import sys
from contextlib import suppress

import numpy as np

import offloom
from benchmarks.harness import duration, machine, print_table, timed
from tests.workflow.cases import CLASSIC

LIMITS_S = (0.05, 0.6, 3.0)


def site(tasks, nodes, workflows=1, parents=0, cores=1, islands=1, kind="fair_cost"):
    """Servers on one switch an island, and random graphs whose last tasks are pinned."""
    rng, size = np.random.default_rng(0), tasks // workflows
    flows = []
    for flow in range(workflows):
        listed = [
            {"id": str(task), "cycles": cycles, "output_bits": 1e5}
            for task, cycles in enumerate(rng.uniform(1e8, 1e10, size).tolist())
        ]
        if islands > 1:
            listed[-1]["pin"] = ["0"]
        arcs = [
            {"from": str(parent), "to": str(child)}
            for child in range(1, size if parents else 0)
            for parent in np.unique(rng.integers(child, size=parents)).tolist()
        ]
        timing = {"release_s": rng.uniform(0, workflows / nodes), "deadline_s": 5.0 * size}
        flows.append({"id": str(flow), "tasks": listed, "dependencies": arcs} | timing)
    return {
        "problem": "workflow",
        "objective": {"kind": kind},
        "nodes": [
            {"id": str(node), "cpu_hz": rng.uniform(1e9, 4e9), "cores": cores}
            for node in range(nodes)
        ],
        "links": [
            {"from": str(node), "to": str(node % islands), "rate_bps": 1e8}
            for node in range(islands, nodes)
        ],
        "workflows": flows,
    }


SHAPES = {
    "50,000 tasks, 10 parents each, 200 nodes": (50_000, 200, {"parents": 10, "kind": "makespan"}),
    "10,000 tasks, 50 parents each, 1,000 nodes": (10_000, 1_000, {"parents": 50}),
    "50,000 workflows, 200 nodes": (50_000, 200, {"workflows": 50_000}),
    "50,000 tasks, 2 nodes of 25,000 cores": (50_000, 2, {"cores": 25_000, "kind": "makespan"}),
    "50,000 tasks, 200 nodes on 2 islands": (50_000, 200, {"parents": 2, "islands": 2}),
    "30,000 workflows, 20 nodes": (30_000, 20, {"workflows": 30_000}),
    "30 tasks, 1,000 nodes": (30, 1_000, {"parents": 2}),
}


def overrun_s(instance, method, limit_s):
    def plan():
        with suppress(offloom.NoPlanError, offloom.InputError):
            offloom.plan(instance, method, time_limit_s=limit_s)

    return max(timed(plan)[1] - limit_s, 0)


def main():
    methods = sys.argv[1:] or ["planner", "exact", "heft", "greedy-shared", "random", "rmappo"]
    for method in methods:  # Loads the kernels.
        for instance in (CLASSIC, site(10, 3, parents=2)):
            offloom.plan(instance, method, time_limit_s=0.05)
            offloom.plan(instance, method)

    def rows(network):
        for name, (tasks, nodes, shape) in SHAPES.items():
            instance = offloom.load(site(tasks, nodes, **shape) | {"network": network})
            worst_s = [max(overrun_s(instance, m, limit) for limit in LIMITS_S) for m in methods]
            yield [name, *(duration(seconds) if seconds else "0" for seconds in worst_s)]

    print(machine())
    for network in ("independent", "shared"):
        title = (
            f"The longest overrun of limits of {', '.join(map(str, LIMITS_S))} s, {network} links"
        )
        print_table(title, ["instance", *(f"`{method}`" for method in methods)], rows(network))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main()
