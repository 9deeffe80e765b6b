"""Quick estimates of what a move would do to the loss, so that most bad moves are never made."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.planner.incremental_schedule import (
    MOST_MOVES,
    MOVE,
    SearchState,
    neighbours,
)
from offloom.workflow.model.accounts import ACCOUNT, placement_cost
from offloom.workflow.model.cost import loss_slope, time_cost_slope, transfer_cost, transfer_s
from offloom.workflow.model.schedule import Schedule, ready_s, return_s

SLACK = record("slack_s later_per_s cost_per_s gain_per_s max_advance_s")
"""How the loss answers to a task's finish. A delay costs `cost_per_s` a second at once, and
`later_per_s` a second once it passes `slack_s`. Finishing earlier gains at most `gain_per_s` a
second, for up to `max_advance_s`, after which the task waits for something else."""
ESTIMATE = record("finish_s cost_change", "task node after")
"""For a proposed move: the task's present node and finish, its new successor on the core, and the
change of its placement cost."""
SLOPE = record("per_cost per_s gain_per_s due_s")
"""For a workflow: what the loss rises by for a unit of its cost, and for a second past `due_s`.
If it is late, `gain_per_s` is its miss penalty spread over the seconds by which it is late."""


class Workspace(NamedTuple):
    """The tables that annealing and its estimates fill, allocated once for a search."""

    accounts: np.ndarray
    trial: np.ndarray
    """The accounts if the move in hand is kept."""
    slopes: np.ndarray
    slacks: np.ndarray
    sinks: np.ndarray
    """The childless tasks."""
    first_sink: np.ndarray
    """[workflow + 1]"""
    proposed_moves: np.ndarray
    estimates: np.ndarray


def new_workspace(arrays: Arrays) -> Workspace:
    """A workspace of the right sizes for this instance."""
    flows = len(arrays.workflows)
    sinks = np.flatnonzero(arrays.tasks["first_out"] == arrays.tasks["end_out"])
    return Workspace(
        np.zeros(flows, ACCOUNT),
        np.zeros(flows, ACCOUNT),
        np.zeros(flows, SLOPE),
        np.zeros(len(arrays.tasks) + 1, SLACK),
        sinks,
        np.searchsorted(arrays.tasks["workflow"][sinks], np.arange(flows + 1)),
        np.zeros(MOST_MOVES, MOVE),
        np.zeros(MOST_MOVES, ESTIMATE),
    )


@kernel(allocates=False, internal=True)
def fill_slopes(arrays: Arrays, work: Workspace, loss: float, miss_penalty: float) -> None:
    """Set each workflow's `SLOPE` from the model's derivatives at the present accounts."""
    goal, accounts = arrays.goal, work.accounts
    for flow in range(len(accounts)):
        row, account, slope = arrays.workflows[flow], accounts[flow], work.slopes[flow]
        if goal.makespan:
            slope.per_cost, slope.per_s, slope.due_s = 0.0, 1.0, goal.origin_s + loss
        else:
            slope.per_cost = loss_slope(goal, account.cost, loss, len(accounts))
            slope.per_s = slope.per_cost * time_cost_slope(goal, row, account.end_s)
            slope.due_s = account.end_s
        slope.gain_per_s = 0.0
        if account.late:
            slope.gain_per_s = miss_penalty / (account.end_s - row.release_s - row.deadline_s)


@kernel(allocates=False, internal=True, inlined=True)
def _pass_back(later: np.record, earlier: np.record, gap_s: float, binding: bool) -> None:
    if gap_s + later.slack_s < earlier.slack_s:
        earlier.slack_s, earlier.later_per_s = gap_s + later.slack_s, later.later_per_s
    earlier.cost_per_s += later.cost_per_s * binding
    earlier.gain_per_s += later.gain_per_s * binding
    later.max_advance_s = min(later.max_advance_s, np.inf if binding else gap_s)


@kernel(allocates=False, internal=True)
def fill_slacks(
    arrays: Arrays, state: SearchState, work: Workspace, loss: float, miss_penalty: float
) -> None:
    """Set each workflow's slope, and pass it back along the waits to give each task's `SLACK`."""
    fill_slopes(arrays, work, loss, miss_penalty)
    schedule, slacks = state.schedule, work.slacks
    for task in range(len(state.order)):
        row, own = arrays.tasks[task], slacks[task]
        own.slack_s, own.later_per_s, own.cost_per_s, own.gain_per_s = np.inf, 0.0, 0.0, 0.0
        own.max_advance_s = schedule.start_s[task] - state.slots[task].input_s
        if row.first_out == row.end_out:
            slope, account = work.slopes[row.workflow], work.accounts[row.workflow]
            end_s = schedule.finish_s[task] + return_s(arrays, task, schedule.node[task])
            own.slack_s, own.later_per_s = slope.due_s - end_s, slope.per_s
            own.cost_per_s = slope.per_s * (end_s >= slope.due_s)
            own.gain_per_s = own.cost_per_s + slope.gain_per_s * (end_s >= account.end_s)
    for task in state.order[::-1]:
        before, held = state.slots[task].before, False
        if before != NOBODY:
            gap_s = schedule.start_s[task] - schedule.finish_s[before]
            held = gap_s <= 0
            _pass_back(slacks[task], slacks[before], gap_s, held)
        for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
            parent = arrays.dependencies[row].parent
            gap_s = schedule.start_s[task] - (schedule.finish_s[parent] + state.delay_s[row])
            _pass_back(slacks[task], slacks[parent], gap_s, gap_s <= 0 and not held)
            held |= gap_s <= 0


@kernel(allocates=False, internal=True, inlined=True)
def _delay_cost(slack: np.record, delay_s: float) -> float:
    return max(slack.cost_per_s * delay_s, slack.later_per_s * max(delay_s - slack.slack_s, 0.0))


@kernel(allocates=False, internal=True, inlined=True)
def _advance_gain(slack: np.record, advance_s: float) -> float:
    return slack.gain_per_s * max(min(advance_s, slack.max_advance_s), 0.0)


@kernel(allocates=False, internal=True, inlined=True)
def _skip_moved(state: SearchState, moves: np.ndarray, before: int, after: int) -> tuple[int, int]:
    """The nearest tasks on a core that are not to be moved."""
    one, other = moves[0].task, moves[-1].task
    while (before == one) | (before == other):
        before = state.slots[before].before
    while (after == one) | (after == other):
        after = state.slots[after].after
    return before, after


@kernel(allocates=False, internal=True, inlined=True)
def _effect_on_children(
    arrays: Arrays, state: SearchState, slacks: np.ndarray, was: np.record, partner: int
) -> tuple[float, float]:
    """The worst harm and the whole gain that a task's new node and finish bring its children."""
    schedule, task, worst, gain = state.schedule, was.task, 0.0, 0.0
    for out in range(arrays.tasks[task].first_out, arrays.tasks[task].end_out):
        row = arrays.outgoing[out]
        child, bits = arrays.dependencies[row].child, arrays.dependencies[row].bits
        if child != partner:
            sent_s = transfer_s(arrays, schedule.node[task], schedule.node[child], bits)
            delay_s = schedule.finish_s[task] + sent_s - schedule.start_s[child]
            held = was.finish_s + state.delay_s[row] >= schedule.start_s[child]
            worst = max(worst, _delay_cost(slacks[child], delay_s))
            gain += _advance_gain(slacks[child], -delay_s) * held
    return worst, gain


