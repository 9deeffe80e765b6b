"""An instance from CSV tables of tasks, executors, sensors and links."""

import difflib
import logging
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from offloom.core.errors import InputError, naming, require_known, shown
from offloom.core.files import PathLike
from offloom.core.schema import Count, NonNegative, Positive, Probability, Schema
from offloom.core.tables import Sheet, heading_key, read_sheet
from offloom.dispatch import schema
from offloom.dispatch.importers import positions

_log = logging.getLogger(__name__)

Row = dict[str, Any]


class _Kind(NamedTuple):
    """A kind of table: its fields, each with its other spellings."""

    name: str
    record: type[Schema]
    most_rows: int
    texts: Mapping[str, tuple[str, ...]]
    numbers: Mapping[str, tuple[str, ...]]


_TASKS = _Kind(
    "task",
    schema.Task,
    schema.MAX_TASKS,
    {"id": ("task", "task_id", "site_id"), "class": ("task_class", "type", "category")},
    {"weight": (), "deadline_s": ("deadline", "deadline_sec"), "max_executors": (), "slot": ()},
)
_EXECUTORS = _Kind(
    "executor",
    schema.Executor,
    schema.MAX_EXECUTORS,
    {"id": ("executor", "executor_id", "site_id"), "coordinator": (), "type": ()},
    {
        "speed_mps": ("speed", "speed_m_s"),
        "stock": (),
        "capacity": (),
        "success": (),
        "range_m": ("range",),
    },
)
_SENSORS = _Kind(
    "sensor",
    schema.Sensor,
    schema.MAX_SENSORS,
    {"id": ("sensor", "sensor_id", "site_id"), "coordinator": ()},
    {},
)
_LINKS = _Kind(
    "link",
    schema.Link,
    schema.MAX_LINKS,
    {"sensor": ("sensor_id",), "executor": ("executor_id",)},
    {"quality": (), "delay_s": ("delay",)},
)
_SUCCESS = "success"
_POOR_SENSING = 0.05


class _Defaults(schema.Params):
    """The options: `params`, `rounds_left`, and values for empty cells."""

    rounds_left: Count | None = None
    speed_mps: Positive | None = None
    stock: NonNegative | None = None
    capacity: Positive | None = None
    success: Probability | None = None
    range_m: NonNegative | None = None
    weight: Positive | None = None
    deadline_s: Positive | None = None
    max_executors: Count | None = None


def import_tables(
    tasks: PathLike,
    executors: PathLike,
    sensors: PathLike | None = None,
    links: PathLike | None = None,
    **options: Any,
) -> schema.DispatchInstance:
    """Build an instance from CSV files, in metres or in latitude and longitude.

    `options` are the instance's `params`, `rounds_left`, and values for empty cells and absent
    columns, such as `speed_mps=15` or `deadline_s=60`.
    """
    defaults = _Defaults.parse(options).model_dump(exclude_unset=True, exclude_none=True)
    given = (_TASKS, tasks), (_EXECUTORS, executors), (_SENSORS, sensors)
    sheets = [(kind, _read(kind, path)) for kind, path in given if path is not None]
    points, origin = positions.read_positions([sheet for _, sheet in sheets])
    document: dict[str, Any] = {}
    for (kind, sheet), metres in zip(sheets, points, strict=True):
        rows = _rows(kind, sheet, defaults)
        for row, name, position in zip(rows, _ids(kind, sheet), metres.tolist(), strict=True):
            row |= {"id": name, "position_m": position}
        if kind is _EXECUTORS:
            _add_success_by_class(sheet, rows, document["tasks"])
        document[f"{kind.name}s"] = _validated(kind, sheet, rows)
    if links is not None:
        document["links"] = _links(_read(_LINKS, links), document)
    if params := {key: defaults[key] for key in schema.Params.model_fields if key in defaults}:
        document["params"] = params
    if "rounds_left" in defaults:
        document["rounds_left"] = defaults["rounds_left"]
    if origin:
        document["extra"] = {"origin": {"latitude": origin[0], "longitude": origin[1]}}
    with naming(tasks):
        instance = schema.DispatchInstance.parse(document)
    _describe(instance)
    return instance


def _read(kind: _Kind, path: PathLike) -> Sheet:
    fields = {**kind.texts, **kind.numbers}
    sheet = read_sheet(
        path, fields if kind is _LINKS else {**fields, "name": (), **positions.FIELDS}
    )
    if not 0 < len(sheet.rows) <= kind.most_rows:
        raise InputError(
            f"{path}: has {len(sheet.rows):,} rows under its header; give 1 to {kind.most_rows:,}"
        )
    by_class = _class_columns(sheet) if kind is _EXECUTORS else {}
    unread = [name for name, at in sheet.other_headings().items() if at not in by_class.values()]
    for heading in unread:
        _refuse_near_miss(sheet, heading, [field for field in kind.numbers if field not in sheet])
    if unread:
        _log.info("%s: columns not used: %s", path, ", ".join(unread))
    return sheet


def _refuse_near_miss(sheet: Sheet, heading: str, absent: list[str]) -> None:
    """Passing over `deadline_min` or `wieght` would plan as if there were no such column."""
    key = heading_key(heading)
    for field in absent:
        stem = heading_key(field if field.startswith("max") else field.split("_")[0])
        alike = (difflib.SequenceMatcher(None, key, s).ratio() for s in (stem, heading_key(field)))
        if stem in key or (key[:1] == stem[0] and max(alike) >= 0.8):
            raise InputError(
                f"{sheet.path}: the column {shown(heading)} is not read; name it {field}, with "
                "values in that unit, or give it an unrelated name"
            )


