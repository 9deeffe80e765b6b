"""Writing, drawing and printing a plan, for the commands that make one."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from offloom.cli import terminal
from offloom.cli.options import refuse_overwriting
from offloom.core.io.files import json_text, plan_suffix

if TYPE_CHECKING:
    from offloom.core.plan import Plan


def check_outputs(file: Path, out: Path | None, plot: Path | None) -> None:
    """Refuse, before any work, names that cannot be written or that are the input's."""
    refuse_overwriting([file], out, plot)
    if out:
        plan_suffix(out)
    if plot:
        from offloom.core.io.figures import picture_format

        picture_format(plot)


def report(result: Plan, as_json: bool, out: Path | None, plot: Path | None) -> None:
    """Write and print the plan, and exit with 1 if it misses a hard deadline."""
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
