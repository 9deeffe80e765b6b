"""Sentences that say why a workflow is late, or why a node is of no use."""

from collections.abc import Iterator

import numpy as np

from offloom.core.errors import short_repr
from offloom.workflow.model.bounds import earliest_ends_s
from offloom.workflow.model.metrics import Totals
from offloom.workflow.model.network import out_of_range, reachable_nodes
from offloom.workflow.model.schedule import TOLERANCE_S, Schedule
from offloom.workflow.schema import WorkflowInstance


def task_name(instance: WorkflowInstance, task: int) -> str:
    """How a message names the task of this number."""
    flow = instance.arrays.tasks[task].workflow
    given = instance.workflows[flow]
    inner = task - instance.arrays.workflows[flow].first_task
    return f"task {short_repr(given.tasks[inner].id)} of {short_repr(given.id)}"


def late_workflows(instance: WorkflowInstance, schedule: Schedule, totals: Totals) -> Iterator[str]:
    """A sentence for each late workflow, saying by how much and why."""
    if not totals.accounts["late"].any():
        return
    earliest_s, too_far = earliest_ends_s(instance.arrays), out_of_range(instance, instance.arrays)
    waits_s = schedule.start_s - totals.ready_s
    for place in np.flatnonzero(totals.accounts["late"]).tolist():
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
        late_s = totals.accounts[place].end_s - flow.release_s - flow.deadline_s
        yield (
            f"workflow {short_repr(instance.workflows[place].id)} ends {late_s:.4g} s after its "
            f"deadline of {flow.deadline_s:.4g} s: {cause}"
        )


def unreachable_nodes(instance: WorkflowInstance) -> Iterator[str]:
    """A sentence for each robot that is out of radio range, and each node that none can reach."""
    too_far = out_of_range(instance, instance.arrays)
    yield from too_far.values()
    fix = "" if too_far else "; give it a link or a position"
    for node in np.flatnonzero(~reachable_nodes(instance.arrays).any(axis=0)):
        yield f"no workflow can reach node {short_repr(instance.nodes[node].id)}{fix}"
