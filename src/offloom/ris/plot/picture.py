"""A picture of a plan: latencies against deadlines, where the energy goes, and the surface."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from offloom.core.io.figures import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY
from offloom.ris.model.evaluation import user_energies

if TYPE_CHECKING:
    from offloom.ris.plan import RisPlan

_MOST_LABELS = 60
_LONGEST_LABEL = 24
_HALF_BAR = 0.34
_MOST_DEADLINES_SHOWN = 3.0
"""A bar is cut off at this many times the longest deadline."""
_WHITE_BOX = {"facecolor": "white", "edgecolor": "none", "pad": 1}
_PARTS = {
    "computing locally": GREEN,
    "uploading": ORANGE,
    "computing at the edge": SKY,
    "the surface": PURPLE,
}


def draw(plan: RisPlan, figure: Figure) -> None:
    """Fill the figure with the latencies, the energies, their shares and the gains of the cells."""
    count, metrics = len(plan.instance.users), plan.metrics
    height = min(max(0.25 * count, 1.2), 12.0)
    figure.set_size_inches(11, height + 4.2)
    panels = figure.subplot_mosaic(
        [["latency", "energy"], ["gains", "totals"]],
        height_ratios=[height, 2.0],
        width_ratios=[1.6, 1],
    )
    late = metrics["late_users"]
    figure.suptitle(
        f"{plan.method}: {plan.outcome.offload.sum()} of {count} users offload, "
        f"{f'{late} late' if late else 'none late'}, reward {metrics['reward']:.4g}",
        fontweight="bold",
    )
    energies_j = user_energies(plan.instance.arrays, plan.outcome)
    _draw_latencies(plan, panels["latency"])
    _draw_energies(energies_j, panels["energy"])
    _draw_totals(plan, energies_j, panels["totals"])
    _draw_gains(plan, panels["gains"])
    handles = [Patch(color=colour, label=label) for label, colour in _PARTS.items()]
    deadline = Line2D([], [], color="black", marker="|", markersize=10, ls="", label="deadline")
    figure.legend(handles=[*handles, deadline], loc="outside lower center", ncols=5)


def _title(axes: Axes, text: str) -> None:
    # Without a height, Matplotlib measures every tick label to find one, at each pass.
    axes.set_title(text, loc="left", y=1)


def _stack(axes: Axes, parts: np.ndarray) -> None:
    """A bar for each column. One artist for each part draws far sooner than one for each bar."""
    rows, ends = np.arange(parts.shape[1]), parts.cumsum(axis=0)
    y = rows[:, None] + _HALF_BAR * np.array([-1, 1, 1, -1])
    for left, right, colour in zip(ends - parts, ends, _PARTS.values(), strict=False):
        corners = np.stack([np.stack([left, left, right, right], axis=1), y], axis=2)
        axes.add_collection(PolyCollection(list(corners), facecolors=colour, linewidths=0))
    axes.set_ylim(len(rows) - 0.4, -0.6)


def _draw_latencies(plan: RisPlan, axes: Axes) -> None:
    outcome, users = plan.outcome, plan.instance.users
    computing_s = outcome.latency_s - outcome.upload_s
    deadline_s = plan.instance.arrays.users["deadline_s"]
    parts_s = [computing_s * ~outcome.offload, outcome.upload_s, computing_s * outcome.offload]
    _stack(axes, 1e3 * np.array(parts_s))
    rows = np.arange(len(users))
    axes.vlines(1e3 * deadline_s, rows - 0.46, rows + 0.46, color="black", lw=1.5)
    longest_s = deadline_s.max()
    reach_s = np.clip(outcome.latency_s.max(), longest_s, _MOST_DEADLINES_SHOWN * longest_s)
    axes.set(xlim=(0, 1e3 * reach_s * (1.25 if plan.late.any() else 1.03)), xlabel="ms")
    _title(axes, "Latency")
    labelled = rows[:: -(-len(users) // _MOST_LABELS)]
    labels = [f"{_short(users[k].id)} ({users[k].task}, {users[k].sector})" for k in labelled]
    axes.set_yticks(labelled, labels)
    for k, label in zip(labelled, axes.get_yticklabels(), strict=True):
        if plan.late[k]:
            label.set_color(RED)
            note = f"{1e3 * (outcome.latency_s[k] - deadline_s[k]):,.4g} ms late"
            end_ms = 1e3 * (min(outcome.latency_s[k], reach_s) + 0.02 * reach_s)
            axes.text(end_ms, k, note, color=RED, va="center_baseline", bbox=_WHITE_BOX)


def _short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"


def _draw_energies(energies_j: np.ndarray, axes: Axes) -> None:
    _stack(axes, 1e3 * energies_j)
    axes.set(xlim=(0, 1.05e3 * energies_j.sum(axis=0).max() or 1), xlabel="mJ", yticks=[])
    _title(axes, "Energy by user")


def _draw_totals(plan: RisPlan, energies_j: np.ndarray, axes: Axes) -> None:
    site = plan.instance.arrays.site
    joules = np.append(energies_j.sum(axis=1), plan.metrics["surface_energy_j"])
    costs = joules * [site.local_price, site.offload_price, site.offload_price, site.surface_price]
    shares = 100 * np.array([values / (values.sum() or 1) for values in (joules, costs)]).T
    _stack(axes, shares)
    for (part, row), share in np.ndenumerate(shares):
        if share >= 8:
            middle = shares[:part, row].sum() + share / 2
            axes.text(middle, row, f"{share:.0f}%", ha="center", va="center")
    axes.set_yticks([0, 1], [f"energy\n{1e3 * joules.sum():.4g} mJ", f"cost\n{costs.sum():.4g}"])
    axes.set(xlim=(0, 100), xlabel="%")
    _title(axes, "Shares of the energy and of the cost")


def _draw_gains(plan: RisPlan, axes: Axes) -> None:
    gains, budget_w = abs(plan.theta) ** 2, plan.instance.surface.power_max_w
    if not gains.any():
        axes.set(xticks=[], yticks=[])
        _title(axes, "The surface is off")
        return
    output_w = plan.metrics["surface_power_w"]
    _title(axes, f"Surface: {1e3 * output_w:.3g} of {1e3 * budget_w:.3g} mW")
    labels = ("θ11, reflecting", "θ12, transmitting", "θ22")
    for values, label, colour in zip(gains, labels, (BLUE, RED, GREY), strict=True):
        if values.any():
            decibels = 10 * np.log10(np.maximum(values, 1e-6 * gains.max()))
            cells = np.arange(1, len(values) + 1)
            axes.plot(cells, decibels, "o", ms=2.8, color=colour, label=label)
    axes.set(xlabel="cell", ylabel="gain (dB)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderpad=0, handletextpad=0)
