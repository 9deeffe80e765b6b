"""Each workflow from its release to its end, beside its deadline. It is the colours' key, too."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from offloom.workflow.plot import style
from offloom.workflow.plot.view import View

if TYPE_CHECKING:
    from offloom.workflow.plan import WorkflowPlan

_BAR = 0.64
_LATE = {"facecolor": "white", "edgecolor": style.ALARM, "hatch": "//////", "linewidth": 0.6}


def draw_deadlines(plan: WorkflowPlan, view: View, axes: Axes) -> None:
    """Draw a bar for each workflow or slowest frame, and hatch the part after its deadline."""
    flows, late = plan.instance.arrays.workflows, plan.totals.accounts["late"]
    rows, release_s = np.arange(len(flows)), flows["release_s"]
    # Someone else's plan may lack a route, and so never end.
    end_s = np.nan_to_num(plan.totals.accounts["end_s"], posinf=plan.schedule.finish_s.max())
    if plan.has_streams:  # Frames have many releases, so time counts from each one's own.
        release_s, end_s = np.zeros(len(flows)), end_s - release_s
    due_s = release_s + flows["deadline_s"]
    bars = style.boxes(release_s, end_s, rows, _BAR)
    axes.add_collection(PolyCollection(bars, facecolors=view.workflow_colours, gid="workflows"))
    handles: list = []
    if (timed := np.isfinite(due_s)).any():
        axes.vlines(due_s[timed], rows[timed] - 0.45, rows[timed] + 0.45, style.INK, zorder=3)
        handles.append(Line2D([], [], color=style.INK, marker="|", ls="", label="deadline"))
    if late.any():
        overruns = style.boxes(due_s[late], end_s[late], rows[late], _BAR)
        axes.add_collection(PolyCollection(overruns, gid="late", **_LATE))  # type: ignore[arg-type]
        handles.append(Patch(label="late", **_LATE))  # type: ignore[arg-type]
    title, clock = "Workflows, from release to result", "time (s)"
    if plan.has_streams:
        title, clock = "Slowest frames", "time from release to result (s)"
        if plan.metrics["sustainable"]:
            handles.append(_mark_medians(plan, axes))
        else:
            title += " of those simulated; the backlog keeps growing"
    axes.autoscale_view()
    axes.set_xlim(left=release_s.min())
    axes.set(ylim=(len(flows) - 0.5, -0.5), xlabel=clock)
    style.title(axes, title)
    names = [style.shortened(flow.id, 16) for flow in plan.instance.workflows]
    style.name_rows(axes, rows.tolist(), names)
    if handles:
        style.key_below(axes, handles, columns=3)


def _mark_medians(plan: WorkflowPlan, axes: Axes) -> Line2D:
    streams, flows = plan.metrics["streams"], plan.instance.workflows
    rows = [row for row, flow in enumerate(flows) if flow.period_s]
    median_s = [streams[flows[row].id]["median_latency_s"] for row in rows]
    size = float(np.clip(0.5 * style.size_pt(axes)[1] / len(flows), 1, 4))
    look = {"mfc": "white", "mec": style.INK, "mew": 0.15 * size, "ms": size, "zorder": 4}
    return axes.plot(median_s, rows, "o", label="median frame", gid="medians", **look)[0]  # type: ignore[arg-type]


def draw_latencies(plan: WorkflowPlan, view: View, axes: Axes) -> None:
    """Draw each stream's latency frame by frame: level once it settles, or rising if it cannot."""
    frames, latency_s = plan.traffic.state.frames, plan.traffic.latencies_s
    flows = plan.instance.arrays.workflows
    by_flow = frames["workflow"].argsort(kind="stable")
    points = np.column_stack([frames["release_s"], latency_s])[by_flow]
    lines = np.split(points, plan.traffic.counts.cumsum()[:-1])
    streams = np.flatnonzero(np.isfinite(plan.traffic.conditions.period_s))
    colours = view.workflow_colours[streams]
    shown, title = [lines[flow] for flow in streams.tolist()], "Every frame's latency"
    if not plan.metrics["sustainable"]:
        # The last frames are quicker only because the simulation releases no more after them.
        repeated = np.concatenate(shown)
        until_s = repeated[repeated[:, 1].argmax(), 0]
        shown = [line[: max(np.count_nonzero(line[:, 0] <= until_s), 2)] for line in shown]
        title = "Each frame's latency, up to the slowest simulated"
    axes.add_collection(LineCollection(shown, colors=colours, linewidths=1.2, gid="latencies"))
    deadlines_s = np.unique(flows["deadline_s"][streams])
    if len(deadlines_s) == 1 and np.isfinite(deadlines_s[0]):
        axes.axhline(deadlines_s[0], color=style.INK, linewidth=0.8, ls="--", label="deadline")
        style.key_below(axes, axes.get_legend_handles_labels()[0], columns=1)
    axes.autoscale_view()
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    axes.set(xlabel="release (s)", ylabel="latency (s)")
    style.title(axes, title)
