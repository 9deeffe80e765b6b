"""From an instance to the simulator's tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offloom.core.errors import InputError, short_repr
from offloom.core.schema import read_only
from offloom.workflow.arrays import TASK_STATE, Arrays, Conditions
from offloom.workflow.model.network import usable_nodes
from offloom.workflow.model.progress import task_field
from offloom.workflow.model.radio_range import limit_to_range
from offloom.workflow.model.resources import (
    hop_table,
    longest_route,
    resource_table,
)
from offloom.workflow.model.simulator.frames import refuse_long_schedules

if TYPE_CHECKING:
    from offloom.workflow.schema import Task, WorkflowInstance


def needs_simulator(instance: WorkflowInstance) -> bool:
    """Whether the instance has anything that the paper's model lacks."""
    return bool(
        instance.network == "shared"
        or instance.now_s
        or any(node.memory_bytes is not None for node in instance.nodes)
        or any(flow.period_s for flow in instance.workflows)
        or any(task.progress for flow in instance.workflows for task in flow.tasks)
    )


def pack_conditions(instance: WorkflowInstance) -> Conditions:
    """Raises `InputError` for a task that fits in no memory, and for streams too long to list."""
    arrays, shared = instance.arrays, instance.network == "shared"
    resources = resource_table(instance, arrays.nodes, arrays.links)
    hops = hop_table(resources.of_link)
    if shared:
        limit_to_range(instance, arrays.links, hops)
    tasks = [task for flow in instance.workflows for task in flow.tasks]
    memory = [np.inf if x.memory_bytes is None else x.memory_bytes for x in instance.nodes]
    conditions = Conditions(
        shared,
        float(instance.now_s),
        hops,
        resources.size,
        longest_route(arrays.links, arrays.routes),
        _own_data(instance),
        _task_states(instance, tasks),
        np.array(memory, float),
        np.array([flow.period_s or np.inf for flow in instance.workflows], float),
    )
    _refuse_oversized_tasks(instance, tasks, conditions)
    refuse_long_schedules(arrays, conditions)
    return read_only(conditions)


def fitting_nodes(arrays: Arrays, conditions: Conditions) -> np.ndarray:
    """[task, node]: whether the task may run there, and would fit in its memory alone."""
    held = conditions.tasks["memory_bytes"][:, None]
    return usable_nodes(arrays) & (held <= conditions.memory_bytes)


def memory_left(conditions: Conditions, node: np.ndarray) -> np.ndarray:
    """[node]: the bytes that the tasks on these nodes leave free; negative if they need more."""
    memory = conditions.memory_bytes
    return memory - np.bincount(node, conditions.tasks["memory_bytes"], len(memory))


def _own_data(instance: WorkflowInstance) -> np.ndarray:
    """In the order of `arrays.dependencies`: by child, and then as listed."""
    own, children, first = [], [], 0
    for flow in instance.workflows:
        places = {task.id: first + place for place, task in enumerate(flow.tasks)}
        own += [given.data_bits is not None for given in flow.dependencies]
        children += [places[given.target] for given in flow.dependencies]
        first += len(flow.tasks)
    return np.array(own, bool)[np.argsort(np.array(children, int), kind="stable")]


def _task_states(instance: WorkflowInstance, tasks: list[Task]) -> np.ndarray:
    states, now_s = np.zeros(len(tasks), TASK_STATE), instance.now_s
    states["memory_bytes"] = [task.memory_bytes for task in tasks]
    for number, task in enumerate(tasks):
        if not (progress := task.progress) or progress.state == "assigned":
            continue
        if progress.state == "running":
            start_s = now_s if progress.start_s is None else progress.start_s
            left_s = instance.arrays.run_s[number].min()
            states[number] = task.memory_bytes, start_s, now_s + left_s, True
        else:
            finish_s = now_s if progress.finish_s is None else progress.finish_s
            start_s = finish_s if progress.start_s is None else progress.start_s
            states[number] = 0.0, start_s, finish_s, True
    return states


def _refuse_oversized_tasks(
    instance: WorkflowInstance, tasks: list[Task], conditions: Conditions
) -> None:
    if np.isinf(conditions.memory_bytes).all():
        return
    arrays = instance.arrays
    for task in np.flatnonzero(~fitting_nodes(arrays, conditions).any(axis=1))[:1]:
        largest = np.where(usable_nodes(arrays)[task], conditions.memory_bytes, -1).argmax()
        raise InputError(
            f"{task_field(arrays, task)}.memory_bytes: {short_repr(tasks[task].id)} holds "
            f"{tasks[task].memory_bytes:.4g} bytes, and of the nodes that can run it "
            f"{short_repr(instance.nodes[largest].id)} has the most, "
            f"{conditions.memory_bytes[largest]:.4g}; split the task, or add memory"
        )
