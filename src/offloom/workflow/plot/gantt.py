"""The Gantt chart: a lane for each core in use, and a bar for each task that takes time."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from offloom.core.io.figures import GREY
from offloom.workflow.model.simulator.state import INPUT, RETURN
from offloom.workflow.plot import style
from offloom.workflow.plot.timelines import draw_bands, draw_bars, stack
from offloom.workflow.plot.view import View

if TYPE_CHECKING:
    from offloom.workflow.plan import WorkflowPlan

_LABEL_HEIGHT = 0.84
_MOST_NODES_SHOWN_IDLE = 24
_MOST_JOBS_WITH_MARKS = 500
_MOST_LINES = 60
_MOST_LABELS = 1500
_LAST_NUMBER = re.compile(r"(?:[1-9]\d*|0)$")


class Lanes(NamedTuple):
    """The rows of the Gantt chart, and the row of each job."""

    jobs: np.ndarray
    """Those in view that take time."""
    of_job: np.ndarray
    nodes: np.ndarray
    """The nodes shown."""
    edges: np.ndarray
    """Each shown node's first lane, and then the number of lanes."""

    @property
    def total(self) -> int:
        return int(self.edges[-1])


def assign_lanes(plan: WorkflowPlan, view: View) -> Lanes:
    """Give each node as many lanes as it runs jobs at once."""
    node, start_s, finish_s = plan.schedule
    jobs = np.flatnonzero((finish_s > start_s) & (start_s < view.end_s))
    jobs = jobs[node[jobs].argsort(kind="stable")]
    lane, counts = np.zeros(len(node), int), np.zeros(len(plan.instance.nodes), int)
    for own in np.split(jobs, np.flatnonzero(np.diff(node[jobs])) + 1):
        lane[own] = stack(start_s[own], finish_s[own])
    np.maximum.at(counts, node[jobs], lane[jobs] + 1)
    if len(counts) <= _MOST_NODES_SHOWN_IDLE or not len(jobs):
        counts = counts.clip(min=1)
    first, shown = counts.cumsum() - counts, np.flatnonzero(counts)
    return Lanes(jobs, first[node] + lane, shown, np.append(first[shown], counts.sum()))


def draw_gantt(plan: WorkflowPlan, view: View, lanes: Lanes, axes: Axes) -> None:
    """Draw each job as a bar in its lane, with the nodes' names and loads at the sides."""
    _, start_s, finish_s = plan.schedule
    arrays, jobs = plan.instance.arrays, lanes.jobs
    _draw_nodes(plan, view, lanes, axes)
    spans_s = start_s[jobs], finish_s[jobs]
    draw_bars(axes, spans_s, lanes.of_job[jobs], 1.0, view.job_colours[jobs], "tasks")
    _label_bars(plan, view, lanes, axes)
    tasks = len(arrays.tasks)
    notes = [f"Tasks: {tasks:,}"]
    if plan.has_streams:
        notes[0] += ", frame after frame" if view.whole else ", in their first frames"
    notes += [
        f"{count:,} {things} not shown"
        for count, things in (
            (np.count_nonzero(finish_s[:tasks] <= start_s[:tasks]), "of zero length"),
            (len(arrays.nodes) - len(lanes.nodes), "idle nodes"),
        )
        if count
    ]
    if plan.instance.now_s > view.begin_s:
        notes.append(f"shaded until now ({plan.instance.now_s:g} s)")
    if np.count_nonzero(start_s < view.end_s) <= _MOST_JOBS_WITH_MARKS:
        notes += _draw_transfers(plan, view, lanes, axes)
    style.title(axes, "; ".join(notes))


def _draw_nodes(plan: WorkflowPlan, view: View, lanes: Lanes, axes: Axes) -> None:
    """Names and loads, and hatching while a node is still busy."""
    node, start_s, finish_s = plan.schedule
    nodes = [plan.instance.nodes[place] for place in lanes.nodes]
    if plan.simulation:
        loads = [plan.metrics["node_utilisation"][n.id] for n in nodes]
    else:
        busy_s = np.bincount(node, finish_s - start_s, len(plan.instance.nodes))[lanes.nodes]
        span_s = (finish_s.max() - view.begin_s) or 1.0
        loads = [busy / span_s / n.cores for busy, n in zip(busy_s, nodes, strict=True)]
    names = [
        f"{style.shortened(n.id, 11)}, {n.cores} cores"
        if n.cores > 1
        else style.shortened(n.id, 18)
        for n in nodes
    ]
    draw_bands(axes, view, lanes.edges, names, loads)
    for shown, top, end in zip(nodes, lanes.edges, lanes.edges[1:], strict=False):
        if shown.available_s > view.begin_s:
            busy = [view.begin_s, shown.available_s]
            axes.fill_between(busy, top - 0.5, end - 0.5, fc="none", ec=GREY, hatch="///", lw=0)


