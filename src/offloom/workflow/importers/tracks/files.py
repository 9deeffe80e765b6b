"""Tracks from TUM, EuRoC, SUMO, GPX, CSV and `.xlsx` files, in seconds and metres."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.io.files import PathLike, read_bytes
from offloom.core.io.reading.geo import centre, to_metres
from offloom.core.io.reading.options import ReadOptions, Source
from offloom.core.io.reading.tables import workbook_sheet
from offloom.core.io.reading.text import decode
from offloom.core.io.reading.workbook import is_workbook
from offloom.core.limits import MAX_TABLE_BYTES
from offloom.workflow.importers.markup import parse_xml
from offloom.workflow.importers.names import unused_name
from offloom.workflow.importers.tracks.gpx import read_gpx
from offloom.workflow.importers.tracks.readings import (
    Readings,
    distinct_readings,
    require_plausible_speed,
)
from offloom.workflow.importers.tracks.sumo import read_sumo
from offloom.workflow.importers.tracks.tables import LAYOUT, read_track_table, text_sheet

Origin = tuple[float, float]

_log = logging.getLogger(__name__)
_TIME_DIGITS, _POSITION_DIGITS = 9, 6


@dataclass(frozen=True, eq=False)
class RecordedTrack:
    """One vehicle's positions over time, as `read_tracks` returns them."""

    id: str
    """The vehicle's name in the file, or else the file's."""
    time_s: np.ndarray
    """Increasing, and counted from the file's first reading."""
    position_m: np.ndarray
    """(readings, 2): x and y, which for a file in degrees are east and north of `origin`."""
    origin: Origin | None = None
    """The latitude and longitude of (0, 0), if the file is in degrees."""
    departed: bool = False
    """Whether the file says that the vehicle left before its end."""


def read_tracks(
    path: PathLike, origin: Origin | None = None, **reading: Any
) -> list[RecordedTrack]:
    """Read one track for each vehicle in a TUM, EuRoC, SUMO, GPX, CSV or `.xlsx` file.

    Whatever is assumed or repaired is logged.

    Parameters
    ----------
    path
        The file. The content tells the format.
    origin
        The latitude and longitude from which degrees become metres east and north. By default it
        lies amid the tracks' last positions.
    **reading
        How to read the file: `columns`, `ignore_columns`, `time_unit`, `plane`, `crs`, `encoding`
        and `sheet`.

    Returns
    -------
    list of RecordedTrack
        Times are in seconds from the file's first reading, and positions in metres.

    Raises
    ------
    InputError
        If the file is refused. The message names the file, the row and the fix.

    Examples
    --------
    >>> [van] = read_tracks("examples/workflow/import/van.csv")
    >>> van.id, van.position_m.shape
    ('van', (5, 2))
    """
    options = ReadOptions(**reading)
    [tracks] = read_track_files([path], origin, options)
    options.finish()
    return tracks


def read_track_files(
    paths: Sequence[PathLike], origin: Origin | None, options: ReadOptions
) -> list[list[RecordedTrack]]:
    """Each file's tracks. Those in degrees share one origin."""
    files = [_read(options.for_file("tracks", path)) for path in paths]
    ends = [track.points[-1] for tracks in files for track in tracks if track.in_degrees]
    if origin is not None:
        _require_on_earth(origin)
    elif ends:
        latitude, longitude = centre(*np.transpose(ends))
        origin = round(latitude, 6), round(longitude, 6)
    return [_finish(path, tracks, origin) for path, tracks in zip(paths, files, strict=True)]


def _require_on_earth(origin: Origin) -> None:
    try:
        latitude, longitude = origin
        if abs(latitude) <= 90 and abs(longitude) <= 180:
            return
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"origin: {short_repr(origin)} is not on the map; give latitude, then longitude"
    )


@np.errstate(over="ignore", invalid="ignore")  # `distinct_readings` refuses such numbers.
def _read(source: Source) -> list[Readings]:
    path, content = source.path, read_bytes(source.path, MAX_TABLE_BYTES)
    notes: list[str] = []
    if is_workbook(content):
        tracks = read_track_table(workbook_sheet(source, content, LAYOUT), notes)
    elif (text := decode(source, content, LAYOUT.wanted)).lstrip().startswith("<"):
        with prefix_errors(path):
            tracks = _read_xml(text, notes)
    else:
        tracks = read_track_table(text_sheet(source, text), notes)
    with prefix_errors(path):
        distinct = [distinct_readings(track) for track in tracks]
    if copies := sum(len(a.time_s) - len(b.time_s) for a, b in zip(tracks, distinct, strict=True)):
        notes.append(f"readings that repeat the time before are left out: {copies:,}")
    for note in notes:
        _log.warning("%s: %s", path, note)
    return distinct


def _read_xml(text: str, notes: list[str]) -> list[Readings]:
    root, elements = parse_xml(text)
    if root.tag == "gpx":
        return read_gpx(elements, notes)
    if root.tag == "fcd-export":
        return read_sumo(text, elements, notes)
    raise InputError(
        f"holds {short_repr(root.tag)} and no tracks; give GPX, or SUMO's --fcd-output"
    )


def _finish(path: PathLike, tracks: list[Readings], origin: Origin | None) -> list[RecordedTrack]:
    start_s = min(track.time_s[0] for track in tracks)
    names: dict[str, int] = {}
    finished = []
    for track in tracks:
        name = unused_name(track.id or Path(path).stem, names)
        time_s, position_m = (track.time_s - start_s).round(_TIME_DIGITS), track.points
        if origin is not None and track.in_degrees:
            position_m = to_metres(track.points[:, 0], track.points[:, 1], origin).round(
                _POSITION_DIGITS
            )
        with prefix_errors(path):
            require_plausible_speed(name, track.time_s, position_m)
        used = origin if track.in_degrees else None
        finished.append(RecordedTrack(name, time_s, position_m, used, track.departed))
    return finished
