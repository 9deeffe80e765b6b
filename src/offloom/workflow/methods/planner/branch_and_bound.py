"""Branch and bound, and the lower bound at its root.

Finishing a task later never lowers the loss, so some best schedule starts every task as early as
it can. Such schedules are built task by task in order of start, which visits each of them once.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.planner.incumbent import Incumbent, keep_if_better
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.model.bounds import Relaxation, new_relaxation, relax, workload_bound_s
from offloom.workflow.model.schedule import Schedule, empty_schedule, ready_s
from offloom.workflow.model.timeline import (
    Timeline,
    clear,
    first_gap_s,
    new_timeline,
    occupy,
    vacate,
)

_STEPS_A_CALL = 200_000
_BETTER = 1 - 1e-12


class _Tree(NamedTuple):
    schedule: Schedule
    timeline: Timeline
    relaxed: Relaxation
    position: np.ndarray
    """[task]: its place in `arrays.order`, which settles the order of equal starts."""
    path: np.ndarray
    """[depth]: the task placed there."""
    branch: np.ndarray
    """[depth]: the next pair of a task and a node to try."""


def lower_bound(arrays: Arrays, budget: Budget) -> tuple[int, float]:
    """The fewest hard deadlines that any plan misses, and the least loss that any plan has.

    If the budget's time runs out, the bound is weaker and still true.
    """
    if not budget.allows_pass(arrays):
        return 0, 0.0
    relaxed, schedule = new_relaxation(arrays), empty_schedule(len(arrays.tasks))
    for first, end in budget.portions(arrays, arrays.order):
        late, loss = relax(arrays, schedule, relaxed, 0.0, first, end)
        if loss == np.inf:
            return late, loss
    if arrays.goal.makespan and end == len(arrays.tasks) and budget.allows_tables(arrays):
        loss = max(loss, workload_bound_s(arrays, relaxed) - arrays.goal.origin_s)
    return late, loss


def prove(arrays: Arrays, best: Incumbent, budget: Budget, share: float = 1.0) -> bool:
    """Improve on `best`. Says whether the whole tree was searched within this share of the budget.

    The first few milliseconds of search are made even if the time is up.
    """
    tasks, nodes = arrays.run_s.shape
    tree = _Tree(
        empty_schedule(tasks),
        new_timeline(tasks, nodes),
        new_relaxation(arrays),
        arrays.order.argsort(),
        np.zeros(tasks, np.int64),
        np.zeros(tasks + 1, np.int64),
    )
    depth = 0
    while (steps := int(min(_STEPS_A_CALL, share * budget.steps - budget.taken))) > 0:
        depth = _descend(arrays, tree, best, depth, steps)
        budget.taken += steps
        if depth < 0 or budget.used >= share:
            break
    return depth < 0


@kernel(allocates=False, internal=True, inlined=True)
def _is_ready(arrays: Arrays, schedule: Schedule, task: int) -> bool:
    ready = schedule.node[task] == NOBODY
    for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
        ready &= schedule.node[arrays.dependencies[row].parent] != NOBODY
    return ready


@kernel(allocates=False, internal=True, inlined=True)
def _bound(arrays: Arrays, tree: _Tree, now_s: float) -> tuple[int, float]:
    """Open tasks start no earlier than now, and none that takes time before a core is free."""
    for node in range(len(arrays.nodes)):
        tree.relaxed.free_s[node] = first_gap_s(arrays, tree.timeline, node, now_s, 1e-300)
    return relax(arrays, tree.schedule, tree.relaxed, now_s, 0, len(arrays.tasks))


@kernel(allocates=False)
def _descend(arrays: Arrays, tree: _Tree, best: Incumbent, depth: int, steps: int) -> int:
    """Search on from this depth. Gives the depth to resume at, or -1 at the end."""
    schedule, (tasks, nodes) = tree.schedule, arrays.run_s.shape
    if depth == 0:
        clear(tree.timeline, schedule)
    while steps > 0 and depth >= 0:
        steps -= 1
        task, node = divmod(tree.branch[depth], nodes)
        if task == tasks:
            depth -= 1
            if depth >= 0:
                vacate(tree.timeline, schedule, tree.path[depth])
            continue
        if node == 0 and not _is_ready(arrays, schedule, task):
            tree.branch[depth] += nodes
            continue
        tree.branch[depth] += 1
        start_s = ready_s(arrays, schedule, task, node)
        if start_s == np.inf:
            continue
        start_s = first_gap_s(arrays, tree.timeline, node, start_s, arrays.run_s[task, node])
        if depth > 0:
            last = tree.path[depth - 1]
            if (start_s, tree.position[task]) < (schedule.start_s[last], tree.position[last]):
                continue
        occupy(arrays, tree.timeline, schedule, task, node, start_s)
        late, loss = _bound(arrays, tree, start_s)
        steps -= (tasks - depth) * nodes
        if (late, loss) < (best.rank_key[0].late, best.rank_key[0].loss * _BETTER):
            if depth + 1 < tasks:
                tree.path[depth], tree.branch[depth + 1] = task, 0
                depth += 1
                continue
            keep_if_better(best, schedule, late, loss)
        vacate(tree.timeline, schedule, task)
    return depth
