"""A plan's picture: a Gantt chart, and under it the floor and each workflow's end."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from offloom.workflow.plot.deadlines import draw_deadlines
from offloom.workflow.plot.floor_map import draw_floor
from offloom.workflow.plot.gantt import assign_lanes, draw_gantt
from offloom.workflow.plot.style import shortened

if TYPE_CHECKING:
    from offloom.workflow.plan import WorkflowPlan

# In inches. Sizes are fixed before drawing, so that each label can be fitted to its room.
_WIDTH, _LEFT, _RIGHT, _TOP, _BELOW_PANEL = 13.0, 1.5, 0.7, 0.75, 1.0
_LANE, _THIN_LANE, _GANTT, _TALLEST_GANTT = 0.55, 0.11, 6.5, 14.0
_FLOOR, _GUTTER = 4.6, 1.6


def draw(plan: WorkflowPlan, figure: Figure) -> None:
    """Size the figure and draw the plan's panels on it."""
    arrays = plan.instance.arrays
    lanes = assign_lanes(plan)
    has_floor = bool(arrays.nodes["positioned"].any())
    has_ends = len(arrays.workflows) > 1 or np.isfinite(arrays.workflows["deadline_s"]).any()
    gantt = min(_LANE * max(lanes.total, 2), max(_GANTT, _THIN_LANE * lanes.total), _TALLEST_GANTT)
    ends = min(0.3 * (len(arrays.workflows) + 1), _FLOOR) if has_ends else 0.0
    lower = _FLOOR if has_floor else ends
    height = _TOP + gantt + _BELOW_PANEL + (lower + _BELOW_PANEL if lower else 0)
    # "none" alone leaves a stand-in engine, for which saving draws everything twice.
    figure.set_layout_engine(None)
    figure.set_layout_engine("none")
    figure.set_size_inches(_WIDTH, height)
    figure.suptitle(_headline(plan), x=_LEFT / _WIDTH, y=1 - 0.2 / height, ha="left", size=12)

    def panel(left: float, top: float, tall: float) -> Axes:
        wide = _WIDTH - _RIGHT - left
        box = left / _WIDTH, 1 - (top + tall) / height, wide / _WIDTH, tall / height
        return figure.add_axes(box)

    draw_gantt(plan, lanes, panel(_LEFT, _TOP, gantt))
    top = _TOP + gantt + _BELOW_PANEL
    if has_floor:
        floor = panel(_LEFT, top, _FLOOR)
        if has_ends:
            x, y, _, tall = floor.get_position().bounds
            floor.set_position((x, y, _FLOOR / _WIDTH, tall))
        draw_floor(plan.instance, floor)
    if has_ends:
        draw_deadlines(plan, panel(_LEFT + has_floor * (_FLOOR + _GUTTER), top, ends))


def _headline(plan: WorkflowPlan) -> str:
    arrays, metrics = plan.instance.arrays, plan.metrics
    parts = [f"makespan {float(format(metrics['makespan_s'], '.5g')):,.12g} s"]
    if not arrays.goal.makespan:
        parts += [f"loss {metrics['loss']:.4g}", f"mean energy {metrics['mean_energy_j']:.3g} J"]
    if due := np.isfinite(arrays.workflows["deadline_s"]).sum():
        parts.append(f"{due - plan.totals.accounts['late'].sum():,} of {due:,} deadlines met")
    return f"{shortened(plan.method, 30)}: {', '.join(parts)}"
