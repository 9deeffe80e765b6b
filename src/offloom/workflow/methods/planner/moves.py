"""The planner's random moves: a task goes to another core or time, alone, with a parent or child,
or in exchange for a task there.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.rng import below, uniform
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.planner.incremental_schedule import SearchState, neighbours, window
from offloom.workflow.model.cost import least_time_cost_slope, own_cost
from offloom.workflow.model.schedule import input_arrival_s, return_s

# The chances of each choice.
_OVERTAKE = 0.05
_TO_ANOTHER_TIME = 0.65
_TO_A_RELATIVE, _TO_A_CHEAP_NODE = 0.35, 0.5
_ALONE, _WITH_A_RELATIVE = 0.25, 0.15


class Choices(NamedTuple):
    """The nodes that each task can move to, in the order in which moves favour them."""

    nodes: np.ndarray
    """[task, rank]: its nodes, the cheapest first if it had them to itself."""
    usable: np.ndarray
    """[task]: how many of them it can use."""


def node_choices(arrays: Arrays) -> Choices:
    """Rank each task's nodes by what it would cost there with no other task about."""
    costs = np.empty(arrays.run_s.shape)
    _fill_lone_costs(arrays, costs)
    return Choices(
        costs.argsort(axis=1, kind="stable").astype(np.int16), (costs < np.inf).sum(axis=1)
    )


@kernel(allocates=False)
def _fill_lone_costs(arrays: Arrays, costs: np.ndarray) -> None:
    for task in range(len(arrays.tasks)):
        per_s = least_time_cost_slope(arrays.workflows[arrays.tasks[task].workflow])
        for node in range(len(arrays.nodes)):
            time_s = input_arrival_s(arrays, task, node) + arrays.run_s[task, node]
            costs[task, node] = time_s = time_s + return_s(arrays, task, node)
            if time_s < np.inf and not arrays.goal.makespan:
                costs[task, node] = per_s * time_s + own_cost(arrays, task, node)


@kernel(allocates=False, internal=True, inlined=True)
def relative(arrays: Arrays, task: int, rng: np.ndarray) -> int:
    """A parent or a child, or the task itself if it has neither."""
    row = arrays.tasks[task]
    parents, children = row.end_in - row.first_in, row.end_out - row.first_out
    if parents + children == 0:
        return task
    drawn = below(rng, parents + children)
    if drawn < parents:
        return arrays.dependencies[row.first_in + drawn].parent
    return arrays.dependencies[arrays.outgoing[row.first_out + drawn - parents]].child


@kernel(allocates=False, internal=True, inlined=True)
def _some_node(
    arrays: Arrays, state: SearchState, choices: Choices, task: int, rng: np.ndarray
) -> int:
    if uniform(rng) < _TO_A_RELATIVE:
        return state.schedule.node[relative(arrays, task, rng)]
    draw = uniform(rng)
    draw *= draw * draw if uniform(rng) < _TO_A_CHEAP_NODE else 1.0
    return int(choices.nodes[task, int(draw * choices.usable[task])])


@kernel(allocates=False, internal=True, inlined=True)
def _set_move(move: np.record, task: int, node: int, core: int, place: int) -> None:
    move.task, move.node, move.core, move.place = task, node, core, place


@kernel(allocates=False, internal=True, inlined=True)
def _overtake(arrays: Arrays, state: SearchState, task: int, moves: np.ndarray) -> int:
    """Let the next task on the core go first."""
    slot, node = state.slots[task], state.schedule.node[task]
    if slot.after == NOBODY:
        return 0
    first, last = window(arrays, state, slot.after)[0], window(arrays, state, task)[1]
    _set_move(moves[0], slot.after, node, slot.core, max(first, slot.place))
    _set_move(moves[1], task, node, slot.core, min(last + 1, state.slots[slot.after].place))
    return 2 if first <= last else 0


@kernel(allocates=False, internal=True, inlined=True)
def _add_partner(
    state: SearchState, moves: np.ndarray, other: int, node: int, core: int, place: int
) -> int:
    """Add a second move, and keep the two in the order of the list."""
    own, turn = moves[0], 1
    if state.slots[other].place < state.slots[own.task].place:
        _set_move(moves[1], own.task, own.node, own.core, own.place)
        turn = 0
    _set_move(moves[turn], other, node, core, place)
    return 2


@kernel(allocates=False, internal=True, inlined=True)
def propose(
    arrays: Arrays,
    state: SearchState,
    choices: Choices,
    task: int,
    rng: np.ndarray,
    moves: np.ndarray,
) -> int:
    """Fill in a move of this task, perhaps with a second one's, and say how many there are."""
    if uniform(rng) < _OVERTAKE:
        return _overtake(arrays, state, task, moves)
    slot, home = state.slots[task], state.schedule.node[task]
    place = slot.place
    if uniform(rng) < _TO_ANOTHER_TIME:
        first, last = window(arrays, state, task)
        place = first + below(rng, last - first + 1)
    node = _some_node(arrays, state, choices, task, rng)
    core = state.first_core[node] + below(rng, state.first_core[node + 1] - state.first_core[node])
    before, after = neighbours(state, core, place + (place > slot.place))
    if before == task or after == task or (node == home and slot.core == NOBODY):
        return 0
    _set_move(moves[0], task, node, core, place)

    kind = uniform(rng)
    if kind < _ALONE or core == slot.core:
        return 1
    if kind < _ALONE + _WITH_A_RELATIVE:
        other = relative(arrays, task, rng)
        if other == task or state.schedule.node[other] == node:
            return 1
        return _add_partner(state, moves, other, node, core, state.slots[other].place)
    other = before if after == NOBODY or (before != NOBODY and uniform(rng) < 0.5) else after
    if other == NOBODY:
        return 1
    place = state.slots[other].place
    if uniform(rng) < _TO_ANOTHER_TIME:
        first, last = window(arrays, state, other)
        place = min(max(slot.place, first), last)
    return _add_partner(state, moves, other, home, max(slot.core, state.first_core[home]), place)
