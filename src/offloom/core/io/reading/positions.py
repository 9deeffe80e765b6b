"""Positions in a table: degrees, lengths on a ground plane, or a map's coordinates."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offloom.core.errors import InputError, prefix_errors
from offloom.core.io.reading import geo
from offloom.core.io.reading.columns import Column, heading_key
from offloom.core.io.reading.tables import Sheet
from offloom.core.io.reading.units import DEGREES, METRES
from offloom.core.limits import LARGEST

_log = logging.getLogger(__name__)

_AXIS = (
    *("{}", "p{}", "t{}", "pos {}", "{} pos", "position {}", "{} position", "p_RS_R_{}"),
    *("{} coord", "point {}", "vehicle {}"),
    *(f"{a}{b}position.{{}}" for a in ("", "field.") for b in ("pose.", "pose.pose.")),
)
_FAR_FROM_ORIGIN_M = 50_000
_WIDEST_DEGREES = 20
_LEAST_HEIGHT_M = 0.2


def _axis(letter: str, *others: str) -> Column:
    return Column([*(name.format(letter) for name in _AXIS), *others], METRES)


def _angle(*names: str) -> Column:
    return Column([f"{before} {n}" for before in ("", "gps", "field") for n in names], DEGREES)


COLUMNS = {
    "x": _axis("x", "east", "easting"),
    "y": _axis("y", "north", "northing"),
    "z": replace(_axis("z"), rivals=True),
    "latitude": _angle("latitude", "lat"),
    "longitude": _angle("longitude", "lon", "long", "lng"),
}
IN_DEGREES = ("latitude", "longitude")


class Points(NamedTuple):
    """A table's positions, with NaN for empty cells."""

    values: np.ndarray
    """(rows, 2): metres, or latitude and longitude."""
    axes: tuple[str, str]
    """The fields that they come from."""
    in_degrees: bool
    unit_stated: bool = True
    system_stated: bool = True
    third_m: np.ndarray | None = None
    """z, where nothing says that it is the height."""


def has_degrees(sheet: Sheet) -> bool:
    """Whether a table has latitude and longitude, and the user has not chosen x and y."""
    chose_plane = any(sheet.columns[axis].told for axis in "xy" if axis in sheet)
    return all(axis in sheet for axis in IN_DEGREES) and not chose_plane


def read_points(sheet: Sheet, prefer_degrees: bool = True) -> Points:
    """A table's positions, under `--plane` and `--crs`."""
    if has_degrees(sheet) and (prefer_degrees or "x" not in sheet or "y" not in sheet):
        return Points(_scaled(sheet, IN_DEGREES), IN_DEGREES, in_degrees=True)
    plane = sheet.source.setting("plane")
    first, second = list((plane or "xy").lower())
    axes = first, second
    if first not in sheet or second not in sheet:
        raise InputError(
            f"{sheet.path}: has no pair of position columns among {sheet.listed_headings()}; say "
            f"which they are with --column {first}=HEADING --column {second}=HEADING, "
            "or likewise latitude and longitude"
        )
    crs = sheet.source.setting("crs")
    if crs and crs.lower() not in METRES:
        x, y = (column_values(sheet, axis) for axis in axes)
        with prefix_errors(sheet.path):
            degrees = geo.to_degrees(x, y, crs)
        for row in np.flatnonzero(np.isnan(degrees[:, 0]) & ~np.isnan(x + y))[:1].tolist():
            complaint = f"({x[row]:.10g}, {y[row]:.10g}) is outside the area of {crs}; check --crs"
            raise sheet.refusal(row, first, f"{complaint}, and that x is east and y north")
        return Points(degrees, axes, in_degrees=True)
    unit_m = METRES[crs.lower()] if crs else sheet.columns[first].scale or 1
    stated = bool(crs) or any(sheet.columns[axis].scale for axis in axes)
    third = None
    if not plane and "z" in sheet and "east" not in heading_key(sheet.heading("x")):
        with suppress(InputError):  # Words are no heights: `tz` may be a time zone.
            third = _scaled(sheet, ["z"], unit_m)[:, 0]
    return Points(_scaled(sheet, axes, unit_m), axes, False, stated, bool(crs), third)


def column_values(sheet: Sheet, field: str) -> np.ndarray:
    """Numbers whose sums cannot overflow, and NaN for empty cells."""
    values = np.array(sheet.numbers(field), float)
    for row in np.flatnonzero(np.abs(values) > LARGEST)[:1].tolist():
        raise sheet.refusal(row, field, f"{values[row]:g} is too large; check the value")
    return values


def _scaled(sheet: Sheet, axes: Sequence[str], default: float = 1) -> np.ndarray:
    return np.column_stack(
        [column_values(sheet, axis) * (sheet.columns[axis].scale or default) for axis in axes]
    )


def require_ground_metres(sheet: Sheet, points: Points, may_be_degrees: bool = True) -> None:
    """Refuse x and y that may be a map's coordinates or degrees, unless the user has said."""
    if points.system_stated:
        return
    values = points.values
    away = np.hypot(*values.T)
    nearest, spread = away.min(), np.ptp(values, axis=0).max()
    names = " and ".join(points.axes)
    if nearest > _FAR_FROM_ORIGIN_M or np.median(away) > 20 * _FAR_FROM_ORIGIN_M:
        raise InputError(
            f"{sheet.path}: {names} lie far from (0, 0), as a map's coordinates do, whose unit may "
            "not be a metre on the ground; name the coordinate system, as in --crs EPSG:3857 for "
            "Web Mercator, or say --crs m for metres on the ground"
        )
    if points.unit_stated:
        return
    on_globe = np.abs(values).max() <= 180 and np.abs(values).max(axis=0).min() <= 90
    # A site's own (0, 0) lies at the site, and its metres seldom have four decimals.
    precise = (values.round(3) != values).any()
    clustered = 0 < spread < (nearest if precise else min(_WIDEST_DEGREES, nearest / 2))
    if may_be_degrees and on_globe and clustered and (values % 1).any():
        raise InputError(
            f"{sheet.path}: {names} may be metres or degrees; name the coordinate system, with "
            "--crs EPSG:4326 if x is longitude and y latitude, or with --crs m"
        )
    _log.warning("%s: %s are taken as metres; see --crs", sheet.path, names)


def require_level(sheet: Sheet, ground_m: np.ndarray, third_m: np.ndarray) -> None:
    """Refuse places that spread along z and hardly along x or y, as in a camera's frame."""
    known = third_m[~np.isnan(third_m)]
    extent, height = np.ptp(ground_m, axis=0), np.ptp(known) if len(known) else 0
    if height > max(_LEAST_HEIGHT_M, 2.5 * extent.min(), extent.max() / 4):
        raise InputError(
            f"{sheet.path}: spans {extent[0]:.3g} m in x, {extent[1]:.3g} m in y and {height:.3g} "
            "m in z, so z may not be the height; name the ground plane, with "
            f"--plane {'xz' if extent[1] <= extent[0] + _LEAST_HEIGHT_M else 'yz'} or --plane xy"
        )
