"""A plan's picture: its tasks and transfers in time, each workflow's end, and the floor."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from offloom.workflow.plot import style
from offloom.workflow.plot.deadlines import draw_deadlines, draw_latencies
from offloom.workflow.plot.floor_map import draw_floor
from offloom.workflow.plot.gantt import assign_lanes, draw_gantt
from offloom.workflow.plot.network import assign_bands, draw_network
from offloom.workflow.plot.timelines import mark_now
from offloom.workflow.plot.view import view_of

if TYPE_CHECKING:
    from offloom.workflow.plan import WorkflowPlan

# In inches. Sizes are fixed before drawing, so that each label can be fitted to its room.
_WIDTH, _LEFT, _RIGHT, _TOP, _BELOW_PANEL, _ABOVE_NETWORK = 13.0, 1.5, 0.7, 0.75, 1.0, 0.45
_LANE, _THIN_LANE, _GANTT, _TALLEST_GANTT = 0.55, 0.11, 6.5, 14.0
_GANTT_ABOVE_NETWORK, _TRANSFER_LANE, _TALLEST_NETWORK = 4.5, 0.17, 4.0
_FLOOR, _GUTTER, _LEAST_LATENCIES = 4.6, 1.6, 1.5


def draw(plan: WorkflowPlan, figure: Figure) -> None:
    """Size the figure and draw the plan's panels on it."""
    arrays, view = plan.instance.arrays, view_of(plan)
    lanes, bands = assign_lanes(plan, view), assign_bands(plan, view)
    has_floor = bool(arrays.nodes["positioned"].any())
    has_ends = len(arrays.workflows) > 1 or np.isfinite(arrays.workflows["deadline_s"]).any()
    usual = _GANTT_ABOVE_NETWORK if bands.shown else _GANTT
    gantt = min(_LANE * max(lanes.total, 2), max(usual, _THIN_LANE * lanes.total), _TALLEST_GANTT)
    network = min(_TRANSFER_LANE * bands.edges[-1], _TALLEST_NETWORK)
    ends = min(0.3 * (len(arrays.workflows) + 1), _FLOOR) if has_ends or plan.has_streams else 0.0
    # The ends stand beside the streams' latencies, or else beside the floor.
    streams = max(ends, _LEAST_LATENCIES) if plan.has_streams else 0.0
    lowest = _FLOOR if has_floor else 0.0 if streams else ends
    charts = gantt + (_ABOVE_NETWORK + network if network else 0)
    height = _TOP + sum(row + _BELOW_PANEL for row in (charts, streams, lowest) if row)
    style.fix_size(figure, _WIDTH, height)
    colour = style.INK if plan.metrics.get("sustainable", True) else style.ALARM
    place = {"x": _LEFT / _WIDTH, "y": 1 - 0.2 / height, "ha": "left"}
    figure.suptitle(_headline(plan), size=12, color=colour, **place)

    def panel(top: float, tall: float, left: float = _LEFT, right: float = _WIDTH - _RIGHT) -> Axes:
        return style.add_panel(figure, top, tall, left, right)

    timelines = [panel(_TOP, gantt)]
    draw_gantt(plan, view, lanes, timelines[0])
    if network:
        timelines[0].tick_params(labelbottom=False)
        timelines.append(panel(_TOP + gantt + _ABOVE_NETWORK, network))
        draw_network(bands, view, timelines[1])
    for axes in timelines if plan.instance.now_s > view.begin_s else ():
        mark_now(axes, view, plan.instance.now_s)
    timelines[-1].set_xlabel("time (s)")
    if view.depths:
        _draw_depth_key(view.depths, timelines[-1])
    top, middle = _TOP + charts + _BELOW_PANEL, _LEFT + _FLOOR
    if streams:
        draw_latencies(plan, view, panel(top, streams, right=middle))
        draw_deadlines(plan, view, panel(top, streams, middle + _GUTTER))
        top, ends = top + streams + _BELOW_PANEL, 0.0
    if has_floor:
        draw_floor(plan.instance, panel(top, _FLOOR, right=middle) if ends else panel(top, _FLOOR))
    if ends:
        draw_deadlines(plan, view, panel(top, ends, middle + _GUTTER if has_floor else _LEFT))


def _draw_depth_key(depths: int, axes: Axes) -> None:
    height_pt = style.size_pt(axes)[1]
    key = axes.inset_axes((0.82, -34 / height_pt, 0.18, 7 / height_pt))
    ticks = MaxNLocator(9, integer=True, min_n_ticks=1) if depths < 100 else MaxNLocator(4)
    axes.figure.colorbar(style.depth_scale(depths), cax=key, orientation="horizontal", ticks=ticks)
    key.tick_params(labelsize=8, length=0)
    key.text(-0.03, 0.5, "depth in the graph", transform=key.transAxes, ha="right", va="center")


def _headline(plan: WorkflowPlan) -> str:
    arrays, metrics, method = plan.instance.arrays, plan.metrics, style.shortened(plan.method, 30)
    if not metrics.get("sustainable", True):  # Its other figures only say how long it was run.
        loads = [*metrics["node_utilisation"].items(), *metrics["resource_utilisation"].items()]
        name, load = max(loads, key=lambda pair: pair[1])
        busiest = f"{style.shortened(name, 30)} is asked for {load:.1%} of what it has"
        return f"{method}: the streams cannot be sustained; {busiest}"
    if plan.has_streams:
        median_s, worst_s = metrics["median_latency_s"], metrics["worst_latency_s"]
        parts = [f"median latency {median_s:.3g} s", f"worst {worst_s:.3g} s"]
    else:
        parts = [f"makespan {float(format(metrics['makespan_s'], '.5g')):,.12g} s"]
    if not arrays.goal.makespan:
        energy = f"mean energy {metrics['mean_energy_j']:.3g} J" + " a frame" * plan.has_streams
        parts += [f"loss {metrics['loss']:.4g}", energy]
    if due := np.isfinite(arrays.workflows["deadline_s"]).sum():
        parts.append(f"{due - plan.totals.accounts['late'].sum():,} of {due:,} deadlines met")
    return f"{method}: {', '.join(parts)}"
