"""What the charts of tasks and of transfers have in common: lanes, bands, and the time axis."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from offloom.workflow.model.schedule import TOLERANCE_S
from offloom.workflow.model.simulator.scoring import FULL
from offloom.workflow.plot import style

if TYPE_CHECKING:
    from offloom.workflow.plot.view import View

_BAR = 0.84
_MOST_RULES = 96


def stack(start_s: np.ndarray, finish_s: np.ndarray) -> np.ndarray:
    """Each bar's lane: the lowest that is free when it starts, so that no bar hides another."""
    by_start, lanes = start_s.argsort(kind="stable"), np.zeros(len(start_s), int)
    busy: list[tuple[float, int]] = []
    idle: list[int] = []
    chosen = []
    for start, finish in zip(start_s[by_start].tolist(), finish_s[by_start].tolist(), strict=True):
        while busy and busy[0][0] <= start + TOLERANCE_S:
            heapq.heappush(idle, heapq.heappop(busy)[1])
        chosen.append(heapq.heappop(idle) if idle else len(busy))
        heapq.heappush(busy, (finish, chosen[-1]))
    lanes[by_start] = chosen
    return lanes


def draw_bands(
    axes: Axes, view: View, edges: np.ndarray, names: Sequence[str], loads: Sequence[float]
) -> None:
    """Lay out a band of lanes between each two `edges`, with its name and its load at the sides."""
    axes.set(xlim=(view.begin_s, view.end_s), ylim=(edges[-1] - 0.5, -0.5))
    axes.grid(axis="x", color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    centres, beside = ((edges[:-1] + edges[1:] - 1) / 2).tolist(), axes.get_yaxis_transform()
    for row in style.name_rows(axes, centres, names):
        axes.text(
            1.045,
            centres[row],
            _load_text(loads[row]),
            transform=beside,
            ha="right",
            va="center",
            size=axes.yaxis.get_major_ticks(1)[0].label1.get_fontsize(),
            color=style.ALARM if loads[row] > FULL else style.INK,
            weight="bold" if loads[row] > FULL else "normal",
            gid="load",
        )
    axes.annotate("load", (1.045, 1), (0, 6), "axes fraction", "offset points", ha="right")
    if len(names) <= _MOST_RULES:
        axes.hlines(edges[1:-1] - 0.5, 0, 1, "0.85", transform=beside, linewidth=0.6)


def _load_text(load: float) -> str:
    return "<1%" if 0 < load < 0.01 else ">999%" if load > 9.99 else f"{load:.0%}"


def draw_bars(
    axes: Axes,
    spans_s: tuple[np.ndarray, np.ndarray],
    middle: np.ndarray,
    pitch: float | np.ndarray,
    colours: np.ndarray,
    gid: str,
) -> None:
    """Bars in lanes that are `pitch` apart. However short, each leaves a mark."""
    across_pt, up_pt = style.size_pt(axes) / (np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim()))
    # An outline parts neighbours, but would blot out a thin bar.
    thick = np.minimum((spans_s[1] - spans_s[0]) * across_pt, pitch * up_pt) > 2
    outlines = np.where(thick[:, None], 1.0, colours)
    corners = style.boxes(*spans_s, middle, _BAR * pitch)
    axes.add_collection(
        PolyCollection(
            corners, facecolors=colours, edgecolors=outlines, linewidths=0.5, gid=gid, zorder=2
        ),
        autolim=False,
    )


def mark_now(axes: Axes, view: View, now_s: float) -> None:
    """Shade the time that has passed."""
    axes.axvspan(view.begin_s, now_s, fc="0.94", lw=0, zorder=0)
    axes.axvline(now_s, color=style.INK, linewidth=0.8, linestyle="--", zorder=4, gid="now")
