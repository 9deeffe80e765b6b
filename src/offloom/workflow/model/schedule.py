"""A schedule as arrays, and when a task's data lets it start and its result arrive (Eq. 28-33)."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.model.cost import returned_bits, transfer_s

TOLERANCE_S = 1e-6


class Schedule(NamedTuple):
    """Each task's node index, start and finish. A task not yet placed, or *open*, has `NOBODY`."""

    node: np.ndarray
    start_s: np.ndarray
    finish_s: np.ndarray


def empty_schedule(tasks: int) -> Schedule:
    """A schedule in which no task is placed yet."""
    return Schedule(np.full(tasks, NOBODY), np.zeros(tasks), np.zeros(tasks))


@kernel(allocates=False, internal=True, inlined=True)
def input_arrival_s(arrays: Arrays, task: int, node: int) -> float:
    """When the node is up and holds the task's input; infinite if the owner cannot reach it."""
    flow = arrays.workflows[arrays.tasks[task].workflow]
    arrival_s = flow.release_s
    if flow.owner != NOBODY:
        if arrays.routes[flow.owner, node].via == NOBODY:
            return np.inf
        arrival_s += transfer_s(arrays, flow.owner, node, arrays.tasks[task].input_bits)
    return max(arrival_s, arrays.nodes[node].available_s)


@kernel(allocates=False, internal=True, inlined=True)
def ready_s(arrays: Arrays, schedule: Schedule, task: int, node: int) -> float:
    """The earliest start that data allows; infinite if the task cannot run there."""
    if arrays.run_s[task, node] == np.inf:
        return np.inf
    latest_s = input_arrival_s(arrays, task, node)
    for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
        given = arrays.dependencies[row]
        if schedule.node[given.parent] != NOBODY:
            delay_s = transfer_s(arrays, schedule.node[given.parent], node, given.bits)
            latest_s = max(latest_s, schedule.finish_s[given.parent] + delay_s)
    return latest_s


@kernel(allocates=False, internal=True, inlined=True)
def return_s(arrays: Arrays, task: int, node: int) -> float:
    """How long the task's result takes to reach its owner; 0 if it returns nothing."""
    owner = arrays.workflows[arrays.tasks[task].workflow].owner
    return 0.0 if owner == NOBODY else transfer_s(arrays, node, owner, returned_bits(arrays, task))
