"""How series are told apart, in colour and in grey."""

from collections.abc import Sequence
from itertools import count, filterfalse
from typing import Any, NamedTuple

from offloom.core.io.figures import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY
from offloom.study.output.content import Chart

# The lengths share no factor with the number of colours, so a colour returns with another shape.
_COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, "#000000", GREY)
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "p", "h", "d")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)), (0, (3, 1, 1, 1, 1, 1)))
_HATCHES = ("", "/////", ".....", "\\" * 5, "xxxxx", "-----", "|||||")


class Style(NamedTuple):
    """How one series looks, as a line, as points and as bars."""

    colour: str
    marker: str
    dashes: Any
    hatch: str


Styles = dict[str, Style]


def line_look(kind: str, style: Style) -> dict[str, Any]:
    """Matplotlib's keywords for a series in a panel of curves, lines or points."""
    size = (5.5 if kind == "points" else 4) * (1.4 if style.marker == "*" else 1)
    return {
        "color": style.colour,
        "linestyle": "none" if kind == "points" else style.dashes,
        "marker": "none" if kind == "curves" else style.marker,
        "markersize": size,
        "markeredgecolor": "white",
        "markeredgewidth": 0.3,
        "zorder": 3,  # Above the intervals of every series.
    }


def bar_look(style: Style) -> dict[str, Any]:
    """Matplotlib's keywords for a series of bars."""
    return {"facecolor": style.colour, "edgecolor": "white", "hatch": style.hatch, "linewidth": 0}


def styles_of(charts: Sequence[Chart]) -> dict[str, Styles]:
    """Each chart's styles, by its name. A series keeps its first style wherever that is free."""
    first: dict[str, int] = {}
    styles = {}
    for chart in charts:
        names = chart.names
        kept = {first[name]: name for name in reversed(names) if name in first}
        numbers = {name: number for number, name in kept.items()}
        others = [name for name in names if name not in numbers]
        numbers.update(zip(others, filterfalse(kept.__contains__, count()), strict=False))
        first = numbers | first
        styles[chart.name] = {name: _style(numbers[name]) for name in names}
    return styles


def _style(number: int) -> Style:
    choices: tuple[Sequence[Any], ...] = (_COLOURS, _MARKERS, _DASHES, _HATCHES)
    return Style(*(each[number % len(each)] for each in choices))
