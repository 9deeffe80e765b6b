"""Tracks in tables: TUM, EuRoC, and CSV files in metres or degrees."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from offloom.core.errors import InputError, naming, shown
from offloom.core.files import PathLike
from offloom.core.tables import Sheet, heading_key, parse_sheet
from offloom.workflow.importers.clock import epoch_unit_s, written_seconds
from offloom.workflow.importers.readings import Readings

_METRES = {"": 1, "m": 1, "metres": 1, "meters": 1, "mm": 1e-3, "cm": 1e-2, "km": 1e3, "ft": 0.3048}
_AXIS = ("{}", "p{}", "t{}", "pos {}", "{} pos", "position {}", "{} position", "p_RS_R_{}")
_ROS_AXIS = [f"{a}{b}position.{{}}" for a in ("", "field.") for b in ("pose.", "pose.pose.")]


def _axis(letter: str, *others: str) -> list[str]:
    names = [*(name.format(letter) for name in (*_AXIS, *_ROS_AXIS)), *others]
    return [f"{name} {unit}" for name in names for unit in _METRES]


def _angle(*names: str) -> list[str]:
    units = ("", "deg", "degrees")
    return [f"{a} {name} {unit}" for a in ("", "gps", "field") for name in names for unit in units]


_FIELDS = {
    "time_s": [],
    "x_m": _axis("x", "east", "easting"),
    "y_m": _axis("y", "north", "northing"),
    "latitude": _angle("latitude", "lat"),
    "longitude": _angle("longitude", "lon", "long", "lng"),
}
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
}
_TIME = re.compile(
    r"(?:t|(?:gps|utc|unix|local|elapsed|date)?(?:time|timestamp)|stamp|ts|epoch|elapsed|utc"
    rf"|(?=millis|micros|nanos|sec))(?:utc)?(?P<unit>{'|'.join(_SECONDS)})?"
)
_DATE = re.compile(r"(gps|utc|local)?date(utc)?")
_MOVER = re.compile(r"(robot|vehicle|track|node|agent|device|drone|tag)(id|name)?")
_TUM_HEADINGS = ["time_s", "x_m", "y_m", "z_m", "qx", "qy", "qz", "qw"]
_LONGEST_FIX_S = 1.5
_DOUBTFUL_STEP_S = 20


def read_track_table(path: PathLike, text: str, notes: list[str]) -> list[Readings]:
    sheet = _tum_sheet(path, text) or _without_comments(parse_sheet(path, text, _FIELDS))
    if not sheet.rows:
        raise InputError(f"{path}: has no rows under its header; add at least one reading")
    in_degrees = "latitude" in sheet and "longitude" in sheet
    points = _points(sheet, in_degrees)
    # A receiver without a fix writes nothing, or zeros.
    located = ~np.isnan(points).any(axis=1) & ~(in_degrees & (points == 0).all(axis=1))
    if not located.any():
        raise InputError(f"{path}: no row has a position; fill in the coordinates")
    if not located.all():
        notes.append(f"rows without a position are left out: {np.sum(~located):,}")
        sheet, points = _only(sheet, np.flatnonzero(located).tolist()), points[located]
    time_s = _times(sheet, notes)
    tracks, stale = [], 0
    for name, rows in _rows_by_mover(sheet, time_s).items():
        kept = np.array(rows)[_fresh_fixes(time_s[rows], points[rows])]
        stale += len(rows) - len(kept)
        tracks.append(Readings(name, time_s[kept], points[kept], in_degrees, _place(sheet, kept)))
    if stale:
        notes.append(f"rows that repeat a fix until the next one comes are left out: {stale:,}")
    return tracks


def _tum_sheet(path: PathLike, text: str) -> Sheet | None:
    """TUM needs no header: its rows are eight numbers that end in a unit quaternion."""
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    rows = {}
    for count, line in lines:
        if line and not line.startswith("#"):
            cells = line.split()
            if len(cells) != len(_TUM_HEADINGS) or cells[0].endswith(","):
                cells = line.replace(",", " ").split()
            rows[count] = cells
            if len(rows) == 1 and not _is_pose(cells):
                return None
            if len(cells) != len(_TUM_HEADINGS):
                raise InputError(
                    f"{path}: row {count} has {len(cells)} cells; "
                    f"a TUM row holds {' '.join(_TUM_HEADINGS)}"
                )
    columns = {"time_s": 0, "x_m": 1, "y_m": 2}
    return Sheet(path, _TUM_HEADINGS, columns, list(rows.values()), list(rows)) if rows else None


def _is_pose(cells: list[str]) -> bool:
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    return len(numbers) == len(_TUM_HEADINGS) and abs(math.hypot(*numbers[4:]) - 1) < 0.02


def _only(sheet: Sheet, rows: list[int]) -> Sheet:
    cells, numbers = [sheet.rows[k] for k in rows], [sheet.row_numbers[k] for k in rows]
    return Sheet(sheet.path, sheet.headings, sheet.columns, cells, numbers, sheet.separator)


def _without_comments(sheet: Sheet) -> Sheet:
    is_comment = re.compile(r"#(?!\d)").match
    return _only(sheet, [k for k, row in enumerate(sheet.rows) if not is_comment(row[0])])


def _place(sheet: Sheet, rows: np.ndarray) -> Callable[[int], str]:
    return lambda reading: f"row {sheet.row_numbers[rows[reading]]}"


def _matching(sheet: Sheet, pattern: re.Pattern[str]) -> dict[int, re.Match[str]]:
    matches = (pattern.fullmatch(heading_key(heading)) for heading in sheet.headings)
    return {column: match for column, match in enumerate(matches) if match}


def _points(sheet: Sheet, in_degrees: bool) -> np.ndarray:
    """Coordinates, NaN where a cell is empty."""
    if in_degrees:
        return np.array([sheet.numbers("latitude"), sheet.numbers("longitude")], float).T
    if "x_m" not in sheet or "y_m" not in sheet:
        raise InputError(
            f"{sheet.path}: has no pair of coordinates; "
            "head two columns x_m and y_m, or latitude and longitude"
        )
    axes, units = [], []
    for axis in ("x_m", "y_m"):
        key = heading_key(sheet.headings[sheet.columns[axis]])
        units.append(max(filter(key.endswith, _METRES), key=len))
        axes.append(np.array(sheet.numbers(axis), float) * _METRES[units[-1]])
    points = np.column_stack(axes)
    if not any(units) and _look_like_degrees(points[~np.isnan(points).any(axis=1)]):
        complaint = "may be metres or degrees; head the columns x_m, y_m or longitude, latitude"
        raise sheet.refusal(0, "x_m", complaint)
    return points


def _look_like_degrees(points: np.ndarray) -> bool:
    """As metres, these would be a creep of a few centimetres, far from (0, 0)."""
    if not len(points):
        return False
    return bool(0 < np.ptp(points, axis=0).max() < 0.1 and 10 < np.abs(points).max() <= 180)


def _times(sheet: Sheet, notes: list[str]) -> np.ndarray:
    clocks, dates = _matching(sheet, _TIME), list(_matching(sheet, _DATE))
    if not clocks and not dates:
        raise InputError(f"{sheet.path}: has no column of times; head one time_s or timestamp")
    column = max(clocks, key=lambda at: bool(clocks[at]["unit"])) if clocks else dates.pop()
    if len(clocks) > 1:
        notes.append(f"times are read from {shown(sheet.headings[column])}")
    stamps = [stamp or "" for stamp in sheet.texts(column)]
    if ":" in stamps[0] or not clocks:
        if dates and re.match(r"\d\d?:", stamps[0]):
            days = sheet.texts(dates[0])
            stamps = [f"{day or ''} {stamp}" for day, stamp in zip(days, stamps, strict=True)]
        with naming(sheet.path):
            return written_seconds(stamps, _place(sheet, np.arange(len(stamps))))
    plural = clocks[column]["unit"] == "s" and sheet.headings[column][-2:].isalpha()
    unit_s = None if plural else _SECONDS.get(clocks[column]["unit"])
    return _counted_seconds(sheet, column, unit_s, bool(dates), notes)


def _counted_seconds(
    sheet: Sheet, column: int, unit_s: float | None, dated: bool, notes: list[str]
) -> np.ndarray:
    numbers = np.array(sheet.numbers(column), float)
    if len(blank := np.flatnonzero(np.isnan(numbers))):
        raise sheet.refusal(blank[0], column, "is empty; give every reading its time")
    stamps = [row[column] for row in sheet.rows]
    if unit_s in (None, 1):  # No track starts at 1e12 seconds, whatever its heading says.
        unit_s = epoch_unit_s(numbers[0]) or unit_s
    if unit_s is None:
        steps = np.diff(np.unique(numbers))
        if dated or (len(steps) and np.median(steps) >= _DOUBTFUL_STEP_S):
            doubt = "a packed time of day" if dated else "a smaller unit"
            complaint = f"may be seconds or {doubt}; head it time_s or time_ms, or write 14:05:09"
            raise sheet.refusal(0, column, complaint)
        notes.append(f"{shown(sheet.headings[column])} is taken as seconds")
    if all(stamp.isascii() and stamp.isdigit() and len(stamp) < 30 for stamp in stamps):
        first = int(stamps[0])  # Nanoseconds since 1970 have more digits than a float.
        return np.array([int(stamp) - first for stamp in stamps], float) * (unit_s or 1)
    return (numbers - numbers[0]) * (unit_s or 1)


def _rows_by_mover(sheet: Sheet, time_s: np.ndarray) -> dict[str, list[int]]:
    """A column called `id` or `name` may also just label the rows."""
    certain = list(_matching(sheet, _MOVER))
    for column in certain or _matching(sheet, re.compile("id|name")):
        rows = defaultdict(list)
        for row, name in enumerate(sheet.texts(column)):
            rows[unicodedata.normalize("NFC", name or "")].append(row)
        if "" in rows and len(rows) > 1 and certain:
            raise sheet.refusal(rows[""][0], column, "is empty; say whose reading it is")
        if certain or ("" not in rows and 2 * len(rows) <= len(time_s)) or np.ptp(time_s) == 0:
            _refuse_misspelt_movers(sheet, column, rows, time_s)
            return rows
    return {"": list(range(len(time_s)))}


def _refuse_misspelt_movers(
    sheet: Sheet, column: int, rows: dict[str, list[int]], time_s: np.ndarray
) -> None:
    """Names that look alike are two vehicles only if both report at once."""
    first_spelling: dict[str, str] = {}
    for name in rows:
        looks = unicodedata.normalize("NFKC", name).casefold().strip(" .,;*\0")
        other = first_spelling.setdefault(looks, name)
        if other != name and not np.isin(time_s[rows[name]], time_s[rows[other]]).any():
            complaint = f"{shown(name)} and {shown(other)} may be one vehicle; spell them alike"
            raise sheet.refusal(rows[name][0], column, f"{complaint}, or rename one")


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
