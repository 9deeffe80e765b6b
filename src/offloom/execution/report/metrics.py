"""A run's metrics under its plan's names, and the parts of the plan's error."""

from typing import Any

import numpy as np

from offloom.execution.report.airtime import Network
from offloom.execution.report.measured import with_measures
from offloom.execution.report.planned import planned_latencies_s, planned_order, planned_steps
from offloom.execution.report.trace import TRANSFER, Trace
from offloom.workflow.model.conditions import pack_conditions
from offloom.workflow.model.metrics import measure_simulation
from offloom.workflow.model.simulator.scoring import close_accounts
from offloom.workflow.model.simulator.simulation import Simulation, decisions_from
from offloom.workflow.model.simulator.steady_state import settle, short_simulation
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance


def median_latencies_s(frames: np.ndarray, workflows: int) -> np.ndarray:
    """[workflow]; NaN where no frame has ended."""
    latency_s = (frames["end_s"] - frames["release_s"])[frames["workflow"].argsort(kind="stable")]
    groups = np.split(latency_s, np.bincount(frames["workflow"], minlength=workflows).cumsum()[:-1])
    return np.array([np.median(own) if len(own) else np.nan for own in groups])


def error_parts(plan: WorkflowPlan, trace: Trace, until_s: float) -> list[dict[str, Any]]:
    """For each workflow, up to the time at which the plan was replaced.

    The plan is simulated again with the measured run times. What that changes is the error from
    computing. The rest is the network's, and includes the overhead of sending.
    """
    instance, jobs, frames = plan.instance, trace.jobs.since(), trace.frames.since()
    jobs, frames = jobs[jobs["finish_s"] <= until_s], frames[frames["end_s"] <= until_s]
    recomputed = with_measures(instance, jobs, np.empty(0, TRANSFER))
    stated, with_times = _replayed(instance, plan), _replayed(recomputed, plan)
    predicted_s = planned_latencies_s(plan)
    measured_s = median_latencies_s(frames, len(predicted_s))
    computing_s = planned_latencies_s(with_times) - planned_latencies_s(stated)
    if not with_times.metrics["sustainable"]:  # Its backlog grows, where the run dropped frames.
        computing_s = np.minimum(computing_s, measured_s - predicted_s)
    columns = predicted_s, measured_s, computing_s, measured_s - predicted_s - computing_s
    names = "predicted_s", "measured_s", "computing_error_s", "network_error_s"
    return [
        {"workflow": flow.id, **dict(zip(names, row, strict=True))}
        for flow, row in zip(instance.workflows, np.transpose(columns).tolist(), strict=True)
        if not np.isnan(row[1])
    ]


def measured_metrics(
    plan: WorkflowPlan, measured: WorkflowInstance, trace: Trace
) -> dict[str, Any]:
    """Times and loads are measured. Energies are the stated powers over the measured times.

    Until every workflow has ended a frame, there are only the counts and the streams' latencies.
    """
    instance, counts = plan.instance, trace.counts
    jobs, sent, frames = (ring.since() for ring in (trace.jobs, trace.transfers, trace.frames))
    median_s = median_latencies_s(frames, len(counts))
    median_s = np.where(
        np.isnan(median_s), counts["worst_s"], median_s
    )  # Long gone from the trace.
    dropped = trace.dropped
    due = np.isfinite(instance.arrays.workflows["deadline_s"])
    missed = (counts["late"] + dropped) * due
    metrics: dict[str, Any] = {}
    if counts["ended"].all():
        metrics = _costs(plan, measured, jobs, counts["worst_s"]) | _loads(
            instance, jobs, sent, frames
        )
        metrics["mean_latency_s"] = float(median_s.mean())
        metrics["miss_rate"] = float(np.count_nonzero(missed) / max(due.sum(), 1))
        metrics["sustainable"] = not dropped.any()
    if not plan.has_streams:
        return metrics
    streams = np.array([bool(flow.period_s) for flow in instance.workflows]) & (counts["ended"] > 0)
    if len(own := frames[streams[frames["workflow"]]]):
        metrics["median_latency_s"] = float(np.median(own["end_s"] - own["release_s"]))
        metrics["worst_latency_s"] = float(counts["worst_s"][streams].max())
    metrics["dropped_frames"] = int(dropped.sum())
    metrics["streams"] = {
        instance.workflows[flow].id: {
            "median_latency_s": float(median_s[flow]),
            "worst_latency_s": float(counts["worst_s"][flow]),
            "miss_rate": float(missed[flow] / counts["released"][flow]),
            "frames": int(counts["released"][flow]),
            "dropped_frames": int(dropped[flow]),
        }
        for flow in np.flatnonzero(streams).tolist()
    }
    return metrics


def _replayed(instance: WorkflowInstance, plan: WorkflowPlan) -> WorkflowPlan:
    """The plan as the nodes follow it, under this instance's figures."""
    arrays, (node, offset_s, held) = instance.arrays, planned_steps(plan)
    conditions, flows = instance.conditions or pack_conditions(instance), arrays.tasks["workflow"]
    rank = arrays.workflows["release_s"][flows] + offset_s
    decisions = decisions_from(node, rank if plan.has_streams else planned_order(plan).argsort())
    decisions["reserved"], decisions["hold_s"] = not plan.has_streams, offset_s * held
    simulation = settle(short_simulation(arrays, conditions), decisions)[0]
    return WorkflowPlan(instance, simulation.schedule, (), simulation)


def _costs(
    plan: WorkflowPlan, instance: WorkflowInstance, jobs: np.ndarray, worst_s: np.ndarray
) -> dict[str, Any]:
    """The model's loss and energies, for each task's last node and the measured latencies."""
    node = planned_steps(plan)[0].copy()
    arrays, last = instance.arrays, jobs[jobs["finish_s"].argsort()]
    node[last["task"]] = last["node"]
    simulation = Simulation(arrays, pack_conditions(instance))
    simulation.play(decisions_from(node, arrays.order.argsort()))
    state = simulation.state
    state.accounts["end_s"] = state.frames["end_s"] = arrays.workflows["release_s"] + worst_s
    close_accounts(arrays, state)
    return measure_simulation(instance, simulation).metrics


def _loads(
    instance: WorkflowInstance, jobs: np.ndarray, sent: np.ndarray, frames: np.ndarray
) -> dict[str, Any]:
    """A resource is busy while any transfer that it paces is under way."""
    first_s = max(
        frames["release_s"].min(), min(jobs["start_s"].min(), sent["start_s"].min(initial=np.inf))
    )
    jobs, span_s = jobs[jobs["start_s"] >= first_s], frames["end_s"].max() - first_s
    busy_s = np.bincount(jobs["node"], jobs["finish_s"] - jobs["start_s"], len(instance.nodes))
    shares = busy_s / instance.arrays.nodes["cores"] / span_s
    resources = {}
    if len(sent := sent[sent["start_s"] >= first_s]):
        network = Network(instance)
        found = network.airtimes(sent)
        for each in np.unique(found.resource[found.resource >= 0]).tolist():
            taken_s = found.taken_s[found.resource == each].sum()
            resources[network.resources.name(each, instance)] = float(taken_s / span_s)
    return {
        "node_utilisation": dict(zip(instance.node_ids(), shares.tolist(), strict=True)),
        "resource_utilisation": resources,
    }
