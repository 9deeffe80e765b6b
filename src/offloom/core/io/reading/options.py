"""The means by which a user tells any importer how to read a file."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from offloom.core.errors import InputError, require_known, short_repr, suggestion
from offloom.core.io.files import PathLike
from offloom.core.io.reading.units import SECONDS

_log = logging.getLogger(__name__)

TIME_UNITS = "s, ms, us, ns, min, h or d"
PLANES = ("xy", "xz", "yz")
OPTIONS = {
    "columns": ("--column", "FIELD=HEADING", "Which column or DOT attribute gives a field."),
    "ignore_columns": ("--ignore-column", "HEADING", "A column or DOT attribute to leave unread."),
    "time_unit": ("--time-unit", "UNIT", f"Of times that state none: {TIME_UNITS}."),
    "plane": ("--plane", "AXES", "The two axes that span the ground: xy, xz or yz."),
    "crs": ("--crs", "CRS", "What x and y are: m, ft and so on, or a system such as EPSG:3857."),
    "encoding": ("--encoding", "NAME", "Of text that is not Unicode, such as cp1251."),
    "sheet": ("--sheet", "NAME", "The sheet of an .xlsx workbook."),
}
"""By its keyword in Python, each option's flag, the form of its value, and its meaning."""

_SETTINGS = ("time_unit", "plane", "crs", "encoding", "sheet")
_EVERY_FILE = ""


class ReadOptions:
    """The options of one import, and a record of which of them its files have used.

    A setting is one value for every file, or `{which: value}`, where `which` is a kind of table
    or a file's name. The command line's lists of `KEY=VALUE` stand for such mappings.
    """

    def __init__(self, **given: Any) -> None:
        for name in given:
            require_known(name, OPTIONS, "option")
        self.columns = list(_pairs("columns", given.get("columns")))
        for field, heading in self.columns:
            if not field or not heading:
                raise InputError(
                    f"--column: {short_repr(field or heading)} is not FIELD=HEADING; write as in "
                    "--column weight=priority, or leave a column unread with --ignore-column"
                )
        self.ignored = _texts("ignore_columns", given.get("ignore_columns"))
        self.settings = {name: dict(_pairs(name, given.get(name))) for name in _SETTINGS}
        for unit in self.settings["time_unit"].values():
            if unit.casefold() not in SECONDS:
                raise InputError(f"--time-unit: {short_repr(unit)} is unknown; use {TIME_UNITS}")
        for plane in self.settings["plane"].values():
            require_known(plane.lower(), PLANES, "--plane")
        self.used: set[tuple[str, ...]] = set()
        self.files: dict[str, None] = {}
        self.fields: dict[str, None] = {}
        self.headings: dict[str, None] = {}

    @classmethod
    def take(cls, options: dict[str, Any]) -> Self:
        """Those among an importer's keywords, which are removed from `options`."""
        return cls(**{name: options.pop(name) for name in OPTIONS if name in options})

    def for_file(self, kind: str, path: PathLike, unless_named: Collection[str] = ()) -> "Source":
        """The options for one file. The settings `unless_named` reach it only by its name."""
        self.files |= dict.fromkeys((kind, Path(path).name))
        return Source(path, kind, self, unless_named)

    def require_columns_found(self) -> None:
        """Refuse a `--column` or `--ignore-column` that fits none of the files read so far."""
        for field, heading in self.columns:
            if ("columns", field, heading) in self.used:
                continue
            if ("field", field) not in self.used:
                fix = suggestion(field, self.fields)
                raise InputError(f"--column: no file takes a field {short_repr(field)}; {fix}")
            raise self._no_such_column("--column", heading)
        for heading in self.ignored:
            if ("ignore_columns", heading) not in self.used:
                raise self._no_such_column("--ignore-column", heading)

    def finish(self) -> None:
        """After the last file: no option may go unused without a word."""
        self.require_columns_found()
        for name, values in self.settings.items():
            flag = OPTIONS[name][0]
            for which, value in values.items():
                if (name, which) in self.used:
                    continue
                if which != _EVERY_FILE:
                    require_known(Path(which).name, self.files, flag)
                _log.warning("%s %s has no effect: no file leaves that open", flag, value)

    def _no_such_column(self, flag: str, heading: str) -> InputError:
        fix = suggestion(heading, self.headings)
        return InputError(
            f"{flag}: no file that takes it has a column {short_repr(heading)}; {fix}"
        )


@dataclass(frozen=True)
class Source:
    """A file to import, with the options that apply to it."""

    path: PathLike
    kind: str
    """What it holds, such as `tasks` or `tracks`."""
    options: ReadOptions
    unless_named: Collection[str] = ()

    def setting(self, name: str) -> str | None:
        """An option's value for this file. Asking for it counts as using it."""
        values = self.options.settings[name]
        everywhere = () if name in self.unless_named else (_EVERY_FILE,)
        for which in (str(self.path), Path(self.path).name, self.kind, *everywhere):
            if which in values:
                self.options.used.add((name, which))
                return values[which]
        return None

    def time_unit_s(self) -> float | None:
        """The seconds in the unit of `--time-unit`."""
        unit = self.setting("time_unit")
        return SECONDS[unit.casefold()] if unit else None


def _texts(name: str, given: Any) -> list[str]:
    listed = given if isinstance(given, list | tuple | set) else [] if given is None else [given]
    for item in listed:
        if not isinstance(item, str) and not (name == "crs" and isinstance(item, int)):
            raise InputError(f"{name}: {short_repr(item)} is not text; give {OPTIONS[name][1]}")
    return [str(item).strip() for item in listed]


def _pairs(name: str, given: Any) -> Iterator[tuple[str, str]]:
    if isinstance(given, Mapping):
        yield from ((str(key), text) for key in given for text in _texts(name, given[key]))
        return
    plain = set()
    for text in _texts(name, given):
        key, equals, value = text.partition("=")
        if equals and not text.startswith("+"):  # PROJ writes +proj=utm.
            yield key.strip(), value.strip()
            continue
        plain.add(text)
        if len(plain) > 1 and name != "columns":
            flag = OPTIONS[name][0]
            raise InputError(f"{flag}: is given twice; name each one's file, as {flag} FILE={text}")
        yield _EVERY_FILE, text
