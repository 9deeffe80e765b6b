"""Drawing one panel of a chart."""

import math
import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from offloom.study.output.content import Panel, Series, cell_text, one_line
from offloom.study.output.styles import Style, bar_look, line_look

CHARACTERS_PER_INCH = 15

_GROUP_WIDTH = 0.8
_MOST_TICKS = 8
_SLANTED_LABELS_PER_INCH = 6
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def wrapped(text: str, width: int, most_lines: int = 3) -> str:
    """Text that is too long loses its middle, since names tend to differ at their ends."""
    text = one_line(text)
    if len(text) > width * most_lines:
        half = (width * most_lines - 1) // 2
        text = f"{text[:half]}…{text[-half:]}"
    return text if most_lines == 1 else textwrap.fill(text, width)


def draw_panel(axes: Axes, panel: Panel, styles: Mapping[str, Style], inches: float) -> None:
    """Draw a panel's series, ticks and labels on `axes`, which is `inches` wide."""
    values = list(dict.fromkeys(x for series in panel.series for x in series.x))
    named = panel.kind == "bars" or any(isinstance(x, str) for x in values)
    places = {x: place for place, x in enumerate(values)} if named else None
    log_x = panel.log_x and not named
    points = [_points(series, places, log_x, panel.log_y) for series in panel.series]
    shown = np.concatenate([np.empty((3, 0)), *points], axis=1)
    shown = shown[:, ~np.isnan(shown[1])]

    if panel.kind == "bars":
        _bars(axes, panel, points, styles)
    else:
        for series, each in zip(panel.series, points, strict=True):
            _line(axes, panel.kind, each, styles[series.name])

    if not shown.size:
        axes.text(0.5, 0.5, "no values", ha="center", va="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
    else:
        if log_x:
            axes.set_xscale("log")
        if panel.log_y:
            axes.set_yscale("log")
            _keep_intervals_above_zero(axes, shown)
        elif panel.settles_by:
            _fit_from(axes, shown, panel.settles_by)
        _number_ticks(axes.yaxis, shown[1])
        if named:
            _name_ticks(axes, [cell_text(x) for x in values], inches)
        else:
            _number_ticks(axes.xaxis, shown[0], inches)
            if panel.kind == "lines":
                _tick_at_values(axes, np.unique(shown[0]))
    width = int(inches * CHARACTERS_PER_INCH) - 4
    axes.set_title(wrapped(panel.title, width))
    axes.set_xlabel(wrapped(panel.x_label, width))
    axes.set_ylabel(wrapped(panel.y_label, 30))


def _fit_from(axes: Axes, shown: np.ndarray, x: float) -> None:
    _, y, half = np.nan_to_num(shown[:, shown[0] >= x])
    if y.size and (room := 0.1 * np.ptp([y - half, y + half])):
        axes.set_ylim((y - half).min() - room, (y + half).max() + room)


def _points(
    series: Series, places: Mapping[float | str, int] | None, log_x: bool, log_y: bool
) -> np.ndarray:
    """Rows of x, y and half-width, in order of x. y is NaN where the axes cannot show a point."""
    halves = [math.nan] * len(series.y) if series.half_width is None else series.half_width
    xs = series.x if places is None else [places[x] for x in series.x]
    points = np.array([xs, series.y, halves], float)
    points[~np.isfinite(points)] = math.nan
    x, y, _ = points
    if log_x:
        x[x <= 0] = math.nan
    if log_y:
        y[y <= 0] = math.nan
    y[np.isnan(x)] = math.nan
    return points[:, np.argsort(x, kind="stable")]


def _line(axes: Axes, kind: str, points: np.ndarray, style: Style) -> None:
    x, y, half = points
    look = line_look(kind, style)
    if kind == "curves":
        # A value between two gaps has no line to show it.
        known = np.pad(~np.isnan(y), 1)
        alone = known[1:-1] & ~known[:-2] & ~known[2:]
        if alone.any():
            look.update(marker=style.marker, markevery=alone.tolist())
        axes.fill_between(x, y - half, y + half, color=style.colour, alpha=0.18, linewidth=0)
    else:
        _intervals(axes, points, style.colour)
    axes.plot(x, y, **look)


def _bars(axes: Axes, panel: Panel, points: list[np.ndarray], styles: Mapping[str, Style]) -> None:
    # Series that never share a category need no room for one another.
    taken = [x for each in points for x in each[0][~np.isnan(each[1])]]
    slots = len(points) if len(set(taken)) < len(taken) else 1
    width = _GROUP_WIDTH / slots
    placed = [np.empty((3, 0))]
    for at, (series, each) in enumerate(zip(panel.series, points, strict=True)):
        bars = each[:, ~np.isnan(each[1])]
        bars[0] += (at % slots - (slots - 1) / 2) * width
        axes.bar(bars[0], bars[1], width * 0.92, **bar_look(styles[series.name]))
        placed.append(bars)
    _intervals(axes, np.concatenate(placed, axis=1), "#333333")


def _intervals(axes: Axes, points: np.ndarray, colour: str) -> None:
    x, y, half = points[:, (points[2] > 0) & ~np.isnan(points[1])]
    if x.size:
        axes.errorbar(x, y, half, fmt="none", ecolor=colour, elinewidth=0.7, capsize=1.5)


def _keep_intervals_above_zero(axes: Axes, points: np.ndarray) -> None:
    """An interval that reaches zero runs off the foot of a log axis."""
    _, y, half = points
    if (y - half <= 0).any():
        low, high = y.min() / 2, np.fmax(y, y + half).max()
        axes.set_ylim(low, high * (high / low) ** 0.05)


def _plain(value: float, _: object = None) -> str:
    return f"{value:z,.10g}".replace("-", "\N{MINUS SIGN}")


def _power(value: float, _: object = None) -> str:
    if not value:
        return "0"
    digits, exponent = f"{value:.9e}".split("e")
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
    factor = float(digits)
    return power if factor == 1 else f"{_plain(factor)}\N{MULTIPLICATION SIGN}{power}"


def _number_ticks(axis: Axis, values: np.ndarray, inches: float = math.inf) -> None:
    """Matplotlib's own labels for log axes are formulas, which are off so that names stay text."""
    low, high = axis.get_view_interval()
    log, size = axis.get_scale() == "log", max(-low, high)
    text = _plain if (low if log else size / 10) > 1e-4 and size < 1e7 else _power
    axis.set_major_formatter(FuncFormatter(text))
    # Minor ticks take longer to draw than all the rest.
    axis.set_minor_locator(NullLocator())
    for most in range(_MOST_TICKS - 1, 1, -1):
        if log and high / low > 4:
            steps = (1.0,) if high / low > 60 else (1.0, 2.0, 5.0)
            axis.set_major_locator(LogLocator(subs=steps, numticks=most + 2))
        else:
            whole = bool((values % 1 == 0).all())
            axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))
        lengths = [len(text(tick)) + 2 for tick in axis.get_majorticklocs() if low <= tick <= high]
        if max(lengths, default=0) * len(lengths) <= (inches - 0.3) * CHARACTERS_PER_INCH:
            break


def _tick_at_values(axes: Axes, values: np.ndarray) -> None:
    """Mark the values of a sweep, where they are few and far enough apart."""
    spread = np.log(values) if axes.get_xscale() == "log" else values
    if len(values) <= _MOST_TICKS and (np.diff(spread) >= np.ptp(spread) / 10).all():
        axes.set_xticks(values)


def _name_ticks(axes: Axes, names: list[str], inches: float) -> None:
    room = int((inches - 0.6) * CHARACTERS_PER_INCH / len(names))
    lines = [textwrap.wrap(name, max(room, 1), break_long_words=False) for name in names]
    if all(len(each) <= 3 and all(len(line) <= room for line in each) for each in lines):
        axes.set_xticks(range(len(names)), ["\n".join(each) for each in lines])
    else:
        step = math.ceil(len(names) / (inches * _SLANTED_LABELS_PER_INCH))
        labels = [wrapped(name, 18, 1) for name in names[::step]]
        places = range(0, len(names), step)
        axes.set_xticks(places, labels, rotation=40, ha="right", rotation_mode="anchor")
    if not any(names):
        axes.set_xticks([])
    axes.set_xlim(-0.55, len(names) - 0.45)
