from pathlib import Path
from typing import Annotated

import typer

import offloom
from offloom.catalog import PROBLEMS
from offloom.cli import terminal
from offloom.cli.options import ScenarioSettings, Seed, TimeLimit, parse_settings, refuse_reserved
from offloom.core.errors import InputError, require_known
from offloom.core.files import json_text


def compare(
    sources: Annotated[
        list[str], typer.Argument(metavar="PROBLEM|FILE...", help="A problem, or your instances.")
    ],
    method: Annotated[
        list[str] | None, typer.Option(help="Repeat for each; the planner and baselines if absent.")
    ] = None,
    cases: Annotated[int | None, typer.Option(help="How many to generate; 60 if absent.")] = None,
    seed: Seed = 0,
    time_limit_s: TimeLimit = None,
    settings: ScenarioSettings = None,
    method_settings: Annotated[
        list[str] | None,
        typer.Option("--method-set", metavar="KEY=VALUE", help="An option for every method."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the results.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Run methods on identical cases, and summarise them."""
    if out and out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file; name a folder for the results")
    first, alone = sources[0], len(sources) == 1
    if alone and not Path(first).suffix and not Path(first).is_file():
        require_known(first, PROBLEMS, "problem")
    comparison = offloom.compare(
        first if alone else sources,
        methods=method,
        cases=cases,
        method_options={"time_limit_s": time_limit_s, **parse_settings(method_settings)},
        progress=True,
        seed=seed,
        **refuse_reserved(parse_settings(settings), offloom.compare),
    )
    if as_json:
        print(json_text(comparison.to_dict()), end="")
    else:
        terminal.print_table(*comparison.headline_table())
        terminal.print_sentences(comparison.remarks())
    if out:  # After printing, so that a folder that cannot be written loses nothing.
        comparison.save(out)
        typer.echo(f"Wrote the results to {out}", err=True)
    if comparison.table["failed"].any():
        raise typer.Exit(1)
