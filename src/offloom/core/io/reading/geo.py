"""Map coordinates to latitude and longitude, and those to metres."""

import numpy as np
import pyproj

from offloom.core.errors import InputError, short_repr

_EARTH = pyproj.Geod(ellps="WGS84")
_AREA_MARGIN_DEG = 10


def centre(latitude: np.ndarray, longitude: np.ndarray) -> tuple[float, float]:
    """A latitude and longitude amid the points, also where they straddle the date line."""
    eastward = np.angle(np.exp(1j * np.radians(longitude)).sum(), deg=True)
    return float(np.median(latitude)), float(eastward)


def to_metres(
    latitude: np.ndarray, longitude: np.ndarray, origin: tuple[float, float]
) -> np.ndarray:
    """Metres east and north of `origin`, shape (points, 2), by azimuthal equidistant projection."""
    ones = np.ones(len(latitude))
    bearing, _, distance = _EARTH.inv(origin[1] * ones, origin[0] * ones, longitude, latitude)
    angle = np.radians(bearing)
    return np.column_stack([distance * np.sin(angle), distance * np.cos(angle)])


def to_degrees(x: np.ndarray, y: np.ndarray, crs: str) -> np.ndarray:
    """Latitude and longitude, shape (points, 2), of eastings `x` and northings `y` in `crs`.

    A point that lies well outside the system's area of use becomes NaN.
    """
    try:
        system = pyproj.CRS.from_user_input(crs)
        if not system.is_geographic and not system.is_projected:
            raise pyproj.exceptions.CRSError(crs)
        transformer = pyproj.Transformer.from_crs(system, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise InputError(
            f"--crs: {short_repr(crs)} is no geographic or projected coordinate system; "
            "write as in EPSG:3857, or give a unit such as m or ft"
        ) from None
    longitude, latitude = np.array(transformer.transform(x.tolist(), y.tolist()))
    inside = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 180)
    if area := system.area_of_use:
        middle = (area.north + area.south) / 2
        inside &= np.abs(latitude - middle) <= area.north - middle + _AREA_MARGIN_DEG
        width = (area.east - area.west) % 360 or 360
        eastward = (np.where(inside, longitude, 0) - area.west + _AREA_MARGIN_DEG) % 360
        inside &= eastward <= width + 2 * _AREA_MARGIN_DEG
    return np.where(inside[:, None], np.column_stack([latitude, longitude]), np.nan)
