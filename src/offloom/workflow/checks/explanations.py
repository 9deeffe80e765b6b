"""Sentences that say why a workflow is late, why a task waits, or why a node is of no use."""

from collections.abc import Iterator

import numpy as np

from offloom.core.errors import short_repr
from offloom.workflow.arrays import NOBODY
from offloom.workflow.checks.crowding import Crowding
from offloom.workflow.checks.names import clock, job_name, node_name
from offloom.workflow.model.bounds import least_ends_s
from offloom.workflow.model.metrics import Totals
from offloom.workflow.model.network import out_of_range, reachable_nodes
from offloom.workflow.model.schedule import TOLERANCE_S, Schedule
from offloom.workflow.model.simulator.simulation import Simulation
from offloom.workflow.schema import WorkflowInstance


def late_workflows(
    instance: WorkflowInstance, schedule: Schedule, totals: Totals, simulation: Simulation | None
) -> Iterator[str]:
    """A sentence for each late workflow, saying by how much and why."""
    if not totals.accounts["late"].any():
        return
    arrays = instance.arrays
    earliest_s, too_far = least_ends_s(arrays, instance.conditions), out_of_range(instance, arrays)
    waits_s, crowding = schedule.start_s - totals.ready_s, None
    held = np.zeros(len(waits_s), bool)
    slowest, offsets = np.arange(len(arrays.workflows)), np.zeros(len(arrays.workflows), int)
    if simulation:
        crowding, frames = Crowding(instance, simulation), simulation.state.frames
        by_latency = simulation.latencies_s.argsort(kind="stable")
        slowest[frames["workflow"][by_latency]] = by_latency
        offsets, held = frames["offset"], held_jobs(schedule, totals.ready_s)
    for place in np.flatnonzero(totals.accounts["late"]).tolist():
        flow, frame = arrays.workflows[place], slowest[place]
        least_s, first = earliest_s[place] - flow.release_s, flow.first_task + offsets[frame]
        job = first + waits_s[first : flow.end_task + offsets[frame]].argmax()
        delay_s, causes = crowding.delay_s(frame) if crowding else 0.0, []
        if least_s > flow.deadline_s + TOLERANCE_S:
            causes = [
                f"no plan can meet it, since even on idle nodes it takes {least_s:.4g} s or more"
            ]
        elif waits_s[job] > max(TOLERANCE_S, delay_s / 10):
            causes = [
                f"{job_name(instance, simulation, job)} waits longest, {waits_s[job]:.4g} s "
                + ("as planned" if held[job] else f"for {node_name(instance, schedule.node[job])}")
            ]
        causes += _unavailable(instance, schedule, flow, first, simulation)
        if crowding and delay_s > flow.deadline_s / 100:
            causes.append(crowding.cause(frame))
        causes = causes or [
            "no task waits, but its runs and transfers take that long on the nodes chosen"
        ]
        causes += [too_far[flow.owner]] if flow.owner in too_far else []
        given = instance.workflows[place]
        who = "the slowest frame of" if given.period_s else "workflow"
        late_s = totals.accounts[place].end_s - flow.release_s - flow.deadline_s
        yield (
            f"{who} {short_repr(given.id)} ends {late_s:.4g} s after its deadline of "
            f"{flow.deadline_s:.4g} s: {'; '.join(causes)}"
        )


def _unavailable(
    instance: WorkflowInstance,
    schedule: Schedule,
    flow: np.record,
    first: int,
    simulation: Simulation | None,
) -> list[str]:
    """What is not there for the jobs from `first` on: a node that is busy, or the owner's radio."""
    nodes, jobs = instance.arrays.nodes, slice(first, first + flow.end_task - flow.first_task)
    hosts, causes = schedule.node[jobs], []
    from_s, since_s = nodes["available_s"][hosts], max(flow.release_s, instance.now_s)
    for host in hosts[(schedule.start_s[jobs] <= from_s + TOLERANCE_S) & (from_s > since_s)][:1]:
        causes.append(f"{node_name(instance, host)} is busy until {clock(nodes[host].available_s)}")
    return [*causes, *(_out_of_range(instance, flow, simulation) if simulation else ())]


