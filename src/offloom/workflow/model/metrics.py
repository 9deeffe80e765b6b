"""The figures that a plan reports: its loss, times, energy, missed deadlines and loads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.model.accounts import ACCOUNT, score_schedule
from offloom.workflow.model.cost import (
    loss,
    returned_bits,
    run_energy_j,
    sending_energy_j,
    task_risk,
)
from offloom.workflow.model.network import first_hop
from offloom.workflow.model.schedule import TOLERANCE_S, Schedule, ready_s
from offloom.workflow.model.simulator.scoring import FULL
from offloom.workflow.model.simulator.simulation import Simulation, has_streams

if TYPE_CHECKING:
    from offloom.workflow.schema import WorkflowInstance


class Totals(NamedTuple):
    """What the model makes of one schedule: each workflow's account, and the plan's metrics."""

    accounts: np.ndarray
    ready_s: np.ndarray
    """[job]: the earliest start that its data and its node's `available_s` allow."""
    metrics: dict[str, Any]


class Spending(NamedTuple):
    """Each node's plain joules, and each workflow's risk."""

    energy_j: np.ndarray
    risk: np.ndarray


def measure(arrays: Arrays, schedule: Schedule, node_ids: list[str]) -> Totals:
    """Everything that the paper's model says of a schedule whose tasks can run where they are."""
    accounts, earliest_s = np.empty(len(arrays.workflows), ACCOUNT), np.empty(len(arrays.tasks))
    _, total = score_schedule(arrays, schedule, accounts)
    energy_j = np.zeros(len(arrays.nodes))
    risk = _tally(arrays, schedule, earliest_s, energy_j)
    return Totals(accounts, earliest_s, _metrics(arrays, node_ids, accounts, total, energy_j, risk))


def measure_simulation(
    instance: WorkflowInstance, simulation: Simulation, spending: Spending | None = None
) -> Totals:
    """The same, and the loads and streams' latencies, after a simulation that has been scored."""
    arrays, jobs, accounts = simulation.arrays, simulation.state.jobs, simulation.state.accounts
    if spending is None:
        spending = new_spending(arrays)
        add_spending(arrays, jobs[: len(arrays.tasks)], simulation.transfers, spending)
    total, risk = _loss(arrays, accounts), float(spending.risk.mean())
    metrics = _metrics(arrays, instance.node_ids(), accounts, total, spending.energy_j, risk)
    if has_streams(simulation.conditions):
        metrics |= _stream_metrics(instance, simulation)
    earliest_s = np.maximum(jobs["ready_s"], arrays.nodes["available_s"][jobs["node"]])
    return Totals(accounts, earliest_s, metrics | _load_metrics(instance, simulation))


def new_spending(arrays: Arrays) -> Spending:
    """Nothing spent yet."""
    return Spending(np.zeros(len(arrays.nodes)), np.zeros(len(arrays.workflows)))


def _metrics(
    arrays: Arrays,
    node_ids: list[str],
    accounts: np.ndarray,
    total: float,
    energy_j: np.ndarray,
    risk: float,
) -> dict[str, Any]:
    flows = arrays.workflows
    latency_s = accounts["end_s"] - flows["release_s"]
    deadlines = int(np.isfinite(flows["deadline_s"]).sum())
    return {
        "loss": float(total),
        "makespan_s": float(accounts["end_s"].max()),
        "mean_latency_s": float(latency_s.sum()) / len(flows),
        "mean_energy_j": float(energy_j.sum()) / len(flows),
        "miss_rate": int(accounts["late"].sum()) / max(deadlines, 1),
        "reliability": 1 - risk,
        "cost_std": float(accounts["cost"].std()),
        "node_energy_j": dict(zip(node_ids, energy_j.tolist(), strict=True)),
    }


def _stream_metrics(instance: WorkflowInstance, simulation: Simulation) -> dict[str, Any]:
    """The steady frames are those of the second half that end while frames are still coming."""
    frames, counts, flows = simulation.state.frames, simulation.counts, simulation.arrays.workflows
    period_s, flow = simulation.conditions.period_s, frames["workflow"]
    until_s = (flows["release_s"] + counts * period_s).min()
    middle = counts[flow] // 2
    steady = (frames["number"] == middle) | (frames["number"] > middle) & (
        frames["end_s"] <= until_s
    )
    steady &= period_s[flow] < np.inf
    latency_s = simulation.latencies_s
    late = np.bincount(flow, latency_s > flows["deadline_s"][flow] + TOLERANCE_S) / counts
    worst_s = simulation.state.accounts["end_s"] - flows["release_s"]
    sizes = np.bincount(flow[steady], minlength=len(flows))
    sorted_s = latency_s[steady][np.lexsort((latency_s[steady], flow[steady]))]
    streams = np.flatnonzero(sizes)
    first, sizes = (sizes.cumsum() - sizes)[streams], sizes[streams]
    median_s = (sorted_s[first + (sizes - 1) // 2] + sorted_s[first + sizes // 2]) / 2
    typical_s = worst_s.copy()
    typical_s[streams] = median_s
    rows = zip(
        *(x.tolist() for x in (streams, median_s, worst_s[streams], late[streams])), strict=True
    )
    return {
        "mean_latency_s": float(typical_s.mean()),
        "median_latency_s": float(np.median(sorted_s)),
        "worst_latency_s": float(worst_s[streams].max()),
        "streams": {
            instance.workflows[place].id: {
                "median_latency_s": median,
                "worst_latency_s": worst,
                "miss_rate": missed,
            }
            for place, median, worst, missed in rows
        },
    }


def _load_metrics(instance: WorkflowInstance, simulation: Simulation) -> dict[str, Any]:
    """A stream counts with its rate, and any other workflow once over the whole schedule."""
    state = simulation.state
    began_s = max(state.frames["release_s"].min(), simulation.conditions.now_s)
    span_s = state.frames["end_s"].max() - began_s
    per_s = np.where(state.frames_per_s > 0, state.frames_per_s, 1 / span_s if span_s > 0 else 0.0)
    nodes, resources = simulation.loads(per_s)
    sustained = simulation.loads(state.frames_per_s) if state.frames_per_s.any() else ()
    named = {}
    if simulation.conditions.shared:
        table = simulation.resources(instance)
        media = 0 if simulation.recorded else len(table.media)
        listed = np.flatnonzero((resources > 0) | (np.arange(len(resources)) < media))
        named = {table.name(x, instance): float(resources[x]) for x in listed.tolist()}
    return {
        "sustainable": all(bool((loads <= FULL).all()) for loads in sustained),
        "node_utilisation": dict(zip(instance.node_ids(), nodes.tolist(), strict=True)),
        "resource_utilisation": named,
    }


@kernel(allocates=False)
def _loss(arrays: Arrays, accounts: np.ndarray) -> float:
    return loss(arrays.goal, accounts)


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
def add_spending(
    arrays: Arrays, jobs: np.ndarray, transfers: np.ndarray, spending: Spending
) -> None:
    """Add what these jobs of first frames take, and those of these transfers that are."""
    for job in jobs:
        spending.energy_j[job.node] += run_energy_j(arrays, job.task, job.node)
        spending.risk[job.frame] += task_risk(arrays, arrays.workflows[job.frame], job.node)
    for sent in transfers:
        if sent.job < len(arrays.tasks):
            ends = sent.sender, sent.receiver
            _add_sending(arrays.links, arrays.routes, ends, sent.bits, spending.energy_j)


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
