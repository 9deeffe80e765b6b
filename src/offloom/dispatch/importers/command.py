"""`offloom import dispatch`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from offloom.core.schema import Instance

_Number = float | None


def command(
    tasks: Annotated[Path, typer.Option(help="A CSV or .xlsx table of tasks.")],
    executors: Annotated[Path, typer.Option(help="A CSV or .xlsx table of executors.")],
    sensors: Annotated[Path | None, typer.Option(help="A CSV or .xlsx table of sensors.")] = None,
    links: Annotated[Path | None, typer.Option(help="Sensor-executor links, likewise.")] = None,
    speed_mps: Annotated[_Number, typer.Option(help="Executors' speed. [default: 30]")] = None,
    stock: Annotated[_Number, typer.Option(help="Units left. [default: the capacity]")] = None,
    capacity: Annotated[_Number, typer.Option(help="Units when full. [default: 1]")] = None,
    success: Annotated[_Number, typer.Option(help="Chance of success. [default: 0.9]")] = None,
    range_m: Annotated[_Number, typer.Option(help="How far an executor may go.")] = None,
    launch_cost: Annotated[_Number, typer.Option(help="Of sending an executor.")] = None,
    cost_per_m: Annotated[_Number, typer.Option(help="Of each metre to a task.")] = None,
    weight: Annotated[_Number, typer.Option(help="Tasks' weight. [default: 1]")] = None,
    deadline_s: Annotated[_Number, typer.Option(help="Tasks' deadline.")] = None,
    max_executors: Annotated[int | None, typer.Option(help="For one task. [default: 3]")] = None,
    rounds_left: Annotated[int | None, typer.Option(help="This one too. [default: 1]")] = None,
    mu_per_m: Annotated[_Number, typer.Option(help="Decay with radius.")] = None,
    nu_per_m: Annotated[_Number, typer.Option(help="Sensing decay.")] = None,
    level_m: Annotated[list[float] | None, typer.Option(help="A radius; repeat for each.")] = None,
    lossy_links: Annotated[bool, typer.Option(help="A link that fails loses the job.")] = True,
    **reading: Any,
) -> Instance:
    """Read tables with x and y in metres, or latitude and longitude.

    Further columns carry the instance's fields. Options fill in empty cells and absent columns.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    from offloom.dispatch.importers.tables import import_tables

    if levels_m := given.pop("level_m", None):
        given["levels_m"] = levels_m
    return import_tables(**given.pop("reading"), **given)
