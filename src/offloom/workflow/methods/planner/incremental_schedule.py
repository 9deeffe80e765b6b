"""A schedule as a sequence of tasks on each core, edited in place and re-timed where it changes.

All tasks stand in one list, parents first, and each core runs its own in that order. An edit marks
the tasks next to it, and a marked task whose finish moves marks those that wait for it.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.model.cost import transfer_s
from offloom.workflow.model.schedule import Schedule, input_arrival_s

SLOT = record("run_s input_s", "place core before after")
"""A task's place in the list, and its neighbours on its core. An instant task has no core."""
MOVE = record(ints="task node core place")
TIMING = record("start_s finish_s", "task")
COUNTS = record(ints="moves timings steps")
"""The lengths of the two logs, and the work done."""

MOST_MOVES = 2
_MARKED_COST = 12


class SearchState(NamedTuple):
    """The schedule that annealing edits, with what it needs to re-time it and to undo a move."""

    schedule: Schedule
    order: np.ndarray
    slots: np.ndarray
    """This, `marks` and the schedule have a spare last entry, which `NOBODY` indexes."""
    delay_s: np.ndarray
    """[dependency]: its transfer time."""
    first_core: np.ndarray
    """[node + 1]: cores are numbered through all nodes."""
    cursor: np.ndarray
    """[core]: one of its tasks, near where it was last looked at."""
    marks: np.ndarray
    """[place]"""
    undo_moves: np.ndarray
    """Where the tasks of the last `apply_moves` were."""
    timings: np.ndarray
    """The times that the tasks which it re-timed had."""
    counts: np.ndarray


def new_search_state(arrays: Arrays, schedule: Schedule, by_start: np.ndarray) -> SearchState:
    """A search state for a whole schedule, given its tasks in order of start, parents first."""
    tasks = len(by_start)
    first_core = np.append(0, np.minimum(arrays.nodes["cores"], tasks).cumsum())
    state = SearchState(
        Schedule(*(np.append(column, 0) for column in schedule)),
        by_start,
        np.zeros(tasks + 1, SLOT),
        np.zeros(len(arrays.dependencies)),
        first_core,
        np.full(first_core[-1], NOBODY),
        np.zeros(tasks + 1, bool),
        np.zeros(MOST_MOVES, MOVE),
        np.zeros(tasks, TIMING),
        np.zeros(1, COUNTS),
    )
    _assign_cores(arrays, state)
    return state


@kernel(allocates=False)
def _assign_cores(arrays: Arrays, state: SearchState) -> None:
    """Give each task the first core that is free at its start, and start it as soon as it can."""
    schedule, cursor = state.schedule, state.cursor
    state.slots[NOBODY].place = NOBODY
    for place, task in enumerate(state.order):
        node, slot = schedule.node[task], state.slots[task]
        slot.place, slot.core, slot.before, slot.after = place, NOBODY, NOBODY, NOBODY
        _set_node(arrays, state, task, node)
        if slot.run_s > 0:
            slot.core = state.first_core[node]
            for core in range(slot.core, state.first_core[node + 1]):
                if schedule.finish_s[cursor[core]] < schedule.finish_s[cursor[slot.core]]:
                    slot.core = core
                if schedule.finish_s[cursor[core]] <= schedule.start_s[task]:
                    break
            slot.before, cursor[slot.core] = cursor[slot.core], task
            state.slots[slot.before].after = task
        schedule.start_s[task] = _start_s(arrays, state, task)
        schedule.finish_s[task] = schedule.start_s[task] + slot.run_s


@kernel(allocates=False, internal=True, inlined=True)
def _set_node(arrays: Arrays, state: SearchState, task: int, node: int) -> None:
    nodes, row, slot = state.schedule.node, arrays.tasks[task], state.slots[task]
    nodes[task] = node
    slot.run_s, slot.input_s = arrays.run_s[task, node], input_arrival_s(arrays, task, node)
    for place in range(row.first_in, row.end_in):
        given = arrays.dependencies[place]
        state.delay_s[place] = transfer_s(arrays, nodes[given.parent], node, given.bits)
    for out in range(row.first_out, row.end_out):
        given = arrays.dependencies[arrays.outgoing[out]]
        state.delay_s[arrays.outgoing[out]] = transfer_s(
            arrays, node, nodes[given.child], given.bits
        )


@kernel(allocates=False, internal=True, inlined=True)
def _start_s(arrays: Arrays, state: SearchState, task: int) -> float:
    finish_s, slot = state.schedule.finish_s, state.slots[task]
    start_s = max(slot.input_s, finish_s[slot.before])
    first, last = arrays.tasks[task].first_in, arrays.tasks[task].end_in - 1
    # From both ends, so that one parent and two take the same branches: twice as quick.
    while first <= last:
        start_s = max(start_s, finish_s[arrays.dependencies[first].parent] + state.delay_s[first])
        start_s = max(start_s, finish_s[arrays.dependencies[last].parent] + state.delay_s[last])
        first, last = first + 1, last - 1
    return start_s


@kernel(allocates=False, internal=True, inlined=True)
def window(arrays: Arrays, state: SearchState, task: int) -> tuple[int, int]:
    """The first and last place that keep the task after its parents and before its children."""
    first, last, row = 0, len(state.order) - 1, arrays.tasks[task]
    for given in range(row.first_in, row.end_in):
        first = max(first, state.slots[arrays.dependencies[given].parent].place + 1)
    for out in range(row.first_out, row.end_out):
        last = min(last, state.slots[arrays.dependencies[arrays.outgoing[out]].child].place - 1)
    return first, last