def _rows(kind: _Kind, sheet: Sheet, defaults: Row) -> list[Row]:
    columns: dict[str, list[Any]] = {f: sheet.texts(f) for f in kind.texts if f in sheet}
    columns |= {field: sheet.numbers(field) for field in kind.numbers if field in sheet}
    filled = {field: defaults[field] for field in kind.numbers if field in defaults}
    return [
        filled | {field: cells[n] for field, cells in columns.items() if cells[n] is not None}
        for n in range(len(sheet.rows))
    ]


def _ids(kind: _Kind, sheet: Sheet) -> list[str]:
    """The id column; else the names, if they are distinct; else numbers."""
    if "id" not in sheet:
        names = [name for name in sheet.texts("name") if name] if "name" in sheet else []
        numbered = [f"{kind.name}-{n}" for n in range(1, len(sheet.rows) + 1)]
        return names if len(set(names)) == len(sheet.rows) else numbered
    rows: dict[str, int] = {}
    for row, name in enumerate(sheet.texts("id")):
        if name is None:
            raise sheet.refusal(row, "id", "is empty; give each row an id")
        if rows.setdefault(name, row) != row:
            first = sheet.row_numbers[rows[name]]
            raise sheet.refusal(
                row, "id", f"{shown(name)} is in row {first} too; give each its own"
            )
    return list(rows)


def _class_columns(sheet: Sheet) -> dict[str, int]:
    """The places of columns such as `success_video`, by the key of their class."""
    keys = {heading_key(heading): at for heading, at in sheet.other_headings().items()}
    return {key.removeprefix(_SUCCESS): at for key, at in keys.items() if key.startswith(_SUCCESS)}


def _add_success_by_class(sheet: Sheet, rows: list[Row], tasks: list[schema.Task]) -> None:
    if not (places := _class_columns(sheet)):
        return
    classes = {task.class_: heading_key(task.class_) for task in tasks if task.class_}
    if any(task.class_ is None for task in tasks) or not places.keys() & set(classes.values()):
        heading = shown(sheet.headings[next(iter(places.values()))])
        raise InputError(
            f"{sheet.path}: the column {heading} gives the success for one class of tasks; "
            f"give every task a class with such a name, or name the column {_SUCCESS}"
        )
    for key in places.keys() - classes.values():
        heading, unserved = sheet.headings[places[key]], set(classes.values()) - places.keys()
        if near := difflib.get_close_matches(key, unserved, n=1):
            raise InputError(
                f"{sheet.path}: the column {shown(heading)} is for no task's class; "
                f"did you mean {_SUCCESS}_{near[0]}?"
            )
        _log.info("%s: no task has the class of the column %s", sheet.path, shown(heading))
    columns = {key: sheet.numbers(at) for key, at in places.items()}
    for n, row in enumerate(rows):
        own = {key: cells[n] for key, cells in columns.items() if cells[n] is not None}
        row[_SUCCESS] = {
            name: own.get(key, row.get(_SUCCESS, 0.0)) for name, key in classes.items()
        }
    for name in classes:
        if not any(row[_SUCCESS][name] for row in rows):
            _log.warning("%s: no executor serves the class %s", sheet.path, shown(name))


def _validated(kind: _Kind, sheet: Sheet, rows: list[Row]) -> list[Any]:
    records = []
    for number, row in zip(sheet.row_numbers, rows, strict=True):
        with naming(f"{sheet.path}: row {number}"):
            records.append(kind.record.parse(row))
    return records


def _links(sheet: Sheet, document: Mapping[str, Any]) -> list[schema.Link]:
    links = _validated(_LINKS, sheet, _rows(_LINKS, sheet, {}))
    known = {end: {thing.id for thing in document.get(f"{end}s", ())} for end in _LINKS.texts}
    seen: dict[tuple[str, str], int] = {}
    for number, link in zip(sheet.row_numbers, links, strict=True):
        with naming(f"{sheet.path}: row {number}"):
            for end, ids in known.items():
                require_known(getattr(link, end), ids, end)
            if (first := seen.setdefault((link.sensor, link.executor), number)) != number:
                raise InputError(f"repeats the link in row {first}; keep one")
    return links


def _describe(instance: schema.DispatchInstance) -> None:
    round_ = instance.arrays
    counts = (len(instance.tasks), len(instance.executors), len(instance.sensors))
    _log.info("Read %d tasks, %d executors and %d sensors.", *counts)
    if unlinked := int((~round_.link_quality.any(axis=1)).sum()):
        _log.warning("%d executors have no link to a sensor, so they can serve nothing.", unlinked)
    if instance.sensors:
        nearest_m = KDTree(round_.sensor_m).query(round_.task_m)[0]
        if math.exp(-round_.nu_per_m * (typical_m := np.median(nearest_m))) < _POOR_SENSING:
            _log.warning(
                "A typical task is %.0f m from the nearest sensor, where nu_per_m = %g leaves "
                "under %d%% of its chance; lower it to suit your sensors.",
                *(typical_m, round_.nu_per_m, 100 * _POOR_SENSING),
            )
