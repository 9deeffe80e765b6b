"""What a study shows, apart from any file format. All text here is plain text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from offloom.study.analysis.statistics import Estimate, number_text

Cell = str | int | float | Estimate | None

MISSING = "-"
VERDICTS = ("holds", "fails", "not settled at this budget", "cannot be compared")

_MOST_NAMED = 12
# Controls, overrides of the writing direction, and halves of pairs that UTF-8 cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[-+\u2212<>≤≥≈~]? ?\d[\d,]*(\.\d+)?(e[-+]\d+)?( ± [\d,.]+)? ?[%x\u00d7]?")


def one_line(text: str) -> str:
    """`text` with single spaces, and with a visible mark for each unprintable character."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", " ".join(text.split()))


def cell_text(cell: Cell) -> str:
    """A table's cell as one line of text."""
    if cell is None:
        return MISSING
    if isinstance(cell, str):
        return one_line(cell)
    if isinstance(cell, Integral):
        return f"{cell:,}"
    return str(cell) if isinstance(cell, Estimate) else number_text(cell)


def is_number(cell: Cell) -> bool:
    """Whether a cell reads as a number, as the text "<0.001" and a missing value do."""
    return not isinstance(cell, str) or cell in ("", MISSING) or bool(_NUMBER.fullmatch(cell))


@dataclass(frozen=True)
class Sheet:
    """A table."""

    name: str
    """The stem of its files. It is ours, never a user's."""
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds mostly numbers, and so aligns on the right."""
        columns = zip(self.columns, *self.rows, strict=True)
        filled = ([c for c in cells if c not in (None, "", MISSING)] for _, *cells in columns)
        return [2 * sum(map(is_number, cells)) >= len(cells) for cells in filled]


@dataclass(frozen=True)
class Series:
    """One named line, or set of bars or points, in a panel."""

    name: str
    x: Sequence[float | str]
    """Numbers, or the names of categories."""
    y: Sequence[float]
    """NaN where there is no value."""
    half_width: Sequence[float] | None = None
    """Of each value's 95% interval."""


@dataclass(frozen=True)
class Panel:
    """One pair of axes in a chart."""

    kind: Literal["curves", "lines", "bars", "points"]
    """`curves` are dense, with bands. `lines` have markers and error bars. `bars` are grouped by
    category. `points` stand alone."""
    x_label: str
    y_label: str
    series: Sequence[Series]
    title: str = ""
    log_x: bool = False
    log_y: bool = False
    settles_by: float | None = None
    """The y axis fits the values from this x on, and earlier ones may run off it."""


@dataclass(frozen=True)
class Chart:
    """A figure. A series of one name looks the same in all its panels."""

    name: str
    """The stem of its files. It is ours, never a user's."""
    caption: str
    panels: Sequence[Panel]

    @property
    def names(self) -> list[str]:
        """Of its series, each once."""
        return list(dict.fromkeys(each.name for panel in self.panels for each in panel.series))

    @property
    def description(self) -> str:
        """What it plots, for a reader who cannot see it."""
        plots = dict.fromkeys(
            " against ".join(filter(None, (panel.y_label, panel.x_label))) for panel in self.panels
        )
        names = self.names
        whose = ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} series"
        return one_line(f"Chart of {'; '.join(plots)}" + (f", for {whose}" if whose else ""))


SheetOrChart = Sheet | Chart


@dataclass(frozen=True)
class Section:
    """A titled part of a report."""

    title: str
    parts: Sequence[str | SheetOrChart]
    """Paragraphs, tables and charts, in order."""


@dataclass(frozen=True)
class Report:
    """A document of sections, which can be written in several formats."""

    title: str
    sections: Sequence[Section]
