"""The command `offloom reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

import offloom
from offloom.cli import terminal
from offloom.cli.options import Fresh, RayAddress, WorkerCount


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help="sage, rmappo or dsac-t.")],
    experiment: Annotated[
        str | None,
        typer.Argument(metavar="[EXPERIMENT]", help="Such as table-7; all of them if absent."),
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="tiny|quick|long|paper", help="The budget.")
    ] = "quick",
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For runs and results. The same command resumes.")
    ] = Path("offloom-papers"),
    fresh: Fresh = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Also take training runs that other code began.")
    ] = False,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    only_list: Annotated[
        bool, typer.Option("--list", help="List the experiments, and run nothing.")
    ] = False,
) -> None:
    """Run a paper's experiments, and say which of its claims hold."""
    if only_list:
        from offloom.papers.listing import experiments_of

        listed = experiments_of(paper, experiment, preset)
        terminal.print_table(("experiment", "title"), [(x.name, x.title) for x in listed])
        return
    found = offloom.reproduce(
        paper,
        experiment,
        out=out,
        preset=preset,
        fresh=fresh,
        resume=resume,
        workers=workers,
        ray=ray,
        progress=True,
    )
    for section in found.report.sections:
        terminal.print_sentences([f"\n{section.title}\n"])
        terminal.print_parts(section.parts)
    terminal.print_sentences(
        [f"Wrote the results to {out / found.name}; open report.html"], err=True
    )
