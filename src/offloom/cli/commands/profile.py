"""The command `offloom profile`."""

from pathlib import Path
from typing import Annotated

import typer

from offloom.cli import terminal
from offloom.cli.options import CodeName, DaskAddress, InputsName, NodeTimeout, refuse_overwriting
from offloom.cli.shutdown import interrupt_once
from offloom.core.io.files import instance_suffix, require_writable


def profile(
    file: Annotated[Path, typer.Argument(metavar="INSTANCE", help="It may lack times and links.")],
    code: CodeName,
    out: Annotated[Path, typer.Option(help="The measured instance to write.")],
    inputs: InputsName = None,
    cluster: DaskAddress = None,
    repeats: Annotated[int, typer.Option(help="Timed calls of each task on each node.")] = 5,
    timeout_s: NodeTimeout = 10.0,
) -> None:
    """Measure a workflow's own code on each node, and the links between the nodes."""
    refuse_overwriting([file, Path(code)], out)
    instance_suffix(out)
    require_writable(out.parent)
    interrupt_once()
    from offloom.execution.profiling import profile as profiling

    measured = profiling.profile(file, code, inputs, cluster, repeats=repeats, timeout_s=timeout_s)
    measured.save(out)
    tasks = [
        (flow.id, task.id, node, 1e3 * run_s, task.output_bits // 8)
        for flow in measured.workflows
        for task in flow.tasks
        for node, run_s in task.runtime_s.items()
    ]
    links = [
        (x.source, x.target, x.rate_bps / 1e6, 1e3 * x.latency_s, x.medium) for x in measured.links
    ]
    terminal.print_some(
        ("workflow", "task", "node", "time_ms", "output (bytes)"), tasks, f"{out} has them all"
    )
    terminal.print_some(
        ("from", "to", "rate (Mbit/s)", "latency_ms", "medium"), links, f"{out} has them all"
    )
    typer.echo(f"Wrote {out}", err=True)
