"""The Gantt chart: a lane for each core in use, and a bar for each task that takes time."""

from __future__ import annotations

import heapq
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from offloom.core.io.figures import GREY
from offloom.workflow.arrays import Arrays
from offloom.workflow.model.schedule import TOLERANCE_S
from offloom.workflow.plot import style

if TYPE_CHECKING:
    from offloom.workflow.plan import WorkflowPlan

_BAR = 0.84
_MOST_NODES_SHOWN_IDLE = 24
_MOST_TASKS_WITH_ARROWS = 30
_MOST_LABELS = 1500
_LAST_NUMBER = re.compile(r"(?:[1-9]\d*|0)$")


class Lanes(NamedTuple):
    """The rows of the Gantt chart, and the row of each task."""

    tasks: np.ndarray
    """The tasks that take time."""
    of_task: np.ndarray
    nodes: np.ndarray
    """The nodes shown."""
    edges: np.ndarray
    """Each shown node's first lane, and then the number of lanes."""

    @property
    def total(self) -> int:
        return int(self.edges[-1])


def assign_lanes(plan: WorkflowPlan) -> Lanes:
    """Give each task its node's lowest free lane, so that no bar hides another."""
    node, start_s, finish_s = plan.schedule
    tasks = np.flatnonzero(finish_s > start_s)
    tasks = tasks[start_s[tasks].argsort(kind="stable")]
    lane = np.zeros(len(node), int)
    running: list[list[tuple[float, int]]] = [[] for _ in plan.instance.nodes]
    free: list[list[int]] = [[] for _ in plan.instance.nodes]
    for task in tasks.tolist():
        busy, idle = running[node[task]], free[node[task]]
        while busy and busy[0][0] <= start_s[task] + TOLERANCE_S:
            heapq.heappush(idle, heapq.heappop(busy)[1])
        lane[task] = heapq.heappop(idle) if idle else len(busy)
        heapq.heappush(busy, (finish_s[task], lane[task]))
    counts = np.array([len(busy) + len(idle) for busy, idle in zip(running, free, strict=True)])
    if len(counts) <= _MOST_NODES_SHOWN_IDLE or not len(tasks):
        counts = counts.clip(min=1)
    first, shown = counts.cumsum() - counts, np.flatnonzero(counts)
    return Lanes(tasks, first[node] + lane, shown, np.append(first[shown], counts.sum()))


