"""Tables as people save them: CSV with any separator or a workbook, under a title or not."""

import csv
import io
import itertools
import logging
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from offloom.core.errors import InputError, short_repr, suggestion
from offloom.core.io.files import PathLike, read_bytes
from offloom.core.io.reading import numerals
from offloom.core.io.reading.columns import (
    Found,
    Layout,
    composed,
    either_option,
    heading_key,
    ignored_places,
    option,
    places_of,
)
from offloom.core.io.reading.options import Source
from offloom.core.io.reading.text import decode
from offloom.core.io.reading.units import SECONDS
from offloom.core.io.reading.workbook import MAX_CELLS, UNCALCULATED, Number, Workbook, is_workbook
from offloom.core.limits import MAX_TABLE_BYTES

MAX_COLUMNS = 16_384

_log = logging.getLogger(__name__)
_NO_SEPARATOR = ""
_KINDS = ("tasks", "executors", "sensors", "links", "tracks")
_SEPARATORS = "\t;,| "
_SAMPLE_CHARS = 100_000
_ROWS_ABOVE_HEADER = 50
_BLANKS = {"", "na", "n/a", "#n/a", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}"}
_TOTALS = re.compile(
    r"((grand|sub)[ -]?)?(total(e|s|es)?|sum|summe|gesamt\w*|average|mean)\s*(\(.*\))?:?", re.I
)
_PLAIN_DIGITS = re.compile(r"[0-9.eE+-]*")


