"""The simulator of shared links against SimGrid, on the same flows over random wired networks.

    python -m benchmarks.workflow_simgrid

It needs Debian's python3-simgrid. Times are CPU times, the least of three runs, and leave out
loading an instance, starting SimGrid and building its platform. SimGrid runs its CM02 model with no
actors, so with no switches of thread. offloom's simulation also runs a task for each flow, traces
each route and scores the result; `check` also reads the plan, and works out its metrics.
"""

import sys
import time

import numpy as np

import offloom
from benchmarks.harness import duration, print_table, run_sections
from offloom.workflow.model.simulator.simulation import Simulation
from tests.workflow import wired

RUNS = 3
# Nodes, flows, flows a second, and how many leave together.
CASES = [
    *((20, count, 20, 1) for count in (200, 2_000, 20_000)),
    *((200, count, 200, 1) for count in (2_000, 20_000)),
    *((20, count, 20, 200) for count in (200, 2_000, 20_000)),
    *((200, count, 20, 200) for count in (2_000, 20_000)),
    *((20, count, 20, count) for count in (2_000, 5_000)),
]


def cpu_seconds(call):
    began_s = time.process_time()
    call()
    return time.process_time() - began_s


def compared(nodes, count, per_s, together):
    rng = np.random.default_rng(nodes)
    site = wired.random_network(rng, nodes)
    flows = wired.random_flows(rng, site, count, per_s, together)
    instance = offloom.load(wired.carrying(site, flows))
    plan = wired.fetching_plan(instance)
    document = {"schedule": plan.to_dict()["schedule"]}
    assert offloom.check(instance, document).ok

    def simulation_s():
        simulation = Simulation(instance.arrays, instance.conditions)
        return cpu_seconds(lambda: simulation.play_schedule(plan.schedule))

    ours_s = min(simulation_s() for _ in range(RUNS))
    check_s = min(cpu_seconds(lambda: offloom.check(instance, document)) for _ in range(RUNS))
    theirs, theirs_s = min((wired.in_simgrid(site, flows) for _ in range(RUNS)), key=lambda x: x[1])
    ours, leave_s = wired.arrivals_s(plan), np.array([flow[0] for flow in flows])
    at_once = np.arange(1, count + 1) - np.sort(ours).searchsorted(leave_s, "right")
    return (
        nodes,
        f"{count:,}",
        f"{at_once.max():,}",
        duration(theirs_s),
        duration(ours_s),
        duration(ours_s / count),
        f"{theirs_s / ours_s:.1f}",
        duration(check_s),
        f"{theirs_s / check_s:.1f}",
        f"{abs(ours - theirs).max():.0e} s",
    )


def flows():
    columns = ["Nodes", "Flows", "Most at once", "SimGrid", "Simulation", "For each flow"]
    columns += ["Times faster", "Whole `check`", "Times faster", "Largest difference"]
    print_table("The same flows in SimGrid and offloom", columns, (compared(*x) for x in CASES))


if __name__ == "__main__":
    if not wired.has_simgrid():
        sys.exit(wired.NO_SIMGRID)
    run_sections(flows)
