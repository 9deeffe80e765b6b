"""Columns such as `success_video`, which give executors' success for one class of tasks."""

import difflib
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from offloom.core.errors import InputError, short_repr
from offloom.core.io.reading.columns import either_option, heading_key
from offloom.core.io.reading.tables import Sheet
from offloom.dispatch.schema import MAX_CLASSES, Task

_SUCCESS = "success"

_log = logging.getLogger(__name__)


def class_columns(sheet: Sheet) -> dict[str, int]:
    """The position of each column `success_CLASS`, by the key of its class."""
    places: dict[str, int] = {}
    for place in sheet.unclaimed():
        key = heading_key(heading := sheet.headings[place])
        if key == _SUCCESS or not key.startswith(_SUCCESS):
            continue
        if (first := places.setdefault(key.removeprefix(_SUCCESS), place)) != place:
            raise InputError(
                f"{sheet.path}: the columns {short_repr(sheet.headings[first])} and "
                f"{short_repr(heading)} name the same class, since only letters and digits count; "
                "rename or remove one"
            )
    if len(places) > MAX_CLASSES:
        raise InputError(
            f"{sheet.path}: has columns for more than {MAX_CLASSES:,} classes; merge some"
        )
    return places


def add_success_by_class(sheet: Sheet, rows: list[dict[str, Any]], tasks: Sequence[Task]) -> None:
    """Turn each executor's `success` into a map, in which the plain column serves other classes."""
    if not (places := class_columns(sheet)):
        return
    classes = {task.class_: heading_key(task.class_) for task in tasks if task.class_}
    if any(task.class_ is None for task in tasks) or not places.keys() & set(classes.values()):
        heading = sheet.headings[next(iter(places.values()))]
        raise InputError(
            f"{sheet.path}: the column {short_repr(heading)} gives the success for one class of "
            f"tasks; give every task a class with such a name, {either_option(_SUCCESS, heading)}"
        )
    _refuse_shared_columns(sheet, places, classes)
    _review_spare_columns(sheet, places, classes)
    columns = {key: sheet.numbers(at) for key, at in places.items()}
    defaulted = 0
    for n, row in enumerate(rows):
        own = {key: cells[n] for key, cells in columns.items() if cells[n] is not None}
        defaulted += _SUCCESS not in row and not own.keys() >= set(classes.values())
        row[_SUCCESS] = {
            name: own.get(key, row.get(_SUCCESS, 0.0)) for name, key in classes.items()
        }
    if defaulted:
        _log.warning(
            "%s: defaults used: success = 0 for classes without a value, in %d of %d rows",
            *(sheet.path, defaulted, len(rows)),
        )
    for name in classes:
        if not any(row[_SUCCESS][name] for row in rows):
            _log.warning("%s: no executor serves the class %s", sheet.path, short_repr(name))


def _refuse_shared_columns(
    sheet: Sheet, places: Mapping[str, int], classes: Mapping[str, str]
) -> None:
    """`success_A+` must not serve the class `A-` as well."""
    first_of: dict[str, str] = {}
    for name, key in classes.items():
        first = first_of.setdefault(key, name)
        if key in places and first.casefold() != name.casefold():
            raise InputError(
                f"{sheet.path}: the column {short_repr(sheet.headings[places[key]])} fits the "
                f"classes {short_repr(first)} and {short_repr(name)}; spell them alike, "
                "or with different letters"
            )


def _review_spare_columns(
    sheet: Sheet, places: Mapping[str, int], classes: Mapping[str, str]
) -> None:
    wanted = set(classes.values())
    unserved = wanted - places.keys()
    for key in (key for key in places if key not in wanted):
        heading = short_repr(sheet.headings[places[key]])
        if near := difflib.get_close_matches(key, unserved, n=1):
            raise InputError(
                f"{sheet.path}: the column {heading} is for no task's class; "
                f"did you mean {_SUCCESS}_{near[0]}?"
            )
        _log.warning("%s: no task has the class of the column %s", sheet.path, heading)
