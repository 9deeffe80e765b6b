"""Tables as people save them: any separator, decimal commas, a title above the header."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import clevercsv

from offloom.core.errors import InputError, shown
from offloom.core.files import PathLike, read_bytes
from offloom.core.limits import MAX_TABLE_BYTES

_DIALECT_SAMPLE_CHARS = 20_000
_ROWS_ABOVE_HEADER = 50
_BLANKS = {"", "na", "n/a", "#n/a", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}"}
_TOTALS = re.compile(r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|average|mean)\s*:?", re.I)
_GROUPING_SPACE = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?", re.ASCII)


_WITH_POINT, _WITH_COMMA = _number_pattern(".", ","), _number_pattern(",", ".")


def heading_key(heading: str) -> str:
    """A heading without case or punctuation, so that `Deadline (s)` matches `deadline_s`."""
    return re.sub(r"[\W_]+", "", heading.casefold())


@dataclass(frozen=True)
class Sheet:
    """The rows under a table's header, without the empty ones."""

    path: PathLike
    headings: list[str]
    columns: dict[str, int]
    """Where each field that the table has stands among the headings."""
    rows: list[list[str]]
    row_numbers: list[int]
    """As a spreadsheet counts them."""

    def __contains__(self, field: str) -> bool:
        return field in self.columns

    def other_headings(self) -> dict[str, int]:
        """The columns that no field claims."""
        claimed = set(self.columns.values())
        return {name: at for at, name in enumerate(self.headings) if name and at not in claimed}

    def refusal(self, row: int, column: str | int, complaint: str) -> InputError:
        """An error that names the file, the row and the column."""
        heading = shown(self.headings[self._place(column)])
        return InputError(f"{self.path}: row {self.row_numbers[row]}, {heading}: {complaint}")

    def texts(self, column: str | int) -> list[str | None]:
        """A field's cells, or those at a place among the headings; None where empty."""
        place = self._place(column)
        return [row[place] or None for row in self.rows]

    def numbers(self, column: str | int) -> list[float | None]:
        """A column's numbers; None where a cell is empty or says `n/a`."""
        cells = [_bare_number(text or "") for text in self.texts(column)]
        comma = self._has_decimal_comma(column, cells)
        return [self._number(row, column, cell, comma) for row, cell in enumerate(cells)]

    def _place(self, column: str | int) -> int:
        return self.columns[column] if isinstance(column, str) else column

    def _number(self, row: int, column: str | int, cell: str, comma: bool) -> float | None:
        if cell.casefold() in _BLANKS:
            return None
        digits = cell.removesuffix("%").rstrip()
        if not (_WITH_COMMA if comma else _WITH_POINT).fullmatch(digits):
            example = "12,5" if comma else "12.5"
            raise self.refusal(row, column, f"{shown(cell)} is not a number; write as in {example}")
        plain = digits.replace(".", "").replace(",", ".") if comma else digits.replace(",", "")
        return float(plain) / (100 if cell.endswith("%") else 1)

    def _has_decimal_comma(self, column: str | int, cells: Sequence[str]) -> bool:
        """The column's own cells decide, then the other fields'; 1,234 alone is ambiguous."""
        marks = _decimal_marks(cells) or _decimal_marks(
            [_bare_number(row[place]) for row in self.rows for place in self.columns.values()]
        )
        if not marks or (len(marks) > 1 and not _decimal_marks(cells)):
            for row, cell in enumerate(cells):
                if "," in cell and _WITH_POINT.fullmatch(cell):
                    raise self.refusal(
                        row,
                        column,
                        f"the comma in {shown(cell)} may mark decimals or thousands; "
                        "write it with a decimal point and no thousands mark",
                    )
        return marks == {","}


def _bare_number(cell: str) -> str:
    return _GROUPING_SPACE.sub("", cell.replace("\N{MINUS SIGN}", "-"))


def _decimal_marks(cells: Sequence[str]) -> set[str]:
    """The marks of the cells that can be read in one way only."""
    marks = set()
    for cell in cells:
        if "," in cell or "." in cell:
            digits = cell.removesuffix("%").rstrip()
            point, comma = bool(_WITH_POINT.fullmatch(digits)), bool(_WITH_COMMA.fullmatch(digits))
            if point != comma:
                marks.add("." if point else ",")
    return marks


def read_rows(path: PathLike) -> list[list[str]]:
    """Every row of a delimited text file, its cells stripped."""
    content = read_bytes(path, MAX_TABLE_BYTES)
    if not content.strip():
        raise InputError(f"{path}: is empty; give a header and at least one row")
    # CleverCSV opens its file several times, which a pipe does not allow.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "table.csv")
        copy.write_bytes(content)
        try:
            rows = clevercsv.read_table(copy, num_chars=_DIALECT_SAMPLE_CHARS)
        except (clevercsv.Error, clevercsv.exceptions.NoDetectionResult, UnicodeError):
            raise InputError(f"{path}: is not a text table; save it as CSV in UTF-8") from None
    return [[cell.strip() for cell in row] for row in rows]


def read_sheet(path: PathLike, fields: Mapping[str, Sequence[str]]) -> Sheet:
    """Read the table whose header names the most of `fields`.

    `fields` maps each field to its other spellings. A totals row is refused, and so is a row
    with more cells than the header.
    """
    rows = read_rows(path)
    field_of = {heading_key(s): name for name, others in fields.items() for s in (name, *others)}
    matches = [
        sum(heading_key(cell) in field_of for cell in row) for row in rows[:_ROWS_ABOVE_HEADER]
    ]
    if not any(matches):
        raise InputError(f"{path}: has no header; add a first row with names: {', '.join(fields)}")
    top = matches.index(max(matches))
    headings = rows[top]
    columns: dict[str, int] = {}
    for place, heading in enumerate(headings):
        field = field_of.get(heading_key(heading))
        if field and columns.setdefault(field, place) != place:
            raise InputError(
                f"{path}: row {top + 1}: {shown(headings[columns[field]])} and {shown(heading)} "
                f"both give {field}; rename or remove one"
            )
    body = {
        n: row for n, row in enumerate(rows[top + 1 :], top + 2) if any(row) and row != headings
    }
    for number, row in body.items():
        _refuse_odd_row(path, number, row, len(headings))
    padded = [row + [""] * (len(headings) - len(row)) for row in body.values()]
    return Sheet(path, headings, columns, padded, list(body))


def _refuse_odd_row(path: PathLike, number: int, row: list[str], width: int) -> None:
    if _TOTALS.fullmatch(label := next(filter(None, row))):
        raise InputError(f"{path}: row {number}: {shown(label)} marks a totals row; delete it")
    if any(row[width:]):
        raise InputError(
            f"{path}: row {number} has {len(row)} cells and the header {width}; "
            "put quotes around cells that hold the separator"
        )
