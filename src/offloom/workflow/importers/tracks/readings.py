"""Positions over time as a file holds them, and the checks that every format shares."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from offloom.core.errors import InputError, short_repr

_FARTHEST_M = 1e9
_LATEST_S = 1e12
_FASTEST_MPS = 1000
_LONGEST_GLITCH_M = 10_000
_METRES_A_DEGREE = 111_000
_DEGREES_FIX = (
    "give decimal degrees, or read ten-millionths of one with "
    "--column latitude_e7=HEADING --column longitude_e7=HEADING"
)


@dataclass(frozen=True)
class Readings:
    """What a format's reader returns for one vehicle, before its units and ids are settled."""

    id: str
    time_s: np.ndarray
    points: np.ndarray
    """(readings, 2): x and y in metres, or latitude and longitude."""
    in_degrees: bool
    place: Callable[[int], str]
    """Where a reading stands in its file, for messages."""
    departed: bool = False


def rough_metres(points: np.ndarray, in_degrees: bool) -> np.ndarray:
    """Positions that are good enough to compare the lengths of steps."""
    if not in_degrees:
        return points
    latitude, longitude = points.T
    east = np.unwrap(longitude, period=360) * np.cos(np.radians(np.median(latitude)))
    return _METRES_A_DEGREE * np.column_stack([east, latitude])


def step_lengths(position_m: np.ndarray) -> np.ndarray:
    """The distance from each position to the next."""
    return np.hypot(*np.diff(position_m, axis=0).T)


def distinct_readings(readings: Readings) -> Readings:
    """The first reading at each time. Refuses bad clocks and coordinates."""
    most = (90, 180) if readings.in_degrees else (_FARTHEST_M, _FARTHEST_M)
    if len(outside := np.flatnonzero((np.abs(readings.points) > most).any(axis=1))):
        first, second = readings.points[outside[0]]
        raise InputError(
            f"{readings.place(outside[0])}: ({first:g}, {second:g}) is off the map; "
            + (_DEGREES_FIX if readings.in_degrees else "give metres")
        )
    if len(outside := np.flatnonzero(~(np.abs(readings.time_s) < _LATEST_S))):
        raise InputError(f"{readings.place(outside[0])}: the time is ages away; check its unit")
    steps = np.diff(readings.time_s).round(9)
    copies = _repeats(steps, step_lengths(rough_metres(readings.points, readings.in_degrees)))
    if len(wrong := np.flatnonzero((steps <= 0) & (~copies | copies.all()))):
        step = steps[wrong[0]]
        fault = f"runs backwards by {-step:g} s" if step else "stands still"
        fix = "sort the readings by time" if step else "give each reading its own time"
        raise InputError(
            f"{readings.place(wrong[0] + 1)}: the clock {fault}; "
            f"{fix}, and if there are several vehicles, say whose each is with "
            "--column vehicle=HEADING"
        )
    kept = np.append(True, ~copies)
    return replace(readings, time_s=readings.time_s[kept], points=readings.points[kept])


def _repeats(steps_s: np.ndarray, steps_m: np.ndarray) -> np.ndarray:
    """Copies, and the odd stamp given twice. Many, or far apart, are a coarse clock or a fleet."""
    still = steps_s == 0
    clashes = still & (steps_m > 0)
    if clashes.any() and 4 * clashes.sum() <= len(still) and not still.all():
        return still & (steps_m <= max(10 * float(np.median(steps_m[~still])), 0.5))
    return still & ~clashes


def require_plausible_speed(name: str, time_s: np.ndarray, position_m: np.ndarray) -> None:
    """Catch days taken for seconds, a fix on another continent, and the like."""
    steps_m, steps_s = step_lengths(position_m), np.diff(time_s)
    speeds = steps_m / steps_s
    if len(speeds) and (typical := np.median(speeds)) > _FASTEST_MPS:
        raise InputError(
            f"track {short_repr(name)} moves at {typical:.3g} m/s; name the unit of its times with "
            "--time-unit, or of x and y as in --crs mm"
        )
    for at in np.flatnonzero((speeds > _FASTEST_MPS) & (steps_m > _LONGEST_GLITCH_M))[:1]:
        raise InputError(
            f"track {short_repr(name)} jumps {steps_m[at] / 1000:,.0f} km in "
            f"{steps_s[at]:g} s after its reading {at + 1:,}; delete the false position"
        )
