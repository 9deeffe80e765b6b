"""On a cut network: nodes that give every dependency a route, or the task that is cut off."""

import numpy as np

from offloom.core.errors import NoPlanError, shown
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.packing import usable_nodes
from offloom.workflow.schema import WorkflowInstance

_ATTEMPTS = 20


def task_name(instance: WorkflowInstance, task: int) -> str:
    flow = instance.arrays.tasks[task].workflow
    given = instance.workflows[flow]
    inner = task - instance.arrays.workflows[flow].first_task
    return f"task {shown(given.tasks[inner].id)} of {shown(given.id)}"


def stranded_error(instance: WorkflowInstance, task: int) -> NoPlanError:
    return NoPlanError(
        f"{task_name(instance, task)} is stranded: no node that can run it has routes to the nodes "
        "found for its parents and children; add a link, or pin those tasks within its reach"
    )


def routable_nodes(instance: WorkflowInstance, rng: np.random.Generator) -> np.ndarray:
    """[task, node]: a random choice of nodes, of which a list scheduler may take any.

    Raises `NoPlanError` if it finds none.
    """
    arrays = instance.arrays
    linked = arrays.routes["via"] != NOBODY
    children, peers = _peers(arrays)
    possible = usable_nodes(arrays)
    for others in (children, peers):  # Downwards first, so that a join is named, not its parent.
        if (stranded := _narrow(possible, linked, others, arrays.order[::-1].tolist())) != NOBODY:
            raise stranded_error(instance, stranded)
    for flow in arrays.workflows:
        tasks = slice(flow.first_task, flow.end_task)
        before = possible[tasks].copy()
        for _ in range(_ATTEMPTS):
            possible[tasks] = before
            if (stranded := _settle(possible, linked, peers, tasks, rng)) == NOBODY:
                break
        else:
            raise stranded_error(instance, stranded)
    return possible


def _peers(arrays: Arrays) -> tuple[list[list[int]], list[list[int]]]:
    """For each task, those that it sends data to, and all that it exchanges data with."""
    children: list[list[int]] = [[] for _ in arrays.order]
    parents: list[list[int]] = [[] for _ in arrays.order]
    for bits, parent, child in arrays.dependencies.tolist():
        if bits > 0:
            children[parent].append(child)
            parents[child].append(parent)
    return children, [below + above for below, above in zip(children, parents, strict=True)]


def _narrow(
    possible: np.ndarray, linked: np.ndarray, peers: list[list[int]], changed: list[int]
) -> int:
    """Drop nodes from which some peer is out of reach. Gives a task left with none, or `NOBODY`."""
    while changed:
        task = changed.pop()
        in_reach = linked[possible[task]].any(axis=0)
        for peer in peers[task]:
            if (possible[peer] & ~in_reach).any():
                possible[peer] &= in_reach
                if not possible[peer].any():
                    return peer
                changed.append(peer)
    return NOBODY


def _settle(
    possible: np.ndarray,
    linked: np.ndarray,
    peers: list[list[int]],
    tasks: slice,
    rng: np.random.Generator,
) -> int:
    """Keep for each task the nodes that reach just what one drawn at random does."""
    for task in range(tasks.start, tasks.stop):
        if peers[task]:
            drawn = rng.choice(np.flatnonzero(possible[task]))
            possible[task] &= (linked == linked[drawn]).all(axis=1)
            if (stranded := _narrow(possible, linked, peers, [task])) != NOBODY:
                return stranded
    return NOBODY
