"""Simulated annealing on a `Sequencing`, at one temperature."""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.stream import uniform
from offloom.workflow.arrays import Arrays
from offloom.workflow.compiled import formula, loop, part, record
from offloom.workflow.model import (
    ACCOUNT,
    Schedule,
    charge,
    empty_schedule,
    judge,
    overrun,
    return_s,
    spend,
    standing,
    transfer_spend,
)
from offloom.workflow.moves import Choices, propose
from offloom.workflow.sequencing import (
    MOST_MOVES,
    MOVE,
    Sequencing,
    move,
    sort_by_start,
    undo,
    window,
)
from offloom.workflow.slack import MARGIN, SLACK, fill_margins, fill_slacks, likely_rise, TRIAL

STANDING = record("loss", "late")


class Heat(NamedTuple):
    temperature: float
    fine: float
    """What each hard deadline missed adds to the loss."""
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


@loop
def offer(best: Incumbent, schedule: Schedule, late: int, loss: float) -> None:
    if (late, loss) < (best.standing[0].late, best.standing[0].loss):
        best.standing[0].late, best.standing[0].loss = late, loss
        for task in range(len(best.schedule.node)):
            best.schedule.node[task] = schedule.node[task]
            best.schedule.start_s[task] = schedule.start_s[task]
            best.schedule.finish_s[task] = schedule.finish_s[task]


@formula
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


@formula
def _fines(arrays: Arrays, accounts: np.ndarray, heat: Heat) -> float:
    total = 0.0
    for flow in range(len(accounts) * arrays.goal.hard_deadlines):
        if accounts[flow].late:
            excess = overrun(arrays.workflows[flow], accounts[flow].end_s)
            total += heat.fine + heat.nudge * excess / (1 + excess)
    return total


@formula
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for flow in range(len(source)):
        target[flow] = source[flow]


@part
def _review(arrays: Arrays, state: Sequencing, ledger: Ledger, heat: Heat) -> float:
    """Add up the accounts afresh and find the slacks. Gives the value that is annealed."""
    sort_by_start(state)
    _, loss = judge(arrays, state.schedule, ledger.accounts)
    _copy(ledger.accounts, ledger.trial)
    fill_margins(arrays, ledger.accounts, loss, heat.fine + heat.nudge, ledger.margins)
    fill_slacks(arrays, state, ledger.accounts, ledger.margins, ledger.slacks)
    state.counts[0].steps += 2 * len(state.order) + (len(arrays.dependencies) >> 1)
    return loss + _fines(arrays, ledger.accounts, heat)


@loop
def anneal(
    arrays: Arrays,
    state: Sequencing,
    ledger: Ledger,
    choices: Choices,
    best: Incumbent,
    stream: np.ndarray,
    heat: Heat,
    steps: int,
    P: np.ndarray,
    S: np.ndarray,
) -> int:
    """Sweep the list, trying a move at each task, for about `steps` steps. Gives the steps taken."""
    counts, tasks = state.counts[0], len(state.order)
    counts.steps = 0
    place, value, kept = int(uniform(stream) * tasks), 0.0, tasks
    while counts.steps < steps:
        if kept > P[8] * tasks:
            value, kept = _review(arrays, state, ledger, heat), 0
        place = place + 1 if place + 1 < tasks else 0
        if place == 0 and kept > 0:
            kept += int(P[9] * tasks) + 1
        task = state.order[place]
        counts.steps += 1
        if ledger.slacks[task].relief == 0 and uniform(stream) < P[10]:
            continue
        wishes = ledger.wishes[: propose(arrays, state, choices, task, stream, ledger.wishes, P)]
        counts.steps += 2 + 4 * len(wishes)
        if len(wishes) == 0:
            continue
        S[0] += 1
        rise = likely_rise(arrays, state, ledger.margins, ledger.slacks, wishes, ledger.trials)
        if not rise < 12 * heat.temperature:
            continue
        allowed = -heat.temperature * math.log(1 - uniform(stream))
        if rise > allowed * P[11]:
            continue
        S[1] += 1
        move(arrays, state, wishes)
        _settle_trial(arrays, state, ledger)
        late, loss = standing(arrays, ledger.trial)
        tried = loss + _fines(arrays, ledger.trial, heat)
        if loss < np.inf:
            offer(best, state.schedule, late, loss)
        if tried <= value + allowed:
            S[2] += 1
            S[3] += tried == value
            kept += 1
            value = tried
            _copy(ledger.trial, ledger.accounts)
        else:
            _copy(ledger.accounts, ledger.trial)
            undo(arrays, state)
    return counts.steps
