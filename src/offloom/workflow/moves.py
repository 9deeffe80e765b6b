"""The planner's random moves."""

from typing import NamedTuple

import numpy as np

from offloom.core.stream import below, uniform
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.compiled import formula, loop, record
from offloom.workflow.model import input_arrival_s, own_spend, return_s
from offloom.workflow.sequencing import MOST_MOVES, Sequencing, neighbours, window


class Choices(NamedTuple):
    nodes: np.ndarray
    """[task, rank]: its nodes, the cheapest first if it had them to itself."""
    count: np.ndarray
    """[task]: how many of them it can use."""


def node_choices(arrays: Arrays) -> Choices:
    costs = np.empty(arrays.run_s.shape)
    _fill_lone_costs(arrays, costs)
    return Choices(
        costs.argsort(axis=1, kind="stable").astype(np.int16), (costs < np.inf).sum(axis=1)
    )


@loop
def _fill_lone_costs(arrays: Arrays, costs: np.ndarray) -> None:
    for task in range(len(arrays.tasks)):
        flow = arrays.workflows[arrays.tasks[task].workflow]
        for node in range(len(arrays.nodes)):
            time_s = input_arrival_s(arrays, task, node) + arrays.run_s[task, node]
            costs[task, node] = time_s = time_s + return_s(arrays, task, node)
            if time_s < np.inf and not arrays.goal.makespan:
                costs[task, node] = flow.time_weight * time_s + own_spend(arrays, task, node)


@formula
def _relative(arrays: Arrays, task: int, stream: np.ndarray) -> int:
    """A parent or a child, or the task itself if it has neither."""
    row = arrays.tasks[task]
    parents, children = row.end_in - row.first_in, row.end_out - row.first_out
    if parents + children == 0:
        return task
    drawn = below(stream, parents + children)
    if drawn < parents:
        return arrays.dependencies[row.first_in + drawn].parent
    return arrays.dependencies[arrays.outgoing[row.first_out + drawn - parents]].child


@formula
def _some_node(choices: Choices, task: int, stream: np.ndarray, P: np.ndarray) -> int:
    draw = uniform(stream)
    if uniform(stream) < P[0]:
        draw *= draw * draw
    return np.int64(choices.nodes[task, int(draw * choices.count[task])])


@formula
def _some_core(state: Sequencing, node: int, stream: np.ndarray) -> int:
    first, cores = state.first_core[node], state.first_core[node + 1] - state.first_core[node]
    return first if cores == 1 else first + below(stream, cores)


@formula
def _wish(wish: np.record, task: int, node: int, core: int, place: int) -> None:
    wish.task, wish.node, wish.core, wish.place = task, node, core, place


@formula
def propose(
    arrays: Arrays,
    state: Sequencing,
    choices: Choices,
    task: int,
    stream: np.ndarray,
    wishes: np.ndarray,
    P: np.ndarray,
) -> int:
    """Fill in moves that start from this task, and say how many."""
    slot, home = state.slots[task], state.schedule.node[task]
    home_core = state.first_core[home] if slot.core == NOBODY else slot.core
    if uniform(stream) < P[1]:
        other = slot.after
        if other == NOBODY:
            return 0
        first, last = window(arrays, state, other)[0], window(arrays, state, task)[1]
        _wish(wishes[0], other, home, home_core, max(first, slot.place))
        _wish(wishes[1], task, home, home_core, min(last + 1, state.slots[other].place))
        return 2 if first <= last else 0

    place = slot.place
    first, last = window(arrays, state, task)
    if uniform(stream) < P[2]:
        place = first + below(stream, last - first + 1)
    if uniform(stream) < P[3]:
        node = state.schedule.node[_relative(arrays, task, stream)]
    else:
        node = _some_node(choices, task, stream, P)
    core = _some_core(state, node, stream)
    _wish(wishes[0], task, node, core, place)
    before, after = neighbours(state, core, place + (place > slot.place))
    if before == task or after == task or (node == home and slot.core == NOBODY):
        return 0
    kind = uniform(stream)
    if kind < P[4] or core == home_core:
        return 1
    if kind < P[4] + P[5]:
        other = _relative(arrays, task, stream)
        if other == task or state.schedule.node[other] == node:
            return 1
        turn = np.int64(state.slots[other].place > slot.place)
        _wish(wishes[1 - turn], task, node, core, place)
        _wish(wishes[turn], other, node, core, state.slots[other].place)
        return 2
    other = before if after == NOBODY or (before != NOBODY and uniform(stream) < 0.5) else after
    if other == NOBODY:
        return 1
    place = state.slots[other].place
    if uniform(stream) < P[7]:
        home = _some_node(choices, other, stream, P)
        home_core = _some_core(state, home, stream)
    elif uniform(stream) < P[6]:
        first, last = window(arrays, state, other)
        place = min(max(slot.place, first), last)
    turn = np.int64(state.slots[other].place > slot.place)
    _wish(wishes[1 - turn], task, node, core, wishes[0].place)
    _wish(wishes[turn], other, home, home_core, place)
    return 2
