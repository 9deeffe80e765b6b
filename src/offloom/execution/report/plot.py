"""The planned and the measured Gantt chart on one time axis, and each workflow's latency."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from offloom.core.io.figures import BLUE, GREY, ORANGE
from offloom.execution.report.planned import planned_latencies_s
from offloom.workflow.plot import style
from offloom.workflow.plot.gantt import fitting_label
from offloom.workflow.plot.timelines import draw_bars, stack
from offloom.workflow.plot.view import View, view_of

if TYPE_CHECKING:
    from offloom.execution.report.result import RunResult

# In inches.
_WIDTH, _LEFT, _RIGHT, _TOP, _GAP, _BOTTOM = 11.0, 1.5, 0.4, 0.85, 0.75, 0.65
_LANE, _TALLEST, _LOWER, _GUTTER = 0.3, 6.0, 1.9, 1.7
_MOST_LABELS, _MOST_WORKFLOWS = 400, 12


class _Bars(NamedTuple):
    """Tasks and then transfers. A band is a node's tasks, or after all those what a node sends."""

    band: np.ndarray
    task: np.ndarray
    start_s: np.ndarray
    finish_s: np.ndarray

    def within(self, begin_s: float, end_s: float) -> _Bars:
        shown = (self.start_s < end_s) & (self.finish_s > np.maximum(self.start_s, begin_s))
        return _Bars(*(column[shown] for column in self))

    def lanes(self) -> np.ndarray:
        lanes = np.zeros(len(self.band), int)
        for band in np.unique(self.band):
            own = self.band == band
            lanes[own] = stack(self.start_s[own], self.finish_s[own])
        return lanes


def draw(result: RunResult, figure: Figure) -> None:
    """Size the figure and draw the run's panels on it."""
    plan, view = result.plan, view_of(result.plan)
    planned, measured, shift_s = _planned(result), *_measured(result, view)
    end_s = view.end_s if plan.has_streams else measured.finish_s.max(initial=view.end_s)
    end_s += 0.02 * (end_s - view.begin_s)
    charts = [bars.within(view.begin_s, end_s) for bars in (planned, measured)]
    counts = np.zeros(2 * len(plan.instance.nodes), int)
    for bars in charts:
        np.maximum.at(counts, bars.band, bars.lanes() + 1)
    counts[0] += not counts.any()
    tall = min(_LANE * max(counts.sum(), 2), _TALLEST)
    height = _TOP + 2 * (tall + _GAP) + _LOWER + _BOTTOM
    style.fix_size(figure, _WIDTH, height)
    figure.suptitle(_headline(result), size=12, x=_LEFT / _WIDTH, y=1 - 0.2 / height, ha="left")

    def panel(top: float, tall: float, left: float = _LEFT, right: float = _WIDTH - _RIGHT) -> Axes:
        return style.add_panel(figure, top, tall, left, right)

    titles = "Planned", f"Measured, {shift_s:g} s later" if shift_s else "Measured"
    for row, (bars, title) in enumerate(zip(charts, titles, strict=True)):
        axes = panel(_TOP + row * (tall + _GAP), tall)
        axes.set(xlim=(view.begin_s, end_s), xlabel="time (s)", gid=title.partition(",")[0].lower())
        _draw_chart(result, view, bars, counts, axes)
        style.title(axes, f"{title}; paler bars are transfers")
    top, middle = _TOP + 2 * (tall + _GAP), _WIDTH / 2
    if plan.has_streams:
        _draw_frames(result, view, panel(top, _LOWER, right=middle))
    _draw_errors(result, panel(top, _LOWER, middle + _GUTTER if plan.has_streams else _LEFT))


def _planned(result: RunResult) -> _Bars:
    plan = result.plan
    tasks, sent, nodes = (
        plan.traffic.state.jobs["task"],
        plan.traffic.transfers,
        plan.instance.nodes,
    )
    transfers = sent["sender"] + len(nodes), tasks[sent["job"]], sent["leave_s"], sent["arrive_s"]
    jobs = plan.schedule.node, tasks, *plan.schedule[1:]
    return _Bars(*map(np.append, jobs, transfers))


def _measured(result: RunResult, view: View) -> tuple[_Bars, float]:
    """A long stream's first frames are gone from the trace, so later ones stand in for them."""
    trace, nodes = result.trace, len(result.plan.instance.nodes)
    jobs, sent, shift_s = trace.jobs.since(), trace.transfers.since(), 0.0
    if trace.jobs.added > len(jobs) or trace.transfers.added > len(sent):
        period_s = max(flow.period_s or 0 for flow in result.plan.instance.workflows)
        kept_s = max(jobs["start_s"].min(), sent["start_s"].min() if len(sent) else 0)
        shift_s = period_s * (1 + np.ceil((kept_s - view.begin_s) / period_s))
    columns = [np.append(jobs[name], sent[name]) for name in ("task", "start_s", "finish_s")]
    band = np.append(jobs["node"], sent["sender"] + nodes)
    return _Bars(band, columns[0], columns[1] - shift_s, columns[2] - shift_s), shift_s


