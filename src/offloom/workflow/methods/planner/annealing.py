"""Simulated annealing on a `Sequencing`, at one temperature.

A step is a unit of work that takes about as long as re-timing one task.
"""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.core.search.rng import below, uniform
from offloom.workflow.arrays import Arrays
from offloom.workflow.methods.planner.incremental_schedule import (
    MOST_MOVES,
    MOVE,
    Sequencing,
    move,
    sort_by_start,
    undo,
)
from offloom.workflow.methods.planner.move_estimates import (
    MARGIN,
    SLACK,
    TRIAL,
    fill_margins,
    fill_slacks,
    likely_rise,
)
from offloom.workflow.methods.planner.moves import Choices, propose
from offloom.workflow.model.cost import (
    ACCOUNT,
    Schedule,
    charge,
    empty_schedule,
    judge,
    overrun,
    return_s,
    standing,
)

STANDING = record("loss", "late")

# Slacks are found afresh once this share of the tasks has moved; each sweep counts for some more.
_MOST_STALENESS, _STALENESS_A_SWEEP = 0.3, 0.04
# The share of tasks off the critical path that a sweep passes over, when only the makespan counts.
_SKIPPED = 0.6
# A rise of this many temperatures is accepted too seldom to be worth a draw.
_HOPELESS = 12


class Heat(NamedTuple):
    temperature: float
    fine: float
    """What each deadline missed adds to the value that is annealed."""
    nudge: float
    """Up to this much more is added for a wider miss, to lead the search towards the deadline."""


class Incumbent(NamedTuple):
    """The best schedule seen."""

    schedule: Schedule
    standing: np.ndarray


def new_incumbent(tasks: int) -> Incumbent:
    return Incumbent(empty_schedule(tasks), np.array([(np.inf, tasks + 1)], STANDING))


class Ledger(NamedTuple):
    accounts: np.ndarray
    trial: np.ndarray
    """The accounts if the move in hand is kept."""
    margins: np.ndarray
    slacks: np.ndarray
    sinks: np.ndarray
    """The childless tasks."""
    first_sink: np.ndarray
    """[workflow + 1]"""
    wishes: np.ndarray
    trials: np.ndarray


def new_ledger(arrays: Arrays) -> Ledger:
    flows = len(arrays.workflows)
    sinks = np.flatnonzero(arrays.tasks["first_out"] == arrays.tasks["end_out"])
    return Ledger(
        np.zeros(flows, ACCOUNT),
        np.zeros(flows, ACCOUNT),
        np.zeros(flows, MARGIN),
        np.zeros(len(arrays.tasks) + 1, SLACK),
        sinks,
        np.searchsorted(arrays.tasks["workflow"][sinks], np.arange(flows + 1)),
        np.zeros(MOST_MOVES, MOVE),
        np.zeros(MOST_MOVES, TRIAL),
    )


@kernel(allocates=False)
def offer(best: Incumbent, schedule: Schedule, late: int, loss: float) -> None:
    if (late, loss) < (best.standing[0].late, best.standing[0].loss):
        best.standing[0].late, best.standing[0].loss = late, loss
        for task in range(len(best.schedule.node)):
            best.schedule.node[task] = schedule.node[task]
            best.schedule.start_s[task] = schedule.start_s[task]
            best.schedule.finish_s[task] = schedule.finish_s[task]


@kernel(allocates=False, internal=True, inlined=True)
def _settle_trial(arrays: Arrays, state: Sequencing, ledger: Ledger) -> None:
    """Bring the trial accounts of the workflows that a move touched up to date."""
    counts, schedule = state.counts[0], state.schedule
    for entry in range(counts.timings):
        row = arrays.tasks[state.timings[entry].task]
        if row.first_out == row.end_out:
            ledger.trial[row.workflow].end_s = -np.inf
    for trial in ledger.trials[: counts.moves]:
        ledger.trial[arrays.tasks[trial.task].workflow].spend += trial.spend
    for flow in range(len(ledger.trial)):
        end_s = ledger.trial[flow].end_s
        if end_s == -np.inf:
            for task in ledger.sinks[ledger.first_sink[flow] : ledger.first_sink[flow + 1]]:
                back_s = return_s(arrays, task, schedule.node[task])
                end_s = max(end_s, schedule.finish_s[task] + back_s)
            counts.steps += ledger.first_sink[flow + 1] - ledger.first_sink[flow] >> 2
        charge(arrays, ledger.trial, flow, end_s, 0.0)
    counts.steps += len(ledger.trial)


