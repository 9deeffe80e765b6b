"""Reading the schedule in anyone's plan file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from offloom.core.errors import InputError, InvalidPlanError, require_known, short_repr
from offloom.workflow.checks.evaluation import evaluate
from offloom.workflow.checks.explanations import task_name
from offloom.workflow.checks.violations import misplacements
from offloom.workflow.model.ordering import order_by
from offloom.workflow.model.schedule import TOLERANCE_S, Schedule, empty_schedule
from offloom.workflow.schema import Placement, WorkflowInstance, WorkflowPlanFile


def read_schedule(
    instance: WorkflowInstance, document: Mapping[str, Any]
) -> tuple[Schedule, list[str]]:
    """The schedule with the model's finishes, and a sentence for each stated one that differs.

    If no entry has a start, tasks run as early as the listed order allows.
    """
    entries = WorkflowPlanFile.parse(document).schedule
    tasks, nodes = _resolve(instance, entries)
    counts = np.bincount(tasks, minlength=len(instance.arrays.tasks))
    if broken := [
        f"{task_name(instance, task)} is listed {counts[task]} times"
        if counts[task]
        else f"{task_name(instance, task)} is not in the schedule"
        for task in np.flatnonzero(counts != 1).tolist()
    ]:
        raise InvalidPlanError(broken)
    schedule = empty_schedule(len(tasks))
    schedule.node[tasks] = nodes
    if broken := list(misplacements(instance, schedule.node)):
        raise InvalidPlanError(broken)
    untimed = [place for place, entry in enumerate(entries) if entry.start_s is None]
    if len(untimed) == len(entries):
        order = order_by(instance.arrays, tasks.argsort())
        schedule = evaluate(instance, schedule.node, order).schedule
    elif untimed:
        raise InputError(f"schedule[{untimed[0]}].start_s: is missing; give it for all or none")
    else:
        schedule.start_s[tasks] = [entry.start_s for entry in entries]
        schedule.finish_s[tasks] = schedule.start_s[tasks] + instance.arrays.run_s[tasks, nodes]
    finish_s = schedule.finish_s.tolist()
    return schedule, [
        f"{task_name(instance, task)} is said to finish at {entry.finish_s:.9g} s, but on "
        f"{short_repr(entry.node)} it runs until {finish_s[task]:.9g} s"
        for task, entry in zip(tasks.tolist(), entries, strict=True)
        if entry.finish_s is not None and abs(entry.finish_s - finish_s[task]) > TOLERANCE_S
    ]


def _resolve(instance: WorkflowInstance, entries: list[Placement]) -> tuple[np.ndarray, np.ndarray]:
    numbers: dict[str, dict[str, int]] = {flow.id: {} for flow in instance.workflows}
    for number, (flow, task) in enumerate(instance.task_ids()):
        numbers[flow][task] = number
    nodes = {node.id: place for place, node in enumerate(instance.nodes)}
    for place, entry in enumerate(entries):
        if entry.task not in numbers.get(entry.workflow, ()) or entry.node not in nodes:
            require_known(entry.workflow, numbers, f"schedule[{place}].workflow")
            require_known(entry.task, numbers[entry.workflow], f"schedule[{place}].task")
            require_known(entry.node, nodes, f"schedule[{place}].node")
    return (
        np.array([numbers[entry.workflow][entry.task] for entry in entries], np.int64),
        np.array([nodes[entry.node] for entry in entries], np.int64),
    )
