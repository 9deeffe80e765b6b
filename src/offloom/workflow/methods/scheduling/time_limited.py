"""List scheduling under a time limit, with a quicker rule for the tasks that are left over."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.methods.scheduling.list_scheduler import Rule, list_schedule
from offloom.workflow.model.schedule import Schedule, input_arrival_s, ready_s
from offloom.workflow.model.timeline import Timeline

Scheduler = Callable[[Arrays, Rule, np.ndarray, Timeline, Schedule, bool], int]
"""`list_schedule`, or a function that takes and gives the same."""


class Queues(NamedTuple):
    """Each node takes further tasks on its cores in turn, after all that it holds."""

    free_s: np.ndarray
    """[node]: when the core whose turn it is becomes free."""
    turn: np.ndarray
    """[node]: that core. Cores are numbered through all nodes."""
    first_core: np.ndarray
    """[node + 1]"""
    core_free_s: np.ndarray


def schedule_in_time(
    arrays: Arrays,
    rule: Rule,
    order: np.ndarray,
    timeline: Timeline,
    schedule: Schedule,
    budget: Budget,
    finish: bool = True,
    scheduler: Scheduler = list_schedule,
) -> tuple[int, int]:
    """Run the list scheduler while time remains, and then `append_rest` if told to `finish`.

    Gives a stranded task or `NOBODY`, and the number of tasks that the list scheduler left.
    """
    for first, end in budget.portions(arrays, order):
        stranded = scheduler(arrays, rule, order[first:end], timeline, schedule, first == 0)
        if stranded != NOBODY:
            break
    if finish and budget.timed and stranded == NOBODY:
        stranded = append_rest(arrays, rule.tier, order[end:], schedule)
    return stranded, len(order) - end


def append_rest(arrays: Arrays, tier: np.ndarray, rest: np.ndarray, schedule: Schedule) -> int:
    """Put the open tasks `rest`, parents first, at the ends of queues. Gives a stranded task."""
    placed = schedule.node != NOBODY
    free_s = np.zeros(len(arrays.nodes))
    np.maximum.at(free_s, schedule.node[placed], schedule.finish_s[placed])
    first_core = np.append(0, np.minimum(arrays.nodes["cores"], len(rest)).cumsum())
    queues = Queues(free_s, first_core[:-1].copy(), first_core, np.zeros(first_core[-1]))
    return _append(arrays, tier, rest, queues, schedule)


def cut_short_notice(left: int, tasks: int) -> str:
    """What a plan says of itself when `append_rest` placed some of its tasks."""
    return (
        f"The time limit ended with {left:,} of {tasks:,} tasks open, and a quick rule placed "
        "them; raise time_limit_s for a better plan."
    )


@kernel(allocates=False, internal=True, inlined=True)
def _quick_node(
    arrays: Arrays, tier: np.ndarray, queues: Queues, schedule: Schedule, task: int
) -> tuple[int, float]:
    """The better of a parent's node and the node that would finish first if parents sent nothing.

    Other nodes are timed only if neither is feasible.
    """
    best, guess = (np.float32(np.inf), np.inf), NOBODY
    for node in range(len(arrays.nodes)):
        start_s = max(queues.free_s[node], input_arrival_s(arrays, task, node))
        found = tier[task, node], start_s + arrays.run_s[task, node]
        if found[1] < np.inf and found < best:
            best, guess = found, node
    row, beside = arrays.tasks[task], guess
    if row.first_in < row.end_in:
        beside = schedule.node[arrays.dependencies[row.first_in].parent]
    best, best_node, best_start_s = (np.float32(np.inf), np.inf), NOBODY, 0.0
    for tried in range(-2, len(arrays.nodes)):
        if tried >= 0 and best_node != NOBODY:
            break
        node = tried if tried >= 0 else guess if tried == -2 else beside
        start_s = max(queues.free_s[node], ready_s(arrays, schedule, task, node))
        found = tier[task, node], start_s + arrays.run_s[task, node]
        if start_s < np.inf and found < best:
            best, best_node, best_start_s = found, node, start_s
    return best_node, best_start_s


@kernel(allocates=False)
def _append(
    arrays: Arrays, tier: np.ndarray, rest: np.ndarray, queues: Queues, schedule: Schedule
) -> int:
    for task in rest:
        node, start_s = _quick_node(arrays, tier, queues, schedule, task)
        if node == NOBODY:
            return task
        schedule.node[task], schedule.start_s[task] = node, start_s
        core = queues.turn[node]
        queues.core_free_s[core] = schedule.finish_s[task] = start_s + arrays.run_s[task, node]
        core = core + 1 if core + 1 < queues.first_core[node + 1] else queues.first_core[node]
        queues.turn[node] = core
        queues.free_s[node] = max(queues.free_s[node], queues.core_free_s[core])
    return NOBODY
