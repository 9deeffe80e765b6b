"""The terms of a workflow's cost x, and the loss over all workflows (Eq. 10-44).

Each term is written here and nowhere else. Where a search needs a term's slope, mean or bound, that
stands directly below the term, and the two must be edited together.
`tests/workflow/model/test_cost.py` fails if they disagree.

A new term that depends on a task's node belongs in `own_cost`, one that depends on a dependency's
two nodes in `transfer_cost`, and one that depends on when the workflow ends in `time_cost`.
"""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays, Goal


@kernel(allocates=False, internal=True, inlined=True)
def transfer_time_s(latency_s: float, s_per_bit: float, bits: float) -> float:
    """The time to send `bits` over a route.

    It must not fall as `latency_s` or `s_per_bit` grows: the lower bound calls it with the least
    of each over a node's routes.
    """
    return latency_s + bits * s_per_bit if bits > 0 else 0.0


@kernel(allocates=False, internal=True, inlined=True)
def mean_transfer_time_s(latency_s: float, s_per_bit: float, routes: int, bits: float) -> float:
    """The mean of `transfer_time_s` over `routes` routes, from the sums of their two figures."""
    return transfer_time_s(latency_s, s_per_bit, bits) / max(routes, 1)


@kernel(allocates=False, internal=True, inlined=True)
def transfer_s(arrays: Arrays, sender: int, receiver: int, bits: float) -> float:
    """The time to send `bits` between two nodes; infinite without a route, unless they are 0."""
    route = arrays.routes[sender, receiver]
    return transfer_time_s(route.latency_s, route.s_per_bit, bits)


@kernel(allocates=False, internal=True, inlined=True)
def returned_bits(arrays: Arrays, task: int) -> float:
    """What the task sends back to its owner: its output if it has no children, or else nothing."""
    row = arrays.tasks[task]
    return row.output_bits if row.first_out == row.end_out else 0.0


@kernel(allocates=False, internal=True, inlined=True)
def run_energy_j(arrays: Arrays, task: int, node: int) -> float:
    """The energy that the node takes to run the task."""
    return arrays.run_s[task, node] * arrays.nodes[node].power_w


@kernel(allocates=False, internal=True, inlined=True)
def sending_energy_j(link: np.record, bits: float) -> float:
    """The energy that a link's sender takes. Routes hold it per bit, so keep it proportional."""
    return link.power_w * bits / link.rate_bps


@kernel(allocates=False, internal=True, inlined=True)
def energy_price(flow: np.record) -> float:
    """What a joule, already weighted by its node's `energy_weight`, adds to the workflow's cost."""
    return 1 - flow.time_weight


@kernel(allocates=False, internal=True, inlined=True)
def task_risk(arrays: Arrays, flow: np.record, node: int) -> float:
    """One task's share of its workflow's risk: the chance that its node is out of range."""
    if flow.owner == NOBODY:
        return 0.0
    return (1 - arrays.routes[flow.owner, node].reliability) / (flow.end_task - flow.first_task)


@kernel(allocates=False, internal=True, inlined=True)
def own_cost(arrays: Arrays, task: int, node: int) -> float:
    """The cost of the task's risk, and of the energy of its run, input and return."""
    flow = arrays.workflows[arrays.tasks[task].workflow]
    joules = run_energy_j(arrays, task, node) * arrays.nodes[node].energy_weight
    if flow.owner != NOBODY:
        out, back = arrays.routes[flow.owner, node], arrays.routes[node, flow.owner]
        joules += arrays.tasks[task].input_bits * out.weighted_j_per_bit
        joules += returned_bits(arrays, task) * back.weighted_j_per_bit
    return energy_price(flow) * joules + arrays.goal.risk_weight * task_risk(arrays, flow, node)


@kernel(allocates=False, internal=True, inlined=True)
def transfer_cost(arrays: Arrays, row: int, sender: int, receiver: int) -> float:
    """The cost of the energy that sending the dependency in this `row` takes."""
    given = arrays.dependencies[row]
    flow = arrays.workflows[arrays.tasks[given.child].workflow]
    return energy_price(flow) * given.bits * arrays.routes[sender, receiver].weighted_j_per_bit


@kernel(allocates=False, internal=True, inlined=True)
def deadline_ratio(flow: np.record, end_s: float) -> float:
    """The workflow's latency over its deadline; above 1 it is late."""
    return (end_s - flow.release_s) / flow.deadline_s


@kernel(allocates=False, internal=True, inlined=True)
def lateness(ratio: float) -> float:
    """The lateness term of a workflow with this `deadline_ratio`."""
    return max(0.0, ratio - 1)


@kernel(allocates=False, internal=True, inlined=True)
def lateness_slope(ratio: float) -> float:
    """The derivative of `lateness`."""
    return 1.0 if ratio > 1 else 0.0


@kernel(allocates=False, internal=True, inlined=True)
def time_cost(goal: Goal, flow: np.record, end_s: float) -> float:
    """The part of a workflow's cost that depends on when it ends. It must never fall with time."""
    if end_s == np.inf:  # Even under weights of zero.
        return np.inf
    late_cost = goal.late_weight * lateness(deadline_ratio(flow, end_s))
    return flow.time_weight * (end_s - flow.release_s) + late_cost


@kernel(allocates=False, internal=True, inlined=True)
def time_cost_slope(goal: Goal, flow: np.record, end_s: float) -> float:
    """The derivative of `time_cost` by `end_s`, by which the planner estimates its moves."""
    late_slope = goal.late_weight / flow.deadline_s * lateness_slope(deadline_ratio(flow, end_s))
    return flow.time_weight + late_slope


@kernel(allocates=False, internal=True, inlined=True)
def least_time_cost_slope(flow: np.record) -> float:
    """A slope below which `time_cost` never goes, for the lower bound."""
    return flow.time_weight


@kernel(allocates=False, internal=True)
def loss(goal: Goal, accounts: np.ndarray) -> float:
    """The makespan, or else the fair loss: the power mean of the workflows' costs.

    Costs are divided by the largest first, so that a large `alpha` cannot overflow.
    """
    largest = 0.0
    for account in accounts:
        largest = max(largest, account.end_s - goal.origin_s if goal.makespan else account.cost)
    if goal.makespan or not 0 < largest < np.inf or len(accounts) == 1:
        return largest
    total = 0.0
    for account in accounts:
        total += (max(account.cost, 0.0) / largest) ** (1 + goal.alpha)
    return largest * (total / len(accounts)) ** (1 / (1 + goal.alpha))


@kernel(allocates=False, internal=True, inlined=True)
def loss_slope(goal: Goal, cost: float, fair_loss: float, workflows: int) -> float:
    """The derivative of the fair `loss`, now at `fair_loss`, by one workflow's `cost`."""
    share = max(cost, 0.0) / fair_loss if fair_loss > 0 else 1.0
    return min(share**goal.alpha / workflows, 1.0)
