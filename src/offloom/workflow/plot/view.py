"""What the panels on the schedule's clock share: the time shown, and each job's task and colour."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offloom.workflow.arrays import NOBODY
from offloom.workflow.plot import style

if TYPE_CHECKING:
    from offloom.workflow.plan import WorkflowPlan

_PERIODS_SHOWN = 3


class View(NamedTuple):
    """A job is a row of the schedule: a task, in one frame if it belongs to a stream."""

    begin_s: float
    end_s: float
    whole: bool
    """False if the streams' later frames are left out."""
    task: np.ndarray
    """[job]"""
    workflow_colours: np.ndarray
    job_colours: np.ndarray
    depths: int
    """The depth of the graph if jobs are coloured by that, or else 0."""


def view_of(plan: WorkflowPlan) -> View:
    """Streams repeat, so a few periods say all, and more would make each bar too thin to read."""
    arrays, schedule = plan.instance.arrays, plan.schedule
    release_s, ends_s = arrays.workflows["release_s"], plan.totals.accounts["end_s"]
    task = np.arange(len(arrays.tasks))
    begin_s = min(release_s.min(), schedule.start_s.min())
    # Someone else's plan may lack a route, and so never end.
    end_s = last_s = ends_s.max(where=np.isfinite(ends_s), initial=schedule.finish_s.max())
    if plan.has_streams:
        task = plan.traffic.state.jobs["task"]
        period_s = max(flow.period_s or 0 for flow in plan.instance.workflows)
        first_frames_s = schedule.finish_s[: len(arrays.tasks)].max()
        enough_s = max(release_s.max() + _PERIODS_SHOWN * period_s, first_frames_s + period_s)
        end_s = min(last_s, enough_s)
    whole = bool(end_s == last_s)
    span_s = (max(end_s - begin_s, 1e-12 * abs(begin_s)) or 1.0) * (1.01 if whole else 1 - 1e-9)
    colours = _workflow_colours(plan)
    task_colours, depths = colours[arrays.tasks["workflow"]], 0
    if len(arrays.workflows) == 1 and not plan.has_streams:
        depth = _depths(plan)
        task_colours, depths = style.depth_scale(int(depth.max())).to_rgba(depth), int(depth.max())
    return View(begin_s, begin_s + span_s, whole, task, colours, task_colours[task], depths)


def _workflow_colours(plan: WorkflowPlan) -> np.ndarray:
    """By owner, so that a robot's streams and frames match, unless that makes all alike."""
    owners = plan.instance.arrays.workflows["owner"].tolist()
    by_owner = len(set(owners)) > 1
    numbers: dict[int | str, int] = {}
    chosen = [
        numbers.setdefault(owner if by_owner and owner != NOBODY else flow.id, len(numbers))
        for flow, owner in zip(plan.instance.workflows, owners, strict=True)
    ]
    return style.workflow_colours(len(numbers))[chosen]


def _depths(plan: WorkflowPlan) -> np.ndarray:
    arrays = plan.instance.arrays
    depth = np.ones(len(arrays.tasks), int)
    parents, ends = arrays.dependencies["parent"], arrays.tasks[["first_in", "end_in"]].tolist()
    for task in arrays.order.tolist():
        depth[task] += depth[parents[slice(*ends[task])]].max(initial=0)
    return depth
