"""The users' tasks from a table."""

from collections.abc import Mapping
from typing import Any

from offloom.core.errors import InputError, prefix_errors
from offloom.core.io.reading import units
from offloom.core.io.reading.columns import Column, Layout
from offloom.core.io.reading.options import Source
from offloom.core.io.reading.tables import Sheet, read_sheet
from offloom.ris.schema import Task

_WORDS = {"task": Column(("type", "task_type")), "sector": Column(alike=("sect", "side"))}
_NUMBERS = {
    "data_bits": Column(
        ("data", "size"), units.BITS, bare_units=("bits", "bytes"), needs_unit=True
    ),
    "cycles_per_bit": Column(("cycles_bit",)),
    "deadline_s": Column(("deadline", "due"), units.SECONDS),
    "local_max_hz": Column(
        ("local_max",), units.HERTZ, alike=("hz", "khz", "mhz", "ghz", "freq", "clock")
    ),
    "power_min_w": Column(("power_min",), units.WATTS, alike=("powermin", "minpower", "pmin")),
    "power_max_w": Column(("power_max",), units.WATTS, alike=("power", "txpower", "pmax", "dbm")),
    "kappa": Column(alike=("kap",)),
    "local_energy_max_j": Column(("local_energy_max",), units.JOULES, alike=("energy", "battery")),
}
_LAYOUT = Layout(
    "a CSV or .xlsx table with a header, and a row for each user",
    {"id": Column(("user", "user_id")), **_WORDS, **_NUMBERS},
)
_REQUIRED = ("task", "data_bits", "cycles_per_bit", "deadline_s")


def read_tasks(source: Source, users: int, device: Mapping[str, float]) -> list[dict[str, Any]]:
    """One row for each user, in the order of the channels. `device` fills in what is absent."""
    path, sheet = source.path, read_sheet(source, _LAYOUT)
    source.options.require_columns_found()
    if absent := [field for field in _REQUIRED if field not in sheet]:
        raise InputError(
            f"{path}: has no column {absent[0]} among {sheet.listed_headings()}; add it, "
            f"or say which it is with --column {absent[0]}=HEADING"
        )
    sheet.refuse_lookalikes()
    if len(sheet.rows) != users:
        raise InputError(
            f"{path}: has {len(sheet.rows)} rows, but the channels have {users} users; "
            "give one row for each, in the same order, and no rows of units or notes"
        )
    columns: dict[str, list[Any]] = {"id": _ids(sheet)}
    columns |= {f: [t and t.lower() for t in sheet.texts(f)] for f in _WORDS if f in sheet}
    columns |= {field: sheet.quantities(field) for field in _NUMBERS if field in sheet}
    rows = []
    for at, number in enumerate(sheet.row_numbers):
        row = {field: cells[at] for field, cells in columns.items() if cells[at] is not None}
        with prefix_errors(f"{path}: row {number}"):
            Task.parse({**device, **({} if "sector" in sheet else {"sector": "reflect"}), **row})
        rows.append(row)
    sheet.report_unread(sheet.columns)
    sheet.report_defaults(rows, {field: f"{value:g}" for field, value in device.items()})
    return rows


def _ids(sheet: Sheet) -> list[str]:
    if "id" not in sheet:
        return [f"u{place}" for place in range(1, len(sheet.rows) + 1)]
    return sheet.ids("id")
