"""What a task's delay would cost the loss, so that most bad moves are never made."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.planner.incremental_schedule import Sequencing, neighbours
from offloom.workflow.model.cost import (
    Schedule,
    overrun,
    ready_s,
    return_s,
    spend,
    transfer_s,
    transfer_spend,
)

SLACK = record("slack_s beyond pressure relief room_s")
"""A delay costs `pressure` a second at once, and `beyond` a second once it passes `slack_s`. An
advance gains at most `relief` a second, until after `room_s` something else holds the task."""
TRIAL = record("finish_s spend", "task node after")
"""A wished move: the task's present node and finish, its new successor, and the spend added."""
MARGIN = record("per_cost per_s relief due_s")
"""What the loss rises by for a unit of a workflow's cost, and for a second past `due_s`."""


@kernel(allocates=False, internal=True)
def fill_margins(
    arrays: Arrays, accounts: np.ndarray, loss: float, fine: float, margins: np.ndarray
) -> None:
    goal = arrays.goal
    for flow in range(len(accounts)):
        row, account, margin = arrays.workflows[flow], accounts[flow], margins[flow]
        if goal.makespan:
            margin.per_cost, margin.per_s, margin.due_s = 0.0, 1.0, loss
        else:
            share = max(account.cost, 0.0) / loss if loss > 0 else 1.0
            margin.per_cost = min(share**goal.alpha / len(accounts), 1.0)
            lateness = goal.late_weight / row.deadline_s * (overrun(row, account.end_s) > 0)
            margin.per_s = margin.per_cost * (row.time_weight + lateness)
            margin.due_s = account.end_s
        margin.relief = 0.0
        if account.late:
            margin.relief = fine / (account.end_s - row.release_s - row.deadline_s)


@kernel(allocates=False, internal=True, inlined=True)
def _pass_back(later: np.record, earlier: np.record, gap_s: float, binding: bool) -> None:
    if gap_s + later.slack_s < earlier.slack_s:
        earlier.slack_s, earlier.beyond = gap_s + later.slack_s, later.beyond
    earlier.pressure += later.pressure * binding
    earlier.relief += later.relief * binding
    later.room_s = min(later.room_s, np.inf if binding else gap_s)


@kernel(allocates=False, internal=True)
def fill_slacks(
    arrays: Arrays, state: Sequencing, accounts: np.ndarray, margins: np.ndarray, slacks: np.ndarray
) -> None:
    """Pass each workflow's margin back along the waits that lead to its end."""
    schedule = state.schedule
    for task in range(len(state.order)):
        row, own = arrays.tasks[task], slacks[task]
        own.slack_s, own.beyond, own.pressure, own.relief = np.inf, 0.0, 0.0, 0.0
        own.room_s = schedule.start_s[task] - state.slots[task].input_s
        if row.first_out == row.end_out:
            margin = margins[row.workflow]
            end_s = schedule.finish_s[task] + return_s(arrays, task, schedule.node[task])
            own.slack_s, own.beyond = margin.due_s - end_s, margin.per_s
            own.pressure = margin.per_s * (end_s >= margin.due_s)
            own.relief = own.pressure + margin.relief * (end_s >= accounts[row.workflow].end_s)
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
def _harm(slack: np.record, delay_s: float) -> float:
    return max(slack.pressure * delay_s, slack.beyond * max(delay_s - slack.slack_s, 0.0))


@kernel(allocates=False, internal=True, inlined=True)
def _gain(slack: np.record, advance_s: float) -> float:
    return slack.relief * max(min(advance_s, slack.room_s), 0.0)


@kernel(allocates=False, internal=True, inlined=True)
def _staying(state: Sequencing, wishes: np.ndarray, before: int, after: int) -> tuple[int, int]:
    """The nearest tasks on a core that are not to be moved."""
    one, other = wishes[0].task, wishes[-1].task
    while (before == one) | (before == other):
        before = state.slots[before].before
    while (after == one) | (after == other):
        after = state.slots[after].after
    return before, after


