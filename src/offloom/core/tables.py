"""Tables as people save them: any separator, decimal commas, a title above the header."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import chardet

from offloom.core.errors import InputError, shown
from offloom.core.files import PathLike, read_bytes
from offloom.core.limits import MAX_TABLE_BYTES

# What spreadsheets save. Among more, a few accents are too little to choose by.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SEPARATORS = "\t;,| "
_SAMPLE_CHARS = 100_000
_ROWS_ABOVE_HEADER = 50
_BLANKS = {"", "na", "n/a", "#n/a", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}"}
_TOTALS = re.compile(
    r"((grand|sub)[ -]?)?(total(e|s|es)?|sum|summe|gesamt\w*|average|mean)\s*(\(.*\))?:?", re.I
)
_PLAIN_DIGITS = re.compile(r"[0-9.eE+-]*")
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
    separator: str = ","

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
        place = self._place(column)
        cells = [row[place] for row in self.rows]
        plain = _PLAIN_DIGITS.fullmatch("".join(cells))
        if not plain:
            cells = [_bare_number(cell) for cell in cells]
        comma = self._has_decimal_comma(column, cells)
        if plain and not comma:
            with suppress(ValueError):  # Going cell by cell then names the culprit.
                numbers = [float(cell) if cell else None for cell in cells]
                if math.inf not in numbers and -math.inf not in numbers:
                    return numbers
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
        if math.isinf(float(plain)):
            raise self.refusal(row, column, f"{shown(cell)} is too large; check the value")
        return float(plain) / (100 if cell.endswith("%") else 1)

    def _has_decimal_comma(self, column: str | int, cells: Sequence[str]) -> bool:
        """The column's own cells decide, then the other fields'; 1,234 alone is ambiguous."""
        if own := next(_decimal_marks(cells), None):
            return own == ","
        if not any("," in cell or "." in cell for cell in cells):
            return False
        if column in ("latitude", "longitude"):  # These never reach a thousand.
            return any("," in cell for cell in cells)
        others = (_bare_number(row[place]) for row in self.rows for place in self.columns.values())
        marks = set(_decimal_marks(others))
        # Where commas do not separate, a point in another column may be an id's, such as 1.2.
        if len(marks) != 1 or (marks == {"."} and self.separator != ","):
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


def _decimal_marks(cells: Iterable[str]) -> Iterator[str]:
    """The marks of the cells that can be read in one way only."""
    for cell in cells:
        if "," in cell or "." in cell:
            digits = cell.removesuffix("%").rstrip()
            point, comma = bool(_WITH_POINT.fullmatch(digits)), bool(_WITH_COMMA.fullmatch(digits))
            if point != comma:
                yield "." if point else ","


def read_text(path: PathLike, limit: int = MAX_TABLE_BYTES) -> str:
    """The text of a file that is not empty, saved as UTF-8, UTF-16 or Windows-1252."""
    content = read_bytes(path, limit)
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    try:
        text = content.decode(found["encoding"] or "")
    except (LookupError, UnicodeError):
        raise InputError(f"{path}: is not text; save it as text in UTF-8") from None
    if not text.strip():
        raise InputError(f"{path}: is empty; give a file with at least one row")
    return text


def _rows(path: PathLike, lines: Iterable[str], separator: str, above: int) -> list[list[str]]:
    rows = []
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            rows.append([cell.strip() for cell in row])
    except csv.Error as error:
        raise InputError(
            f"{path}: row {above + len(rows) + 1}: cannot be split into cells ({error}); "
            "close each quote just before a separator"
        ) from None
    return rows


def _top_rows(lines: Iterable[str], separator: str, count: int) -> list[list[str]]:
    """Read leniently, since a title may hold any quotes."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in itertools.islice(rows, count)]


def _find_header(text: str, keys: Mapping[str, str]) -> tuple[str, int] | None:
    """The separator and the row that name the most fields.

    Guessing from the cells instead goes wrong on titles, decimal commas and minus signs.
    """
    candidates = [
        ((named, separator != " ", -top, len(row)), (separator, top))
        for separator in _SEPARATORS
        for top, row in enumerate(
            _top_rows(io.StringIO(text[:_SAMPLE_CHARS], newline=""), separator, _ROWS_ABOVE_HEADER)
        )
        if (named := sum(heading_key(cell) in keys for cell in row))
    ]
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def read_sheet(path: PathLike, fields: Mapping[str, Sequence[str]]) -> Sheet:
    """Read the table whose header names the most of `fields`.

    `fields` maps each field to its other spellings. A totals row is refused, and so is a row
    with more cells than the header.
    """
    return parse_sheet(path, read_text(path), fields)


def parse_sheet(path: PathLike, text: str, fields: Mapping[str, Sequence[str]]) -> Sheet:
    """`read_sheet`, for text that has been read from `path` already."""
    field_of = {heading_key(s): name for name, others in fields.items() for s in (name, *others)}
    if not (header := _find_header(text, field_of)):
        raise InputError(f"{path}: has no header; add a first row with names: {', '.join(fields)}")
    separator, top = header
    lines = io.StringIO(text, newline="")
    try:
        headings = _top_rows(lines, separator, top + 1)[top]
    except csv.Error:
        raise InputError(f"{path}: row {top + 1}: a quote is never closed; close it") from None
    if separator == " " and headings[0] in ("#", "%"):  # A header written as a comment.
        del headings[0]
    rows = _rows(path, lines, separator, above=top + 1)
    columns: dict[str, int] = {}
    for place, heading in enumerate(headings):
        field = field_of.get(heading_key(heading))
        if field and columns.setdefault(field, place) != place:
            raise InputError(
                f"{path}: row {top + 1}: {shown(headings[columns[field]])} and {shown(heading)} "
                f"both give {field}; rename or remove one"
            )
    body = {n: row for n, row in enumerate(rows, top + 2) if any(row) and row != headings}
    if separator == " ":
        body = {n: row for n, row in body.items() if not row[0].startswith("#")}
        _refuse_gaps(path, body, sum(map(bool, headings)))
    for number, row in body.items():
        _refuse_odd_row(path, number, row, len(headings))
        row.extend([""] * (len(headings) - len(row)))
    return Sheet(path, headings, columns, list(body.values()), list(body), separator)


def _refuse_gaps(path: PathLike, rows: Mapping[int, list[str]], width: int) -> None:
    """Between spaces an empty cell leaves no trace, and the rest would slip a column."""
    for number, row in rows.items():
        if (count := sum(map(bool, row))) < width:
            raise InputError(
                f"{path}: row {number} has {count} cells and the header {width}; "
                "fill in every cell, or separate them with commas"
            )


def _refuse_odd_row(path: PathLike, number: int, row: list[str], width: int) -> None:
    if _TOTALS.fullmatch(label := next(filter(None, row))):
        raise InputError(f"{path}: row {number}: {shown(label)} marks a totals row; delete it")
    if any(row[width:]):
        raise InputError(
            f"{path}: row {number} has {len(row)} cells and the header {width}; "
            "put quotes around cells that hold the separator"
        )
