"""Simulated annealing on a `SearchState`, at one temperature.

A step is a unit of work that takes about as long as re-timing one task.
"""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.rng import below, uniform
from offloom.workflow.arrays import Arrays
from offloom.workflow.methods.planner.incremental_schedule import (
    SearchState,
    apply_moves,
    sort_by_start,
    undo,
)
from offloom.workflow.methods.planner.incumbent import Incumbent, keep_if_better
from offloom.workflow.methods.planner.move_estimates import Workspace, estimate_rise, fill_slacks
from offloom.workflow.methods.planner.moves import Choices, propose
from offloom.workflow.model.accounts import add_cost, rank_key, score_schedule
from offloom.workflow.model.cost import deadline_ratio, lateness
from offloom.workflow.model.schedule import return_s

# Slacks are found afresh once this share of the tasks has moved; each sweep counts for some more.
_MOST_STALENESS, _STALENESS_A_SWEEP = 0.3, 0.04
# The share of tasks off the critical path that a sweep passes over, when only the makespan counts.
_SKIPPED = 0.6
# A rise of this many temperatures is accepted too seldom to be worth a draw.
_LARGEST_RISE = 12
# First and last temperatures, in loss per task. Makespans have wider plateaus and deeper wells.
_COOLING, _MAKESPAN_COOLING = (0.13, 0.01), (0.5, 0.004)
# Plain rounds lean this much, in loss per workflow, towards meeting soft deadlines: there are
# plans of about the same loss on both sides. The best is still chosen by its loss alone.
_SOFT_MISS_PENALTY = 0.1


class AnnealingParams(NamedTuple):
    """The temperature of one stage of annealing, and its penalties for missed deadlines."""

    temperature: float
    miss_penalty: float
    """What each deadline missed adds to the value that is annealed."""
    overrun_penalty: float
    """Up to this much more is added for a wider miss, to lead the search towards the deadline."""


def params_at(arrays: Arrays, loss: float, heating: float, progress: float) -> AnnealingParams:
    """The parameters once this share of a round has passed, for plans of about this loss."""
    first, last = _MAKESPAN_COOLING if arrays.goal.makespan else _COOLING
    temperature = (heating * first) ** (1 - progress) * last**progress * loss / len(arrays.tasks)
    share = loss / len(arrays.workflows)
    if not arrays.goal.hard_deadlines:
        leaning = heating == 1 and not arrays.goal.makespan
        return AnnealingParams(temperature, _SOFT_MISS_PENALTY * share * leaning, 0.0)
    # As it cools, a miss comes to outweigh any loss, and its width to count for nothing.
    overrun_penalty = heating * loss * max(0.0, 1 - progress / 0.7)
    return AnnealingParams(temperature, heating * share * 1e4**progress, overrun_penalty)


@kernel(allocates=False, internal=True, inlined=True)
def _update_trial(arrays: Arrays, state: SearchState, work: Workspace) -> None:
    """Bring the trial accounts of the workflows that a move touched up to date."""
    counts, schedule = state.counts[0], state.schedule
    for entry in range(counts.timings):
        row = arrays.tasks[state.timings[entry].task]
        if row.first_out == row.end_out:
            work.trial[row.workflow].end_s = -np.inf
    for estimate in work.estimates[: counts.moves]:
        work.trial[arrays.tasks[estimate.task].workflow].placed_cost += estimate.cost_change
    for flow in range(len(work.trial)):
        end_s = work.trial[flow].end_s
        if end_s == -np.inf:
            for task in work.sinks[work.first_sink[flow] : work.first_sink[flow + 1]]:
                back_s = return_s(arrays, task, schedule.node[task])
                end_s = max(end_s, schedule.finish_s[task] + back_s)
            counts.steps += work.first_sink[flow + 1] - work.first_sink[flow] >> 2
        add_cost(arrays, work.trial, flow, end_s, 0.0)
    counts.steps += len(work.trial)


@kernel(allocates=False, internal=True, inlined=True)
def miss_penalties(arrays: Arrays, accounts: np.ndarray, params: AnnealingParams) -> float:
    """What the late workflows add to the value that is annealed."""
    total = 0.0
    for flow in range(len(accounts)):
        if accounts[flow].late:
            excess = lateness(deadline_ratio(arrays.workflows[flow], accounts[flow].end_s))
            total += params.miss_penalty + params.overrun_penalty * excess / (1 + excess)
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
def _refresh(arrays: Arrays, state: SearchState, work: Workspace, params: AnnealingParams) -> float:
    """Add up the accounts afresh and find the slacks. Gives the value that is annealed."""
    sort_by_start(state)
    _, loss = score_schedule(arrays, state.schedule, work.accounts)
    _copy(work.accounts, work.trial)
    fill_slacks(arrays, state, work, loss, params.miss_penalty + params.overrun_penalty)
    state.counts[0].steps += 2 * len(state.order) + (len(arrays.dependencies) >> 1)
    return loss + miss_penalties(arrays, work.accounts, params)


@kernel(allocates=False)
def anneal(
    arrays: Arrays,
    state: SearchState,
    work: Workspace,
    choices: Choices,
    best: Incumbent,
    rng: np.ndarray,
    params: AnnealingParams,
    steps: int,
) -> int:
    """Sweep the list with a move for each task, for about `steps` steps. Gives those taken."""
    counts, tasks = state.counts[0], len(state.order)
    counts.steps = 0
    place, value, staleness = below(rng, tasks), 0.0, np.inf
    while counts.steps < steps:
        if staleness > _MOST_STALENESS:
            value, staleness = _refresh(arrays, state, work, params), 0.0
        place = place + 1 if place + 1 < tasks else 0
        staleness += _STALENESS_A_SWEEP * (place == 0 and staleness > 0)
        task = state.order[place]
        counts.steps += 1
        if arrays.goal.makespan and work.slacks[task].gain_per_s == 0 and uniform(rng) < _SKIPPED:
            continue
        count = propose(arrays, state, choices, task, rng, work.proposed_moves)
        moves = work.proposed_moves[:count]
        counts.steps += 2 + 4 * count
        if count == 0:
            continue
        counts.steps += _arcs(arrays, moves[0].task) + _arcs(arrays, moves[-1].task) >> 3
        rise = estimate_rise(arrays, state, work, moves)
        if not rise <= _LARGEST_RISE * params.temperature:
            continue
        allowed = -params.temperature * math.log(1 - uniform(rng))
        if rise > allowed:
            continue
        apply_moves(arrays, state, moves)
        _update_trial(arrays, state, work)
        late, loss = rank_key(arrays, work.trial)
        if loss < np.inf:
            keep_if_better(best, state.schedule, late, loss)
        tried = loss + miss_penalties(arrays, work.trial, params)
        if tried <= value + allowed:
            value, staleness = tried, staleness + 1 / tasks
            _copy(work.trial, work.accounts)
        else:
            _copy(work.accounts, work.trial)
            undo(arrays, state)
    return counts.steps
