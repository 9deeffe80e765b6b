"""An instance from tables of tasks, executors, sensors and links."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from offloom.core.errors import InputError, prefix_errors, require_known
from offloom.core.io.files import PathLike
from offloom.core.io.reading import units
from offloom.core.io.reading.columns import Column, Layout
from offloom.core.io.reading.options import ReadOptions
from offloom.core.io.reading.positions import COLUMNS as POSITION_COLUMNS
from offloom.core.io.reading.tables import Sheet, read_sheet
from offloom.core.schema import Count, NonNegative, Positive, Probability, Schema
from offloom.dispatch import schema
from offloom.dispatch.importers import classes, notices, positions

_log = logging.getLogger(__name__)

Row = dict[str, Any]


class _Kind(NamedTuple):
    """A kind of table, and its fields."""

    name: str
    record: type[Schema]
    most_rows: int
    texts: Mapping[str, Column]
    numbers: Mapping[str, Column]


def _ids_of(kind: str) -> Column:
    return Column((kind, f"{kind}_id", "site_id"))


_TASKS = _Kind(
    "task",
    schema.Task,
    schema.MAX_TASKS,
    {"id": _ids_of("task"), "class": Column(("task_class", "type", "category"))},
    {
        "weight": Column(
            alike=(
                *("weight", "prio", "importan", "urgen", "sever", "critical", "rank"),
                *("value", "reward", "profit", "prize", "score", "utility", "benefit"),
            )
        ),
        "deadline_s": Column(
            ("deadline", "due", "due in"),
            units.SECONDS,
            alike=("deadline", "due", "ttl", "timeout", "timelimit", "latest", "expir", "maxdelay"),
        ),
        "max_executors": Column(alike=("maxexec", "maxdrone", "maxuav", "maxrobot", "maxvehicle")),
        "slot": Column(alike=("slot",)),
    },
)
_EXECUTORS = _Kind(
    "executor",
    schema.Executor,
    schema.MAX_EXECUTORS,
    {"id": _ids_of("executor"), "coordinator": Column(), "type": Column()},
    {
        "speed_mps": Column(("speed",), units.METRES_PER_SECOND, alike=("speed", "veloc")),
        "stock": Column(alike=("stock", "inventory", "supply", "remaining")),
        "capacity": Column(alike=("capacity", "payload")),
        "success": Column(alike=("success", "reliab", "probab")),
        "range_m": Column(("range",), units.METRES, alike=("range", "reach", "radius", "maxdist")),
        "launch_cost": Column(alike=("launch", "cost", "fixedcost")),
        "cost_per_m": Column(("cost per metre", "cost per meter"), alike=("cost",)),
    },
)
_SENSORS = _Kind(
    "sensor",
    schema.Sensor,
    schema.MAX_SENSORS,
    {"id": _ids_of("sensor"), "coordinator": Column()},
    {},
)
_LINKS = _Kind(
    "link",
    schema.Link,
    schema.MAX_LINKS,
    {"sensor": Column(("sensor_id",)), "executor": Column(("executor_id",))},
    {
        "quality": Column(alike=("quality", "reliab", "probab", "success", "loss")),
        "delay_s": Column(("delay",), units.SECONDS, alike=("delay", "latency")),
    },
)
_LAYOUTS = {
    kind.name: Layout(
        f"a CSV or .xlsx table with a header, and a row for each {kind.name}",
        {**kind.texts, **({} if kind is _LINKS else {"name": Column(), **POSITION_COLUMNS})}
        | dict(kind.numbers),
    )
    for kind in (_TASKS, _EXECUTORS, _SENSORS, _LINKS)
}
# What an absent value means, where the schema's default is not a number.
_IF_ABSENT = {
    "deadline_s": "none",
    "slot": "the task's place",
    "stock": "the capacity",
    "capacity": "the stock, at least 1",
    "range_m": "unlimited",
    "launch_cost": "a share of the task's weight",
    "cost_per_m": "a share of the task's weight",
}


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
    """Build a dispatch instance from CSV or `.xlsx` tables.

    Positions are x and y in metres, or latitude and longitude. Further columns carry the instance's
    fields. What was assumed or left unread is logged as a warning.

    Parameters
    ----------
    tasks, executors
        The paths of the tables, with a header and a row for each.
    sensors, links
        Likewise. Without sensors, executors sense for themselves. Without links, a sensor feeds the
        executors that have its `coordinator`.
    **options
        Any field of the instance's `params`, and `rounds_left` (1).

        Values for empty cells and absent columns: `speed_mps` (30), `stock` (the capacity),
        `capacity` (1), `success` (0.9), `range_m` (unlimited), `weight` (1), `deadline_s` (none)
        and `max_executors` (3).

        How to read the files: `columns`, `ignore_columns`, `time_unit`, `plane`, `crs`, `encoding`
        and `sheet`. See `docs/importing.md`.

    Returns
    -------
    DispatchInstance
        The round, with positions in metres.

    Raises
    ------
    InputError
        If a table or an option is refused or ambiguous. The message names the file and the fix.

    Examples
    --------
    >>> folder = "examples/dispatch"
    >>> instance = import_tables(f"{folder}/tasks.csv", f"{folder}/executors.csv", rounds_left=4)
    >>> instance.rounds_left
    4
    """
    if links is not None and sensors is None:
        raise InputError(f"{links}: links join sensors to executors; give a table of sensors too")
    reading = ReadOptions.take(options)
    defaults = _Defaults.parse(options).model_dump(exclude_unset=True, exclude_none=True)
    given = (_TASKS, tasks), (_EXECUTORS, executors), (_SENSORS, sensors)
    sheets = [(kind, _read(kind, path, reading)) for kind, path in given if path is not None]
    link_sheet = None if links is None else _read(_LINKS, links, reading)
    reading.require_columns_found()
    with prefix_errors(tasks):
        schema.check_pairs(**{f"{kind.name}s": len(sheet.rows) for kind, sheet in sheets})
    points, origin = positions.read_positions([sheet for _, sheet in sheets])
    document: dict[str, Any] = {}
    for (kind, sheet), places in zip(sheets, points, strict=True):
        rows = _rows(kind, sheet, defaults, places.axes)
        ids = _ids(kind, sheet)
        for row, name, position in zip(rows, ids, places.values.tolist(), strict=True):
            row |= {"id": name, "position_m": position}
        if kind is _EXECUTORS:
            with prefix_errors(tasks):  # Before a map of the classes is made for each executor.
                schema.check_classes(len({task.class_ for task in document["tasks"]}))
            classes.add_success_by_class(sheet, rows, document["tasks"])
        document[f"{kind.name}s"] = _validated(kind, sheet, rows)
    if link_sheet is not None:
        document["links"] = _links(link_sheet, document)
    reading.finish()
    if params := {key: defaults[key] for key in schema.Params.model_fields if key in defaults}:
        document["params"] = params
    if "rounds_left" in defaults:
        document["rounds_left"] = defaults["rounds_left"]
    if origin:
        document["extra"] = {"origin": {"latitude": origin[0], "longitude": origin[1]}}
    with prefix_errors(tasks):
        instance = schema.DispatchInstance.parse(document)
    notices.describe(instance, given=defaults)
    return instance


def _read(kind: _Kind, path: PathLike, reading: ReadOptions) -> Sheet:
    sheet = read_sheet(reading.for_file(f"{kind.name}s", path), _LAYOUTS[kind.name], kind.most_rows)
    if not sheet.rows:
        raise InputError(f"{path}: has 0 rows under its header; give at least one")
    return sheet


def _rows(kind: _Kind, sheet: Sheet, defaults: Row, axes: Sequence[str] = ()) -> list[Row]:
    """Each row's fields. Says which columns are not read, and which defaults fill the gaps."""
    by_class = classes.class_columns(sheet).values() if kind is _EXECUTORS else ()
    sheet.refuse_lookalikes(read=by_class)
    columns: dict[str, list[Any]] = {f: sheet.texts(f) for f in kind.texts if f in sheet}
    columns |= {field: sheet.quantities(field) for field in kind.numbers if field in sheet}
    sheet.report_unread([*columns, *axes, *by_class, *(["name"] if _names(sheet) else [])])
    filled = {field: defaults[field] for field in kind.numbers if field in defaults}
    rows = [
        filled | {field: cells[n] for field, cells in columns.items() if cells[n] is not None}
        for n in range(len(sheet.rows))
    ]
    absent = {
        field: _IF_ABSENT.get(field) or f"{kind.record.model_fields[field].default:g}"
        for field in kind.numbers
        if field != "success" or not by_class
    }
    sheet.report_defaults(rows, absent | {field: "none" for field in kind.texts if field in sheet})
    return rows


