"""Positions over time as a file holds them, and the checks that every format shares."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from offloom.core.errors import InputError, shown

_FARTHEST_M = 1e9
_LATEST_S = 1e12
_FASTEST_MPS = 1000


@dataclass(frozen=True)
class Readings:
    id: str
    time_s: np.ndarray
    points: np.ndarray
    """(readings, 2): x and y in metres, or latitude and longitude."""
    in_degrees: bool
    place: Callable[[int], str]
    """Where a reading stands in its file, for messages."""
    departed: bool = False


def distinct_readings(readings: Readings) -> Readings:
    """The readings that are not copies of the one before. Refuses bad clocks and coordinates."""
    most = (90, 180) if readings.in_degrees else (_FARTHEST_M, _FARTHEST_M)
    if len(outside := np.flatnonzero((np.abs(readings.points) > most).any(axis=1))):
        first, second = readings.points[outside[0]]
        raise InputError(
            f"{readings.place(outside[0])}: ({first:g}, {second:g}) is off the map; "
            + ("give latitude and longitude in degrees" if readings.in_degrees else "give metres")
        )
    if len(outside := np.flatnonzero(~(np.abs(readings.time_s) < _LATEST_S))):
        raise InputError(f"{readings.place(outside[0])}: the time is ages away; check its unit")
    steps = np.diff(readings.time_s).round(9)
    copies = (steps == 0) & (np.diff(readings.points, axis=0) == 0).all(axis=1)
    if len(wrong := np.flatnonzero((steps <= 0) & (~copies | copies.all()))):
        step = steps[wrong[0]]
        fault = f"runs backwards by {-step:g} s" if step else "stands still"
        fix = "sort the readings by time" if step else "give each reading its own time"
        raise InputError(
            f"{readings.place(wrong[0] + 1)}: the clock {fault}; "
            f"{fix}, and give each vehicle its own id or file"
        )
    kept = np.append(True, ~copies)
    return replace(readings, time_s=readings.time_s[kept], points=readings.points[kept])


def require_plausible_speed(name: str, time_s: np.ndarray, position_m: np.ndarray) -> None:
    """Catch days taken for seconds, and the like."""
    speeds = np.hypot(*np.diff(position_m, axis=0).T) / np.diff(time_s)
    if len(speeds) and (typical := np.median(speeds)) > _FASTEST_MPS:
        raise InputError(
            f"track {shown(name)} moves at {typical:.3g} m/s; "
            "give times in seconds and positions in metres, or name their units in the header"
        )
