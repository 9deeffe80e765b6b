"""SUMO's floating car data: vehicles, persons and containers at each time step."""

import re
from collections import defaultdict
from collections.abc import Iterable
from xml.etree.ElementTree import Element

import numpy as np

from offloom.core.errors import InputError, short_repr
from offloom.workflow.importers.markup import attribute, number
from offloom.workflow.importers.tracks.readings import Readings

_MOVERS = ("vehicle", "person", "container")
_GEO_OPTION = re.compile(r"""<fcd-output\.geo\s+value=["'](true|1|yes|on)""", re.IGNORECASE)


def read_sumo(text: str, elements: Iterable[Element], notes: list[str]) -> list[Readings]:
    """The readings of each mover in an `<fcd-export>`. What is assumed is added to `notes`."""
    rows: dict[tuple[str, str], list[tuple[float, ...]]] = defaultdict(list)
    for count, step in enumerate((e for e in elements if e.tag == "timestep"), 1):
        place = f"timestep {count}"
        time_s = _seconds(attribute(step, "time", place), place)
        for mover in step:
            if mover.tag in _MOVERS:
                x, y = (number(attribute(mover, axis, place), place) for axis in "xy")
                speed = number(mover.get("speed", "0"), place)
                rows[mover.tag, attribute(mover, "id", place)].append((time_s, x, y, speed, count))
    if not rows:
        raise InputError("has no vehicles; run SUMO with --fcd-output while some are on the road")
    tables = [np.array(table) for table in rows.values()]
    if in_degrees := _in_degrees(tables, declared=bool(_GEO_OPTION.search(text))):
        notes.append("x and y are taken as longitude and latitude")
    return [
        _readings(name, table, in_degrees, departed=table[-1, 4] < count)
        for (_, name), table in zip(rows, tables, strict=True)
    ]


def _seconds(stamp: str, place: str) -> float:
    """SUMO writes seconds, or [days:]hours:minutes:seconds."""
    parts = [number(part, f"{place}, time") for part in stamp.split(":", 3)]
    return sum(part * unit for part, unit in zip(parts[::-1], (1, 60, 3600, 86_400), strict=False))


def _in_degrees(tables: list[np.ndarray], declared: bool) -> bool:
    """The speeds tell if anything moves; else only the options in the opening comment do."""
    if any((np.abs(table[:, 1:3]) > (180, 90)).any() for table in tables):
        return False
    moved = sum(np.hypot(*np.diff(table[:, 1:3], axis=0).T).sum() for table in tables)
    driven_m = sum(np.diff(table[:, 0]) @ table[1:, 3] for table in tables)
    return bool(moved < driven_m / 1000) if moved and driven_m else declared


def _readings(name: str, table: np.ndarray, in_degrees: bool, departed: bool) -> Readings:
    def place(reading: int) -> str:
        return f"timestep {table[reading, 4]:.0f}, {short_repr(name)}"

    points = table[:, [2, 1] if in_degrees else [1, 2]]
    return Readings(name, table[:, 0], points, in_degrees, place, bool(departed))
