"""Numbers as people write them: a decimal point or comma, thousands marks and percentages."""

import re
from collections.abc import Iterable, Iterator

_GROUPING_SPACE = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_THOUSANDS_MARK = {".": ",", ",": "."}


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)"
    number = rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?"
    return re.compile(rf"{number}(?u:\s*%)?", re.ASCII)


_PATTERNS = {decimal: _pattern(decimal, group) for decimal, group in _THOUSANDS_MARK.items()}


def bare(cell: str) -> str:
    """A cell with a plain minus, and without spaces or apostrophes between thousands."""
    return _GROUPING_SPACE.sub("", cell.replace("\N{MINUS SIGN}", "-"))


def value(cell: str, decimal_mark: str) -> float | None:
    """What a bare cell says under this decimal mark, or None if it is then no number."""
    if not _PATTERNS[decimal_mark].fullmatch(cell):
        return None
    digits = cell.removesuffix("%").replace(_THOUSANDS_MARK[decimal_mark], "").replace(",", ".")
    return float(digits) / (100 if cell.endswith("%") else 1)


def decimal_marks(cells: Iterable[str]) -> Iterator[str]:
    """The marks of the bare cells that can be read in one way only."""
    for cell in cells:
        if "," in cell or "." in cell:
            fitting = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]
            if len(fitting) == 1:
                yield fitting[0]
