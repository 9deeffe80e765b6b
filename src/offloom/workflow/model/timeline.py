"""How many of each node's cores are busy, as a step function of time.

Tasks that run back to back share a step, so a search for a gap passes a busy stretch at once.
"""

import mmap
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.model.schedule import Schedule

STEP = record("from_s", "busy")
_SPARSE_BYTES = 2**24


class Timeline(NamedTuple):
    """Each node's number of busy cores over time."""

    steps: np.ndarray
    """[node, step]. The first starts before time does, and the last is idle for ever."""
    size: np.ndarray


def new_timeline(tasks: int, nodes: int) -> Timeline:
    """A timeline with room for this many tasks on any node. Call `clear` before use."""
    shape = nodes, 2 * tasks + 3
    size = shape[0] * shape[1] * STEP.itemsize
    # Most rows stay nearly empty, and NumPy's own huge pages would fill megabytes for each.
    memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY) if size > _SPARSE_BYTES else None
    return Timeline(np.ndarray(shape, STEP, memory), np.empty(nodes, np.int64))


@kernel(allocates=False, internal=True)
def clear(timeline: Timeline, schedule: Schedule) -> None:
    """Make every node idle and every task open."""
    for node in range(len(timeline.size)):
        timeline.size[node] = 1
        timeline.steps[node, 0].from_s, timeline.steps[node, 0].busy = -np.inf, 0
    for task in range(len(schedule.node)):
        schedule.node[task] = NOBODY


@kernel(allocates=False, internal=True, inlined=True)
def _step_at(timeline: Timeline, node: int, time_s: float) -> int:
    low, high = 0, timeline.size[node]
    if timeline.steps[node, high - 1].from_s <= time_s:
        return high - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if timeline.steps[node, middle].from_s <= time_s:
            low = middle
        else:
            high = middle
    return low


@kernel(allocates=False, internal=True, inlined=True)
def first_gap_s(
    arrays: Arrays, timeline: Timeline, node: int, from_s: float, run_s: float
) -> float:
    """The earliest start from `from_s` with a core free throughout. An instant task needs none."""
    start_s = from_s
    if run_s == 0:
        return start_s
    for step in range(_step_at(timeline, node, from_s), timeline.size[node] - 1):
        until_s = timeline.steps[node, step + 1].from_s
        if timeline.steps[node, step].busy >= arrays.nodes[node].cores:
            start_s = until_s
        elif start_s + run_s <= until_s:
            break
    return start_s


@kernel(allocates=False, internal=True)
def _split(timeline: Timeline, node: int, time_s: float) -> int:
    """The step that starts at `time_s`, made if need be."""
    steps, step = timeline.steps[node], _step_at(timeline, node, time_s)
    if steps[step].from_s == time_s:
        return step
    for later in range(timeline.size[node], step, -1):
        steps[later] = steps[later - 1]
    timeline.size[node] += 1
    steps[step + 1].from_s = time_s
    return step + 1


@kernel(allocates=False, internal=True)
def _merge(timeline: Timeline, node: int, step: int) -> None:
    steps = timeline.steps[node]
    if steps[step].busy == steps[step - 1].busy:
        timeline.size[node] -= 1
        for later in range(step, timeline.size[node]):
            steps[later] = steps[later + 1]


@kernel(allocates=False, internal=True)
def _add_load(timeline: Timeline, schedule: Schedule, task: int, cores: int) -> None:
    node = schedule.node[task]
    if schedule.finish_s[task] > schedule.start_s[task]:
        first = _split(timeline, node, schedule.start_s[task])
        end = _split(timeline, node, schedule.finish_s[task])
        for step in range(first, end):
            timeline.steps[node, step].busy += cores
        _merge(timeline, node, end)
        _merge(timeline, node, first)


@kernel(allocates=False, internal=True, inlined=True)
def occupy(
    arrays: Arrays, timeline: Timeline, schedule: Schedule, task: int, node: int, start_s: float
) -> None:
    """Place a task on a node at this start, in both the schedule and the timeline."""
    schedule.node[task], schedule.start_s[task] = node, start_s
    schedule.finish_s[task] = start_s + arrays.run_s[task, node]
    _add_load(timeline, schedule, task, 1)


@kernel(allocates=False, internal=True, inlined=True)
def vacate(timeline: Timeline, schedule: Schedule, task: int) -> None:
    """Take a placed task out of the schedule and the timeline."""
    _add_load(timeline, schedule, task, -1)
    schedule.node[task] = NOBODY
