"""A map of a plan: who goes where, and which tasks stay unserved and why."""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from offloom.core.io import figures
from offloom.dispatch.model.cost import EXECUTOR, SENSOR, TASK

if TYPE_CHECKING:
    from offloom.dispatch.plan import DispatchPlan

_MOST_LABELS = 45
_LONGEST_LABEL = 28
_UNSERVED_STYLES = (
    ("x", figures.RED),
    ("+", figures.PURPLE),
    ("1", figures.ORANGE),
    ("2", "black"),
    ("3", figures.SKY),
)


def draw(plan: DispatchPlan, figure: Figure) -> None:
    """Size an empty figure, and draw the plan's map on it."""
    round_ = plan.instance.arrays
    figure.set_size_inches(9, 7.5)
    axes = figure.subplots()
    points = len(round_.stock) + len(round_.weight)
    size = float(np.clip(600 / np.sqrt(points + 1), 6, 70))
    _draw_chains(axes, plan, size)
    _draw_fleet(axes, plan, size)
    _draw_tasks(axes, plan, size)
    axes.set(xlabel="east (m)", ylabel="north (m)", title=_title(plan))
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)
    if points:
        figure.legend(loc="outside lower center", ncols=2)
    if points <= _MOST_LABELS:
        _label(axes, plan)


def _title(plan: DispatchPlan) -> str:
    served, tasks = len(set(plan.chains[:, TASK].tolist())), len(plan.instance.tasks)
    return (
        f"{plan.method}: {len(plan.chains):,} executors serve {served:,} of {tasks:,} tasks, "
        f"coverage {plan.metrics['coverage']:.1%}, travel {plan.metrics['travel_m']:,.0f} m"
    )


def _draw_chains(axes: Axes, plan: DispatchPlan, size: float) -> None:
    round_, chains = plan.instance.arrays, plan.chains
    if not len(chains):
        return
    start, goal = round_.executor_m[chains[:, EXECUTOR]], round_.task_m[chains[:, TASK]]
    routes = LineCollection(list(np.stack([start, goal], 1)), color=figures.BLUE, label="route")
    routes.set(linewidth=1.4, zorder=2)
    axes.add_collection(routes)
    if len(round_.sensor_m):
        feeds = np.stack([round_.sensor_m[chains[:, SENSOR]], start], axis=1)
        links = LineCollection(list(feeds), color=figures.GREY, linestyle=":", label="sensor feed")
        links.set(linewidth=min(0.9, size / 50), zorder=1)
        axes.add_collection(links)


def _draw_fleet(axes: Axes, plan: DispatchPlan, size: float) -> None:
    round_ = plan.instance.arrays
    sent = np.isin(np.arange(len(round_.stock)), plan.chains[:, EXECUTOR])
    _scatter(axes, round_.executor_m[sent], "executor sent", size, marker="^", color=figures.BLUE)
    hollow = {"facecolor": "white", "edgecolor": figures.BLUE}
    _scatter(axes, round_.executor_m[~sent], "executor idle", size, marker="^", **hollow)
    _scatter(axes, round_.sensor_m, "sensor", size / 2, marker="s", color=figures.GREY)


def _draw_tasks(axes: Axes, plan: DispatchPlan, size: float) -> None:
    """A task's marker grows with its weight."""
    round_ = plan.instance.arrays
    sizes = size * (0.3 + 0.7 * round_.weight / round_.weight.max(initial=0))
    served = np.unique(plan.chains[:, TASK])
    _scatter(axes, round_.task_m[served], "task served", sizes[served], color=figures.GREEN)
    reasons, by_reason = plan.unserved(), defaultdict(list)
    for j, task in enumerate(plan.instance.tasks):
        if task.id in reasons:
            by_reason[reasons[task.id]].append(j)
    for (reason, tasks), (marker, colour) in zip(
        by_reason.items(), itertools.cycle(_UNSERVED_STYLES)
    ):
        style = {"marker": marker, "color": colour, "linewidth": min(1.5, size / 25), "zorder": 1.5}
        _scatter(axes, round_.task_m[tasks], f"unserved: {reason}", 0.7 * sizes[tasks], **style)


def _scatter(axes: Axes, points: np.ndarray, name: str, size: Any, **style: Any) -> None:
    if len(points):
        style = {"zorder": 3} | style
        axes.scatter(points[:, 0], points[:, 1], size, label=f"{name} ({len(points):,})", **style)


def _label(axes: Axes, plan: DispatchPlan) -> None:
    """Tasks are named above their markers and executors below, so that a pair stays legible."""
    for things, offset, side, colour in (
        (plan.instance.tasks, 6, "bottom", "black"),
        (plan.instance.executors, -7, "top", figures.BLUE),
    ):
        for thing in things:
            axes.annotate(
                _legible(thing.id),
                thing.position_m,
                (0, offset),
                textcoords="offset points",
                ha="center",
                va=side,
                color=colour,
                fontsize=8,
                path_effects=[withStroke(linewidth=2.5, foreground="white")],
            )


def _legible(name: str) -> str:
    """One short line, without the control characters that would spoil an SVG file."""
    return "".join(filter(str.isprintable, " ".join(name.split())))[:_LONGEST_LABEL]
