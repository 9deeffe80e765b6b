"""Each workflow from its release to its end, beside its deadline. It is the colours' key, too."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from offloom.workflow.plot import style

if TYPE_CHECKING:
    from offloom.workflow.plan import WorkflowPlan

_BAR = 0.64
_LATE = {"facecolor": "white", "edgecolor": "#B00020", "hatch": "//////", "linewidth": 0.6}


def draw_deadlines(plan: WorkflowPlan, axes: Axes) -> None:
    """Draw a bar for each workflow, and hatch the part after its deadline."""
    flows, late = plan.instance.arrays.workflows, plan.totals.accounts["late"]
    rows, release_s = np.arange(len(flows)), flows["release_s"]
    # Someone else's plan may lack a route, and so never end.
    end_s = np.nan_to_num(plan.totals.accounts["end_s"], posinf=plan.schedule.finish_s.max())
    due_s = release_s + flows["deadline_s"]
    bars = style.boxes(release_s, end_s, rows, _BAR)
    colours = style.workflow_colours(len(flows))
    axes.add_collection(PolyCollection(bars, facecolors=colours, gid="workflows"))
    handles: list = []
    if (timed := np.isfinite(due_s)).any():
        axes.vlines(due_s[timed], rows[timed] - 0.45, rows[timed] + 0.45, style.INK, zorder=3)
        handles.append(Line2D([], [], color=style.INK, marker="|", ls="", label="deadline"))
    if late.any():
        overruns = style.boxes(due_s[late], end_s[late], rows[late], _BAR)
        axes.add_collection(PolyCollection(overruns, gid="late", **_LATE))  # type: ignore[arg-type]
        handles.append(Patch(label="late", **_LATE))  # type: ignore[arg-type]
    axes.autoscale_view()
    axes.set_xlim(left=release_s.min())
    axes.set(ylim=(len(flows) - 0.5, -0.5), xlabel="time (s)")
    style.title(axes, "Workflows, from release to result")
    names = [style.shortened(flow.id, 16) for flow in plan.instance.workflows]
    style.name_rows(axes, rows.tolist(), names)
    if handles:
        style.key_below(axes, handles, columns=2)