@kernel(allocates=False, internal=True, inlined=True)
def _effect_on_end(
    arrays: Arrays, schedule: Schedule, slope: np.record, was: np.record
) -> tuple[float, float]:
    """The harm and the gain that a childless task's new node and finish bring its workflow."""
    end_s = schedule.finish_s[was.task] + return_s(arrays, was.task, schedule.node[was.task])
    was_s = was.finish_s + return_s(arrays, was.task, was.node)
    gain_per_s = slope.per_s * (was_s >= slope.due_s) + slope.gain_per_s
    return slope.per_s * (end_s - slope.due_s), gain_per_s * max(was_s - end_s, 0.0)


@kernel(allocates=False, internal=True, inlined=True)
def _cost_with_outputs(arrays: Arrays, schedule: Schedule, task: int, node: int) -> float:
    """`placement_cost`, with that of the transfers to the task's children."""
    total = placement_cost(arrays, schedule, task, node)
    for out in range(arrays.tasks[task].first_out, arrays.tasks[task].end_out):
        row = arrays.outgoing[out]
        total += transfer_cost(arrays, row, node, schedule.node[arrays.dependencies[row].child])
    return total


@kernel(allocates=False, internal=True, inlined=True)
def _estimate_move(
    arrays: Arrays, state: SearchState, moves: np.ndarray, estimates: np.ndarray, entry: int
) -> None:
    """Put a move's node and likely finish in the schedule, and the old ones in its estimate."""
    schedule, move, estimate = state.schedule, moves[entry], estimates[entry]
    task, slot = move.task, state.slots[move.task]
    estimate.task, estimate.node = task, schedule.node[task]
    estimate.finish_s, estimate.cost_change = schedule.finish_s[task], 0.0
    if move.node != estimate.node and not arrays.goal.makespan:
        estimate.cost_change = _cost_with_outputs(arrays, schedule, task, move.node)
        estimate.cost_change -= _cost_with_outputs(arrays, schedule, task, estimate.node)

    before, after = neighbours(state, move.core, move.place + (move.place > slot.place))
    before, estimate.after = _skip_moved(state, moves, before, after)
    free_s, run_s = schedule.finish_s[before], arrays.run_s[task, move.node]
    if move.core == slot.core and state.slots[before].place > slot.place:
        free_s -= slot.run_s  # The tasks that it lets pass may start that much sooner.
    if entry == 1 and move.core == moves[0].core and estimate.after == estimates[0].after:
        free_s = schedule.finish_s[moves[0].task]
    if run_s == 0:
        free_s, estimate.after = 0.0, NOBODY
    schedule.finish_s[task] = max(ready_s(arrays, schedule, task, move.node), free_s) + run_s
    schedule.node[task] = move.node


