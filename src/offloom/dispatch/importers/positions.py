"""The positions in several tables, as metres on one plane."""

import re
from collections.abc import Sequence

import numpy as np

from offloom.core.errors import InputError
from offloom.core.io.reading import geo
from offloom.core.io.reading.columns import option
from offloom.core.io.reading.positions import (
    Points,
    column_values,
    has_degrees,
    read_points,
    require_ground_metres,
    require_level,
)
from offloom.core.io.reading.tables import Sheet

MAX_SPREAD_M = 1_000_000

_FAR_M = 100_000
_CORNERS = 4
_TOTAL = re.compile(r"total|\b(sum|all)\b", re.IGNORECASE)


def read_positions(sheets: Sequence[Sheet]) -> tuple[list[Points], tuple[float, float] | None]:
    """Each table's places in metres, and the latitude and longitude of (0, 0) if there is one."""
    prefer_degrees = all(map(has_degrees, sheets))
    tables = [_coordinates(sheet, prefer_degrees) for sheet in sheets]
    in_metres = [sheet for sheet, t in zip(sheets, tables, strict=True) if not t.in_degrees]
    if len(in_metres) == len(sheets):
        _require_metres(sheets, tables)
        return tables, None
    if in_metres:
        raise InputError(
            f"{in_metres[0].path}: has x and y, while another table has latitude and longitude; "
            "use the same kind in all, or name the system of x and y, as in --crs EPSG:3857"
        )
    points = [table.values for table in tables]
    for sheet, degrees in zip(sheets, points, strict=True):
        _refuse_impossible_degrees(sheet, degrees)
    everywhere = np.concatenate(points)
    # A real place near the middle, so that a few wrong rows cannot drag it away.
    middle = geo.centre(*everywhere.T)
    nearest = np.hypot(*geo.to_metres(everywhere[:, 0], everywhere[:, 1], middle).T).argmin()
    origin = float(everywhere[nearest, 0]), float(everywhere[nearest, 1])
    return [
        table._replace(values=_project(sheet, table, origin), in_degrees=False)
        for sheet, table in zip(sheets, tables, strict=True)
    ], origin


def _coordinates(sheet: Sheet, prefer_degrees: bool) -> Points:
    points = read_points(sheet, prefer_degrees)
    for row, axis in np.argwhere(np.isnan(points.values))[:1].tolist():
        complaint = "is empty; fill it in, or delete the row if it holds totals or a note"
        raise sheet.refusal(row, points.axes[axis], complaint)
    if _ends_in_totals(sheet, points.values):
        complaint = "is the sum of the rows above; delete this totals row"
        raise sheet.refusal(-1, points.axes[0], complaint)
    return points


def _require_metres(sheets: Sequence[Sheet], tables: Sequence[Points]) -> None:
    """The tables are judged together, since one alone may hold a single place."""
    everywhere = np.concatenate([table.values for table in tables])
    for sheet, table in zip(sheets, tables, strict=True):
        require_ground_metres(sheet, table._replace(values=everywhere))
    heights = [(s, t.third_m) for s, t in zip(sheets, tables, strict=True) if t.third_m is not None]
    if heights:
        require_level(heights[0][0], everywhere, np.concatenate([z for _, z in heights]))


def _ends_in_totals(sheet: Sheet, points: np.ndarray) -> bool:
    """The last corner of a square is the sum of the others too, so few rows need a second sign."""

    def is_sum(values: np.ndarray) -> bool:
        sums = values[:-1].sum(axis=0)
        return bool(sums.all()) and np.allclose(values[-1], sums, rtol=1e-6, atol=0)

    if len(points) < 3 or not is_sum(points):
        return False
    weighed = "weight" in sheet and is_sum(column_values(sheet, "weight"))
    labelled = any(_TOTAL.search(cell) for cell in sheet.rows[-1])
    return weighed or labelled or len(points) > _CORNERS


def _refuse_impossible_degrees(sheet: Sheet, degrees: np.ndarray) -> None:
    for row in np.flatnonzero((np.abs(degrees) > (90, 180)).any(axis=1))[:1].tolist():
        latitude, longitude = degrees[row]
        swapped = abs(latitude) <= 180 and abs(longitude) <= 90
        fix = (
            "latitude and longitude look swapped; exchange them with "
            + option("--column", f"latitude={sheet.heading('longitude')}")
            + option(" --column", f"longitude={sheet.heading('latitude')}")
            if swapped
            else "give degrees, or read the columns with --column x=HEADING --column y=HEADING"
        )
        raise sheet.refusal(row, "latitude", f"({latitude:g}, {longitude:g}) is no place; {fix}")


def _project(sheet: Sheet, points: Points, origin: tuple[float, float]) -> np.ndarray:
    latitude, longitude = points.values.T
    metres = geo.to_metres(latitude, longitude, origin)
    away_m = np.hypot(*metres.T)
    swapped = (away_m > _FAR_M) & (
        np.hypot(*geo.to_metres(longitude, latitude, origin).T) < away_m / 10
    )
    for row in np.flatnonzero(swapped | (away_m > MAX_SPREAD_M))[:1].tolist():
        fix = (
            "latitude and longitude look swapped, here or there; exchange them"
            if swapped[row]
            else f"check its signs, or keep all within {MAX_SPREAD_M // 1000:,} km"
        )
        raise sheet.refusal(
            row,
            points.axes[0],
            f"({latitude[row]:g}, {longitude[row]:g}) is {away_m[row] / 1000:,.0f} km from the "
            f"places around ({origin[0]:g}, {origin[1]:g}); {fix}",
        )
    return metres.round(3)
