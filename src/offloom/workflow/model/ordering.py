"""Orders of the tasks in which parents come before their children, and of the workflows."""

import heapq

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import Arrays


def index_dependencies(
    tasks: np.ndarray, listed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`dependencies`, `outgoing` and `order`, with the tasks' ranges filled in.

    The order leaves out every task on or after a cycle.
    """
    dependencies = listed.take(listed["child"].argsort(kind="stable"))
    outgoing = dependencies["parent"].argsort(kind="stable")
    order = np.empty(len(tasks), np.int64)
    count = _parents_first(tasks, dependencies, outgoing, np.empty_like(order), order)
    return dependencies, outgoing, order[:count]


def order_by(arrays: Arrays, *keys: np.ndarray) -> np.ndarray:
    """The order that always takes the ready task of least keys, then the earliest in the file."""
    return _ready_first(arrays, np.lexsort(keys[::-1]))


@kernel(allocates=False)
def _parents_first(
    tasks: np.ndarray,
    dependencies: np.ndarray,
    outgoing: np.ndarray,
    waiting: np.ndarray,
    order: np.ndarray,
) -> int:
    """Fill in the tasks' ranges and the `order`. Gives how many tasks the order holds."""
    for dependency in dependencies:
        tasks[dependency.child].end_in += 1
        tasks[dependency.parent].end_out += 1
    for task in range(1, len(tasks)):
        row, before = tasks[task], tasks[task - 1]
        row.first_in, row.first_out = before.end_in, before.end_out
        row.end_in += row.first_in
        row.end_out += row.first_out
    count = 0
    for task in range(len(tasks)):
        waiting[task] = tasks[task].end_in - tasks[task].first_in
        if waiting[task] == 0:
            order[count] = task
            count += 1
    done = 0
    while done < count:
        row = tasks[order[done]]
        done += 1
        for out in range(row.first_out, row.end_out):
            child = dependencies[outgoing[out]].child
            waiting[child] -= 1
            if waiting[child] == 0:
                order[count] = child
                count += 1
    return count


@kernel
def _ready_first(arrays: Arrays, wanted: np.ndarray) -> np.ndarray:
    place, waiting, order = np.empty_like(wanted), np.empty_like(wanted), np.empty_like(wanted)
    for turn, task in enumerate(wanted):
        place[task], waiting[task] = turn, arrays.tasks[task].end_in - arrays.tasks[task].first_in
    ready = [turn for turn in range(len(wanted)) if waiting[wanted[turn]] == 0]
    for done in range(len(wanted)):
        order[done] = task = wanted[heapq.heappop(ready)]
        for out in range(arrays.tasks[task].first_out, arrays.tasks[task].end_out):
            child = arrays.dependencies[arrays.outgoing[out]].child
            waiting[child] -= 1
            if waiting[child] == 0:
                heapq.heappush(ready, place[child])
    return order


def deadline_order(arrays: Arrays) -> np.ndarray:
    """The workflows by earliest deadline; those without come last."""
    return (arrays.workflows["release_s"] + arrays.workflows["deadline_s"]).argsort(kind="stable")