def _names(sheet: Sheet) -> list[str]:
    """The `name` column, if it has to serve as the ids and can."""
    if "id" in sheet or "name" not in sheet:
        return []
    names = [name for name in sheet.texts("name") if name]
    return names if len(set(names)) == len(sheet.rows) else []


def _ids(kind: _Kind, sheet: Sheet) -> list[str]:
    if "id" in sheet:
        return sheet.ids("id")
    if names := _names(sheet):
        return names
    _log.warning("%s: has no ids, so the rows are numbered from %s-1", sheet.path, kind.name)
    return [f"{kind.name}-{n}" for n in range(1, len(sheet.rows) + 1)]


def _validated(kind: _Kind, sheet: Sheet, rows: list[Row]) -> list[Any]:
    records = []
    try:
        for row in rows:
            records.append(kind.record.parse(row))
    except InputError as error:
        raise InputError(f"{sheet.path}: row {sheet.row_numbers[len(records)]}: {error}") from None
    return records


def _links(sheet: Sheet, document: Mapping[str, Any]) -> list[schema.Link]:
    links = _validated(_LINKS, sheet, _rows(_LINKS, sheet, {}))
    known = {end: dict.fromkeys(thing.id for thing in document[f"{end}s"]) for end in _LINKS.texts}
    seen: dict[tuple[str, str], int] = {}
    for number, link in zip(sheet.row_numbers, links, strict=True):
        first = seen.setdefault((link.sensor, link.executor), number)
        exists = link.sensor in known["sensor"] and link.executor in known["executor"]
        if exists and first == number:
            continue
        with prefix_errors(f"{sheet.path}: row {number}"):
            for end, ids in known.items():
                require_known(getattr(link, end), ids, end)
            raise InputError(f"repeats the link in row {first}; keep one")
    return links
