"""The command `offloom check`."""

from pathlib import Path
from typing import Annotated

import typer

import offloom
from offloom.cli import terminal


def check(
    instance: Annotated[Path, typer.Argument(metavar="INSTANCE")],
    plan: Annotated[Path, typer.Argument(metavar="PLAN")],
) -> None:
    """Judge any plan: broken constraints, and recomputed metrics."""
    verdict = offloom.check(instance, plan)
    terminal.print_metrics(verdict.metrics)
    if not verdict:
        terminal.print_sentences(verdict.violations + verdict.missed_deadlines)
        raise typer.Exit(1)
    print("The plan breaks no constraint.")
