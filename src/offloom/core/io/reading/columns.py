"""Which column gives which field, and in what unit."""

import difflib
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from offloom.core.errors import InputError, short_repr
from offloom.core.io.reading import units
from offloom.core.io.reading.options import Source
from offloom.core.io.reading.units import Units
from offloom.core.limits import MAX_NAME_LENGTH

_PUNCTUATION = re.compile(r"[\W_]+")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])")
_SHELL_WORD = re.compile(r"[\w.%=/:+-]+")


def heading_key(heading: str) -> str:
    """A heading without case or punctuation, so that `Deadline (s)` matches `deadline_s`."""
    return _PUNCTUATION.sub("", composed(heading, "NFKC").casefold())


def composed(text: str, form: Literal["NFC", "NFKC"]) -> str:
    """macOS stores an accent apart from its letter. Long runs of accents take quadratic time."""
    plain = text.isascii() or len(text) > MAX_NAME_LENGTH
    return text if plain else unicodedata.normalize(form, text)


def option(flag: str, value: str) -> str:
    """An option as a message offers it, ready to paste into a shell."""
    return f"{flag} {value if _SHELL_WORD.fullmatch(value) else short_repr(value)}"


def either_option(name: str, heading: str) -> str:
    """The two options that settle whether a column gives the field `name`."""
    read, ignore = option("--column", f"{name}={heading}"), option("--ignore-column", heading)
    return f"read it with {read}, or leave it with {ignore}"


@dataclass(frozen=True)
class Column:
    """How a table may head one field."""

    names: Sequence[str] = ()
    """Headings that surely mean it, besides its own name. One of `units` may follow each."""
    units: Units = field(default_factory=dict)
    alike: Sequence[str] = ()
    """Beginnings of words that may mean it. A column so headed is never passed over."""
    bare_units: Sequence[str] = ()
    """Those of `units` that mean it as a heading on their own, as `millis` does."""
    needs_unit: bool = False
    """Whether `names` count only with a unit, as a `size` may be in bits or bytes."""
    rivals: bool = False
    """Whether several columns may give it alike. The first that states its unit is then read."""


class Found(NamedTuple):
    """Where a field stands among the headings."""

    place: int
    scale: float | None = None
    """What its values are multiplied by, if the heading or the user states its unit."""
    told: bool = False
    """Whether `--column` chose it."""


