"""Lower bounds on the rank key of any schedule that extends a partial one.

They are built from the terms in `cost.py`, and restate none of them.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.core.schema import read_only
from offloom.workflow.arrays import NOBODY, Arrays, Conditions
from offloom.workflow.model.accounts import (
    ACCOUNT,
    add_cost,
    add_task_cost,
    open_accounts,
    placement_cost,
    rank_key,
)
from offloom.workflow.model.cost import least_time_cost_slope, transfer_time_s
from offloom.workflow.model.network import usable_nodes
from offloom.workflow.model.schedule import Schedule, empty_schedule, ready_s, return_s

TASK_BOUND = record("finish_s path_cost")
"""Two bounds on an open task: its earliest finish, and the least cost of a path that ends with it.
A path costs its finish times the least slope of the time cost, plus what its tasks' nodes cost
beyond their cheapest."""


class Relaxation(NamedTuple):
    """The working tables of `relax`, in which open tasks do not compete for cores."""

    latency_s: np.ndarray
    """[node]: the least over routes into it."""
    s_per_bit: np.ndarray
    """[node]: the least over routes into it."""
    free_s: np.ndarray
    """[node]: when a core is first free for open tasks."""
    on_node: np.ndarray
    """[task, node] of `TASK_BOUND`."""
    anywhere: np.ndarray
    """[task] of `TASK_BOUND`."""
    end_cost: np.ndarray
    """[workflow]: the least cost of a path to its end."""
    accounts: np.ndarray


def new_relaxation(arrays: Arrays) -> Relaxation:
    """Tables for `relax`, with every core free from time 0."""
    tasks, nodes = arrays.run_s.shape
    incoming = (arrays.routes["via"] != NOBODY) & ~np.eye(nodes, dtype=bool)
    return Relaxation(
        arrays.routes["latency_s"].min(axis=0, where=incoming, initial=np.inf),
        arrays.routes["s_per_bit"].min(axis=0, where=incoming, initial=np.inf),
        np.zeros(nodes),
        np.empty((tasks, nodes), TASK_BOUND),
        np.empty(tasks, TASK_BOUND),
        np.empty(len(arrays.workflows)),
        np.empty(len(arrays.workflows), ACCOUNT),
    )


@kernel(allocates=False, internal=True, inlined=True)
def _least_start(
    arrays: Arrays, schedule: Schedule, relaxed: Relaxation, task: int, node: int, now_s: float
) -> tuple[float, float]:
    """The earliest start, and the least path cost up to it.

    Each open parent is taken to be on this node, or to have the best route into it.
    """
    free_s = relaxed.free_s[node] if arrays.run_s[task, node] > 0 else now_s
    start_s = max(ready_s(arrays, schedule, task, node), free_s)
    if start_s == np.inf:
        return np.inf, np.inf
    weight = least_time_cost_slope(arrays.workflows[arrays.tasks[task].workflow])
    path_cost = weight * start_s
    for row in range(arrays.tasks[task].first_in, arrays.tasks[task].end_in):
        parent, bits = arrays.dependencies[row].parent, arrays.dependencies[row].bits
        if schedule.node[parent] == NOBODY:
            here, anywhere = relaxed.on_node[parent, node], relaxed.anywhere[parent]
            sent_s = transfer_time_s(relaxed.latency_s[node], relaxed.s_per_bit[node], bits)
            sent = weight * sent_s if sent_s < np.inf else np.inf
            start_s = max(start_s, min(here.finish_s, anywhere.finish_s + sent_s))
            path_cost = max(path_cost, min(here.path_cost, anywhere.path_cost + sent))
    return start_s, path_cost


@kernel(allocates=False, internal=True, inlined=True)
def _relax_task(
    arrays: Arrays, schedule: Schedule, relaxed: Relaxation, task: int, now_s: float
) -> bool:
    """Account for an open task at its earliest end and least cost. False if it has no node."""
    flow, anywhere = arrays.tasks[task].workflow, relaxed.anywhere[task]
    weight = least_time_cost_slope(arrays.workflows[flow])
    anywhere.finish_s = anywhere.path_cost = end_s = end_cost = cheapest = np.inf
    for node in range(len(arrays.nodes)):
        here = relaxed.on_node[task, node]
        here.finish_s, here.path_cost = _least_start(arrays, schedule, relaxed, task, node, now_s)
        if here.finish_s < np.inf:
            cost = placement_cost(arrays, schedule, task, node)
            back_s = return_s(arrays, task, node)
            here.finish_s += arrays.run_s[task, node]
            here.path_cost += weight * arrays.run_s[task, node] + cost
            anywhere.finish_s = min(anywhere.finish_s, here.finish_s)
            anywhere.path_cost = min(anywhere.path_cost, here.path_cost)
            cheapest = min(cheapest, cost)
            end_s = min(end_s, here.finish_s + back_s)
            end_cost = min(end_cost, here.path_cost + weight * back_s)
    if end_s == np.inf:
        return False
    for here in relaxed.on_node[task]:
        here.path_cost -= cheapest
    anywhere.path_cost -= cheapest
    relaxed.end_cost[flow] = max(relaxed.end_cost[flow], end_cost - cheapest)
    add_cost(arrays, relaxed.accounts, flow, end_s, cheapest)
    return True


@kernel(allocates=False)
def relax(
    arrays: Arrays, schedule: Schedule, relaxed: Relaxation, now_s: float, first: int, end: int
) -> tuple[int, float]:
    """The rank key if every open task had its earliest finish and its cheapest node at once.

    Along one path a task cannot have both, so the least that this conflict costs is added too. A
    call counts the tasks `first:end` of `arrays.order`, on top of those that earlier calls counted.
    Later tasks could only raise the result, so it is a valid bound after any call.
    """
    accounts = relaxed.accounts
    if first == 0:
        open_accounts(arrays, accounts)
        for flow in range(len(accounts)):
            relaxed.end_cost[flow] = 0.0
    for task in arrays.order[first:end]:
        if schedule.node[task] != NOBODY:
            add_task_cost(arrays, schedule, accounts, task)
        elif not _relax_task(arrays, schedule, relaxed, task, now_s):
            return len(accounts) + 1, np.inf
    for flow in range(len(accounts)):
        add_cost(arrays, accounts, flow, -np.inf, 0.0)  # Takes back what an earlier call added.
        counted = least_time_cost_slope(arrays.workflows[flow]) * accounts[flow].end_s
        accounts[flow].cost += max(relaxed.end_cost[flow] - counted, 0.0)
    return rank_key(arrays, accounts)


def without_contention(arrays: Arrays, conditions: Conditions | None) -> Arrays:
    """Arrays on which the paper's model gives no plan a higher loss than the simulator does.

    Their routes already time each transfer as if it were alone.
    """
    if conditions is None:
        return arrays
    nodes, routes, given = arrays.nodes, arrays.routes, arrays.dependencies
    common = given["parent"][~conditions.own_data & (given["bits"] > 0)]
    fans_out = conditions.shared and np.bincount(common, minlength=1).max() > 1
    if fans_out and routes["weighted_j_per_bit"].any():
        routes = routes.copy()  # The paper's model would charge one transfer to every child.
        routes["weighted_j_per_bit"] = 0
    if conditions.tasks["begun"].any():
        nodes = nodes.copy()  # They began before their nodes are said to be available.
        finished_s = np.where(conditions.tasks["begun"], conditions.tasks["finish_s"], np.inf)
        over_s = np.maximum.reduceat(finished_s, arrays.workflows["first_task"]).min()
        nodes["available_s"] = min(over_s, conditions.now_s)
    same = nodes is arrays.nodes and routes is arrays.routes
    return arrays if same else read_only(arrays._replace(nodes=nodes, routes=routes))


def least_ends_s(arrays: Arrays, conditions: Conditions | None) -> np.ndarray:
    """For each workflow, a time before which no plan ends it."""
    arrays = without_contention(arrays, conditions)
    relaxed = new_relaxation(arrays)
    relax(arrays, empty_schedule(len(arrays.tasks)), relaxed, 0.0, 0, len(arrays.tasks))
    return relaxed.accounts["end_s"]


def workload_bound_s(arrays: Arrays, relaxed: Relaxation) -> float:
    """The makespan if work could be poured evenly over the cores.

    Any speeds give a valid bound, as long as a task counts for the least speed x run time that it
    could take. For nodes that differ only in speed, the true speeds give the best.
    """
    usable = usable_nodes(arrays)
    run_s = np.where(usable, arrays.run_s, 0.0)
    total_s = run_s.sum(axis=0)
    speed = np.zeros(len(total_s))
    np.divide(run_s.max(axis=1) @ usable, total_s, out=speed, where=total_s > 0)
    work = (run_s * speed).min(axis=1, where=usable, initial=np.inf).sum()
    if work == 0:
        return 0.0
    starts_s = relaxed.on_node["finish_s"] - run_s
    opens_s = starts_s.min(axis=0, where=usable, initial=np.inf)
    open_nodes = np.flatnonzero((speed > 0) & (opens_s < np.inf))
    by_opening = open_nodes[opens_s[open_nodes].argsort()]
    capacity = (speed * np.minimum(arrays.nodes["cores"], len(run_s)))[by_opening]
    levels_s = (work + (capacity * opens_s[by_opening]).cumsum()) / capacity.cumsum()
    return float(levels_s.min())
