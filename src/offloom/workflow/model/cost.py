"""What a placement takes and costs (Eq. 10-44). Methods, environment and `check` all call this."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays, Goal
from offloom.workflow.model.network import first_hop

TOLERANCE_S = 1e-6

ACCOUNT = record("end_s spend cost", flags="late")
"""A workflow's running totals: its latest finish or return, its `spend`s and its cost x_m."""


class Schedule(NamedTuple):
    """One entry for each task. An open task's node is `NOBODY`."""

    node: np.ndarray
    start_s: np.ndarray
    finish_s: np.ndarray


def empty_schedule(tasks: int) -> Schedule:
    return Schedule(np.full(tasks, NOBODY), np.zeros(tasks), np.zeros(tasks))


@kernel(allocates=False, internal=True, inlined=True)
def transfer_s(arrays: Arrays, sender: int, receiver: int, bits: float) -> float:
    """Infinite without a route, unless there is nothing to send."""
    route = arrays.routes[sender, receiver]
    return route.latency_s + bits * route.s_per_bit if bits > 0 else 0.0


@kernel(allocates=False, internal=True, inlined=True)
def input_arrival_s(arrays: Arrays, task: int, node: int) -> float:
    """When the node is up and holds the task's input; infinite if the owner cannot reach it."""
    flow = arrays.workflows[arrays.tasks[task].workflow]
    arrival_s = flow.release_s
    if flow.owner != NOBODY:
        if arrays.routes[flow.owner, node].via == NOBODY:
            return np.inf
        arrival_s += transfer_s(arrays, flow.owner, node, arrays.tasks[task].input_bits)
    return max(arrival_s, arrays.nodes[node].available_s)


@kernel(allocates=False, internal=True, inlined=True)
def ready_s(arrays: Arrays, schedule: Schedule, task: int, node: int) -> float:
    """The earliest start that data allows; infinite if the task cannot run there."""
    if arrays.run_s[task, node] == np.inf:
        return np.inf
    latest_s = input_arrival_s(arrays, task, node)
    for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
        given = arrays.dependencies[row]
        if schedule.node[given.parent] != NOBODY:
            delay_s = transfer_s(arrays, schedule.node[given.parent], node, given.bits)
            latest_s = max(latest_s, schedule.finish_s[given.parent] + delay_s)
    return latest_s


@kernel(allocates=False, internal=True, inlined=True)
def returned_bits(arrays: Arrays, task: int) -> float:
    row = arrays.tasks[task]
    return row.output_bits if row.first_out == row.end_out else 0.0


@kernel(allocates=False, internal=True, inlined=True)
def return_s(arrays: Arrays, task: int, node: int) -> float:
    owner = arrays.workflows[arrays.tasks[task].workflow].owner
    return 0.0 if owner == NOBODY else transfer_s(arrays, node, owner, returned_bits(arrays, task))


@kernel(allocates=False, internal=True, inlined=True)
def own_spend(arrays: Arrays, task: int, node: int) -> float:
    """The cost of the task's run, input and return in weighted energy, and of its risk."""
    flow, host = arrays.workflows[arrays.tasks[task].workflow], arrays.nodes[node]
    joules, risk = arrays.run_s[task, node] * host.power_w * host.energy_weight, 0.0
    if flow.owner != NOBODY:
        out, back = arrays.routes[flow.owner, node], arrays.routes[node, flow.owner]
        joules += arrays.tasks[task].input_bits * out.weighted_j_per_bit
        joules += returned_bits(arrays, task) * back.weighted_j_per_bit
        risk = (1 - out.reliability) / (flow.end_task - flow.first_task)
    return (1 - flow.time_weight) * joules + arrays.goal.risk_weight * risk


@kernel(allocates=False, internal=True, inlined=True)
def transfer_spend(arrays: Arrays, row: int, sender: int, receiver: int) -> float:
    """The cost of the weighted energy that a dependency takes."""
    given = arrays.dependencies[row]
    time_weight = arrays.workflows[arrays.tasks[given.child].workflow].time_weight
    return (1 - time_weight) * given.bits * arrays.routes[sender, receiver].weighted_j_per_bit


@kernel(allocates=False, internal=True, inlined=True)
def spend(arrays: Arrays, schedule: Schedule, task: int, node: int) -> float:
    """The part of x_m that a placement adds whenever it runs."""
    total = own_spend(arrays, task, node)
    for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
        sender = schedule.node[arrays.dependencies[row].parent]
        if sender != NOBODY:
            total += transfer_spend(arrays, row, sender, node)
    return total


