"""Reading anyone's schedule, and wording what is wrong with it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from offloom.core.errors import InputError, InvalidPlanError, require_known, short_repr
from offloom.workflow.arrays import NOBODY
from offloom.workflow.checks.coverage import out_of_range
from offloom.workflow.methods.scheduling.list_scheduler import order_by
from offloom.workflow.methods.scheduling.routability import task_name
from offloom.workflow.model.bounds import earliest_ends_s
from offloom.workflow.model.cost import TOLERANCE_S, Schedule, empty_schedule
from offloom.workflow.model.packing import usable_nodes
from offloom.workflow.model.scoring import Audit, evaluate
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
    if broken := list(_misplacements(instance, schedule.node)):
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


def _misplacements(instance: WorkflowInstance, node: np.ndarray) -> Iterator[str]:
    arrays = instance.arrays
    tasks = [task for flow in instance.workflows for task in flow.tasks]
    too_far = out_of_range(instance, arrays)
    for task in np.flatnonzero(~usable_nodes(arrays)[np.arange(len(node)), node]).tolist():
        host, pin = instance.nodes[node[task]].id, tasks[task].pin
        if pin is not None and host not in pin:
            fault = "is not in its pin"
        elif arrays.run_s[task, node[task]] == np.inf:
            fault = "has no run time for it"
        else:
            owner = arrays.workflows[arrays.tasks[task].workflow].owner
            fault = "its owner has no route to" + (
                f"; {too_far[owner]}" if owner in too_far else ""
            )
        yield f"{task_name(instance, task)} is on {short_repr(host)}, which {fault}"
    given = arrays.dependencies
    unrouted = arrays.routes["via"][node[given["parent"]], node[given["child"]]] == NOBODY
    for _, parent, child in given[unrouted & (given["bits"] > 0)].tolist():
        sender, receiver = (short_repr(instance.nodes[node[end]].id) for end in (parent, child))
        yield (
            f"{task_name(instance, child)} is on {receiver}, which has no route from {sender}, "
            f"where its parent {short_repr(tasks[parent].id)} runs"
        )


def early_starts(instance: WorkflowInstance, schedule: Schedule, audit: Audit) -> Iterator[str]:
    arrays = instance.arrays
    for task in np.flatnonzero(schedule.start_s < audit.ready_s - TOLERANCE_S).tolist():
        ready_s, node = audit.ready_s[task], schedule.node[task]
        if ready_s == arrays.workflows[arrays.tasks[task].workflow].release_s:
            cause = "its workflow is released"
        elif ready_s == arrays.nodes[node].available_s:
            cause = f"{short_repr(instance.nodes[node].id)} is available"
        else:
            cause = "its input and its parents' data have all arrived"
        yield (
            f"{task_name(instance, task)} starts at {schedule.start_s[task]:.9g} s, "
            f"before {cause} at {ready_s:.9g} s"
        )


def overloads(instance: WorkflowInstance, schedule: Schedule) -> Iterator[str]:
    """A sentence for each task that starts on a node with every core taken."""
    until_s = schedule.finish_s - TOLERANCE_S
    lasting = np.flatnonzero(until_s > schedule.start_s)
    # Each node's ends and starts in time order. Ends come first among equal times.
    tasks, change = np.tile(lasting, 2), np.repeat([-1, 1], len(lasting))
    time_s = np.concatenate([until_s[lasting], schedule.start_s[lasting]])
    events = np.lexsort((time_s, schedule.node[tasks]))
    tasks, change = tasks[events], change[events]
    running, cores = change.cumsum(), instance.arrays.nodes["cores"][schedule.node[tasks]]
    for at in np.flatnonzero((change > 0) & (running > cores)).tolist():
        yield (
            f"{task_name(instance, tasks[at])} starts at {schedule.start_s[tasks[at]]:.9g} s on "
            f"{short_repr(instance.nodes[schedule.node[tasks[at]]].id)}, which then runs "
            f"{running[at]} tasks on {cores[at]} core(s)"
        )


def late_workflows(instance: WorkflowInstance, schedule: Schedule, audit: Audit) -> Iterator[str]:
    """Who is late, by how much and why."""
    if not audit.accounts["late"].any():
        return
    earliest_s, too_far = earliest_ends_s(instance.arrays), out_of_range(instance, instance.arrays)
    waits_s = schedule.start_s - audit.ready_s
    for place in np.flatnonzero(audit.accounts["late"]).tolist():
        flow = instance.arrays.workflows[place]
        least_s = earliest_s[place] - flow.release_s
        task = flow.first_task + waits_s[flow.first_task : flow.end_task].argmax()
        if least_s > flow.deadline_s + TOLERANCE_S:
            cause = (
                f"no plan can meet it, since even on idle nodes it takes {least_s:.4g} s or more"
            )
        elif waits_s[task] > TOLERANCE_S:
            cause = (
                f"{task_name(instance, task)} waits longest, {waits_s[task]:.4g} s for "
                f"{short_repr(instance.nodes[schedule.node[task]].id)}"
            )
        else:
            cause = "no task waits, but its runs and transfers take that long on the nodes chosen"
        if flow.owner in too_far:
            cause += f"; {too_far[flow.owner]}"
        late_s = audit.accounts[place].end_s - flow.release_s - flow.deadline_s
        yield (
            f"workflow {short_repr(instance.workflows[place].id)} ends {late_s:.4g} s after its "
            f"deadline of {flow.deadline_s:.4g} s: {cause}"
        )
