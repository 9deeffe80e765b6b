"""Nodes for the tasks that hold memory, such that every node has enough."""

import numpy as np

from offloom.core.errors import NoPlanError
from offloom.workflow.checks.names import task_name
from offloom.workflow.model.conditions import fitting_nodes
from offloom.workflow.model.simulator.simulation import Simulation
from offloom.workflow.schema import WorkflowInstance

_SPARE_TRIES = 20_000


def fit_memory(
    instance: WorkflowInstance, simulation: Simulation, wanted: np.ndarray
) -> np.ndarray:
    """A node for each task: the `wanted` one where it can be, or else the quickest with room.

    It backtracks, from the tasks with the fewest nodes and then the largest. Raises `NoPlanError`
    if that finds nothing.
    """
    arrays, conditions = simulation.arrays, simulation.conditions
    held, left = conditions.tasks["memory_bytes"], conditions.memory_bytes.copy()
    holding, node = np.flatnonzero(held > 0), wanted.copy()
    fitting = fitting_nodes(arrays, conditions)
    holding = holding[np.lexsort((-held[holding], fitting[holding].sum(axis=1)))].tolist()
    untried: list[list[int]] = []
    depth = deepest = 0
    for _ in range(2 * len(holding) + _SPARE_TRIES):
        if not 0 <= depth < len(holding):
            break
        task, deepest = holding[depth], max(deepest, depth)
        if depth == len(untried):
            roomy = np.flatnonzero(fitting[task] & (left >= held[task]))
            best_last = np.lexsort((-arrays.run_s[task, roomy], roomy == wanted[task]))
            untried.append(roomy[best_last].tolist())
        else:
            left[node[task]] += held[task]
        if untried[depth]:
            node[task] = untried[depth].pop()
            left[node[task]] -= held[task]
            depth += 1
        else:
            untried.pop()
            depth -= 1
    if depth < len(holding):
        raise NoPlanError(
            f"no placement was found with memory for {task_name(instance, holding[deepest])}, "
            f"which holds {held[holding[deepest]]:.4g} bytes; add memory, or plan fewer workflows"
        )
    return node