@kernel(allocates=False, internal=True, inlined=True)
def neighbours(state: SearchState, core: int, place: int) -> tuple[int, int]:
    """The core's last task before this place in the list, and its first from there on."""
    slots, before = state.slots, state.cursor[core]
    if before == NOBODY:
        return NOBODY, NOBODY
    after = slots[before].after
    while slots[before].place >= place:
        before, after = slots[before].before, before
    while 0 <= slots[after].place < place:
        before, after = after, slots[after].after
    state.cursor[core] = after if before == NOBODY else before
    return before, after


@kernel(allocates=False, internal=True, inlined=True)
def _put(arrays: Arrays, state: SearchState, move: np.record) -> None:
    task, slots, slot, order = move.task, state.slots, state.slots[move.task], state.order
    if slot.core != NOBODY:
        slots[slot.before].after, slots[slot.after].before = slot.after, slot.before
        state.cursor[slot.core] = slot.after if slot.before == NOBODY else slot.before
    hole, step = slot.place, 1 if move.place > slot.place else -1
    while hole != move.place:
        order[hole] = order[hole + step]
        slots[order[hole]].place = hole
        hole += step
    state.counts[0].steps += 2 + (abs(hole - slot.place) >> 3)
    order[hole], slot.place = task, hole
    if move.node != state.schedule.node[task]:
        _set_node(arrays, state, task, move.node)
    slot.core = slot.before = slot.after = NOBODY
    if slot.run_s > 0:
        slot.core = move.core
        slot.before, slot.after = neighbours(state, move.core, hole)
        slots[slot.before].after = slots[slot.after].before = state.cursor[move.core] = task


@kernel(allocates=False, internal=True, inlined=True)
def _mark(state: SearchState, task: int) -> int:
    place = state.slots[task].place
    state.marks[place] = True
    return place


@kernel(allocates=False, internal=True, inlined=True)
def _mark_followers(arrays: Arrays, state: SearchState, task: int) -> int:
    """Gives the last place marked."""
    last = _mark(state, state.slots[task].after)
    for out in range(arrays.tasks[task].first_out, arrays.tasks[task].end_out):
        last = max(last, _mark(state, arrays.dependencies[arrays.outgoing[out]].child))
    return last


@kernel(allocates=False, internal=True, inlined=True)
def apply_moves(arrays: Arrays, state: SearchState, moves: np.ndarray) -> None:
    """Make one or two moves, each to the nearest place in the task's `window`, and re-time."""
    left = NOBODY, NOBODY
    for entry, move in enumerate(moves):
        was, slot = state.undo_moves[entry], state.slots[move.task]
        was.task, was.core, was.place = move.task, slot.core, slot.place
        was.node, left = state.schedule.node[move.task], (left[1], slot.after)
        if move.place != slot.place:
            first, last = window(arrays, state, move.task)
            move.place = min(max(move.place, first), last)
        _put(arrays, state, move)
    state.counts[0].moves = len(moves)
    first, last = len(state.order), 0
    for task in (*left, moves[0].task, moves[-1].task):
        if task != NOBODY:
            first, last = min(first, _mark(state, task)), max(last, _mark(state, task))
    for move in moves:
        last = max(last, _mark_followers(arrays, state, move.task))
    _retime(arrays, state, first, last)


@kernel(allocates=False, internal=True, inlined=True)
def _retime_one(arrays: Arrays, state: SearchState, place: int, logged: int) -> bool:
    """Says whether the finish moved."""
    schedule, task, old = state.schedule, state.order[place], state.timings[logged]
    old.task, old.start_s, old.finish_s = task, schedule.start_s[task], schedule.finish_s[task]
    schedule.start_s[task] = start_s = _start_s(arrays, state, task)
    schedule.finish_s[task] = start_s + state.slots[task].run_s
    state.marks[place] = False
    return schedule.finish_s[task] != old.finish_s


@kernel(allocates=False, internal=True, inlined=True)
def _retime(arrays: Arrays, state: SearchState, first: int, last: int) -> None:
    """Follow the marks until they die out, or have cost about as much as taking all the rest."""
    place, followed, tasks = first, 0, len(state.order)
    while place <= last and followed * _MARKED_COST < tasks - place:
        if state.marks[place]:
            if _retime_one(arrays, state, place, followed):
                last = max(last, _mark_followers(arrays, state, state.order[place]))
            followed += 1
        place += 1
    rest = tasks - place if place <= last else 0
    for offset in range(rest):
        _retime_one(arrays, state, place + offset, followed + offset)
    state.counts[0].timings = followed + rest
    arcs = (followed + rest) * len(arrays.dependencies) // tasks
    state.counts[0].steps += followed + (rest >> 2) + (arcs + place - first >> 3)


@kernel(allocates=False, internal=True, inlined=True)
def undo(arrays: Arrays, state: SearchState) -> None:
    """Take back the last `apply_moves`."""
    for was in state.undo_moves[: state.counts[0].moves][::-1]:
        _put(arrays, state, was)
    for old in state.timings[: state.counts[0].timings]:
        state.schedule.start_s[old.task] = old.start_s
        state.schedule.finish_s[old.task] = old.finish_s


@kernel(allocates=False, internal=True)
def sort_by_start(state: SearchState) -> None:
    """Make tasks near in the list near in time. The sort is stable, so parents stay first."""
    order, starts_s, shifts = state.order, state.schedule.start_s, 0
    for place in range(1, len(order)):
        task, hole = order[place], place
        while hole > 0 and starts_s[order[hole - 1]] > starts_s[task]:
            order[hole] = order[hole - 1]
            hole -= 1
        order[hole] = task
        shifts += place - hole
    for place, task in enumerate(order):
        state.slots[task].place = place
    state.counts[0].steps += shifts >> 4