def _out_of_range(
    instance: WorkflowInstance, flow: np.record, simulation: Simulation
) -> Iterator[str]:
    """When the owner's link to its home edge is missing, if that is during the schedule."""
    if flow.owner != NOBODY and (home := instance.arrays.nodes[flow.owner].home) != NOBODY:
        hop, edge = simulation.conditions.hops[flow.owner, home], node_name(instance, home)
        if hop.opens_s > max(flow.release_s, instance.now_s):
            yield f"its owner is in range of {edge} only from {clock(hop.opens_s)}"
        if hop.closes_s < simulation.state.frames["end_s"].max():
            yield f"its owner is in range of {edge} only until {clock(hop.closes_s)}"


def held_jobs(schedule: Schedule, ready_s: np.ndarray) -> np.ndarray:
    """[job]: whether it starts after its data came, at a time when its node does nothing else."""
    node, count = np.tile(schedule.node, 2), len(schedule.node)
    time_s = np.concatenate([schedule.start_s, schedule.finish_s])
    events = np.lexsort((time_s, node))
    apart = (np.diff(node[events]) != 0) | (np.diff(time_s[events]) > TOLERANCE_S)
    instant = np.empty(2 * count, np.int64)
    instant[events] = np.append(0, apart.cumsum())
    waited = schedule.start_s > ready_s + TOLERANCE_S
    # A job that waited may follow one that ended, or one that started when its own data came.
    causes = np.concatenate([~waited, schedule.finish_s > schedule.start_s + TOLERANCE_S])
    return waited & (np.bincount(instant, causes)[instant[:count]] == 0)


def purposeful_waits(
    instance: WorkflowInstance, schedule: Schedule, totals: Totals, simulation: Simulation
) -> Iterator[str]:
    """One sentence on the tasks that start later than they could, if there are any."""
    held = np.flatnonzero(held_jobs(schedule, totals.ready_s))
    if len(held) and simulation.conditions.shared:
        tasks = len(np.unique(simulation.state.jobs["task"][held]))
        yield (
            f"{tasks:,} task(s), such as {job_name(instance, simulation, held[0])}, start later "
            "than they could, which lets transfers take turns; keep to the planned starts"
        )


def streams(instance: WorkflowInstance, totals: Totals, simulation: Simulation) -> Iterator[str]:
    """A sentence for each stream, and for each radio link that the streams will outlast."""
    state, tasks = simulation.state, len(instance.arrays.tasks)
    for flow, row in zip(instance.workflows, instance.arrays.workflows, strict=True):
        if flow.period_s:
            hosts = dict.fromkeys(state.jobs["node"][row.first_task : row.end_task].tolist())
            figures = totals.metrics["streams"][flow.id]
            latency = (
                f": a frame takes {figures['median_latency_s']:.4g} s at the median and "
                f"{figures['worst_latency_s']:.4g} s at worst"
            )
            yield (
                f"stream {short_repr(flow.id)} runs on "
                + ", ".join(node_name(instance, node) for node in hosts)
                + latency * totals.metrics["sustainable"]
                + "".join(f"; {x}" for x in _out_of_range(instance, row, simulation))
            )
    sent = simulation.transfers
    sent = sent[(sent["job"] < tasks) & (sent["route"] != NOBODY)]
    sent = sent[state.frames_per_s[state.jobs["frame"][sent["job"]]] > 0]
    if len(sent):
        first = sent[state.links.routes["closes_s"][sent["route"]].argmin()]
        if (closes_s := state.links.routes[first.route].closes_s) < np.inf:
            yield (
                f"the radio link between {node_name(instance, first.sender)} and "
                f"{node_name(instance, first.receiver)} is forecast to end at {clock(closes_s)}, "
                "and a stream uses it; plan again before then"
            )


def unreachable_nodes(instance: WorkflowInstance) -> Iterator[str]:
    """A sentence for each robot that is out of radio range, and each node that none can reach."""
    too_far = out_of_range(instance, instance.arrays)
    yield from too_far.values()
    fix = "" if too_far else "; give it a link or a position"
    for node in np.flatnonzero(~reachable_nodes(instance.arrays).any(axis=0)).tolist():
        yield f"no workflow can reach node {node_name(instance, node)}{fix}"
