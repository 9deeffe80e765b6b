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
    colour: str
    marker: str
    dashes: Any
    hatch: str


Styles = dict[str, Style]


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
