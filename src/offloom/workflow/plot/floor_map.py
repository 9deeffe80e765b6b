"""The floor from above: where nodes have been, where they are heading, and their links."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle
from matplotlib.transforms import Bbox

from offloom.core.io.figures import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY
from offloom.workflow.arrays import CLOUD, EDGE, ROBOT
from offloom.workflow.model.forecast import forecast_m, state_now
from offloom.workflow.plot import style
from offloom.workflow.schema import WorkflowInstance

_MARKS = {EDGE: ("edge", "s", style.INK), CLOUD: ("cloud", "D", GREY), ROBOT: ("robot", "o", BLUE)}
_HORIZONS_OF_PAST_IN_VIEW = 3
_MOST_PEER_LINKS = 200
_MOST_LABELS = 40
_MARK_PT = 4.0


def draw_floor(instance: WorkflowInstance, axes: Axes) -> None:
    """Draw the nodes that have positions, with their tracks, forecasts, links and radio ranges."""
    nodes = instance.arrays.nodes
    placed = nodes["positioned"]
    now_m = np.array([state_now(node)[0] for node in instance.nodes])
    ahead_m = np.concatenate([now_m[:, None], forecast_m(instance)], axis=1)
    _draw_links(instance, now_m, axes)
    recent_m = _draw_paths(instance, ahead_m, axes)
    for kind, (label, marker, colour) in _MARKS.items():
        if len(points := now_m[placed & (nodes["kind"] == kind)]):
            area = 50 if kind != ROBOT else 26 if len(points) < 30 else 12
            axes.scatter(
                points[:, 0], points[:, 1], s=area, c=colour, marker=marker, label=label, zorder=4
            )
    for count, centre in enumerate(now_m[placed & (nodes["kind"] == EDGE)]):
        label = "_" if count else f"{instance.radio.range_m:g} m range"
        axes.add_patch(
            Circle(centre, instance.radio.range_m, fc=(SKY, 0.1), ec=(SKY, 0.5), label=label)
        )
    _frame(np.concatenate([*ahead_m[placed], *recent_m]), axes)
    _name_nodes(instance, now_m, axes)
    title = f"Floor, with {instance.horizon_s:.3g} s of forecast"
    if elsewhere := [node.id for node in instance.nodes if not node.positioned]:
        title += f"; no position: {style.shortened(', '.join(elsewhere), 24)}"
    style.title(axes, title)
    axes.set(xlabel="x (m)", ylabel="y (m)")
    style.key_below(axes, axes.get_legend_handles_labels()[0], columns=5)


def _add_lines(axes: Axes, lines: list, label: str, colour: str, width: float, dashes: str) -> None:
    if lines:
        axes.add_collection(
            LineCollection(lines, colors=colour, linewidths=width, linestyles=dashes, label=label)
        )


def _draw_links(instance: WorkflowInstance, now_m: np.ndarray, axes: Axes) -> None:
    nodes, links = instance.arrays.nodes, instance.arrays.links
    both_placed = np.outer(nodes["positioned"], nodes["positioned"])
    robots = nodes["kind"] == ROBOT
    peer = links["radio"] & np.outer(robots, robots)
    home, sure = links["radio"] & ~peer, links["reliability"] >= 1
    if instance.conditions:
        hops, now_s = instance.conditions.hops, instance.now_s
        sure &= (hops["opens_s"] <= now_s) & (hops["closes_s"] >= now_s + instance.horizon_s)
    for chosen, label, colour, width in (
        (peer & (peer.sum() <= 2 * _MOST_PEER_LINKS), "peer radio", "0.75", 0.5),
        ((links["rate_bps"] > 0) & ~links["radio"], "listed link", GREY, 1.3),
        (home & sure, "radio", GREEN, 0.9),
        (home & ~sure, "radio at risk", RED, 0.9),
    ):
        _add_lines(
            axes, list(now_m[np.argwhere(np.triu(chosen & both_placed))]), label, colour, width, "-"
        )


def _draw_paths(instance: WorkflowInstance, ahead_m: np.ndarray, axes: Axes) -> list[np.ndarray]:
    """Draw tracks, forecasts and true futures, and return the parts that must be in view."""
    tracks, recent, futures = [], [], []
    for node in instance.nodes:
        if node.track:
            age_s = node.track.time_s[-1] - np.array(node.track.time_s)
            tracks.append(np.array(node.track.position_m))
            recent.append(tracks[-1][age_s <= _HORIZONS_OF_PAST_IN_VIEW * instance.horizon_s])
        if node.future_m:
            futures.append(np.array(node.future_m))
    moving = (ahead_m[:, 0] != ahead_m[:, -1]).any(axis=1)
    _add_lines(axes, tracks, "track", BLUE, 0.8, "-")
    _add_lines(axes, futures, "true path", PURPLE, 1.4, ":")
    _add_lines(axes, list(ahead_m[moving]), "forecast", ORANGE, 1.4, "--")
    return recent + futures


def _frame(points_m: np.ndarray, axes: Axes) -> None:
    """Show all the points, with a metre as long across as up."""
    low, high = points_m.min(axis=0), points_m.max(axis=0)
    size_pt = style.size_pt(axes)
    span_m = np.maximum(1.2 * (high - low), max(1.0, 1e-9 * np.abs(high).max()))
    middle, half = (low + high) / 2, size_pt * (span_m / size_pt).max() / 2
    axes.set(
        xlim=(middle[0] - half[0], middle[0] + half[0]),
        ylim=(middle[1] - half[1], middle[1] + half[1]),
    )


def _name_nodes(instance: WorkflowInstance, now_m: np.ndarray, axes: Axes) -> None:
    """Put each name at a free corner of its mark, servers first; in a crowd, servers only."""
    nodes = instance.arrays.nodes
    placed = np.flatnonzero(nodes["positioned"])
    now_pt = axes.transData.transform(now_m) * 72 / axes.figure.dpi
    robots = nodes["kind"][placed] == ROBOT
    named = [*placed[~robots][:_MOST_LABELS], *placed[robots & (len(placed) <= _MOST_LABELS)]]
    taken = [Bbox([now_pt[node] - _MARK_PT + 1, now_pt[node] + _MARK_PT - 1]) for node in named]
    for node in named:
        name = style.shortened(instance.nodes[node].id, 16)
        size = np.array([style.width_pt(name), style.LINE_PT])
        for corner in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
            offset = corner * _MARK_PT - (corner < 0) * size
            box = Bbox([now_pt[node] + offset, now_pt[node] + offset + size])
            if not box.count_overlaps(taken):
                taken.append(box)
                axes.annotate(
                    name,
                    tuple(now_m[node]),
                    tuple(offset),
                    textcoords="offset points",
                    va="bottom",
                    size=style.LABEL_PT,
                    bbox={"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0.5},
                    zorder=5,
                )
                break
