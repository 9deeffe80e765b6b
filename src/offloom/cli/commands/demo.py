"""The command `offloom demo`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

import offloom
from offloom import catalog
from offloom.cli import terminal
from offloom.core.io.files import json_text, read_bytes, require_folder, set_aside


def demo(
    problems: Annotated[
        list[str] | None, typer.Argument(metavar="[PROBLEM]...", help="All of them by default.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("offloom-demo"),
) -> None:
    """Plan an example of each problem, beside the baselines, and draw it."""
    require_folder(out)
    for name in problems or catalog.names():
        _show(name, out)


def _holds(file: Path, document: dict[str, Any]) -> bool:
    return file.is_file() and read_bytes(file) == json_text(document).encode()


def _show(name: str, out: Path) -> None:
    problem = catalog.find(name)
    print(f"{name}: {problem.summary}\n", flush=True)
    instance = problem.example()
    plans = {method: offloom.plan(instance, method) for method in ("planner", *problem.baselines)}
    best = plans["planner"]
    metrics = [metric for metric in problem.headline if metric in best.metrics]
    rows = []
    for method, plan in plans.items():
        start = time.perf_counter()  # A second call, so that loading the kernels is not timed.
        offloom.plan(instance, method)
        milliseconds = round(1e3 * (time.perf_counter() - start), 3)
        rows.append((method, *(plan.metrics[metric] for metric in metrics), milliseconds))
    terminal.print_decisions(*best.table())
    terminal.print_table(("method", *metrics, "decision_ms"), rows)
    files = out / f"{name}.json", out / f"{name}-plan.json", out / f"{name}.png"
    if any(file.exists() for file in files) and not (
        _holds(files[0], instance.to_dict()) and _holds(files[1], best.to_dict())
    ):  # People edit the example to make their own.
        set_aside(out, [file.name for file in files])
    instance.save(files[0])
    best.save(files[1])
    best.plot(files[2])
    print(flush=True)
    typer.echo(f"Wrote {', '.join(map(str, files))}\n", err=True)