@kernel(allocates=False, internal=True, inlined=True)
def overrun(flow: np.record, end_s: float) -> float:
    """max(0, T/d - 1)."""
    return max(0.0, (end_s - flow.release_s) / flow.deadline_s - 1)


@kernel(allocates=False, internal=True, inlined=True)
def time_cost(goal: Goal, flow: np.record, end_s: float) -> float:
    """The part of x_m that depends on when the workflow ends."""
    if end_s == np.inf:  # Even under weights of zero.
        return np.inf
    return flow.time_weight * (end_s - flow.release_s) + goal.late_weight * overrun(flow, end_s)


@kernel(allocates=False, internal=True)
def open_accounts(arrays: Arrays, accounts: np.ndarray) -> None:
    for flow in range(len(accounts)):
        account = accounts[flow]
        account.end_s = arrays.workflows[flow].release_s
        account.spend, account.cost, account.late = 0.0, 0.0, False


@kernel(allocates=False, internal=True, inlined=True)
def charge(arrays: Arrays, accounts: np.ndarray, flow: int, end_s: float, spent: float) -> None:
    account, row = accounts[flow], arrays.workflows[flow]
    account.end_s = max(account.end_s, end_s)
    account.spend += spent
    account.cost = account.spend + time_cost(arrays.goal, row, account.end_s)
    account.late = account.end_s - row.release_s > row.deadline_s + TOLERANCE_S


@kernel(allocates=False, internal=True)
def book(arrays: Arrays, schedule: Schedule, accounts: np.ndarray, task: int) -> None:
    """Add a placed task to its workflow's account."""
    node = schedule.node[task]
    end_s = schedule.finish_s[task] + return_s(arrays, task, node)
    charge(
        arrays, accounts, arrays.tasks[task].workflow, end_s, spend(arrays, schedule, task, node)
    )


@kernel(allocates=False, internal=True)
def loss(goal: Goal, accounts: np.ndarray) -> float:
    """The makespan, or the power mean of the costs, taken over the largest lest it overflow."""
    largest = 0.0
    for account in accounts:
        largest = max(largest, account.end_s if goal.makespan else account.cost)
    if goal.makespan or not 0 < largest < np.inf or len(accounts) == 1:
        return largest
    total = 0.0
    for account in accounts:
        total += (max(account.cost, 0.0) / largest) ** (1 + goal.alpha)
    return largest * (total / len(accounts)) ** (1 / (1 + goal.alpha))


@kernel(allocates=False, internal=True)
def standing(arrays: Arrays, accounts: np.ndarray) -> tuple[int, float]:
    """What searches minimise: first the hard deadlines missed, then the loss."""
    late = 0
    if arrays.goal.hard_deadlines:
        for account in accounts:
            late += account.late
    return late, loss(arrays.goal, accounts)


@kernel(allocates=False)
def judge(arrays: Arrays, schedule: Schedule, accounts: np.ndarray) -> tuple[int, float]:
    """Fill the accounts from a whole schedule, and give its standing."""
    open_accounts(arrays, accounts)
    for task in range(len(arrays.tasks)):
        book(arrays, schedule, accounts, task)
    return standing(arrays, accounts)


@kernel(allocates=False, internal=True)
def _meter(
    links: np.ndarray, routes: np.ndarray, ends: tuple[int, int], bits: float, energy_j: np.ndarray
) -> None:
    here, receiver = ends
    there = first_hop(links, routes, here, receiver)
    while bits > 0 and here != receiver and there != NOBODY:
        energy_j[here] += links[here, there].power_w * bits / links[here, there].rate_bps
        here, there = there, routes[there, receiver].via


@kernel(allocates=False)
def audit(
    arrays: Arrays, schedule: Schedule, earliest_s: np.ndarray, energy_j: np.ndarray
) -> float:
    """Fill in each task's `ready_s` and each node's plain joules. Gives the mean risk."""
    risk, links, routes = 0.0, arrays.links, arrays.routes
    for task in range(len(arrays.tasks)):
        row, node = arrays.tasks[task], schedule.node[task]
        flow = arrays.workflows[row.workflow]
        earliest_s[task] = ready_s(arrays, schedule, task, node)
        energy_j[node] += arrays.nodes[node].power_w * arrays.run_s[task, node]
        for place in range(row.first_in, row.end_in):
            given = arrays.dependencies[place]
            _meter(links, routes, (schedule.node[given.parent], node), given.bits, energy_j)
        if flow.owner != NOBODY:
            _meter(links, routes, (flow.owner, node), row.input_bits, energy_j)
            _meter(links, routes, (node, flow.owner), returned_bits(arrays, task), energy_j)
            risk += (1 - routes[flow.owner, node].reliability) / (flow.end_task - flow.first_task)
    return risk / len(arrays.workflows)