@kernel(allocates=False, internal=True, inlined=True)
def _downstream(
    arrays: Arrays, state: Sequencing, slacks: np.ndarray, was: np.record, partner: int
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
            worst = max(worst, _harm(slacks[child], delay_s))
            gain += _gain(slacks[child], -delay_s) * held
    return worst, gain


@kernel(allocates=False, internal=True, inlined=True)
def _at_the_end(
    arrays: Arrays, schedule: Schedule, margin: np.record, was: np.record
) -> tuple[float, float]:
    """The harm and the gain that a childless task's new node and finish bring its workflow."""
    end_s = schedule.finish_s[was.task] + return_s(arrays, was.task, schedule.node[was.task])
    was_s = was.finish_s + return_s(arrays, was.task, was.node)
    relief = margin.per_s * (was_s >= margin.due_s) + margin.relief
    return margin.per_s * (end_s - margin.due_s), relief * max(was_s - end_s, 0.0)


@kernel(allocates=False, internal=True, inlined=True)
def _spend_around(arrays: Arrays, schedule: Schedule, task: int, node: int) -> float:
    """`spend`, with that of the transfers to the task's children."""
    total = spend(arrays, schedule, task, node)
    for out in range(arrays.tasks[task].first_out, arrays.tasks[task].end_out):
        row = arrays.outgoing[out]
        total += transfer_spend(arrays, row, node, schedule.node[arrays.dependencies[row].child])
    return total


@kernel(allocates=False, internal=True, inlined=True)
def _pencil_in(
    arrays: Arrays, state: Sequencing, wishes: np.ndarray, trials: np.ndarray, entry: int
) -> None:
    """Write a move's node and likely finish into the schedule, and the old ones into its trial."""
    schedule, wish, trial = state.schedule, wishes[entry], trials[entry]
    task, slot = wish.task, state.slots[wish.task]
    trial.task, trial.node, trial.finish_s = task, schedule.node[task], schedule.finish_s[task]
    trial.spend = 0.0
    if wish.node != trial.node and not arrays.goal.makespan:
        trial.spend = _spend_around(arrays, schedule, task, wish.node)
        trial.spend -= _spend_around(arrays, schedule, task, trial.node)

    before, after = neighbours(state, wish.core, wish.place + (wish.place > slot.place))
    before, trial.after = _staying(state, wishes, before, after)
    free_s, run_s = schedule.finish_s[before], arrays.run_s[task, wish.node]
    if wish.core == slot.core and state.slots[before].place > slot.place:
        free_s -= slot.run_s  # The tasks that it lets pass may start that much sooner.
    if entry == 1 and wish.core == wishes[0].core and trial.after == trials[0].after:
        free_s = schedule.finish_s[wishes[0].task]
    if run_s == 0:
        free_s, trial.after = 0.0, NOBODY
    schedule.finish_s[task] = max(ready_s(arrays, schedule, task, wish.node), free_s) + run_s
    schedule.node[task] = wish.node


@kernel(allocates=False, internal=True, inlined=True)
def _left_behind(
    state: Sequencing, slacks: np.ndarray, wishes: np.ndarray, trials: np.ndarray, entry: int
) -> float:
    """The gain of the task that waited for the moved one's core."""
    schedule, slot = state.schedule, state.slots[wishes[entry].task]
    before, after = _staying(state, wishes, slot.before, slot.after)
    free_s = schedule.finish_s[before]
    for other in range(len(wishes)):
        if trials[other].after == after:
            free_s = max(free_s, schedule.finish_s[trials[other].task])
    held = (after == slot.after) & (trials[entry].finish_s >= schedule.start_s[after])
    return _gain(slacks[after], schedule.start_s[after] - free_s) * held


@kernel(allocates=False, internal=True, inlined=True)
def likely_rise(
    arrays: Arrays,
    state: Sequencing,
    margins: np.ndarray,
    slacks: np.ndarray,
    wishes: np.ndarray,
    trials: np.ndarray,
) -> float:
    """A hopeful guess at what moves add to the loss, from the times of their neighbours alone.

    It is the change of spend, plus the worst single delay, less all advances. Fills `trials`.
    """
    schedule, rise, worst = state.schedule, 0.0, 0.0
    for entry in range(len(wishes)):
        _pencil_in(arrays, state, wishes, trials, entry)
        trial = trials[entry]
        row, finish_s = arrays.tasks[trial.task], schedule.finish_s[trial.task]
        if row.first_out == row.end_out:
            harm, gain = _at_the_end(arrays, schedule, margins[row.workflow], trial)
        else:
            harm, gain = _downstream(arrays, state, slacks, trial, wishes[-1].task)
        pushed = _harm(slacks[trial.after], finish_s - schedule.start_s[trial.after])
        worst = max(worst, harm, pushed) if finish_s < np.inf else np.inf
        rise += margins[row.workflow].per_cost * trial.spend - gain
    for entry in range(len(wishes)):
        rise -= _left_behind(state, slacks, wishes, trials, entry)
    for trial in trials[: len(wishes)]:
        schedule.node[trial.task], schedule.finish_s[trial.task] = trial.node, trial.finish_s
    return rise + worst
