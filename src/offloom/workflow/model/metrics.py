"""The figures that a plan reports: its loss, times, energy, missed deadlines and reliability."""

from typing import Any, NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.model.accounts import ACCOUNT, score_schedule
from offloom.workflow.model.cost import returned_bits, run_energy_j, sending_energy_j, task_risk
from offloom.workflow.model.network import first_hop
from offloom.workflow.model.schedule import Schedule, ready_s


class Totals(NamedTuple):
    """What the model makes of one schedule: each workflow's account, and the plan's metrics."""

    accounts: np.ndarray
    ready_s: np.ndarray
    """[task]: the earliest start that its data and its node's `available_s` allow."""
    metrics: dict[str, Any]


def measure(arrays: Arrays, schedule: Schedule, node_ids: list[str]) -> Totals:
    """Everything that the model says of a schedule in which each task can run where it is."""
    flows = arrays.workflows
    accounts = np.empty(len(flows), ACCOUNT)
    earliest_s, energy_j = np.empty(len(arrays.tasks)), np.zeros(len(arrays.nodes))
    _, loss = score_schedule(arrays, schedule, accounts)
    risk = _tally(arrays, schedule, earliest_s, energy_j)
    latency_s = accounts["end_s"] - flows["release_s"]
    deadlines = int(np.isfinite(flows["deadline_s"]).sum())
    metrics = {
        "loss": float(loss),
        "makespan_s": float(accounts["end_s"].max()),
        "mean_latency_s": float(latency_s.sum()) / len(flows),
        "mean_energy_j": float(energy_j.sum()) / len(flows),
        "miss_rate": int(accounts["late"].sum()) / max(deadlines, 1),
        "reliability": 1 - risk,
        "cost_std": float(accounts["cost"].std()),
        "node_energy_j": dict(zip(node_ids, energy_j.tolist(), strict=True)),
    }
    return Totals(accounts, earliest_s, metrics)


@kernel(allocates=False, internal=True)
def _add_sending(
    links: np.ndarray, routes: np.ndarray, ends: tuple[int, int], bits: float, energy_j: np.ndarray
) -> None:
    here, receiver = ends
    there = first_hop(links, routes, here, receiver)
    while bits > 0 and here != receiver and there != NOBODY:
        energy_j[here] += sending_energy_j(links[here, there], bits)
        here, there = there, routes[there, receiver].via


@kernel(allocates=False)
def _tally(
    arrays: Arrays, schedule: Schedule, earliest_s: np.ndarray, energy_j: np.ndarray
) -> float:
    """Fill in each task's `ready_s` and each node's unweighted joules. Gives the mean risk."""
    risk, links, routes = 0.0, arrays.links, arrays.routes
    for task in range(len(arrays.tasks)):
        row, node = arrays.tasks[task], schedule.node[task]
        flow = arrays.workflows[row.workflow]
        earliest_s[task] = ready_s(arrays, schedule, task, node)
        energy_j[node] += run_energy_j(arrays, task, node)
        for place in range(row.first_in, row.end_in):
            given = arrays.dependencies[place]
            _add_sending(links, routes, (schedule.node[given.parent], node), given.bits, energy_j)
        if flow.owner != NOBODY:
            _add_sending(links, routes, (flow.owner, node), row.input_bits, energy_j)
            _add_sending(links, routes, (node, flow.owner), returned_bits(arrays, task), energy_j)
        risk += task_risk(arrays, flow, node)
    return risk / len(arrays.workflows)