def _label_bars(plan: WorkflowPlan, view: View, lanes: Lanes, axes: Axes) -> None:
    """A label stays inside its own bar, so no two can overlap."""
    width_pt, height_pt = style.size_pt(axes)
    if (height_pt := _LABEL_HEIGHT * height_pt / lanes.total) < style.LINE_PT:
        return
    ids, start_s = plan.instance.task_ids(), plan.schedule.start_s
    finish_s = np.minimum(plan.schedule.finish_s, view.end_s)
    lengths_pt = (finish_s - start_s) * width_pt / (view.end_s - view.begin_s)
    for job in lanes.jobs[lengths_pt[lanes.jobs].argsort()[::-1][:_MOST_LABELS]].tolist():
        if fit := fitting_label(ids[view.task[job]][1], lengths_pt[job], height_pt):
            axes.text(
                (start_s[job] + finish_s[job]) / 2,
                lanes.of_job[job],
                fit[0],
                rotation=fit[1],
                ha="center",
                va="center",
                size=style.LABEL_PT,
                color=style.label_colour(view.job_colours[job]),
                gid="task label",
                zorder=4,
            )


def fitting_label(name: str, length_pt: float, height_pt: float) -> tuple[str, int] | None:
    """The id, or less of it, and its angle. A numbered id may shrink to its number."""
    if length_pt < style.LINE_PT:
        return None
    labels = [style.shortened(name, most) for most in (60, 24, 16, 11)]
    if number := _LAST_NUMBER.search(name):
        labels.append(number[0])
    else:
        labels += [labels[0][:k] + "\N{HORIZONTAL ELLIPSIS}" for k in (6, 4, 3) if k < len(name)]
    for label in labels:
        if (needed_pt := style.width_pt(label)) <= max(length_pt, height_pt):
            return label, 0 if needed_pt <= length_pt else 90
    return None


def _draw_transfers(plan: WorkflowPlan, view: View, lanes: Lanes, axes: Axes) -> list[str]:
    """A line from sender to receiver if there are few, and a mark for each result. Gives a key."""
    arrays, state, sent = plan.instance.arrays, plan.traffic.state, plan.traffic.transfers
    row_of = np.full(len(arrays.nodes), np.nan)
    row_of[lanes.nodes] = lanes.edges[:-1]
    sent = sent[(sent["leave_s"] < view.end_s) & np.isfinite(sent["arrive_s"])]
    sent = sent[np.isfinite(row_of[sent["receiver"]])]
    inputs, results, outputs = sent["row"] == INPUT, sent["row"] == RETURN, sent["row"] >= 0
    to_job = sent["job"].copy()
    to_job[outputs] += arrays.dependencies["child"][sent["row"][outputs]]
    to_job[outputs] -= state.jobs["task"][sent["job"][outputs]]
    from_row = np.where(inputs, row_of[sent["sender"]], lanes.of_job[sent["job"]])
    from_row[np.isnan(row_of[sent["sender"]])] = np.nan
    to_row = np.where(results, row_of[sent["receiver"]], lanes.of_job[to_job])
    colours, notes = view.job_colours[sent["job"]], []
    if 0 < len(sent) <= _MOST_LINES:
        ends = np.array([[sent["leave_s"], from_row], [sent["arrive_s"], to_row]])
        lines = LineCollection(
            list(ends.transpose(2, 0, 1)),
            colors=(style.INK, 0.5) if view.depths else colours,
            linewidths=0.6,
            zorder=3 if view.depths else 1.5,
            gid="data",
        )
        axes.add_collection(lines, autolim=False)
        # Data that comes early waits, behind any bars, for its task to start.
        start_s = np.where(results, 0, plan.schedule.start_s[to_job])
        early = start_s > sent["arrive_s"]
        waits = to_row[early], sent["arrive_s"][early], start_s[early]
        axes.hlines(*waits, colors=[(style.INK, 0.5)], ls=":", lw=0.6, zorder=1.5)
        notes.append("lines carry data between nodes")
    if results.any():
        marks = sent["arrive_s"][results], to_row[results], 24, colours[results]
        axes.scatter(*marks, marker="D", ec=style.INK, lw=0.5, zorder=5, gid="results")
        notes.append("\N{BLACK DIAMOND} is a result back at its owner")
    return notes
