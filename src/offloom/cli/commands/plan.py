"""The command `offloom plan`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import offloom
from offloom.cli.options import Seed, TimeLimit, parse_settings, refuse_reserved
from offloom.cli.plan_output import check_outputs, report
from offloom.cli.shutdown import skip_last_collection


def plan(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The instance.")],
    method: Annotated[
        str, typer.Option(help="A name from `offloom methods`, a run's folder or module:function.")
    ] = "planner",
    seed: Seed = 0,
    time_limit_s: TimeLimit = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An option of the method."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the plan file alone.")] = False,
    out: Annotated[Path | None, typer.Option(help="Write the plan: .json or .csv.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the plan: .png, .pdf or .svg.")] = None,
) -> None:
    """Decide for an instance."""
    if ":" not in method:
        skip_last_collection()
    check_outputs(file, out, plot)
    options: dict[str, Any] = {"seed": seed, "time_limit_s": time_limit_s}
    options |= refuse_reserved(parse_settings(settings), offloom.plan)
    report(offloom.plan(file, method, **options), as_json, out, plot)