@dataclass(frozen=True)
class Sheet:
    """The rows under a table's header, without the empty ones."""

    source: Source
    layout: Layout
    headings: list[str]
    columns: dict[str, Found]
    """Where each field that the table has stands among the headings."""
    rows: list[list[str]]
    row_numbers: list[int]
    """As a spreadsheet counts them."""
    separator: str = ","

    def __contains__(self, field: str) -> bool:
        return field in self.columns

    @property
    def path(self) -> PathLike:
        return self.source.path

    def heading(self, column: str | int) -> str:
        """The heading of a field, or of the column at a place."""
        return self.headings[self._place(column)]

    def listed_headings(self) -> str:
        """The first headings, for a message."""
        return ", ".join(map(short_repr, self.headings[:30])) + (
            ", ..." if self.headings[30:] else ""
        )

    def only(self, rows: Sequence[int]) -> "Sheet":
        """The table with just these rows."""
        numbers = [self.row_numbers[k] for k in rows]
        return replace(self, rows=[self.rows[k] for k in rows], row_numbers=numbers)

    def unclaimed(self) -> list[int]:
        """The places of the columns that no field claims, and that are not to be ignored."""
        taken = {found.place for found in self.columns.values()}
        taken |= ignored_places(self.source, self.headings)
        return [place for place in range(len(self.headings)) if place not in taken]

    def refuse_lookalikes(self, read: Collection[int] = ()) -> None:
        """Passing over `priority` or `wieght` would plan as if there were no such column."""
        absent = [field for field in self.layout.columns if field not in self]
        for place, field in itertools.product(self.unclaimed(), absent):
            if place not in read and self.layout.resembles(self.headings[place], field):
                heading = self.headings[place]
                raise InputError(
                    f"{self.path}: the column {short_repr(heading)} may give {field}; "
                    + either_option(field, heading)
                )

    def report_unread(self, read: Iterable[str | int]) -> None:
        """Name every column besides these, and besides those that the user said to ignore."""
        known = set(map(self._place, read)) | ignored_places(self.source, self.headings)
        unread = [
            heading or f"column {place + 1}"
            for place, heading in enumerate(self.headings)
            if place not in known and (heading or any(row[place] for row in self.rows))
        ]
        if unread:
            _log.warning("%s: columns not read: %s; see --column", self.path, ", ".join(unread))

    def report_defaults(self, rows: Sequence[Collection[str]], defaults: Mapping[str, str]) -> None:
        """Name each of `defaults` that some row takes, since it has no value for that field."""
        used = []
        for field, default in defaults.items():
            if count := sum(field not in row for row in rows):
                some = f" in {count:,} of {len(rows):,} rows" if count < len(rows) else ""
                used.append(f"{field} = {default}{some}")
        if used:
            _log.warning("%s: defaults used: %s", self.path, ", ".join(used))

    def refusal(self, row: int, column: str | int, complaint: str) -> InputError:
        """An error that names the file, the row and the column."""
        heading = short_repr(self.heading(column))
        return InputError(f"{self.path}: row {self.row_numbers[row]}, {heading}: {complaint}")

    def texts(self, column: str | int) -> list[str | None]:
        """A field's cells, or those at a place among the headings; None where empty."""
        return [str(composed(cell, "NFC")) or None for cell in self._cells(column)]

    def ids(self, column: str) -> list[str]:
        """A field's cells, refusing one that is empty or repeats."""
        rows: dict[str, int] = {}
        for row, name in enumerate(self.texts(column)):
            if name is None:
                raise self.refusal(row, column, "is empty; give each row an id")
            if rows.setdefault(name, row) != row:
                first = self.row_numbers[rows[name]]
                complaint = f"{short_repr(name)} is in row {first} too; give each its own"
                raise self.refusal(row, column, complaint)
        return list(rows)

    def numbers(self, column: str | int) -> list[float | None]:
        """A column's numbers; None where a cell is empty or says `n/a`."""
        numbers = self._as_written(column)
        percent = self.heading(column).rstrip(" )]").endswith("%")
        if percent and any(number > 1 for number in numbers if number):
            return [number and number / 100 for number in numbers]
        return numbers

    def quantities(self, field: str) -> list[float | None]:
        """A field's numbers in the field's own unit, from the heading's or `--time-unit`."""
        units, scale = self.layout.columns[field].units, self.columns[field].scale
        if not scale and units is SECONDS:
            scale = self.source.time_unit_s()
        if not scale and units:
            heading = short_repr(self.heading(field))
            _log.warning("%s: %s has no unit, and is taken as %s", self.path, heading, field)
        if not scale or scale == 1:
            return self.numbers(field)
        return [number and float(f"{number * scale:.15g}") for number in self.numbers(field)]

    def _cells(self, column: str | int) -> list[str]:
        place = self._place(column)
        cells = [row[place] for row in self.rows]
        if self.separator == _NO_SEPARATOR and UNCALCULATED in cells:
            raise self.refusal(
                cells.index(UNCALCULATED),
                column,
                "is a formula without a saved result; open the workbook in a spreadsheet program "
                "and save it",
            )
        return cells

    def _as_written(self, column: str | int) -> list[float | None]:
        cells = self._cells(column)
        if self.separator == _NO_SEPARATOR:  # Only what was typed as text has marks to judge.
            typed = ["" if isinstance(cell, Number) else cell for cell in cells]
            pairs = zip(cells, self._parsed(column, typed), strict=True)
            return [float(cell) if isinstance(cell, Number) else number for cell, number in pairs]
        return self._parsed(column, cells)

    def _parsed(self, column: str | int, cells: list[str]) -> list[float | None]:
        plain = _PLAIN_DIGITS.fullmatch("".join(cells))
        if not plain:
            cells = [numerals.bare(cell) for cell in cells]
        mark = self._decimal_mark(column, cells)
        if plain and mark == ".":
            with suppress(ValueError):  # Going cell by cell then names the culprit.
                numbers = [float(cell) if cell else None for cell in cells]
                if math.inf not in numbers and -math.inf not in numbers:
                    return numbers
        return [self._number(row, column, cell, mark) for row, cell in enumerate(cells)]

    def _place(self, column: str | int) -> int:
        return self.columns[column].place if isinstance(column, str) else column

    def _number(self, row: int, column: str | int, cell: str, mark: str) -> float | None:
        if cell.casefold() in _BLANKS:
            return None
        if (number := numerals.value(cell, mark)) is None:
            raise self.refusal(
                row, column, f"{short_repr(cell)} is not a number; write as in 12{mark}5"
            )
        if math.isinf(number):
            raise self.refusal(row, column, f"{short_repr(cell)} is too large; check the value")
        return number

    def _decimal_mark(self, column: str | int, cells: Sequence[str]) -> str:
        """The column's own cells decide, then the other fields'; 1,234 alone is ambiguous."""
        if own := next(numerals.decimal_marks(cells), None):
            return own
        if not any("," in cell or "." in cell for cell in cells):
            return "."
        if column in ("latitude", "longitude"):  # These never reach a thousand.
            return "," if any("," in cell for cell in cells) else "."
        marks = self._marks_of_fields
        # Where commas do not separate, a point in another column may be an id's, such as 1.2.
        if len(marks) != 1 or (marks == {"."} and self.separator != ","):
            self._refuse_ambiguous(column, cells, ",", "a decimal point and no thousands mark")
        # Spreadsheets separate with semicolons where a point marks thousands.
        if not marks and self.separator == ";":
            self._refuse_ambiguous(column, cells, ".", "a fourth decimal, or no thousands mark")
        return "," if marks == {","} else "."

    @cached_property
    def _marks_of_fields(self) -> set[str]:
        cells = (row[found.place] for row in self.rows for found in self.columns.values())
        return set(numerals.decimal_marks(map(numerals.bare, cells)))

    def _refuse_ambiguous(
        self, column: str | int, cells: Sequence[str], mark: str, fix: str
    ) -> None:
        for row, cell in enumerate(cells):
            if mark in cell and numerals.value(cell, mark) is not None:
                raise self.refusal(
                    row,
                    column,
                    f"the {'comma' if mark == ',' else 'point'} in {short_repr(cell)} may mark "
                    f"decimals or thousands; write it with {fix}",
                )


