"""Instances that are under way: their arrays hold only the work and the data that remain."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offloom.core.errors import InputError, require_known, short_repr
from offloom.workflow.arrays import Arrays
from offloom.workflow.model.network import usable_nodes

if TYPE_CHECKING:
    from offloom.workflow.schema import Progress, Task, WorkflowInstance


def task_field(arrays: Arrays, task: int) -> str:
    """Where the task of this number stands in the instance's file."""
    flow = arrays.tasks["workflow"][task]
    return f"workflows[{flow}].tasks[{task - arrays.workflows['first_task'][flow]}]"


def leave_what_remains(instance: WorkflowInstance, arrays: Arrays, places: dict[str, int]) -> None:
    """Pin each task that has `progress`, and take from the arrays what is done by `now_s`.

    Raises `InputError` for progress that no run of this instance could have made.
    """
    arrays.nodes["available_s"] = np.maximum(arrays.nodes["available_s"], instance.now_s)
    tasks = [task for flow in instance.workflows for task in flow.tasks]
    under_way = {number: task.progress for number, task in enumerate(tasks) if task.progress}
    if not under_way:
        return
    usable, given = usable_nodes(arrays), arrays.dependencies
    node = np.zeros(len(tasks), np.int64)
    unsent, (begun, finished) = np.ones(len(tasks)), np.zeros((2, len(tasks)), bool)
    for number, progress in under_way.items():
        field = f"{task_field(arrays, number)}.progress"
        require_known(progress.node, places, f"{field}.node")
        node[number] = places[progress.node]
        if not usable[number, node[number]]:
            raise _misplaced_error(tasks[number], progress, field)
        _check_times(instance, int(arrays.tasks["workflow"][number]), progress, field)
        begun[number], finished[number] = progress.state != "assigned", progress.state == "finished"
        unsent[number] = 1 - progress.delivered
        run_s = arrays.run_s[number, node[number]]
        if progress.start_s is not None:
            run_s = max(run_s - (instance.now_s - progress.start_s), 0.0)
        arrays.run_s[number] = np.inf
        arrays.run_s[number, node[number]] = 0.0 if finished[number] else run_s
    for _, parent, child in given[begun[given["child"]] & ~finished[given["parent"]]][:1].tolist():
        raise InputError(
            f"{task_field(arrays, child)}.progress: {short_repr(tasks[child].id)} has begun, but "
            f"its parent {short_repr(tasks[parent].id)} is not finished; mark that as finished"
        )
    for _, parent, child in given[begun[given["child"]]].tolist():
        ended_s, began_s = under_way[parent].finish_s, under_way[child].start_s
        if ended_s is not None and began_s is not None and began_s < ended_s:
            raise InputError(
                f"{task_field(arrays, child)}.progress.start_s: is before the finish_s of its "
                f"parent {short_repr(tasks[parent].id)}; correct one of them"
            )
    running = np.bincount(node[begun & ~finished], minlength=len(places))
    for place in np.flatnonzero(running > arrays.nodes["cores"])[:1]:
        raise InputError(
            f"nodes[{place}].cores: {short_repr(instance.nodes[place].id)} has "
            f"{arrays.nodes['cores'][place]}, but {running[place]} tasks are running on it; "
            "raise that, or correct their progress"
        )
    arrays.tasks["output_bits"][finished] *= unsent[finished]
    unsent[begun] = 0
    arrays.tasks["input_bits"] *= unsent
    given["bits"] *= np.where(finished[given["parent"]], unsent[given["child"]], 1)


def _misplaced_error(task: Task, progress: Progress, field: str) -> InputError:
    barred = task.pin is not None and progress.node not in task.pin
    fault = "is not in its pin" if barred else "has no run time for it, or no route to its owner"
    return InputError(
        f"{field}.node: {short_repr(task.id)} is {progress.state} on {short_repr(progress.node)}, "
        f"which {fault}; name a node that it may use"
    )


def _check_times(instance: WorkflowInstance, place: int, progress: Progress, field: str) -> None:
    flow = instance.workflows[place]
    if flow.period_s:
        raise InputError(
            f"{field}: {short_repr(flow.id)} is a stream, whose tasks run again in every frame; "
            "remove this, and give the running plan as the option start"
        )
    if flow.release_s > instance.now_s:
        raise InputError(
            f"{field}: {short_repr(flow.id)} is released at {flow.release_s:.15g} s, after now_s "
            f"({instance.now_s:.15g}); raise now_s"
        )
    for name, time_s in (("start_s", progress.start_s), ("finish_s", progress.finish_s)):
        if time_s is not None and not flow.release_s <= time_s <= instance.now_s:
            raise InputError(
                f"{field}.{name}: {time_s:.15g} is not between the workflow's release_s "
                f"({flow.release_s:.15g}) and now_s ({instance.now_s:.15g}); use one clock"
            )
