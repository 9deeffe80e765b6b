"""Which rows of a table of tracks belong to which vehicle."""

import re
import unicodedata
from collections import defaultdict

import numpy as np

from offloom.core.errors import InputError, short_repr
from offloom.core.io.reading.columns import either_option, heading_key
from offloom.core.io.reading.positions import has_degrees
from offloom.core.io.reading.tables import Sheet
from offloom.workflow.importers.tracks.readings import step_lengths

Rows = dict[str, np.ndarray]

# These may also name a sensor on the one vehicle, a leg of its trip, or just the row.
_DOUBTFUL = re.compile(r"(track|node|device|tag)(id|name)?")
_LABEL = re.compile(r"id|name")
_DECIMAL = re.compile(r"[+-]?\d*[.,]\d+([eE][+-]?\d+)?")
_NUMBER = re.compile(r"[\d\s:/.,+-]*")
_RECEIVERS_APART_M = 10
_MOST_IN_TURN = 16
_SAMPLE_ROWS = 2000
_JUMP = 10
"""How many times its usual speed a vehicle would need, to be in both places."""


def rows_by_vehicle(
    sheet: Sheet, ticks: np.ndarray, position_m: np.ndarray
) -> tuple[Rows, int | None]:
    """Each vehicle's rows, and the place of the column that tells them apart, if one does."""
    if "vehicle" in sheet and any(sheet.texts("vehicle")):
        return _vehicles(sheet, sheet.columns["vehicle"].place, ticks)
    keys = {place: heading_key(sheet.headings[place]) for place in sheet.unclaimed()}
    named = [at for p in (_DOUBTFUL, _LABEL) for at, key in keys.items() if p.fullmatch(key)]
    constant, doubtful = [], []
    for place in named:
        rows = _grouped(sheet, place)
        repeats = 2 * len(rows) <= len(ticks)
        if len(rows) == 1:
            constant += [place] if "" not in rows else []
        elif np.ptp(ticks) == 0 or (
            repeats and _surely_several(sheet, keys[place], rows, ticks, position_m)
        ):
            return _vehicles(sheet, place, ticks)
        elif repeats or (_DOUBTFUL.fullmatch(keys[place]) and len(rows) < len(ticks)):
            doubtful.append(place)
    if not doubtful:
        doubtful = _telling_columns(
            sheet, [at for at in keys if at not in named], ticks, position_m
        )
    for place in doubtful[:1]:
        heading = sheet.headings[place]
        raise InputError(
            f"{sheet.path}: the column {short_repr(heading)} may tell several vehicles apart; "
            + either_option("vehicle", heading)
        )
    if constant:
        return _vehicles(sheet, constant[0], ticks)
    _refuse_unnamed_fleet(sheet, position_m)
    return {"": np.arange(len(ticks))}, None


def _refuse_unnamed_fleet(sheet: Sheet, position_m: np.ndarray) -> None:
    """Vehicles that report in turn look like one that keeps leaping back to where it was."""
    for count in range(2, min(_MOST_IN_TURN, len(position_m) // 3) + 1):
        step_m = np.median(step_lengths(position_m[:_SAMPLE_ROWS]))
        own_m = np.median(step_lengths(position_m[:_SAMPLE_ROWS:count]))
        if step_m > max(_JUMP * own_m, _RECEIVERS_APART_M):
            raise InputError(
                f"{sheet.path}: leaps about {step_m:.3g} m back and forth, as if {count} vehicles "
                "took turns; add a column called vehicle that says whose each reading is"
            )


def _grouped(sheet: Sheet, place: int) -> Rows:
    rows = defaultdict(list)
    for row, name in enumerate(sheet.texts(place)):
        rows[name or ""].append(row)
    return {name: np.array(own) for name, own in rows.items()}


def _vehicles(sheet: Sheet, place: int, ticks: np.ndarray) -> tuple[Rows, int]:
    """Names that look alike are two vehicles only if both report at once."""
    rows = _grouped(sheet, place)
    if "" in rows and len(rows) > 1:
        raise sheet.refusal(rows[""][0], place, "is empty; say whose reading it is")
    first_spelling: dict[str, str] = {}
    for name in rows:
        looks = unicodedata.normalize("NFKC", name).casefold().strip(" .,;*\0")
        other = first_spelling.setdefault(looks, name)
        if other != name and not np.isin(ticks[rows[name]], ticks[rows[other]]).any():
            complaint = (
                f"{short_repr(name)} and {short_repr(other)} may be one vehicle; spell them alike"
            )
            raise sheet.refusal(rows[name][0], place, f"{complaint}, or rename one")
    return rows, place


def _telling_columns(
    sheet: Sheet, places: list[int], ticks: np.ndarray, position_m: np.ndarray
) -> list[int]:
    """The unread columns by which the rows fall into several tracks, those of words first."""
    words, numbers = [], []
    for place in places:
        first = sheet.rows[0][place]
        if _DECIMAL.fullmatch(first) and float(first.replace(",", ".")) % 1:
            continue
        if not 1 < len({row[place] for row in sheet.rows}) < len(ticks):
            continue
        rows = _grouped(sheet, place)
        if not _NUMBER.fullmatch(first):
            if _take_turns(rows, len(ticks)) or _cannot_be_one(rows, ticks, position_m):
                words.append(place)
        elif 2 * len(rows) <= len(ticks) and _cannot_be_one(rows, ticks, position_m):
            numbers.append(place)
    return words + numbers


def _surely_several(
    sheet: Sheet, key: str, rows: Rows, ticks: np.ndarray, position_m: np.ndarray
) -> bool:
    if _LABEL.fullmatch(key):
        return _take_turns(rows, len(ticks)) or _cannot_be_one(rows, ticks, position_m)
    apart_m = np.median(step_lengths(position_m)[_changes(rows, len(ticks))])
    two_receivers = has_degrees(sheet) and apart_m < _RECEIVERS_APART_M
    return not two_receivers and _cannot_be_one(rows, ticks, position_m)


def _take_turns(rows: Rows, count: int) -> bool:
    return len(_changes(rows, count)) >= max(0.8 * count, 2 * len(rows))


def _changes(rows: Rows, count: int) -> np.ndarray:
    """The rows after which another group's row comes."""
    group = np.empty(count, int)
    for number, own in enumerate(rows.values()):
        group[own] = number
    return np.flatnonzero(np.diff(group))


def _cannot_be_one(rows: Rows, ticks: np.ndarray, position_m: np.ndarray) -> bool:
    """Whether the clock or the position mostly jumps between these groups, and not within them."""
    changes = _changes(rows, len(ticks))
    order = np.concatenate(list(rows.values()))
    inside = np.ones(len(ticks) - 1, bool)
    inside[np.cumsum([len(own) for own in rows.values()])[:-1] - 1] = False
    own_ticks, own_m = np.diff(ticks[order])[inside], step_lengths(position_m[order])[inside]
    if 2 * np.sum(own_ticks > 0) <= len(own_ticks):
        return False
    moving = (own_ticks > 0) & (own_m > 0)
    if not moving.any() and len(changes) < len(rows):  # A value that changes with each new fix.
        return bool((np.diff(ticks)[changes] <= 0).all())
    usual = np.median(own_m[moving] / own_ticks[moving]) if moving.any() else 0
    gaps, gaps_m = np.diff(ticks)[changes], step_lengths(position_m)[changes]
    jumps = (gaps <= 0) | (gaps_m > np.maximum(_JUMP * usual * gaps, 0.1))
    return bool(2 * jumps.sum() >= len(jumps))
