"""The times in a table of tracks, and the unit that they are counted in."""

import re
from collections.abc import Sequence

import numpy as np

from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.io.reading.columns import heading_key
from offloom.core.io.reading.tables import Sheet
from offloom.workflow.importers.tracks.readings import step_lengths
from offloom.workflow.importers.tracks.timestamps import written_seconds

SUMO_TIME = "timestep_time"
TUM_QUATERNION = ["qx", "qy", "qz", "qw"]

_UNIT_NAMES = {1: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}
_ROS_NANOSECONDS = ("%time", "field.header.stamp")
_MOST_SECONDS = 1e11
_DOUBTFUL_STEP_S = 20
_WALKING_MPS = 0.1


def read_ticks(sheet: Sheet) -> tuple[np.ndarray, float | None]:
    """Each row's time since some start, and the seconds in its unit if the table states them."""
    if "time" not in sheet and "date" not in sheet:
        raise InputError(
            f"{sheet.path}: has no column of times among {sheet.listed_headings()}; "
            "say which it is with --column time=HEADING"
        )
    place = sheet.columns["time" if "time" in sheet else "date"].place
    stamps = [row[place] for row in sheet.rows]
    if is_written(sheet):
        if is_dated(sheet):
            days = [(day or "").removesuffix(" 00:00:00") for day in sheet.texts("date")]
            stamps = [f"{day} {stamp}" for day, stamp in zip(days, stamps, strict=True)]
        with prefix_errors(sheet.path):
            return written_seconds(stamps, lambda row: f"row {sheet.row_numbers[row]}"), 1
    ticks = _counts(sheet, "time")
    unit_s = sheet.columns["time"].scale
    if unit_s == 1 and abs(ticks[0]) > _MOST_SECONDS:  # The heading cannot be right.
        unit_s = None
    if sheet.heading("time") == SUMO_TIME:
        unit_s = 1
    from_rostopic = any(heading.startswith("field") for heading in sheet.headings)
    if from_rostopic and sheet.heading("time") in _ROS_NANOSECONDS and not (ticks % 1).any():
        unit_s = 1e-9
    if all(stamp.isascii() and stamp.isdigit() and len(stamp) < 30 for stamp in stamps):
        first = int(stamps[0])  # Nanoseconds since 1970 have more digits than a float.
        ticks = np.array([int(stamp) - first for stamp in stamps], float)
    else:
        ticks = ticks - ticks[0]
    if (fraction := fraction_column(sheet)) is not None:
        return ticks + _counts(sheet, fraction) * 1e-9, 1
    return ticks, unit_s or sheet.source.time_unit_s()


def is_written(sheet: Sheet) -> bool:
    """Whether the times are spelled out, as 14:05:09 is, and not counted."""
    return "time" not in sheet or ":" in sheet.rows[0][sheet.columns["time"].place]


def is_dated(sheet: Sheet) -> bool:
    """Whether a column of dates completes the times of day."""
    both = "time" in sheet and "date" in sheet
    return both and bool(re.match(r"\d\d?:", sheet.rows[0][sheet.columns["time"].place]))


def fraction_column(sheet: Sheet) -> int | None:
    """Where the nanoseconds stand, if the stamps are split in two as ROS splits them."""
    key = heading_key(sheet.heading("time")) if "time" in sheet else ""
    if not (whole := re.fullmatch(r"(.*)(secs?)", key)):
        return None
    names = {whole[1] + prefix + whole[2] for prefix in ("n", "nano")}
    return next((at for at in sheet.unclaimed() if heading_key(sheet.headings[at]) in names), None)


def _counts(sheet: Sheet, column: str | int) -> np.ndarray:
    numbers = np.array(sheet.numbers(column), float)
    for row in np.flatnonzero(np.isnan(numbers))[:1].tolist():
        raise sheet.refusal(row, column, "is empty; give every reading its time")
    return numbers


def likely_unit_s(sheet: Sheet) -> tuple[float, bool]:
    """The unit in which the first stamp is a date from 2001 to 2096, and True; or else seconds."""
    first = sheet.only([0]).numbers("time")[0] or 0
    return next(((unit, True) for unit in _UNIT_NAMES if 1e9 <= first * unit < 4e9), (1, False))


def typical_motion(
    time_s: np.ndarray, position_m: np.ndarray, movers: Sequence[np.ndarray]
) -> tuple[float, float]:
    """The usual time between a vehicle's readings, and the speed that it often reaches."""
    steps_s = np.concatenate([np.diff(time_s[rows]) for rows in movers])
    steps_m = np.concatenate([step_lengths(position_m[rows]) for rows in movers])
    if not (forward := steps_s > 0).any():
        return 0, 0
    speeds = steps_m[forward] / steps_s[forward]
    moving = speeds[speeds > 0]
    return float(np.median(steps_s[forward])), float(np.quantile(moving, 0.9) if len(moving) else 0)


def require_clear_unit(sheet: Sheet, step_s: float, speed_mps: float, notes: list[str]) -> None:
    """Accept the likely unit only if a thousandth of it would make the readings absurd.

    A clock that counts from boot passes through the same numbers as a date in a coarser unit.
    """
    unit_s, is_date = likely_unit_s(sheet)
    too_dense = step_s < 1 or (step_s < 2 and (is_date or not 0 < speed_mps < _WALKING_MPS / 10))
    too_fast = speed_mps >= _WALKING_MPS and (is_date or step_s < _DOUBTFUL_STEP_S)
    is_tum = sheet.headings[4:] == TUM_QUATERNION and unit_s == 1 and step_s < _DOUBTFUL_STEP_S
    packed = "date" in sheet and not is_date
    if packed or not (too_dense or too_fast or is_tum or unit_s == min(_UNIT_NAMES)):
        doubt = "a packed time of day, to be written as 14:05:09" if packed else "a smaller unit"
        raise sheet.refusal(
            0,
            "time",
            f"may be {_UNIT_NAMES[unit_s]} or {doubt}; name the unit with --time-unit s, "
            "ms (milliseconds), us (microseconds) or ns (nanoseconds)",
        )
    since = " since 1970" if is_date else ""
    heading = short_repr(sheet.heading("time"))
    notes.append(f"{heading} is taken as {_UNIT_NAMES[unit_s]}{since}; see --time-unit")
