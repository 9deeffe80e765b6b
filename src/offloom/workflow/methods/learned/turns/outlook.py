"""What is known before the first pick: the order of play, and estimates of the work ahead."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.core.limits import SMALLEST
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.model.cost import (
    least_time_cost_slope,
    run_energy_j,
    time_cost_slope,
    transfer_time_s,
)
from offloom.workflow.model.ordering import order_by
from offloom.workflow.model.schedule import input_arrival_s, return_s

OUTLOOK = record(
    "run_s run_j sent_bits unit_s tail_s share_s rest_s latest_s least_slopes likely_slopes "
    "turn_done",
    "quickest critical",
)
"""For each task:

- `run_s`, `run_j`: its typical run time and weighted energy. *Typical* is a mean over nodes that
  weighs each by its squared speed.
- `sent_bits`: all that it sends to its children.
- `unit_s`: the time in which its features are measured.
- `tail_s`: the longest typical way from its finish to its workflow's end.
- `share_s`: its run time if all cores could share it. `rest_s` sums that from here on.
- `latest_s`: when the nodes must reach it for all later workflows to be on time.
- `least_slopes`, `likely_slopes`: what a second of delay costs the later workflows together, if
  they are on time, and at the ends that `share_s` predicts.
- `turn_done`: the share of its turn that is played before it.
- `quickest`: its fastest node. `critical`: the dependency on its longest way, or `NOBODY`.
"""

STANDING = record("pull latency_s s_per_bit j_per_bit")
"""For each node: its weight in a typical node, and the route from it to such a node."""

_ROUGHLY = 1.25
"""Nodes are never fully used, so work takes this much longer than its `share_s`."""
_LEAST_UNIT = 0.1
"""The share of the mean unit that every task's unit gets on top, so that none is zero."""


