"""The hard constraints on a schedule, with a sentence for each breach."""

from collections.abc import Iterator

import numpy as np

from offloom.core.errors import short_repr
from offloom.workflow.arrays import NOBODY
from offloom.workflow.checks.names import clock, job_name, node_name, task_name, transfer_name
from offloom.workflow.model.conditions import memory_left
from offloom.workflow.model.metrics import Totals
from offloom.workflow.model.network import out_of_range, usable_nodes
from offloom.workflow.model.schedule import TOLERANCE_S, Schedule
from offloom.workflow.model.simulator.simulation import Simulation
from offloom.workflow.schema import WorkflowInstance


def misplacements(instance: WorkflowInstance, node: np.ndarray) -> Iterator[str]:
    """A sentence for each task on a node that it may not use, or that its data cannot reach."""
    arrays = instance.arrays
    tasks = [task for flow in instance.workflows for task in flow.tasks]
    misplaced = np.flatnonzero(~usable_nodes(arrays)[np.arange(len(node)), node]).tolist()
    too_far = out_of_range(instance, arrays) if misplaced else {}
    for task in misplaced:
        host, pin = instance.nodes[node[task]].id, tasks[task].pin
        if (progress := tasks[task].progress) and progress.node != host:
            fault = f"is not where it is {progress.state}, {short_repr(progress.node)}"
        elif pin is not None and host not in pin:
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


def early_starts(
    instance: WorkflowInstance, schedule: Schedule, totals: Totals, simulation: Simulation | None
) -> Iterator[str]:
    """A sentence for each task that starts before its release, its node or its data allow."""
    arrays, early = instance.arrays, schedule.start_s < totals.ready_s - TOLERANCE_S
    release_s = arrays.workflows["release_s"][arrays.tasks["workflow"]]
    if simulation:
        early[: len(arrays.tasks)] &= ~simulation.conditions.tasks["begun"]
        release_s = simulation.state.frames["release_s"][simulation.state.jobs["frame"]]
    for task in np.flatnonzero(early).tolist():
        ready_s, node = totals.ready_s[task], schedule.node[task]
        if ready_s == release_s[task]:
            cause = "its workflow is released"
        elif ready_s == instance.now_s:
            cause = "the present, now_s,"
        elif ready_s == arrays.nodes[node].available_s:
            cause = f"{short_repr(instance.nodes[node].id)} is available"
        else:
            cause = "its input and its parents' data have all arrived"
        yield (
            f"{job_name(instance, simulation, task)} starts at {clock(schedule.start_s[task])}, "
            f"before {cause} at {clock(ready_s)}"
        )


def overloads(
    instance: WorkflowInstance, schedule: Schedule, simulation: Simulation | None
) -> Iterator[str]:
    """A sentence for each task that starts on a node with every core taken."""
    until_s = schedule.finish_s - TOLERANCE_S
    lasting = np.flatnonzero((until_s > schedule.start_s) & (until_s > instance.now_s))
    # Each node's ends and starts in time order. Ends come first among equal times.
    tasks, change = np.tile(lasting, 2), np.repeat([-1, 1], len(lasting))
    time_s = np.concatenate([until_s[lasting], schedule.start_s[lasting]])
    events = np.lexsort((time_s, schedule.node[tasks]))
    tasks, change = tasks[events], change[events]
    running, cores = change.cumsum(), instance.arrays.nodes["cores"][schedule.node[tasks]]
    for at in np.flatnonzero((change > 0) & (running > cores)).tolist():
        yield (
            f"{job_name(instance, simulation, tasks[at])} starts at "
            f"{clock(schedule.start_s[tasks[at]])} on "
            f"{short_repr(instance.nodes[schedule.node[tasks[at]]].id)}, which then runs "
            f"{running[at]} tasks on {cores[at]} core(s)"
        )


def memory_shortages(instance: WorkflowInstance, simulation: Simulation) -> Iterator[str]:
    """A sentence for each node whose tasks hold more memory than it has."""
    conditions = simulation.conditions
    left = memory_left(conditions, simulation.state.jobs["node"][: len(conditions.tasks)])
    for node in np.flatnonzero(left < 0).tolist():
        has = conditions.memory_bytes[node]
        yield (
            f"the tasks on {node_name(instance, node)} hold {has - left[node]:.4g} bytes of "
            f"memory, and it has {has:.4g}"
        )


def lost_transfers(instance: WorkflowInstance, simulation: Simulation) -> Iterator[str]:
    """A sentence for each transfer whose radio link goes out of range before it has arrived."""
    for transfer in simulation.lost():
        closes_s = simulation.state.links.routes[transfer.route].closes_s
        yield (
            f"{transfer_name(instance, simulation, transfer)} would arrive at "
            f"{clock(transfer.arrive_s)}, but its radio link is out of range from {clock(closes_s)}"
        )
