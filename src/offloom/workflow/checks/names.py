"""How messages name tasks, jobs and transfers."""

import numpy as np

from offloom.core.errors import short_repr
from offloom.workflow.model.simulator.simulation import Simulation
from offloom.workflow.model.simulator.state import INPUT, RETURN
from offloom.workflow.schema import WorkflowInstance


def task_name(instance: WorkflowInstance, task: int) -> str:
    """How a message names the task of this number."""
    flow = instance.arrays.tasks[task].workflow
    given = instance.workflows[flow]
    inner = task - instance.arrays.workflows[flow].first_task
    return f"task {short_repr(given.tasks[inner].id)} of {short_repr(given.id)}"


def job_name(instance: WorkflowInstance, simulation: Simulation | None, job: int) -> str:
    """The same for a place in a schedule, with the frame if the task is of a stream."""
    if simulation is None:
        return task_name(instance, job)
    row = simulation.state.jobs[job]
    frame = simulation.state.frames[row.frame]
    in_frame = f" in frame {frame.number}" if instance.workflows[frame.workflow].period_s else ""
    return task_name(instance, row.task) + in_frame


def node_name(instance: WorkflowInstance, node: int) -> str:
    """The node's id, quoted."""
    return short_repr(instance.nodes[node].id)


def transfer_name(instance: WorkflowInstance, simulation: Simulation, transfer: np.record) -> str:
    """What a row of `TRANSFER` carries, and between which nodes."""
    what = {INPUT: "input", RETURN: "result"}.get(transfer.row, "output")
    return (
        f"the {what} of {job_name(instance, simulation, transfer.job)}, from "
        f"{node_name(instance, transfer.sender)} to {node_name(instance, transfer.receiver)},"
    )


def clock(time_s: float) -> str:
    """A moment, to the microsecond even on a clock that counts from 1970."""
    return f"{time_s:.9g} s" if abs(time_s) < 1e3 else f"{round(time_s, 6):.16g} s"