@dataclass(frozen=True)
class Layout:
    """The fields of one kind of table."""

    wanted: str
    """What such a file is, for the refusal of anything else."""
    columns: Mapping[str, Column]

    @cached_property
    def spellings(self) -> dict[str, tuple[str, float | None]]:
        """By a heading's key, its field and the scale of the unit that it states."""
        found: dict[str, tuple[str, float | None]] = {}
        for name, column in self.columns.items():
            found[heading_key(name)] = name, None
            found |= {unit: (name, column.units[unit]) for unit in column.bare_units}
            for key in map(heading_key, column.names):
                if not column.needs_unit:
                    found.setdefault(key, (name, None))
                found |= {key + unit: (name, scale) for unit, scale in column.units.items()}
        return found

    def spelt(self, heading: str) -> tuple[str, float | None] | None:
        """The field that a heading surely means, and the scale of the unit that it states."""
        name, scale = self.spellings.get(heading_key(heading), ("", None))
        if self.spellings.get(heading_key(heading)[:-1]) == (name, None) and _is_plural(heading):
            scale = None
        coarse = scale and scale > 1 and self.columns[name].units is units.SECONDS
        if not name or (coarse and len(_words(heading)) == 1):  # `th` is an angle, not t in hours.
            return None
        return name, scale

    def told(self, source: Source) -> Iterator[tuple[str, str, str, float | None]]:
        """Each `--column` that is for this table: its two halves, its field and its scale."""
        source.options.fields |= dict.fromkeys(self.columns)
        for typed, heading in source.options.columns:
            if spelt := self.spelt(typed.removeprefix(f"{source.kind}.")):
                source.options.used.add(("field", typed))
                yield typed, heading, *spelt

    def find_told(self, source: Source, headings: Sequence[str], where: str) -> dict[str, Found]:
        """The place of each field that `--column` gives in this table."""
        found: dict[str, Found] = {}
        for typed, heading, name, scale in self.told(source):
            for place in places_of(heading, headings)[:1]:
                source.options.used.add(("columns", typed, heading))
                # The `_s` of a field's own name says nothing about the column.
                own = typed.removeprefix(f"{source.kind}.") == name
                scale = (not own and scale) or self._stated_scale(name, headings[place], where)
                if found.setdefault(name, Found(place, scale, told=True)).place != place:
                    raise InputError(
                        f"{where}: --column gives {name} twice; keep one, or name each one's "
                        f"table, as in {option('--column', f'{source.kind}.{name}={heading}')}"
                    )
        return found

    def find(self, source: Source, headings: Sequence[str], where: str) -> dict[str, Found]:
        """The place of each field that the table has. What the user says comes first."""
        found = self.find_told(source, headings, where)
        taken = {each.place for each in found.values()} | ignored_places(source, headings)
        for place, heading in enumerate(headings):
            if place in taken or not (spelt := self.spelt(heading)):
                continue
            name, scale = spelt
            first = found.setdefault(name, Found(place, scale))
            if first.told or first.place == place:
                continue
            if not self.columns[name].rivals:
                raise InputError(
                    f"{where}: {short_repr(headings[first.place])} and "
                    f"{short_repr(heading)} both give "
                    f"{name}; choose one, as with {option('--column', f'{name}={heading}')}"
                )
            if scale and not first.scale:
                found[name] = Found(place, scale)
        return found

    def resembles(self, heading: str, name: str) -> bool:
        """Whether an unread column may give this field: by its words, a slip, or its unit."""
        column, key, words = self.columns[name], heading_key(heading), _words(heading)
        if not column.alike:
            return False
        starts = {"".join(words[k:]) for k in range(len(words))}
        if any(start.startswith(tuple(column.alike)) for start in starts):
            return True
        for spelling in map(heading_key, (name, *column.names)):
            same_start = key[:1] == spelling[0]
            if same_start and difflib.SequenceMatcher(None, key, spelling).ratio() >= 0.8:
                return True
        unit = stated_unit(heading, column.units)
        if column.units is units.SECONDS:  # Not m/s, and not the `min` of a minimum.
            clear = unit not in ("min", "h", "d") or heading[-1] in ")]"
            return bool(unit) and clear and "/" not in heading
        return column.units is units.METRES_PER_SECOND and unit not in (None, "ms")

    def _stated_scale(self, name: str, heading: str, where: str) -> float | None:
        known = self.columns[name].units
        if unit := stated_unit(heading, known):
            return known[unit]
        other = stated_unit(heading, dict.fromkeys(units.ALL, 1))
        if known and other and len(other) > 1:
            raise InputError(
                f"{where}: {short_repr(heading)} is in {other}, which does not convert to {name}; "
                f"give it in {next(iter(known))}, under a heading that says so"
            )
        return None


def stated_unit(heading: str, known: Units) -> str | None:
    """The unit among `known` that a heading ends in, as `Due (min)` and `speed_km_h` do."""
    words = _words(heading)
    endings = ("".join(words[-count:]) for count in (2, 1) if words)
    whole = "".join(words)  # A column called `h` is not in hours, but `millis` is a unit.
    return next((end for end in endings if end in known and (end != whole or len(end) > 1)), None)


def places_of(heading: str, headings: Sequence[str]) -> list[int]:
    """Where a heading that the user typed stands. An exact match is preferred."""
    key = heading_key(heading)
    exact = [place for place, other in enumerate(headings) if other == heading]
    return exact or [at for at, other in enumerate(headings) if key and heading_key(other) == key]


def ignored_places(source: Source, headings: Sequence[str]) -> set[int]:
    """The columns that `--ignore-column` names."""
    source.options.headings |= dict.fromkeys(filter(None, headings))
    ignored: set[int] = set()
    for heading in source.options.ignored:
        if places := places_of(heading, headings):
            source.options.used.add(("ignore_columns", heading))
            ignored.update(places)
    return ignored


def _words(heading: str) -> list[str]:
    return list(filter(None, map(heading_key, _WORD_BREAK.split(heading[:MAX_NAME_LENGTH]))))


def _is_plural(heading: str) -> bool:
    """`timestamps` is not `timestamp_s`."""
    return heading[-1] in "sS" and len(_words(heading)[-1]) > 1