@kernel(allocates=False, internal=True, inlined=True)
def _fines(arrays: Arrays, accounts: np.ndarray, heat: Heat) -> float:
    total = 0.0
    for flow in range(len(accounts)):
        if accounts[flow].late:
            excess = overrun(arrays.workflows[flow], accounts[flow].end_s)
            total += heat.fine + heat.nudge * excess / (1 + excess)
    return total


@kernel(allocates=False, internal=True, inlined=True)
def _arcs(arrays: Arrays, task: int) -> int:
    row = arrays.tasks[task]
    return row.end_in - row.first_in + row.end_out - row.first_out


@kernel(allocates=False, internal=True, inlined=True)
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for flow in range(len(source)):
        target[flow] = source[flow]


@kernel(allocates=False, internal=True)
def _review(arrays: Arrays, state: Sequencing, ledger: Ledger, heat: Heat) -> float:
    """Add up the accounts afresh and find the slacks. Gives the value that is annealed."""
    sort_by_start(state)
    _, loss = judge(arrays, state.schedule, ledger.accounts)
    _copy(ledger.accounts, ledger.trial)
    fill_margins(arrays, ledger.accounts, loss, heat.fine + heat.nudge, ledger.margins)
    fill_slacks(arrays, state, ledger.accounts, ledger.margins, ledger.slacks)
    state.counts[0].steps += 2 * len(state.order) + (len(arrays.dependencies) >> 1)
    return loss + _fines(arrays, ledger.accounts, heat)


@kernel(allocates=False, internal=True, inlined=True)
def _try(
    arrays: Arrays,
    state: Sequencing,
    ledger: Ledger,
    best: Incumbent,
    wishes: np.ndarray,
    heat: Heat,
) -> float:
    """Make the moves, and give the value that results."""
    move(arrays, state, wishes)
    _settle_trial(arrays, state, ledger)
    late, loss = standing(arrays, ledger.trial)
    if loss < np.inf:
        offer(best, state.schedule, late, loss)
    return loss + _fines(arrays, ledger.trial, heat)


@kernel(allocates=False)
def anneal(
    arrays: Arrays,
    state: Sequencing,
    ledger: Ledger,
    choices: Choices,
    best: Incumbent,
    rng: np.ndarray,
    heat: Heat,
    steps: int,
) -> int:
    """Sweep the list with a move for each task, for about `steps` steps. Gives those taken."""
    counts, tasks = state.counts[0], len(state.order)
    counts.steps = 0
    place, value, staleness = below(rng, tasks), 0.0, np.inf
    while counts.steps < steps:
        if staleness > _MOST_STALENESS:
            value, staleness = _review(arrays, state, ledger, heat), 0.0
        place = place + 1 if place + 1 < tasks else 0
        staleness += _STALENESS_A_SWEEP * (place == 0 and staleness > 0)
        task = state.order[place]
        counts.steps += 1
        if arrays.goal.makespan and ledger.slacks[task].relief == 0 and uniform(rng) < _SKIPPED:
            continue
        wishes = ledger.wishes[: propose(arrays, state, choices, task, rng, ledger.wishes)]
        counts.steps += 2 + 4 * len(wishes)
        if len(wishes) == 0:
            continue
        counts.steps += _arcs(arrays, wishes[0].task) + _arcs(arrays, wishes[-1].task) >> 3
        rise = likely_rise(arrays, state, ledger.margins, ledger.slacks, wishes, ledger.trials)
        if not rise <= _HOPELESS * heat.temperature:
            continue
        allowed = -heat.temperature * math.log(1 - uniform(rng))
        if rise > allowed:
            continue
        tried = _try(arrays, state, ledger, best, wishes, heat)
        if tried <= value + allowed:
            value, staleness = tried, staleness + 1 / tasks
            _copy(ledger.trial, ledger.accounts)
        else:
            _copy(ledger.accounts, ledger.trial)
            undo(arrays, state)
    return counts.steps
