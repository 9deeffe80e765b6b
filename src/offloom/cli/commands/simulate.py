"""The command `offloom simulate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import offloom
from offloom import catalog
from offloom.cli.options import Seed, TimeLimit, parse_settings, refuse_reserved
from offloom.cli.plan_output import check_outputs, report
from offloom.cli.shutdown import skip_last_collection
from offloom.core.errors import InputError


def simulate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The instance.")],
    method: Annotated[
        str, typer.Option(help="A name from `offloom methods`, a run's folder or module:function.")
    ] = "planner",
    seed: Seed = 0,
    time_limit_s: TimeLimit = None,
    duration_s: Annotated[
        float | None, typer.Option(help="How long streams go on after the last release.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An option of the method."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print what happened as a plan file.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Write what happened: .json or .csv.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw it: .png, .pdf or .svg.")] = None,
) -> None:
    """Play an instance through time, deciding anew at each release."""
    if ":" not in method:
        skip_last_collection()
    check_outputs(file, out, plot)
    instance = offloom.load(file)
    if not (play := catalog.find(instance.problem).simulate):
        raise InputError(
            f"{file}: is a {instance.problem} instance, in which nothing arrives over time; "
            "use `offloom plan`"
        )
    options: dict[str, Any] = {"time_limit_s": time_limit_s, "duration_s": duration_s}
    options |= refuse_reserved(parse_settings(settings), play)
    report(play(instance, method, seed, **options), as_json, out, plot)
