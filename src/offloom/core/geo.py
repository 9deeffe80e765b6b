"""Latitude and longitude to metres."""

import numpy as np
import pyproj

_EARTH = pyproj.Geod(ellps="WGS84")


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
