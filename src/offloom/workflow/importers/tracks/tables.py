"""Tracks in tables: TUM, EuRoC, and CSV files or workbooks in metres or degrees."""

import math
import re
from collections.abc import Callable

import numpy as np

from offloom.core.errors import InputError, short_repr
from offloom.core.io.reading import positions, units
from offloom.core.io.reading.columns import Column, Layout
from offloom.core.io.reading.options import Source
from offloom.core.io.reading.tables import Sheet, parse_sheet
from offloom.workflow.importers.tracks import time_column
from offloom.workflow.importers.tracks.readings import Readings, rough_metres
from offloom.workflow.importers.tracks.vehicles import Rows, rows_by_vehicle

_TIMES = [
    *(
        f"{before} {name} {zone}"
        for before in ("", "gps", "utc", "unix", "local", "elapsed", "date")
        for name in ("time", "timestamp")
        for zone in ("", "utc")
    ),
    *("t", "ts", "stamp", "epoch", "elapsed", "utc", "time boot", time_column.SUMO_TIME),
    *("header.stamp", "field.header.stamp"),
]
_VEHICLES = ("robot", "vehicle", "agent", "drone", "uav")
LAYOUT = Layout(
    "a track: TUM, EuRoC, SUMO or GPX, or a CSV or .xlsx table of times and positions",
    {
        "time": Column(
            _TIMES,
            units.SECONDS,
            rivals=True,
            bare_units=("sec", "secs", "seconds", "millis", "milliseconds", "micros", "nanos"),
        ),
        "date": Column(("gps date", "utc date", "local date", "date utc"), rivals=True),
        "vehicle": Column(
            [f"{name} {end}" for name in _VEHICLES for end in ("", "id", "name")], rivals=True
        ),
        **positions.COLUMNS,
    },
)
_TUM_HEADINGS = ["timestamp", "x_m", "y_m", "z_m", *time_column.TUM_QUATERNION]
_LONGEST_FIX_S = 1.5
_FASTEST_DEGREES_A_SECOND = 0.005
_MISSED_READINGS = 10


def text_sheet(source: Source, text: str) -> Sheet:
    """The table in a text file, without its comments."""
    if sheet := _tum_sheet(source, text):
        return sheet
    sheet, is_comment = parse_sheet(source, text, LAYOUT), re.compile(r"#(?!\d)").match
    return sheet.only([k for k, row in enumerate(sheet.rows) if not is_comment(row[0])])


def read_track_table(sheet: Sheet, notes: list[str]) -> list[Readings]:
    """Each vehicle's readings. What is assumed or left out is added to `notes`."""
    if not sheet.rows:
        raise InputError(f"{sheet.path}: has no rows under its header; add at least one reading")
    last_step = _last_sumo_step(sheet)
    sheet, points = _located(sheet, notes)
    rough_m = rough_metres(points.values, points.in_degrees)
    ticks, unit_s = time_column.read_ticks(sheet)
    vehicles, vehicle_column = rows_by_vehicle(sheet, ticks, rough_m)
    time_s = ticks * (unit_s or time_column.likely_unit_s(sheet)[0])
    step_s, speed = time_column.typical_motion(time_s, rough_m, list(vehicles.values()))
    # A crawl may mean degrees or a finer clock. The longer the steps, the likelier the clock.
    if not unit_s and step_s > 1:
        time_column.require_clear_unit(sheet, step_s, speed, notes)
    if not points.in_degrees and (away := points.values.any(axis=1)).any():
        fixes = points._replace(values=points.values[away])  # As degrees, zeros would be no fix.
        positions.require_ground_metres(sheet, fixes, speed < _FASTEST_DEGREES_A_SECOND)
    if not unit_s and step_s <= 1:
        time_column.require_clear_unit(sheet, step_s, speed, notes)
    for rows in vehicles.values():
        if points.third_m is not None:
            positions.require_level(sheet, points.values[rows], points.third_m[rows])
    _report_unread(sheet, points, vehicle_column)
    if last_step is None:
        _note_silent_vehicles(vehicles, time_s, step_s, notes)
    tracks, stale = [], 0
    for name, rows in vehicles.items():
        kept = rows[_fresh_fixes(time_s[rows], points.values[rows])]
        stale += len(rows) - len(kept)
        departed = last_step not in (None, _time_cell(sheet, rows[-1]))
        readings = time_s[kept], points.values[kept], points.in_degrees
        tracks.append(Readings(name, *readings, _place(sheet, kept), departed))
    if stale:
        notes.append(f"rows that repeat a fix until the next one comes are left out: {stale:,}")
    return tracks


