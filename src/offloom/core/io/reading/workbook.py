"""The sheets of an `.xlsx` workbook, as rows of text."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any

from offloom.core.errors import InputError, short_repr
from offloom.core.io.reading.options import Source
from offloom.core.io.reading.text import not_wanted

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_ROWS = 2**20
MAX_CELLS = 20_000_000
"""Rows times columns, since short rows are filled up."""
UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula whose result the file does not hold."""


class Number(str):
    """A cell that the workbook stores as a number, so that its point surely marks decimals."""

    __slots__ = ()


def is_workbook(content: bytes) -> bool:
    """Whether these bytes are a zip archive, as a workbook is."""
    return content.startswith(b"PK\x03\x04")


class Workbook:
    """An open workbook. Formulas give their saved results, and nothing is calculated."""

    def __init__(self, source: Source, content: bytes, wanted: str) -> None:
        self._path, self._content = source.path, content
        with self._reading(), zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            if "xl/workbook.xml" not in archive.namelist():
                raise not_wanted(source, wanted)
            # zipfile unpacks the other methods with no bound.
            if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise zipfile.BadZipFile
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{self._path}: unpacks to more than the limit of "
                    f"{MAX_UNPACKED_BYTES >> 20} MiB; save the sheet alone, or as CSV"
                )
            self._awaits_calculation = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
            self._formulas = self._load(results=False)
        self.names: list[str] = [sheet.title for sheet in self._formulas.worksheets]
        self.visible = [n for n in self.names if self._formulas[n].sheet_state == "visible"]

    def top_rows(self, name: str, count: int) -> list[list[str]]:
        """A sheet's first rows, in which to look for a header."""
        with self._reading():
            return [list(map(_text, row)) for row in self._cells(self._formulas, name, count)]

    def rows(self, name: str) -> list[list[str]]:
        """All of a sheet's rows, the empty ones too."""
        rows, formulas = [], {}
        with self._reading():
            for at, row in enumerate(self._cells(self._formulas, name)):
                rows.append(list(map(_text, row)))
                if places := [k for k, cell in enumerate(row) if cell.data_type == "f"]:
                    formulas[at] = places
            results = {
                (at, k): row[k]
                for at, row in enumerate(self._cells(self._results, name) if formulas else ())
                for k in formulas.get(at, ())
            }
        # Programs that write formulas without calculating them save no result, or 0 for each.
        blank = self._awaits_calculation and not any(cell.value for cell in results.values())
        for (at, k), cell in results.items():
            unsaved = cell.data_type == "n" and (blank or cell.value is None)
            rows[at][k] = UNCALCULATED if unsaved else _text(cell)
        return rows

    @cached_property
    def _results(self) -> Any:
        return self._load(results=True)

    def _load(self, results: bool) -> Any:
        from openpyxl import load_workbook

        file = io.BytesIO(self._content)
        return load_workbook(file, read_only=True, data_only=results, keep_links=False)

    def _cells(self, book: Any, name: str, most_rows: int | None = None) -> Iterator[Any]:
        sheet, cells = book[name], 0
        sheet.reset_dimensions()  # Some programs state the size wrongly.
        for count, row in enumerate(sheet.iter_rows(max_row=most_rows), 1):
            if (cells := cells + len(row)) > MAX_CELLS or count > MAX_ROWS:
                raise InputError(
                    f"{self._path}: the sheet {short_repr(name)} has more than the limit of "
                    f"{MAX_CELLS:,} cells or {MAX_ROWS:,} rows; split it"
                )
            yield row

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which are not read.
            try:
                yield
            except InputError:
                raise
            except Exception:  # zipfile and openpyxl raise a dozen kinds for a damaged file.
                raise InputError(
                    f"{self._path}: is a damaged workbook; save it again as .xlsx or CSV"
                ) from None


def _text(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float):
        return Number(repr(value).removesuffix(".0"))
    if isinstance(value, datetime) and value.time() == datetime.min.time():
        shows_time = ":" in cell.number_format
        return str(value if shows_time else value.date())
    return "" if value is None else str(value).strip()
