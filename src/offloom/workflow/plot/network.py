"""The chart of transfers on a shared network: a band for each busy medium and link."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from offloom.core.io.figures import GREY
from offloom.workflow.model.resources import Resources
from offloom.workflow.plot import style
from offloom.workflow.plot.timelines import draw_bands, draw_bars, stack
from offloom.workflow.plot.view import View

if TYPE_CHECKING:
    from offloom.workflow.plan import WorkflowPlan

_MOST_BANDS = 12
_MOST_BARS = 2_000
"""In one band. More are drawn as a count over time."""
_TALLEST_BAND, _TALLEST_QUIET_BAND = 5, 1.5
_QUIET = 0.25
"""A resource is quiet with less than this share of the busiest one's load."""
_COUNT_BAND, _SAMPLES = 2, 1_500
_PALE = 0.3


class Band(NamedTuple):
    """One medium, or one direction of a link."""

    name: str
    load: float
    transfers: np.ndarray
    busiest: np.ndarray
    """[transfer]: whether no other resource on its route has more load."""
    lane: np.ndarray | None
    """[transfer]; `None` if there are too many to tell apart."""
    height: float
    """In lanes of full height."""


class Bands(NamedTuple):
    """The bands shown, busiest first, and how many resources carry anything."""

    shown: list[Band]
    carrying: int

    @property
    def edges(self) -> np.ndarray:
        return np.cumsum([0, *(band.height for band in self.shown)])


def assign_bands(plan: WorkflowPlan, view: View) -> Bands:
    """The busiest resources with their transfers. Independent links have none."""
    if not plan.simulation or not plan.simulation.conditions.shared:
        return Bands([], 0)
    instance, sent = plan.instance, plan.simulation.transfers
    transfer, resource, seconds, _ = plan.simulation.usage()
    if not len(transfer):
        return Bands([], 0)
    busy_s, most_s = np.bincount(resource, seconds), np.zeros(len(sent))
    np.maximum.at(most_s, transfer, busy_s[resource])
    table = plan.simulation.resources(instance)
    carrying, bands = int(np.count_nonzero(busy_s)), []
    for number in np.argsort(-busy_s, kind="stable")[: min(carrying, _MOST_BANDS)].tolist():
        rows = transfer[resource == number]
        rows = rows[sent["leave_s"][rows] < view.end_s]
        busiest, lane, lanes = most_s[rows] == busy_s[number], None, _COUNT_BAND
        if len(rows) <= _MOST_BARS:
            lane = stack(sent["leave_s"][rows], sent["arrive_s"][rows])
            lanes = lane.max(initial=0) + 1
        quiet = busy_s[number] < _QUIET * busy_s.max()
        height = min(lanes, _TALLEST_QUIET_BAND if quiet else _TALLEST_BAND)
        load = plan.metrics["resource_utilisation"].get(table.name(number, instance), 0.0)
        bands.append(Band(_name(plan, table, number), load, sent[rows], busiest, lane, height))
    return Bands(bands, carrying)


def _name(plan: WorkflowPlan, table: Resources, number: int) -> str:
    if number < len(table.media):
        return style.shortened(table.media[number], 20)
    ids = [plan.instance.nodes[end].id for end in table.ends[number - len(table.media)]]
    room = 18 - min(9, *map(len, ids))
    return " \N{RIGHTWARDS ARROW} ".join(style.shortened(name, room) for name in ids)


def draw_network(bands: Bands, view: View, axes: Axes) -> None:
    """Draw each transfer, from leaving to arriving, on each resource that it crosses."""
    shown, edges = bands.shown, bands.edges
    draw_bands(axes, view, edges, [band.name for band in shown], [band.load for band in shown])
    for band, top in zip(shown, edges - 0.5, strict=False):
        sent = band.transfers
        if band.lane is None:
            _draw_count(band, view, top, axes)
            continue
        pitch = band.height / (band.lane.max(initial=0) + 1)
        colours = view.job_colours[sent["job"]]
        colours = np.where(band.busiest[:, None], colours, 1 - _PALE * (1 - colours))
        spans_s = sent["leave_s"], sent["arrive_s"]
        draw_bars(axes, spans_s, top + (band.lane + 0.5) * pitch, pitch, colours, "transfers")
    notes = ["Transfers, from leaving to arriving"]
    if len(shown) < bands.carrying:
        notes.append(f"the {len(shown)} busiest of {bands.carrying:,} links and media")
    if any(band.lane is not None and not band.busiest.all() for band in shown):
        notes.append("pale where their route has a busier link")
    if any(band.lane is None for band in shown):
        notes.append("grey is the number under way")
    style.title(axes, "; ".join(notes))


def _draw_count(band: Band, view: View, top: float, axes: Axes) -> None:
    """How many transfers are under way, as the mean over each sliver of time."""
    time_s = np.linspace(view.begin_s, view.end_s, _SAMPLES + 1)
    moments_s = np.concatenate([band.transfers["leave_s"], band.transfers["arrive_s"]])
    order = moments_s.argsort(kind="stable")
    count = np.where(order < len(band.transfers), 1, -1).cumsum()
    so_far_s = np.append(0, (count[:-1] * np.diff(moments_s[order])).cumsum())
    mean = np.diff(np.interp(time_s, moments_s[order], so_far_s)) / np.diff(time_s).clip(1e-300)
    floor = top + band.height
    levels = floor - 0.9 * band.height * mean / count.max()
    axes.fill_between(time_s[:-1], floor, levels, step="post", fc=GREY, lw=0, gid="under way")
    axes.text(
        0.998,
        top + band.height / 2,
        f"up to {count.max():,}",
        transform=axes.get_yaxis_transform(),
        ha="right",
        va="center",
        size=style.LABEL_PT,
        bbox={"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0.5},
    )