def _tum_sheet(source: Source, text: str) -> Sheet | None:
    """TUM needs no header: its rows are eight numbers that end in a unit quaternion."""
    rows: dict[int, list[str]] = {}
    comment = ""
    for count, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line.startswith("#"):
            comment = comment if rows else line[:1000]
        elif line:
            cells = line.split()
            if len(cells) != len(_TUM_HEADINGS) or cells[0].endswith(","):
                cells = line.replace(",", " ").split()
            if not rows and not _is_pose(source, count, cells, comment):
                return None
            rows[count] = cells
            if len(cells) != len(_TUM_HEADINGS):
                raise InputError(
                    f"{source.path}: row {count} has {len(cells)} cells; "
                    f"a TUM row holds {' '.join(_TUM_HEADINGS)}"
                )
    if not rows:
        return None
    headings = _commented_header(comment) or _TUM_HEADINGS
    columns = LAYOUT.find(source, headings, str(source.path))
    for axis in columns.keys() & {"x", "y", "z"}:
        columns[axis] = columns[axis]._replace(scale=columns[axis].scale or 1)
    return Sheet(source, LAYOUT, headings, columns, list(rows.values()), list(rows))


def _commented_header(comment: str) -> list[str] | None:
    words = comment.lstrip("#").replace(",", " ").split()
    fields = {spelt[0] for spelt in map(LAYOUT.spelt, words) if spelt}
    placed = fields >= {"x", "y"} or fields >= {"latitude", "longitude"}
    return words if len(words) == len(_TUM_HEADINGS) and "time" in fields and placed else None


def _is_pose(source: Source, row: int, cells: list[str], comment: str) -> bool:
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    if len(numbers) != len(_TUM_HEADINGS):
        return False
    if abs((length := math.hypot(*numbers[4:])) - 1) < 0.02:
        return True
    if not any(map(LAYOUT.spelt, comment.replace(",", " ").split())):
        raise InputError(
            f"{source.path}: row {row} has eight numbers as TUM's rows do, but the last four are "
            f"no unit quaternion (their length is {length:.3g}); if the columns are TUM's, add "
            f"the first row: {' '.join(_TUM_HEADINGS)}"
        )
    return False


def _located(sheet: Sheet, notes: list[str]) -> tuple[Sheet, positions.Points]:
    """The rows that have a position. A receiver without a fix writes nothing, NaN or 0."""
    for place in (sheet.columns[field].place for field in positions.COLUMNS if field in sheet):
        for row in sheet.rows:
            if row[place] in ("nan", "NaN", "NAN", "-nan"):
                row[place] = ""
    points = positions.read_points(sheet)
    zeros = points.in_degrees & (points.values == 0).all(axis=1)
    located = ~np.isnan(points.values).any(axis=1) & ~zeros
    if not located.any():
        raise InputError(f"{sheet.path}: no row has a position; fill in the coordinates")
    if located.all():
        return sheet, points
    notes.append(f"rows without a position are left out: {np.sum(~located):,}")
    sheet = sheet.only(np.flatnonzero(located).tolist())
    third_m = None if points.third_m is None else points.third_m[located]
    return sheet, points._replace(values=points.values[located], third_m=third_m)


def _time_cell(sheet: Sheet, row: int) -> str:
    return sheet.rows[row][sheet.columns["time"].place] if "time" in sheet else ""


def _last_sumo_step(sheet: Sheet) -> str | None:
    """SUMO's table lists every vehicle at every step, so one that is missing has left."""
    is_sumo = "time" in sheet and sheet.heading("time") == time_column.SUMO_TIME
    return _time_cell(sheet, -1) if is_sumo else None


def _note_silent_vehicles(
    vehicles: Rows, time_s: np.ndarray, step_s: float, notes: list[str]
) -> None:
    since_s = time_s.max() - _MISSED_READINGS * step_s
    if silent := [name for name, rows in vehicles.items() if time_s[rows].max() < since_s]:
        notes.append(
            f"vehicles whose readings stop long before the file's do: {short_repr(silent)}"
        )


def _report_unread(sheet: Sheet, points: positions.Points, vehicle_column: int | None) -> None:
    dated = "time" not in sheet or time_column.is_dated(sheet)
    fields = [field for field in ("time", *["date"] * dated) if field in sheet]
    places = [p for p in (vehicle_column, time_column.fraction_column(sheet)) if p is not None]
    sheet.report_unread([*fields, *points.axes, *places])


def _place(sheet: Sheet, rows: np.ndarray) -> Callable[[int], str]:
    return lambda reading: f"row {sheet.row_numbers[rows[reading]]}"


def _fresh_fixes(time_s: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Drop the repeats of a logger that is faster than its receiver, but keep real stops."""
    fresh = np.append(True, np.diff(points, axis=0).any(axis=1))
    steps = np.diff(time_s)
    if 2 * fresh.sum() > len(fresh) + 1 or fresh.sum() < 3 or steps.min() <= 0:
        return np.ones_like(fresh)
    period_s = np.median(np.diff(time_s[fresh]))
    if not 1.5 * np.median(steps) < period_s <= _LONGEST_FIX_S:
        return np.ones_like(fresh)
    age_s = time_s - np.maximum.accumulate(np.where(fresh, time_s, -np.inf))
    fresh[-1] = True  # The last row says when "now" is.
    return fresh | (age_s > 4 * period_s)
