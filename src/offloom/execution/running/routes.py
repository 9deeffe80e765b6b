"""From a plan to what the nodes follow: each task's node, its turn, and when it may start."""

import math
from collections import Counter

import numpy as np

from offloom.execution.report.planned import planned_order, planned_steps
from offloom.execution.worker.messages import Route, Step
from offloom.workflow.arrays import NOBODY
from offloom.workflow.plan import WorkflowPlan

_ROOM = 1.5
"""A stream's frames may take so many times their planned latency before any is dropped."""
_KEEPING_UP = 1.01


def routes_of(plan: WorkflowPlan, frames: int, numbers: np.ndarray | None = None) -> list[Route]:
    """A route for each workflow. `numbers` are the tasks' own, if the plan is for some of them."""
    instance, arrays, ids = plan.instance, plan.instance.arrays, plan.instance.node_ids()
    number = (np.arange(len(arrays.tasks)) if numbers is None else numbers).tolist()
    node, offset_s, held = (column.tolist() for column in planned_steps(plan))
    parents: list[list[int]] = [[] for _ in number]
    children: list[list[int]] = [[] for _ in number]
    for _, parent, child in arrays.dependencies.tolist():
        parents[child].append(number[parent])
        children[parent].append(number[child])
    steps: list[dict[int, Step]] = [{} for _ in instance.workflows]
    turns, flows = Counter[int](), arrays.tasks["workflow"].tolist()
    for task in planned_order(plan).tolist():
        family = tuple(parents[task]), tuple(children[task])
        steps[flows[task]][number[task]] = Step(
            ids[node[task]], *family, offset_s[task], held[task], turns[node[task]]
        )
        turns[node[task]] += not instance.workflows[flows[task]].period_s
    return [
        Route(
            version=0,
            host=flow.owner or next(iter(own.values())).node,
            owned=row["owner"].item() != NOBODY,
            release_s=row["release_s"].item(),
            period_s=flow.period_s,
            frames=frames if flow.period_s else 1,
            window=_window(plan, place, flow.period_s) if flow.period_s else 1,
            steps=own,
        )
        for place, (flow, row, own) in enumerate(
            zip(instance.workflows, arrays.workflows, steps, strict=True)
        )
    ]


def nodes_of(route: Route) -> set[str]:
    """The nodes without which the workflow cannot go on."""
    return {route.host, *(step.node for step in route.steps.values())}


def holders_of(route: Route) -> set[str]:
    """The nodes that keep the workflow's results until the run ends."""
    return {route.host if route.owned else x.node for x in route.steps.values() if not x.children}


def _window(plan: WorkflowPlan, flow: int, period_s: float) -> int:
    """Enough frames to keep the pipeline full. Any more would only wait, and grow stale."""
    frames = plan.traffic.state.frames
    frames = frames[frames["workflow"] == flow]
    latency_s = frames["end_s"] - frames["release_s"]
    pace_s = np.ptp(frames["end_s"]) / max(len(frames) - 1, 1)
    if plan.metrics["sustainable"] or pace_s <= _KEEPING_UP * period_s:
        return max(math.ceil(_ROOM * latency_s.max() / period_s), 1)
    return max(math.ceil(latency_s[0] / pace_s / _KEEPING_UP), 1)
