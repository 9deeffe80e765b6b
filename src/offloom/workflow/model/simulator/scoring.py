"""Decisions in, a rank out: what searches ask of the simulator."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays, Conditions
from offloom.workflow.model.accounts import add_cost, open_accounts, rank_key
from offloom.workflow.model.cost import own_cost, transfer_cost
from offloom.workflow.model.simulator.events import advance, restart
from offloom.workflow.model.simulator.state import State

DECISION = record("rank hold_s", "node", "reserved")
"""What is decided for a task, as in `state.JOB`. Later frames add their delay to its `rank`, and
`hold_s` counts from a frame's release."""

FULL = 1 + 1e-9
"""A sustained load above this is more than a node or a resource has."""

Rank = tuple[float, int, float]
"""What searches minimise: the overload that streams cause, the hard deadlines missed, the loss."""


@kernel(allocates=False, internal=True, inlined=True)
def decide(state: State, decisions: np.ndarray, task: int) -> None:
    """Pass a task's decision on to its job in every frame."""
    decided, number = decisions[task], task
    first_s = state.frames[state.jobs[task].frame].release_s
    while number != NOBODY:
        job = state.jobs[number]
        release_s = state.frames[job.frame].release_s
        job.node, job.reserved = decided.node, decided.reserved
        job.rank, job.hold_s = decided.rank + (release_s - first_s), release_s + decided.hold_s
        number = job.next_frame


@kernel(allocates=False)
def add_loads(arrays: Arrays, state: State, per_s: np.ndarray) -> None:
    """Add to each node's and resource's `load` the share that the workflows' first frames take,
    at `per_s` frames a second. Whoever reads the loads sets them back to 0.
    """
    links = state.links
    for job in state.jobs[: len(arrays.tasks)]:
        cores = arrays.nodes[job.node].cores
        state.hosts[job.node].load += arrays.run_s[job.task, job.node] * per_s[job.frame] / cores
    for transfer in state.transfers[: state.clock[0].transfers]:
        if transfer.job < len(arrays.tasks) and transfer.route != NOBODY:
            route, rate = links.routes[transfer.route], per_s[state.jobs[transfer.job].frame]
            for use in links.uses[route.first_use : route.end_use]:
                links.resources[use.resource].load += transfer.bits * rate * use.s_per_bit


@kernel(allocates=False, internal=True, inlined=True)
def _take_excess(loaded: np.record) -> float:
    load, loaded.load = loaded.load, 0.0
    return load - 1 if load > FULL else 0.0


@kernel(allocates=False, internal=True, inlined=True)
def _overload(arrays: Arrays, state: State) -> float:
    """How far the streams overload the worst node or resource, plus a little for all the others."""
    add_loads(arrays, state, state.frames_per_s)
    most, total, links = 0.0, 0.0, state.links
    for host in state.hosts:
        excess = _take_excess(host)
        most, total = max(most, excess), total + excess
    for transfer in state.transfers[: state.clock[0].transfers]:
        if transfer.job < len(arrays.tasks) and transfer.route != NOBODY:
            route = links.routes[transfer.route]
            for use in links.uses[route.first_use : route.end_use]:
                excess = _take_excess(links.resources[use.resource])
                most, total = max(most, excess), total + excess
    # Equal overloads must tie, whatever the order of the sums.
    return np.rint((most + total / 100) * 1e11) / 1e11


@kernel(allocates=False)
def add_costs(arrays: Arrays, state: State, jobs: np.ndarray, transfers: np.ndarray) -> None:
    """Add to the accounts these jobs of first frames, and those of these transfers that are."""
    for job in jobs:
        state.accounts[job.frame].placed_cost += own_cost(arrays, job.task, job.node)
    for sent in transfers:
        if sent.job < len(arrays.tasks) and sent.row >= 0:
            cost = transfer_cost(arrays, sent.row, sent.sender, sent.receiver)
            state.accounts[state.jobs[sent.job].frame].placed_cost += cost


@kernel(allocates=False)
def close_accounts(arrays: Arrays, state: State) -> Rank:
    """Add the workflows' ends to the accounts. A stream counts with its slowest frame."""
    accounts, tasks = state.accounts, len(arrays.tasks)
    for frame in state.frames:
        delay_s = frame.release_s - arrays.workflows[frame.workflow].release_s
        add_cost(arrays, accounts, frame.workflow, frame.end_s - delay_s, 0.0)
    late, loss = rank_key(arrays, accounts)
    return _overload(arrays, state) if len(state.jobs) > tasks else 0.0, late, loss


@kernel(allocates=False)
def score(arrays: Arrays, state: State) -> Rank:
    """Fill the accounts after a simulation."""
    open_accounts(arrays, state.accounts)
    sent = state.transfers[: state.clock[0].transfers]
    add_costs(arrays, state, state.jobs[: len(arrays.tasks)], sent)
    return close_accounts(arrays, state)


@kernel(allocates=False, internal=True, inlined=True)
def play(arrays: Arrays, conditions: Conditions, state: State) -> Rank:
    """Simulate the jobs as decided, to the end. A lost transfer or a deadlock ranks last."""
    restart(arrays, conditions, state)
    advance(arrays, conditions, state, np.inf)
    if state.clock[0].lost != NOBODY or state.clock[0].finished < len(state.jobs):
        return np.inf, len(state.accounts), np.inf
    return score(arrays, state)


@kernel(allocates=False)
def play_decisions(
    arrays: Arrays, conditions: Conditions, state: State, decisions: np.ndarray
) -> Rank:
    """Simulate a row of `DECISION` for each task, whose nodes must be able to run them."""
    for task in range(len(decisions)):
        decide(state, decisions, task)
    return play(arrays, conditions, state)
