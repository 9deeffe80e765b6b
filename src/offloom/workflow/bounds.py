"""Lower bounds on the standing of any schedule that extends a partial one."""

from typing import NamedTuple

import numpy as np

from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.compiled import loop
from offloom.workflow.model import (
    ACCOUNT,
    Schedule,
    book,
    charge,
    empty_schedule,
    open_accounts,
    ready_s,
    return_s,
    spend,
    standing,
)
from offloom.workflow.packing import usable_nodes


class Relaxation(NamedTuple):
    latency_s: np.ndarray
    """[node]: the least over routes into it."""
    s_per_bit: np.ndarray
    """[node]: the least over routes into it."""
    free_s: np.ndarray
    """[node]: when a core is first free for open tasks."""
    finish_s: np.ndarray
    """[task, node]: the earliest possible."""
    soonest_s: np.ndarray
    """[task]: the least of its row of `finish_s`."""
    accounts: np.ndarray


def new_relaxation(arrays: Arrays) -> Relaxation:
    tasks, nodes = arrays.run_s.shape
    incoming = (arrays.routes["via"] != NOBODY) & ~np.eye(nodes, dtype=bool)
    return Relaxation(
        arrays.routes["latency_s"].min(axis=0, where=incoming, initial=np.inf),
        arrays.routes["s_per_bit"].min(axis=0, where=incoming, initial=np.inf),
        np.zeros(nodes),
        np.empty((tasks, nodes)),
        np.empty(tasks),
        np.empty(len(arrays.workflows), ACCOUNT),
    )


@loop
def relax(
    arrays: Arrays, schedule: Schedule, relaxed: Relaxation, now_s: float
) -> tuple[int, float]:
    """The standing if every open task had its earliest finish and its cheapest node at once."""
    open_accounts(arrays, relaxed.accounts)
    for task in arrays.order:
        if schedule.node[task] != NOBODY:
            book(arrays, schedule, relaxed.accounts, task)
            continue
        soonest_s = end_s = cheapest = np.inf
        for node in range(len(arrays.nodes)):
            free_s = relaxed.free_s[node] if arrays.run_s[task, node] > 0 else now_s
            start_s = max(ready_s(arrays, schedule, task, node), free_s)
            for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
                given = arrays.dependencies[row]
                if schedule.node[given.parent] == NOBODY:
                    sent_s = relaxed.soonest_s[given.parent]
                    if given.bits > 0:
                        sent_s += relaxed.latency_s[node] + given.bits * relaxed.s_per_bit[node]
                    start_s = max(start_s, min(sent_s, relaxed.finish_s[given.parent, node]))
            finish_s = relaxed.finish_s[task, node] = start_s + arrays.run_s[task, node]
            if finish_s < np.inf:
                soonest_s = min(soonest_s, finish_s)
                end_s = min(end_s, finish_s + return_s(arrays, task, node))
                cheapest = min(cheapest, spend(arrays, schedule, task, node))
        if soonest_s == np.inf:
            return len(arrays.workflows) + 1, np.inf
        relaxed.soonest_s[task] = soonest_s
        charge(arrays, relaxed.accounts, arrays.tasks[task].workflow, end_s, cheapest)
    return standing(arrays, relaxed.accounts)


def earliest_ends_s(arrays: Arrays) -> np.ndarray:
    """For each workflow, a time before which no plan ends it."""
    relaxed = new_relaxation(arrays)
    relax(arrays, empty_schedule(len(arrays.tasks)), relaxed, 0.0)
    return relaxed.accounts["end_s"]


def lower_bound(arrays: Arrays) -> tuple[int, float]:
    """The fewest hard deadlines that any plan misses, and the least loss that any plan has."""
    relaxed = new_relaxation(arrays)
    late, loss = relax(arrays, empty_schedule(len(arrays.tasks)), relaxed, 0.0)
    if arrays.goal.makespan and loss < np.inf:
        loss = max(loss, _workload_bound_s(arrays, relaxed))
    return late, loss


def _workload_bound_s(arrays: Arrays, relaxed: Relaxation) -> float:
    """The makespan if work could be poured evenly over the cores.

    Any speeds give a valid bound, as long as a task counts for the least speed x run time that it
    could take. For nodes that differ only in speed, the true speeds give the best.
    """
    usable = usable_nodes(arrays)
    run_s = np.where(usable, arrays.run_s, 0.0)
    total_s = run_s.sum(axis=0)
    speed = np.zeros(len(total_s))
    np.divide(run_s.max(axis=1) @ usable, total_s, out=speed, where=total_s > 0)
    work = (run_s * speed).min(axis=1, where=usable, initial=np.inf).sum()
    if work == 0:
        return 0.0
    starts_s = relaxed.finish_s - run_s
    opens_s = starts_s.min(axis=0, where=usable, initial=np.inf)
    open_nodes = np.flatnonzero((speed > 0) & (opens_s < np.inf))
    by_opening = open_nodes[opens_s[open_nodes].argsort()]
    capacity = (speed * np.minimum(arrays.nodes["cores"], len(run_s)))[by_opening]
    levels_s = (work + (capacity * opens_s[by_opening]).cumsum()) / capacity.cumsum()
    return float(levels_s.min())
