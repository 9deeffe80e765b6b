"""Reading the schedule in anyone's plan file."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from offloom.core.errors import InputError, InvalidPlanError, require_known, short_repr
from offloom.workflow.checks.evaluation import evaluate, simulate_order
from offloom.workflow.checks.names import clock, job_name, task_name
from offloom.workflow.checks.violations import misplacements
from offloom.workflow.model.ordering import order_by
from offloom.workflow.model.schedule import TOLERANCE_S, Schedule, empty_schedule
from offloom.workflow.model.simulator.frames import LEAST_PERIODS, frames_in, within_limits
from offloom.workflow.model.simulator.simulation import Simulation, has_streams
from offloom.workflow.schema import Placement, WorkflowInstance, WorkflowPlanFile


class ReadPlan(NamedTuple):
    """A file's schedule with the model's finishes, and what the file states wrongly."""

    schedule: Schedule
    misstatements: list[str]
    simulation: Simulation | None


def read_schedule(instance: WorkflowInstance, document: Mapping[str, Any]) -> ReadPlan:
    """Without starts, or without a stream's frames, tasks run as early as their order allows."""
    stored, conditions = WorkflowPlanFile.parse(document), instance.conditions
    entries, field = stored.entries, "placement" if stored.schedule is None else "schedule"
    tasks, nodes = _resolve(instance, entries, field)
    untimed = [place for place, entry in enumerate(entries) if entry.start_s is None]
    if 0 < len(untimed) < len(entries):
        raise InputError(f"{field}[{untimed[0]}].start_s: is missing; give it for all or none")
    simulation, jobs = _jobs(instance, entries, tasks, field)
    count = len(simulation.state.jobs if simulation else instance.arrays.tasks)
    listed = np.bincount(jobs, minlength=count)
    if broken := [
        f"{job_name(instance, simulation, job)} is "
        + (f"listed {listed[job]} times" if listed[job] else f"not in the {field}")
        for job in np.flatnonzero(listed != 1).tolist()
    ]:
        raise InvalidPlanError(broken)
    schedule = empty_schedule(count)
    schedule.node[jobs], schedule.start_s[jobs] = nodes, [entry.start_s or 0 for entry in entries]
    node = schedule.node[: len(instance.arrays.tasks)]
    if broken := [*_moved(instance, stored, node, tasks, nodes), *misplacements(instance, node)]:
        raise InvalidPlanError(broken)
    if conditions and has_streams(conditions) and (untimed or count == len(node)):
        order = order_by(
            instance.arrays, schedule.start_s[: len(node)], jobs.argsort()[: len(node)]
        )
        simulation = simulate_order(instance.arrays, conditions, node, order)[0]
        return ReadPlan(simulation.schedule, [], simulation)
    if untimed:
        order = order_by(instance.arrays, tasks.argsort())
        if conditions:
            simulation = simulate_order(instance.arrays, conditions, node, order)[0]
        schedule = simulation.schedule if simulation else evaluate(instance, node, order).schedule
    else:
        schedule.finish_s[jobs] = schedule.start_s[jobs] + instance.arrays.run_s[tasks, nodes]
    misstatements = [*_keep_begun(instance, schedule)]
    if simulation and not untimed:
        simulation.play_schedule(schedule)
    finish_s = schedule.finish_s.tolist()
    misstatements += [
        f"{job_name(instance, simulation, job)} is said to finish at {clock(entry.finish_s)}, but "
        f"on {short_repr(entry.node)} it runs until {clock(finish_s[job])}"
        for job, entry in zip(jobs.tolist(), entries, strict=True)
        if entry.finish_s is not None and abs(entry.finish_s - finish_s[job]) > TOLERANCE_S
    ]
    return ReadPlan(schedule, misstatements, simulation)


def _jobs(
    instance: WorkflowInstance, entries: list[Placement], tasks: np.ndarray, field: str
) -> tuple[Simulation | None, np.ndarray]:
    """A simulation of the frames that the entries list, and each entry's job in it."""
    arrays, conditions = instance.arrays, instance.conditions
    numbers = np.array([entry.frame or 0 for entry in entries], np.int64)
    flows, counts = arrays.tasks["workflow"][tasks], np.ones(len(arrays.workflows), np.int64)
    once = np.isinf(conditions.period_s)[flows] if conditions else True
    for place in np.flatnonzero(once & (numbers > 0))[:1]:
        raise InputError(
            f"{field}[{place}].frame: {short_repr(entries[place].workflow)} has no period_s, and "
            "so one frame; remove this"
        )
    if conditions is None:
        return None, tasks
    np.maximum.at(counts, flows, numbers + 1)
    if any(entry.frame is not None for entry in entries):
        counts = np.maximum(counts, frames_in(arrays, conditions, LEAST_PERIODS))
        if not within_limits(arrays, conditions, counts):
            raise InputError(
                f"{field}[{numbers.argmax()}].frame: {numbers.max():,} is more frames than a plan "
                "may list; number them from 0"
            )
    simulation = Simulation(arrays, conditions, counts)
    return simulation, simulation.job_numbers(tasks, numbers)


def _moved(
    instance: WorkflowInstance,
    stored: WorkflowPlanFile,
    node: np.ndarray,
    tasks: np.ndarray,
    nodes: np.ndarray,
) -> Iterator[str]:
    """A sentence for each task that a later frame or the placement puts on another node."""
    if stored.schedule and stored.placement:
        more = _resolve(instance, stored.placement, "placement")
        tasks, nodes = np.append(tasks, more[0]), np.append(nodes, more[1])
    for task in np.unique(tasks[node[tasks] != nodes]).tolist():
        yield (
            f"{task_name(instance, task)} is on more than one node, but must keep one in all "
            "frames and in the placement"
        )


def _keep_begun(instance: WorkflowInstance, schedule: Schedule) -> Iterator[str]:
    """Give begun tasks their true times, with a sentence for each that starts otherwise."""
    if instance.conditions is None:
        return
    states = instance.conditions.tasks
    for task in np.flatnonzero(states["begun"]).tolist():
        if abs(schedule.start_s[task] - states[task].start_s) > TOLERANCE_S:
            yield (
                f"{task_name(instance, task)} starts at {clock(schedule.start_s[task])}, but it "
                f"began at {clock(states[task].start_s)}"
            )
        schedule.start_s[task], schedule.finish_s[task] = (
            states[task].start_s,
            states[task].finish_s,
        )


def _resolve(
    instance: WorkflowInstance, entries: list[Placement], field: str
) -> tuple[np.ndarray, np.ndarray]:
    numbers: dict[str, dict[str, int]] = {flow.id: {} for flow in instance.workflows}
    for number, (flow, task) in enumerate(instance.task_ids()):
        numbers[flow][task] = number
    nodes = {node.id: place for place, node in enumerate(instance.nodes)}
    for place, entry in enumerate(entries):
        if entry.task not in numbers.get(entry.workflow, ()) or entry.node not in nodes:
            require_known(entry.workflow, numbers, f"{field}[{place}].workflow")
            require_known(entry.task, numbers[entry.workflow], f"{field}[{place}].task")
            require_known(entry.node, nodes, f"{field}[{place}].node")
    return (
        np.array([numbers[entry.workflow][entry.task] for entry in entries], np.int64),
        np.array([nodes[entry.node] for entry in entries], np.int64),
    )