@kernel(allocates=False, internal=True, inlined=True)
def _vacated_gain(
    state: SearchState, slacks: np.ndarray, moves: np.ndarray, estimates: np.ndarray, entry: int
) -> float:
    """The gain of the task that waited for the moved one's core."""
    schedule, slot = state.schedule, state.slots[moves[entry].task]
    before, after = _skip_moved(state, moves, slot.before, slot.after)
    free_s = schedule.finish_s[before]
    for other in range(len(moves)):
        if estimates[other].after == after:
            free_s = max(free_s, schedule.finish_s[estimates[other].task])
    held = (after == slot.after) & (estimates[entry].finish_s >= schedule.start_s[after])
    return _advance_gain(slacks[after], schedule.start_s[after] - free_s) * held


@kernel(allocates=False, internal=True, inlined=True)
def estimate_rise(arrays: Arrays, state: SearchState, work: Workspace, moves: np.ndarray) -> float:
    """An optimistic estimate of what the moves add to the loss, from their neighbours' times alone.

    It is the change of placement cost, plus the cost of the worst single delay, less the gains of
    all tasks that could finish earlier. Fills `work.estimates`.
    """
    schedule, slopes, slacks, estimates = state.schedule, work.slopes, work.slacks, work.estimates
    rise, worst = 0.0, 0.0
    for entry in range(len(moves)):
        _estimate_move(arrays, state, moves, estimates, entry)
        estimate = estimates[entry]
        row, finish_s = arrays.tasks[estimate.task], schedule.finish_s[estimate.task]
        if row.first_out == row.end_out:
            harm, gain = _effect_on_end(arrays, schedule, slopes[row.workflow], estimate)
        else:
            harm, gain = _effect_on_children(arrays, state, slacks, estimate, moves[-1].task)
        pushed = _delay_cost(slacks[estimate.after], finish_s - schedule.start_s[estimate.after])
        worst = max(worst, harm, pushed) if finish_s < np.inf else np.inf
        rise += slopes[row.workflow].per_cost * estimate.cost_change - gain
    for entry in range(len(moves)):
        rise -= _vacated_gain(state, slacks, moves, estimates, entry)
    for was in estimates[: len(moves)]:
        schedule.node[was.task], schedule.finish_s[was.task] = was.node, was.finish_s
    return rise + worst
