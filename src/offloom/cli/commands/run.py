"""The command `offloom run`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offloom.cli import terminal
from offloom.cli.options import CodeName, DaskAddress, InputsName, NodeTimeout
from offloom.cli.shutdown import interrupt_once
from offloom.core.errors import short_repr
from offloom.core.io.files import require_writable
from offloom.core.io.labels import label

if TYPE_CHECKING:
    from offloom.execution.report.result import RunResult


def run(
    file: Annotated[Path, typer.Argument(metavar="INSTANCE", help="A workflow instance.")],
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="A plan for it.")],
    code: CodeName,
    inputs: InputsName = None,
    cluster: DaskAddress = None,
    frames: Annotated[int | None, typer.Option(help="Of each stream; 100 if absent.")] = None,
    replan: Annotated[
        bool, typer.Option(help="Plan streams again when times drift or a node is lost.")
    ] = True,
    timeout_s: NodeTimeout = 10.0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the trace and the charts here.")
    ] = None,
) -> None:
    """Run a workflow's plan on real workers, and compare what happens with the prediction."""
    from offloom.execution.errors import RunError, RunInterrupted
    from offloom.execution.report.result import FILES
    from offloom.execution.running import run as running

    if out:
        FILES.require_room(out)
        require_writable(out)
    interrupt_once()
    options = {"frames": frames, "replan": replan, "timeout_s": timeout_s}
    try:
        result = running.run(file, plan, code, inputs, cluster, **options)  # type: ignore[arg-type]
    except (RunError, RunInterrupted) as early:
        if early.result:
            _report(early.result, out)
        raise
    _report(result, out)
    if missed := result.missed_deadlines():
        terminal.print_sentences(missed, err=True)
        raise typer.Exit(1)


def _report(result: RunResult, out: Path | None) -> None:
    try:
        if out:
            result.save(out)
            typer.echo(f"Wrote {out}", err=True)
    finally:
        _print(result)


def _print(result: RunResult) -> None:
    terminal.print_some(*result.table(), "--out DIR writes them all")
    single = {k: x for k, x in result.metrics.items() if not isinstance(x, dict)}
    rows = [(label(name), result.plan.metrics.get(name), x) for name, x in single.items()]
    terminal.print_some(("metric", "predicted", "measured"), rows, "--out DIR writes them all")
    terminal.print_sentences(
        f"{flow}, {task}: {short_repr(output)}"
        for flow, outputs in result.outputs.items()
        for task, output in outputs.items()
    )