def _filled_rows(
    path: PathLike, lines: Iterable[str], separator: str, above: int
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, with their numbers."""
    number = above
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            number += 1
            if any(row) and any(cells := [cell.strip() for cell in row]):
                yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{path}: row {number + 1}: cannot be split into cells ({error}); "
            "close each quote just before a separator"
        ) from None


def _top_rows(lines: Iterable[str], separator: str, count: int) -> list[list[str]]:
    """Read leniently, since a title may hold any quotes."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in itertools.islice(rows, count)]


def _best_header(source: Source, layout: Layout, rows: Iterable[list[str]]) -> tuple[int, int, int]:
    """Of the first row that names the most fields: how many, its place negated, and its width."""
    told = {heading_key(heading) for _, heading, *_ in layout.told(source)} - {""}
    keys = ([heading_key(cell) for cell in row] for row in rows)
    return max(
        (
            (sum(key in layout.spellings or key in told for key in row), -top, len(row))
            for top, row in enumerate(keys)
        ),
        default=(0, 0, 0),
    )


def read_sheet(source: Source, layout: Layout, most_rows: int = MAX_CELLS) -> Sheet:
    """Read the CSV or `.xlsx` table whose header names the most fields of `layout`.

    A totals row is refused, and so is a CSV row with more cells than the header.
    """
    content = read_bytes(source.path, MAX_TABLE_BYTES)
    if is_workbook(content):
        return workbook_sheet(source, content, layout, most_rows)
    return parse_sheet(source, decode(source, content, layout.wanted), layout, most_rows)


def parse_sheet(source: Source, text: str, layout: Layout, most_rows: int = MAX_CELLS) -> Sheet:
    """`read_sheet`, for text that has been read already."""

    # Guessing from the cells instead goes wrong on titles, decimal commas and minus signs.
    def merit(separator: str) -> tuple[int, bool, int, int]:
        sample = io.StringIO(text[:_SAMPLE_CHARS], newline="")
        rows = _top_rows(sample, separator, _ROWS_ABOVE_HEADER)
        named, up, width = _best_header(source, layout, rows)
        return named, separator != " ", up, width

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    separator = max(merits, key=merits.__getitem__)
    if not merits[separator][0]:
        raise _no_header(source, layout, text.lstrip()[:200].splitlines()[0])
    top, lines = -merits[separator][2], io.StringIO(text, newline="")
    try:
        headings = _top_rows(lines, separator, top + 1)[top]
    except csv.Error:
        raise InputError(
            f"{source.path}: row {top + 1}: a quote is never closed; close it"
        ) from None
    if separator == " " and headings[0] in ("#", "%"):  # A header written as a comment.
        del headings[0]
    rows = _filled_rows(source.path, lines, separator, above=top + 1)
    if separator == " ":
        rows = ((number, row) for number, row in rows if not row[0].startswith("#"))
    return _sheet(source, layout, headings, top, rows, most_rows, separator)


def workbook_sheet(
    source: Source, content: bytes, layout: Layout, most_rows: int = MAX_CELLS
) -> Sheet:
    """`read_sheet`, for a workbook that has been read already."""
    book = Workbook(source, content, layout.wanted)
    name = _chosen_sheet(source, layout, book)
    if others := [other for other in book.names if other != name]:
        _log.warning(
            "%s: read the sheet %s, not %s", source.path, short_repr(name), short_repr(others)
        )
    rows = book.rows(name)
    named, up, _ = _best_header(source, layout, rows[:_ROWS_ABOVE_HEADER])
    if not named:
        raise _no_header(source, layout, ",".join(next(filter(any, rows), [])))
    top, width = -up, max(map(len, rows))
    headings = rows[top] + [""] * (width - len(rows[top]))
    body = ((n, row) for n, row in enumerate(rows[top + 1 :], top + 2) if any(row))
    return _sheet(source, layout, headings, top, body, most_rows, _NO_SEPARATOR)


def _chosen_sheet(source: Source, layout: Layout, book: Workbook) -> str:
    """The sheet that the user names, or that is named after the table, or the only such table."""
    if name := source.setting("sheet"):
        for place in places_of(name, book.names):
            return book.names[place]
        fix = suggestion(name, book.names)
        raise InputError(f"{source.path}: --sheet: has no sheet {short_repr(name)}; {fix}")
    names = book.visible or book.names
    if not names:
        raise InputError(f"{source.path}: has no sheet of cells; give {layout.wanted}")
    for place in places_of(source.kind, names):
        return names[place]
    tables = [
        name
        for name in names
        if _best_header(source, layout, book.top_rows(name, _ROWS_ABOVE_HEADER))[0] > 1
    ] or names
    if len(tables) > 1:
        free = [name for name in tables if heading_key(name) not in _KINDS] or tables
        raise InputError(
            f"{source.path}: any of the sheets {short_repr(tables)} may hold the {source.kind}; "
            f"choose one, as with {option('--sheet', f'{source.kind}={free[0]}')}"
        )
    return tables[0]


def _no_header(source: Source, layout: Layout, first_row: str) -> InputError:
    return InputError(
        f"{source.path}: has no header that names a known column (it starts with "
        f"{short_repr(first_row)}); give {layout.wanted}, or say which column is which with "
        f"--column FIELD=HEADING, for the fields {', '.join(layout.columns)}"
    )


def _sheet(
    source: Source,
    layout: Layout,
    headings: list[str],
    top: int,
    rows: Iterable[tuple[int, list[str]]],
    most_rows: int,
    separator: str,
) -> Sheet:
    path = source.path
    if len(headings) > MAX_COLUMNS:
        raise InputError(
            f"{path}: has more than the limit of {MAX_COLUMNS:,} columns; delete those not needed"
        )
    columns = layout.find(source, headings, f"{path}: row {top + 1}")
    most_rows = min(most_rows, MAX_CELLS // len(headings))
    body = dict(itertools.islice(((n, row) for n, row in rows if row != headings), most_rows + 1))
    if len(body) > most_rows:
        raise InputError(
            f"{path}: has more than the limit of {most_rows:,} rows of {len(headings):,} columns; "
            "split it"
        )
    if separator == " ":
        _refuse_gaps(path, body, sum(map(bool, headings)))
    for number, row in body.items():
        _refuse_odd_row(path, number, row, len(headings))
        row.extend([""] * (len(headings) - len(row)))
    return Sheet(source, layout, headings, columns, list(body.values()), list(body), separator)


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
        raise InputError(f"{path}: row {number}: {short_repr(label)} marks a totals row; delete it")
    if any(row[width:]):
        raise InputError(
            f"{path}: row {number} has {len(row)} cells and the header {width}; "
            "put quotes around cells that hold the separator"
        )