def look_ahead(arrays: Arrays, rank_s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order of play, each task's `OUTLOOK`, and each node's `STANDING`."""
    outlook, standing = np.zeros(len(arrays.tasks), OUTLOOK), np.zeros(len(arrays.nodes), STANDING)
    _estimate_runs(arrays, outlook, standing)
    _estimate_tails(arrays, outlook, standing)
    turn = _turns(arrays, outlook)[arrays.tasks["workflow"]]
    order = order_by(arrays, turn, -rank_s)
    _estimate_queue(arrays, outlook, order, turn)
    return order, outlook, standing


def _turns(arrays: Arrays, outlook: np.ndarray) -> np.ndarray:
    """Each workflow's turn: by due time, then release, then least work for its time weight.

    Under `makespan` only hard deadlines count, and workflows without one share the last turn.
    """
    flows = arrays.workflows
    due_s = flows["release_s"] + flows["deadline_s"]
    if arrays.goal.makespan:
        return np.unique(np.where(arrays.goal.hard_deadlines, due_s, 0), return_inverse=True)[1]
    work_s = np.add.reduceat(outlook["run_s"], flows["first_task"])
    burden = work_s / np.maximum(flows["time_weight"], SMALLEST)
    return np.lexsort((burden, flows["release_s"], due_s)).argsort()


@kernel(allocates=False)
def _estimate_runs(arrays: Arrays, outlook: np.ndarray, standing: np.ndarray) -> None:
    """Fill in `quickest`, `run_s`, `run_j`, `share_s` and `pull`, and the return as `tail_s`."""
    for task in range(len(outlook)):
        own, least_s = outlook[task], np.inf
        for node in range(len(standing)):
            if arrays.run_s[task, node] < least_s and input_arrival_s(arrays, task, node) < np.inf:
                own.quickest, least_s = node, arrays.run_s[task, node]
        speeds = squares = capacity = back_s = 0.0
        for node in range(len(standing)):
            speed = _speed(arrays, task, node, least_s)
            if speed > 0:
                speeds += speed
                squares += speed * speed
                capacity += speed * arrays.nodes[node].cores
                own.run_j += speed * speed * weighted_run_j(arrays, task, node)
                back_s += speed * speed * return_s(arrays, task, node)
        own.run_s, own.share_s = least_s * speeds / squares, least_s / capacity
        own.run_j, own.tail_s = own.run_j / squares, back_s / squares
        for node in range(len(standing)):
            standing[node].pull += _speed(arrays, task, node, least_s) ** 2 / (
                squares * len(outlook)
            )


@kernel(allocates=False, internal=True, inlined=True)
def weighted_run_j(arrays: Arrays, task: int, node: int) -> float:
    """The energy of the task's run, as it counts in the cost."""
    return run_energy_j(arrays, task, node) * arrays.nodes[node].energy_weight


@kernel(allocates=False, internal=True, inlined=True)
def _speed(arrays: Arrays, task: int, node: int, least_s: float) -> float:
    """The node's speed for the task over that of the quickest; 0 if it cannot run it."""
    if input_arrival_s(arrays, task, node) == np.inf:
        return 0.0
    return 1.0 if arrays.run_s[task, node] == least_s else least_s / arrays.run_s[task, node]


@kernel(allocates=False)
def _estimate_tails(arrays: Arrays, outlook: np.ndarray, standing: np.ndarray) -> None:
    """Fill in the typical routes, `sent_bits`, `tail_s`, `critical` and `unit_s`."""
    latency_s = s_per_bit = mean_s = 0.0
    for sender, node in enumerate(standing):
        for receiver, other in enumerate(standing):
            route = arrays.routes[sender, receiver]
            if route.via != NOBODY:
                node.latency_s += other.pull * route.latency_s
                node.s_per_bit += other.pull * route.s_per_bit
                node.j_per_bit += other.pull * route.weighted_j_per_bit
        latency_s += node.pull * node.latency_s
        s_per_bit += node.pull * node.s_per_bit
    for task in arrays.order[::-1]:
        own, sending_s = outlook[task], 0.0
        own.critical = NOBODY
        for out in range(arrays.tasks[task].first_out, arrays.tasks[task].end_out):
            given = arrays.dependencies[arrays.outgoing[out]]
            own.sent_bits += given.bits
            delay_s = transfer_time_s(latency_s, s_per_bit, given.bits)
            way_s = delay_s + outlook[given.child].run_s + outlook[given.child].tail_s
            if way_s >= own.tail_s:
                own.tail_s, own.critical, sending_s = way_s, arrays.outgoing[out], delay_s
        own.unit_s = own.run_s + (own.tail_s if own.critical == NOBODY else sending_s)
        mean_s += own.unit_s / len(outlook)
    for own in outlook:
        own.unit_s = own.unit_s + _LEAST_UNIT * mean_s if mean_s > 0 else 1.0


@kernel(allocates=False)
def _estimate_queue(
    arrays: Arrays, outlook: np.ndarray, order: np.ndarray, turn: np.ndarray
) -> None:
    """Fill in the fields that depend on the order."""
    total_s = rest_s = least = likely = 0.0
    for own in outlook:
        total_s += own.share_s
    latest_s, end = np.inf, len(order)
    while end > 0:
        first, after_s = end - 1, rest_s
        while first > 0 and turn[order[first - 1]] == turn[order[first]]:
            first -= 1
        for place in range(end - 1, first - 1, -1):
            own = outlook[order[place]]
            rest_s += own.share_s
            own.rest_s, own.latest_s = rest_s, latest_s - rest_s
            own.least_slopes, own.likely_slopes = least, likely
            own.turn_done = (place - first) / (end - first)
        if not arrays.goal.makespan:
            flow, own = arrays.workflows[arrays.tasks[order[first]].workflow], outlook[order[first]]
            end_s = max(_ROUGHLY * (total_s - rest_s), flow.release_s) + own.run_s + own.tail_s
            least += least_time_cost_slope(flow)
            likely += time_cost_slope(arrays.goal, flow, end_s)
            latest_s = min(latest_s, flow.release_s + flow.deadline_s + after_s)
        end = first