def draw_gantt(plan: WorkflowPlan, lanes: Lanes, axes: Axes) -> None:
    """Draw each task as a bar in its lane, with the nodes' names and loads at the sides."""
    _, start_s, finish_s = plan.schedule
    arrays, tasks = plan.instance.arrays, lanes.tasks
    begin_s = min(arrays.workflows["release_s"].min(), start_s.min())
    span_s = max(finish_s.max() - begin_s, 1e-9 * abs(begin_s)) or 1.0
    axes.set(xlim=(begin_s, begin_s + 1.005 * span_s), ylim=(lanes.total - 0.5, -0.5))
    axes.set_xlabel("time (s)")
    axes.grid(axis="x", color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    _draw_nodes(plan, lanes, axes, begin_s, span_s)

    colours = _task_colours(arrays, axes)[tasks]
    width_pt, height_pt = style.size_pt(axes)
    lengths_pt = (finish_s - start_s)[tasks] * width_pt / np.ptp(axes.get_xlim())
    # An outline parts neighbours, but would blot out a thin bar.
    outlines = np.where(lengths_pt[:, None] > 2, 1.0, colours)
    corners = style.boxes(start_s[tasks], finish_s[tasks], lanes.of_task[tasks], _BAR)
    axes.add_collection(
        PolyCollection(
            corners, facecolors=colours, edgecolors=outlines, linewidths=0.5, gid="tasks", zorder=2
        )
    )
    _label_bars(plan, lanes, axes, colours, lengths_pt, _BAR * height_pt / lanes.total)
    notes = [
        f"{count:,} {things} not shown"
        for count, things in (
            (len(start_s) - len(tasks), "of zero length"),
            (len(arrays.nodes) - len(lanes.nodes), "idle nodes"),
        )
        if count
    ]
    if len(start_s) <= _MOST_TASKS_WITH_ARROWS and _draw_transfers(plan, lanes, axes):
        notes.append("lines carry data between nodes")
    style.title(axes, "; ".join([f"Tasks: {len(start_s):,}", *notes]))


def _draw_nodes(
    plan: WorkflowPlan, lanes: Lanes, axes: Axes, begin_s: float, span_s: float
) -> None:
    """Names on the left, loads on the right, and hatching while a node is still busy."""
    node, start_s, finish_s = plan.schedule
    nodes = [plan.instance.nodes[place] for place in lanes.nodes]
    busy_s = np.bincount(node, finish_s - start_s, len(plan.instance.nodes))[lanes.nodes]
    centres = ((lanes.edges[:-1] + lanes.edges[1:] - 1) / 2).tolist()
    names = [
        f"{style.shortened(n.id, 11)}, {n.cores} cores"
        if n.cores > 1
        else style.shortened(n.id, 18)
        for n in nodes
    ]
    beside = axes.get_yaxis_transform()
    for row in style.name_rows(axes, centres, names):
        load = f"{busy_s[row] / span_s / nodes[row].cores:.0%}"
        size = axes.yaxis.get_major_ticks(1)[0].label1.get_fontsize()
        axes.text(1.04, centres[row], load, transform=beside, ha="right", va="center", size=size)
    axes.annotate("load", (1.04, 1), (0, 6), "axes fraction", "offset points", ha="right")
    if len(nodes) <= 4 * _MOST_NODES_SHOWN_IDLE:
        axes.hlines(lanes.edges[1:-1] - 0.5, 0, 1, "0.85", transform=beside, linewidth=0.6)
    for shown, top, end in zip(nodes, lanes.edges, lanes.edges[1:], strict=False):
        if shown.available_s > begin_s:
            busy = [begin_s, shown.available_s]
            axes.fill_between(busy, top - 0.5, end - 0.5, fc="none", ec=GREY, hatch="///", lw=0)


def _task_colours(arrays: Arrays, axes: Axes) -> np.ndarray:
    """By workflow, or by depth in the graph if there is only one."""
    if len(arrays.workflows) > 1:
        return style.workflow_colours(len(arrays.workflows))[arrays.tasks["workflow"]]
    depth = np.ones(len(arrays.tasks), int)
    parents, ends = arrays.dependencies["parent"], arrays.tasks[["first_in", "end_in"]].tolist()
    for task in arrays.order.tolist():
        depth[task] += depth[parents[slice(*ends[task])]].max(initial=0)
    shades = colormaps["viridis"].resampled(int(depth.max()))
    scale = ScalarMappable(Normalize(0.5, depth.max() + 0.5), shades)
    height_pt = style.size_pt(axes)[1]
    key = axes.inset_axes((0.82, -34 / height_pt, 0.18, 7 / height_pt))
    ticks = MaxNLocator(9, integer=True, min_n_ticks=1) if depth.max() < 100 else MaxNLocator(4)
    axes.figure.colorbar(scale, cax=key, orientation="horizontal", ticks=ticks)
    key.tick_params(labelsize=8, length=0)
    key.text(-0.03, 0.5, "depth in the graph", transform=key.transAxes, ha="right", va="center")
    return scale.to_rgba(depth)


def _label_bars(
    plan: WorkflowPlan,
    lanes: Lanes,
    axes: Axes,
    colours: np.ndarray,
    lengths_pt: np.ndarray,
    height_pt: float,
) -> None:
    """A label stays inside its own bar, so no two can overlap."""
    if height_pt < style.LINE_PT:
        return
    ids = plan.instance.task_ids()
    middle_s = (plan.schedule.start_s + plan.schedule.finish_s) / 2
    dark = colours[:, :3] @ (0.299, 0.587, 0.114) < 0.52
    for bar in lengths_pt.argsort()[::-1][:_MOST_LABELS].tolist():
        task = lanes.tasks[bar]
        if fit := _fitting_label(ids[task][1], lengths_pt[bar], height_pt):
            axes.text(
                middle_s[task],
                lanes.of_task[task],
                fit[0],
                rotation=fit[1],
                ha="center",
                va="center",
                size=style.LABEL_PT,
                color="white" if dark[bar] else style.INK,
                gid="task label",
                zorder=4,
            )


def _fitting_label(name: str, length_pt: float, height_pt: float) -> tuple[str, int] | None:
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


def _draw_transfers(plan: WorkflowPlan, lanes: Lanes, axes: Axes) -> bool:
    node, start_s, finish_s = plan.schedule
    shown = set(lanes.tasks.tolist())
    lines = [
        [(finish_s[parent], lanes.of_task[parent]), (start_s[child], lanes.of_task[child])]
        for bits, parent, child in plan.instance.arrays.dependencies.tolist()
        if bits and node[parent] != node[child] and {parent, child} <= shown
    ]
    axes.add_collection(LineCollection(lines, colors=(style.INK, 0.5), linewidths=0.5, zorder=3))
    return bool(lines)
