"""The command `offloom generate`."""

from pathlib import Path
from typing import Annotated

import typer

import offloom
from offloom.cli.options import ProblemName, ScenarioSettings, Seed, parse_settings
from offloom.core.io.files import instance_suffix, json_text


def generate(
    problem: ProblemName,
    seed: Seed = 0,
    settings: ScenarioSettings = None,
    out: Annotated[
        Path | None, typer.Option(help="A .json file; standard output if absent.")
    ] = None,
) -> None:
    """Draw an instance from a problem's generator."""
    if out:
        instance_suffix(out)
    instance = offloom.generate(problem, **{"seed": seed, **parse_settings(settings)})
    if out:
        instance.save(out)
        typer.echo(f"Wrote {out}", err=True)
    else:
        print(json_text(instance.to_dict()), end="")
