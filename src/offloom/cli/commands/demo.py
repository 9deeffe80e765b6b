"""The command `offloom demo`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import offloom
from offloom import catalog
from offloom.cli import terminal
from offloom.core.io.files import json_text, read_bytes, require_folder, set_aside

if TYPE_CHECKING:
    from offloom.core.problem import Problem

_LONG_TABLE = 25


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


def _methods(problem: "Problem") -> list[str]:
    """The planner, and each baseline with its variants, such as `heft-shared` after `heft`."""
    chosen = ["planner"]
    for baseline in problem.baselines:
        chosen += [name for name in problem.methods if f"{name}-".startswith(f"{baseline}-")]
    return chosen


def _holds(file: Path, document: dict[str, Any]) -> bool:
    return file.is_file() and read_bytes(file) == json_text(document).encode()


def _show(name: str, out: Path) -> None:
    problem = catalog.find(name)
    print(f"{name}: {problem.summary}\n", flush=True)
    instance = problem.example()
    plans = {method: offloom.plan(instance, method) for method in _methods(problem)}
    best = plans["planner"]
    metrics = [metric for metric in problem.headline if metric in best.metrics]
    missed = {method: plan.missed_deadlines() for method, plan in plans.items()}
    late = [method for method in plans if missed[method]]
    # A problem whose headline has a flag, such as `feasible`, says so already.
    marked = bool(late) and not any(isinstance(best.metrics[metric], bool) for metric in metrics)
    rows = []
    for method, plan in plans.items():
        start = time.perf_counter()  # A second call, so that loading the kernels is not timed.
        offloom.plan(instance, method)
        milliseconds = round(1e3 * (time.perf_counter() - start), 3)
        figures = (plan.metrics[metric] for metric in metrics)
        rows.append((method, *[method not in late] * marked, *figures, milliseconds))
    decisions, remarks = best.table(), best.remarks()
    if remarks and len(decisions.rows) > _LONG_TABLE:  # Such as a row for every frame of a stream.
        terminal.print_sentences([*remarks[:-1], f"{remarks[-1]}\n"])
    else:
        terminal.print_decisions(*decisions)
    terminal.print_table(("method", *["on_time"] * marked, *metrics, "decision_ms"), rows)
    terminal.print_sentences(f"\nWhy {name} is not on time: {missed[name][0]}" for name in late[:1])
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
