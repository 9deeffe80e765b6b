"""The command `offloom plan`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import offloom
from offloom.cli import terminal
from offloom.cli.options import Seed, TimeLimit, parse_settings, refuse_overwriting, refuse_reserved
from offloom.cli.shutdown import skip_last_collection
from offloom.core.io.files import json_text, plan_suffix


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
    refuse_overwriting([file], out, plot)
    if out:
        plan_suffix(out)
    if plot:
        from offloom.core.io.figures import picture_format

        picture_format(plot)
    options: dict[str, Any] = {"seed": seed, "time_limit_s": time_limit_s}
    options |= refuse_reserved(parse_settings(settings), offloom.plan)
    result = offloom.plan(file, method, **options)
    if out:
        result.save(out)
    if plot:
        result.plot(plot)
    if as_json:
        print(json_text(result.to_dict()), end="")
    else:
        terminal.print_decisions(*result.table())
        terminal.print_metrics(result.metrics)
        terminal.print_sentences(result.remarks())
    terminal.print_sentences((f"Wrote {path}" for path in (out, plot) if path), err=True)
    if missed := result.missed_deadlines():
        terminal.print_sentences(missed, err=True)
        raise typer.Exit(1)
