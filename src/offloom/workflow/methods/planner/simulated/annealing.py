"""Simulated annealing on the simulator. A step is one of its events.

A move of nodes is first timed with its workflows alone on the network. Most lose more there than
less crowding could win back, and are never simulated.
"""

import math

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.rng import uniform
from offloom.workflow.arrays import NOBODY, Arrays, Conditions
from offloom.workflow.methods.planner.annealing import AnnealingParams, miss_penalties
from offloom.workflow.methods.planner.simulated.moves import propose
from offloom.workflow.methods.planner.simulated.walk import Walk
from offloom.workflow.model.accounts import placement_cost
from offloom.workflow.model.cost import loss_slope, time_cost
from offloom.workflow.model.schedule import ready_s, return_s
from offloom.workflow.model.simulator.scoring import decide, play
from offloom.workflow.model.simulator.state import State

_WAIT_PRICE = 2e-5
"""The share of the loss that a hold or a reservation must gain."""
_PROPOSAL_STEPS = 4


@kernel(allocates=False, internal=True)
def _alone(arrays: Arrays, walk: Walk, decisions: np.ndarray, flow: int) -> tuple[float, float]:
    """A workflow's cost and end if it met no other, on as many cores as it likes."""
    row, schedule = arrays.workflows[flow], walk.alone
    cost, end_s = 0.0, row.release_s
    for task in walk.by_workflow[row.first_task : row.end_task]:
        node = schedule.node[task] = decisions[task].node
        schedule.finish_s[task] = ready_s(arrays, schedule, task, node) + arrays.run_s[task, node]
        if schedule.finish_s[task] == np.inf:
            return np.inf, np.inf
        cost += placement_cost(arrays, schedule, task, node)
        end_s = max(end_s, schedule.finish_s[task] + return_s(arrays, task, node))
    return cost + time_cost(arrays.goal, row, end_s), end_s


@kernel(allocates=False, internal=True, inlined=True)
def _likely_rise(
    arrays: Arrays, walk: Walk, loss: float, miss_penalty: float, rng: np.ndarray
) -> tuple[float, int]:
    """A hopeful guess at what the trial's nodes add to the value, and the steps that it took."""
    rise, flow, steps, flows = 0.0, NOBODY, 0, len(walk.accounts)
    for task in walk.changed[: walk.notes[0].changes]:
        home = walk.homes[task]
        if walk.trial[task].node != walk.present[task].node:
            rise += walk.move_costs[task] * (walk.present[task].node == home)
            rise -= walk.move_costs[task] * (walk.trial[task].node == home)
        if arrays.tasks[task].workflow == flow:
            continue
        flow = arrays.tasks[task].workflow
        row, account = arrays.workflows[flow], walk.accounts[flow]
        steps += row.end_task - row.first_task
        cost, end_s = _alone(arrays, walk, walk.trial, flow)
        if end_s == np.inf:
            return np.inf, steps
        rise += miss_penalty * (int(end_s - row.release_s > row.deadline_s) - int(account.late))
        if arrays.goal.makespan:
            rise += max(end_s - arrays.goal.origin_s - loss, 0.0)
        else:
            rise += (cost - account.cost) * loss_slope(arrays.goal, account.cost, loss, flows)
    if flows > 1 and not arrays.goal.makespan:  # What some other workflow loses to crowding.
        flow = int(uniform(rng) * flows)
        account = walk.accounts[flow]
        slack = account.cost - _alone(arrays, walk, walk.present, flow)[0]
        rise -= max(slack, 0.0) * loss_slope(arrays.goal, account.cost, loss, flows) * uniform(rng)
        rise -= miss_penalty * account.late
    return rise, steps


@kernel(allocates=False, internal=True, inlined=True)
def _fits(conditions: Conditions, walk: Walk) -> bool:
    """Whether the trial leaves every node within its memory."""
    for node in range(len(walk.memory_left)):
        walk.memory_left[node] = conditions.memory_bytes[node]
    fits = True
    for task in range(len(walk.trial)):
        walk.memory_left[walk.trial[task].node] -= conditions.tasks[task].memory_bytes
        fits &= walk.memory_left[walk.trial[task].node] >= 0
    return fits


@kernel(allocates=False, internal=True, inlined=True)
def _takes_memory(conditions: Conditions, walk: Walk) -> bool:
    takes = False
    for task in walk.changed[: walk.notes[0].changes]:
        takes |= conditions.tasks[task].memory_bytes > 0
    return takes


@kernel(allocates=False, internal=True, inlined=True)
def _extras(walk: Walk) -> tuple[float, int]:
    """What the trial's moves cost, and how many of its tasks wait on purpose."""
    cost, waits = 0.0, 0
    for task in range(len(walk.trial)):
        decided = walk.trial[task]
        cost += walk.move_costs[task] * (decided.node != walk.homes[task])
        waits += decided.reserved or decided.hold_s > 0
    return cost, waits


@kernel(allocates=False, internal=True, inlined=True)
def _copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for row in range(count):
        target[row] = source[row]


@kernel(allocates=False)
def anneal(
    arrays: Arrays,
    conditions: Conditions,
    state: State,
    walk: Walk,
    rng: np.ndarray,
    params: AnnealingParams,
    overload_penalty: float,
    steps: int,
) -> int:
    """Walk on from `walk.present` at one temperature, for about `steps`. Gives those taken."""
    notes, taken, tasks = walk.notes[0], 0, len(walk.present)
    for task in range(tasks):
        walk.trial[task], walk.changed[task] = walk.present[task], task
    notes.changes, allowed = tasks, 0.0
    value = present_loss = np.inf
    strained = False
    while True:
        changed = walk.changed[: notes.changes]
        for task in changed:
            decide(state, walk.trial, task)
        overload, late, loss = play(arrays, conditions, state)
        move_cost, waits = _extras(walk)
        taken += state.clock[0].work
        if (overload, late, loss + move_cost) < (notes.overload, notes.late, notes.loss):
            notes.overload, notes.late, notes.loss = overload, late, loss + move_cost
            _copy(walk.trial, walk.best, tasks)
        tried = loss * (1 + _WAIT_PRICE * waits) + move_cost
        tried += miss_penalties(arrays, state.accounts, params)
        tried += overload_penalty * (1 + 100 * overload) if overload > 0 else 0.0
        if tried <= value + allowed and overload < np.inf:
            value, present_loss, strained = tried, loss, overload > 0
            notes.transfers = state.clock[0].transfers
            _copy(state.jobs, walk.jobs, len(walk.jobs))
            _copy(state.transfers, walk.transfers, notes.transfers)
            _copy(state.accounts, walk.accounts, len(walk.accounts))
            for task in changed:
                walk.present[task] = walk.trial[task]
        wanted = False
        while not wanted:
            for task in walk.changed[: notes.changes]:
                walk.trial[task] = walk.present[task]
                decide(state, walk.trial, task)
            if taken >= steps or value == np.inf:
                return taken
            notes.changes, taken = 0, taken + _PROPOSAL_STEPS
            of_nodes = propose(arrays, state, walk, rng)
            allowed = -params.temperature * math.log(1 - uniform(rng))
            wanted = notes.changes > 0
            if wanted and of_nodes:
                rise, more = _likely_rise(arrays, walk, present_loss, params.miss_penalty, rng)
                taken += more
                wanted = rise <= allowed or (strained and rise < np.inf)
                if wanted and _takes_memory(conditions, walk):
                    wanted = _fits(conditions, walk)
