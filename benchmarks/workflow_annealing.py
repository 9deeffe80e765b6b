"""The planner's yardsticks on shared links: a plain annealing on the simulator, and enumeration."""

import itertools
import math

import numba
import numpy as np

import offloom
from offloom.workflow.model.network import usable_nodes
from offloom.workflow.model.simulator.scoring import play_decisions
from offloom.workflow.model.simulator.simulation import decisions_from
from offloom.workflow.model.simulator.steady_state import short_simulation

STEPS = 60_000
# In shares of the best loss so far. The best of a grid on seeds below 1,000.
FIRST_TEMPERATURE, LAST_TEMPERATURE = 1e-2, 1e-4


@numba.njit
def _anneal(arrays, conditions, state, present, usable, steps, temperatures, rng):
    def value(decisions):
        overload, late, loss = play_decisions(arrays, conditions, state, decisions)
        return loss * (1 + late + 100 * overload), late, loss

    now = best = value(present)
    for step in range(steps):
        trial, task = present.copy(), rng.integers(0, len(present))
        flow = arrays.workflows[arrays.tasks[task].workflow]
        if rng.random() < 0.6:
            nodes = np.flatnonzero(usable[task])
            node = nodes[rng.integers(0, len(nodes))]
            end = task + 1 if rng.random() < 0.4 else rng.integers(task, flow.end_task) + 1
            for moved in range(task, end):
                trial[moved].node = node if usable[moved, node] else trial[moved].node
        else:
            shift = rng.normal(0, 0.3 * min(flow.deadline_s, state.accounts[0].end_s))
            whole = rng.random() < 0.5
            for moved in range(flow.first_task, flow.end_task) if whole else range(task, task + 1):
                trial[moved].rank += shift
        share = temperatures[0] * (temperatures[1] / temperatures[0]) ** (step / steps)
        found = value(trial)
        if found[0] <= now[0] - share * best[0] * math.log(1 - rng.random()):
            present, now = trial, found
            best = found if found[0] < best[0] else best
    return best[2]


def annealed_loss(
    instance, seed=0, steps=STEPS, temperatures=(FIRST_TEMPERATURE, LAST_TEMPERATURE)
):
    """Over nodes and priorities, from the best baseline. A move shifts a run of stages together."""
    arrays, tasks = instance.arrays, len(instance.arrays.tasks)
    start = offloom.plan(instance, "greedy-shared").schedule
    decisions = decisions_from(start.node[:tasks], start.start_s[:tasks])
    state = short_simulation(arrays, instance.conditions).state
    tables = arrays, instance.conditions, state, decisions, usable_nodes(arrays)
    return _anneal(*tables, steps, temperatures, np.random.default_rng(seed))


@numba.njit
def _enumerate(arrays, conditions, state, placements, ranks, decisions):
    best = (np.inf, 0, np.inf)
    for node in placements:
        for rank in ranks:
            for task in range(len(node)):
                decisions[task].node, decisions[task].rank = node[task], rank[task]
            found = play_decisions(arrays, conditions, state, decisions)
            best = found if found < best else best
    return best


def enumerated(instance, most=math.inf):
    """The least (late, loss) over all placements and orders, or None if there are over `most`."""
    arrays = instance.arrays
    choices = [np.flatnonzero(row) for row in usable_nodes(arrays)]
    ranks = np.array([*itertools.permutations(range(len(choices)))], float)
    given = arrays.dependencies
    ranks = ranks[(ranks[:, given["parent"]] < ranks[:, given["child"]]).all(axis=1)]
    if len(ranks) * math.prod(map(len, choices)) > most:
        return None
    placements = np.array([*itertools.product(*choices)])
    decisions = decisions_from(placements[0], ranks[0], reserved=True)
    state = short_simulation(arrays, instance.conditions).state
    return _enumerate(arrays, instance.conditions, state, placements, ranks, decisions)[1:]