def _draw_chart(result: RunResult, view: View, bars: _Bars, counts: np.ndarray, axes: Axes) -> None:
    instance, first, shown = result.plan.instance, counts.cumsum() - counts, np.flatnonzero(counts)
    nodes = [style.shortened(node.id, 13) for node in instance.nodes]
    names = [*nodes, *(f"from {name}" for name in nodes)]
    axes.set(ylim=(counts.sum() - 0.5, -0.5), axisbelow=True)
    axes.grid(axis="x", color="0.9", linewidth=0.6)
    style.name_rows(axes, (first + (counts - 1) / 2)[shown].tolist(), [names[x] for x in shown])
    axes.hlines(first[shown[1:]] - 0.5, 0, 1, "0.85", transform=axes.get_yaxis_transform(), lw=0.6)
    lane, colours = first[bars.band] + bars.lanes(), view.job_colours[bars.task]
    colours[bars.band >= len(nodes), :3] = 0.55 + 0.45 * colours[bars.band >= len(nodes), :3]
    draw_bars(axes, (bars.start_s, bars.finish_s), lane, 1.0, colours, "bars")
    (begin_s, end_s), (width_pt, height_pt) = axes.get_xlim(), style.size_pt(axes)
    if (height_pt := 0.84 * height_pt / counts.sum()) < style.LINE_PT:
        return
    start_s, finish_s = bars.start_s.clip(min=begin_s), bars.finish_s.clip(max=end_s)
    lengths_pt, ids = (finish_s - start_s) * width_pt / (end_s - begin_s), instance.task_ids()
    for bar in lengths_pt.argsort()[::-1][:_MOST_LABELS].tolist():
        if fit := fitting_label(ids[bars.task[bar]][1], lengths_pt[bar], height_pt):
            place = (start_s[bar] + finish_s[bar]) / 2, lane[bar]
            look: Any = {"size": style.LABEL_PT, "color": style.label_colour(colours[bar])}
            axes.text(*place, fit[0], rotation=fit[1], ha="center", va="center", zorder=4, **look)


def _draw_frames(result: RunResult, view: View, axes: Axes) -> None:
    frames = result.trace.frames.since()
    colours, latency_s = view.workflow_colours, frames["end_s"] - frames["release_s"]
    axes.scatter(frames["release_s"], latency_s, 5, colours[frames["workflow"]], lw=0, gid="frames")
    across: Any = {"transform": axes.get_yaxis_transform(), "ls": "--", "lw": 0.8}
    axes.hlines(planned_latencies_s(result.plan), 0, 1, colours.tolist(), **across)
    top_s = max(latency_s.max(initial=0), planned_latencies_s(result.plan).max()) or 1.0
    for change in result.changes:
        axes.axvline(change.time_s, color=style.ALARM, lw=0.8)
    axes.set(xlabel="release (s)", ylabel="latency (s)", ylim=(0, 1.08 * top_s))
    notes = ["Each frame; dashes are predictions", f"{result.metrics['dropped_frames']:,} dropped"]
    style.title(axes, "; ".join(notes + ["red is a new plan"] * bool(result.changes)))


def _draw_errors(result: RunResult, axes: Axes) -> None:
    rows = sorted(result.errors, key=lambda x: -abs(x["measured_s"] - x["predicted_s"]))
    style.title(
        axes, "Measured minus predicted latency" + ", the largest" * (len(rows) > _MOST_WORKFLOWS)
    )
    rows = rows[:_MOST_WORKFLOWS]
    places, parts = np.arange(len(rows)), {"computing": (BLUE, -0.2), "network": (ORANGE, 0.2)}
    for part, (colour, beside) in parts.items():
        axes.barh(places + beside, [1e3 * x[f"{part}_error_s"] for x in rows], 0.36, color=colour)
    axes.axvline(0, color=GREY, lw=0.8)
    axes.set(xlabel="error (ms)", ylim=(max(len(rows), 2) - 0.5, -0.5))
    style.name_rows(axes, places.tolist(), [style.shortened(x["workflow"], 18) for x in rows])
    key = [Patch(color=colour, label=part) for part, (colour, _) in parts.items()]
    axes.legend(
        handles=key,
        loc="upper right",
        bbox_to_anchor=(1, -0.14),
        ncols=1,
        fontsize=8,
        borderaxespad=0,
    )


def _headline(result: RunResult) -> str:
    name = "median_latency_s" if result.plan.has_streams else "mean_latency_s"
    head = f"{name.removesuffix('_s').replace('_', ' ')}: {result.plan.metrics[name]:.3g} s planned"
    measured = f", {result.metrics[name]:.3g} s measured" if name in result.metrics else ""
    return (
        head.capitalize()
        + measured
        + "; the run ended early" * bool(result.failures or result.interrupted)
    )
