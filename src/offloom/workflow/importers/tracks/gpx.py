"""GPX 1.0 and 1.1. Waypoints and routes are plans and not recordings, so they are left out."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

import numpy as np

from offloom.core.errors import InputError
from offloom.workflow.importers.markup import attribute, number
from offloom.workflow.importers.tracks.readings import Readings
from offloom.workflow.importers.tracks.timestamps import written_seconds


def read_gpx(elements: Iterable[Element], notes: list[str]) -> list[Readings]:
    """The readings of each `<trk>`. What is left out is added to `notes`."""
    names, places, stamps, points, ends = [], [], [], [], [0]
    untimed = unfixed = 0
    for order, track in enumerate((e for e in elements if e.tag == "trk"), 1):
        for count, point in enumerate(track.iter("trkpt"), 1):
            if not (stamp := point.findtext("time", "").strip()):
                untimed += 1
                continue
            place = f"track {order}, point {count}"
            degrees = [number(attribute(point, key, place), place) for key in ("lat", "lon")]
            if not any(degrees) or point.findtext("fix", "").strip() == "none":
                unfixed += 1
                continue
            places.append(place)
            stamps.append(stamp)
            points.append(degrees)
        if len(stamps) > ends[-1]:
            names.append(track.findtext("name", "").strip())
            ends.append(len(stamps))
    if not stamps:
        raise InputError("has no track points with a <time> and a fix; export a recorded track")
    if untimed:
        notes.append(f"points without a time are left out: {untimed:,}")
    if unfixed:
        notes.append(f"points without a fix are left out: {unfixed:,}")
    if len(names) == 1:  # Devices name a track after its date, so the file's name says more.
        names = [""]
    seconds = written_seconds(stamps, places.__getitem__)
    return [
        Readings(name, seconds[a:b], np.array(points[a:b]), True, places[a:b].__getitem__)
        for name, a, b in zip(names, ends, ends[1:], strict=False)
    ]
