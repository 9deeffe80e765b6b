"""Each workflow's running totals, from which a schedule gets its loss."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.model.cost import loss, own_cost, time_cost, transfer_cost
from offloom.workflow.model.schedule import TOLERANCE_S, Schedule, return_s

ACCOUNT = record("end_s placed_cost cost", flags="late")
"""A workflow's totals so far: its latest finish or return, the sum of its tasks' `placement_cost`,
its whole cost x, and whether it has missed its deadline."""


@kernel(allocates=False, internal=True, inlined=True)
def placement_cost(arrays: Arrays, schedule: Schedule, task: int, node: int) -> float:
    """What a task adds to its workflow's cost on this node, whenever it runs.

    This counts the transfers from those of its parents that are placed.
    """
    total = own_cost(arrays, task, node)
    for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
        sender = schedule.node[arrays.dependencies[row].parent]
        if sender != NOBODY:
            total += transfer_cost(arrays, row, sender, node)
    return total


@kernel(allocates=False, internal=True)
def open_accounts(arrays: Arrays, accounts: np.ndarray) -> None:
    """Reset the accounts to those of a schedule with no task placed."""
    for flow in range(len(accounts)):
        account = accounts[flow]
        account.end_s = arrays.workflows[flow].release_s
        account.placed_cost, account.cost, account.late = 0.0, 0.0, False


@kernel(allocates=False, internal=True, inlined=True)
def add_cost(arrays: Arrays, accounts: np.ndarray, flow: int, end_s: float, cost: float) -> None:
    """Add a cost to a workflow's account, and extend its end to `end_s` if that is later."""
    account, row = accounts[flow], arrays.workflows[flow]
    account.end_s = max(account.end_s, end_s)
    account.placed_cost += cost
    account.cost = account.placed_cost + time_cost(arrays.goal, row, account.end_s)
    account.late = account.end_s - row.release_s > row.deadline_s + TOLERANCE_S


@kernel(allocates=False, internal=True)
def add_task_cost(arrays: Arrays, schedule: Schedule, accounts: np.ndarray, task: int) -> None:
    """Add a placed task to its workflow's account."""
    flow, node = arrays.tasks[task].workflow, schedule.node[task]
    end_s = schedule.finish_s[task] + return_s(arrays, task, node)
    add_cost(arrays, accounts, flow, end_s, placement_cost(arrays, schedule, task, node))


@kernel(allocates=False, internal=True)
def rank_key(arrays: Arrays, accounts: np.ndarray) -> tuple[int, float]:
    """What searches minimise: first the hard deadlines missed, then the loss."""
    late = 0
    if arrays.goal.hard_deadlines:
        for account in accounts:
            late += account.late
    return late, loss(arrays.goal, accounts)


@kernel(allocates=False)
def score_schedule(arrays: Arrays, schedule: Schedule, accounts: np.ndarray) -> tuple[int, float]:
    """Fill the accounts from a whole schedule, and give its `rank_key`."""
    open_accounts(arrays, accounts)
    for task in range(len(arrays.tasks)):
        add_task_cost(arrays, schedule, accounts, task)
    return rank_key(arrays, accounts)
