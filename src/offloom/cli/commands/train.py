"""The command `offloom train`."""

from pathlib import Path
from typing import Annotated

import typer

from offloom.cli.options import Seed, parse_settings
from offloom.cli.shutdown import INTERRUPTED
from offloom.cli.terminal import printable


def train(
    method: Annotated[str, typer.Argument(metavar="METHOD", help="A learned method's name.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run's folder.")],
    problem: Annotated[
        str | None, typer.Option(help="Needed where two problems have this method.")
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="quick, paper, or one of the method's own.")
    ] = "quick",
    seed: Seed = 0,
    device: Annotated[str, typer.Option(help="PyTorch's device, such as cuda:0.")] = "cpu",
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="TOML", help="Settings, under those of --set.")
    ] = None,
    instances: Annotated[
        list[Path] | None,
        typer.Option("--instance", metavar="FILE", help="Train on this, not on generated ones."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the run even if the code has changed.")
    ] = False,
) -> None:
    """Train a learned method. The same command resumes a run that was stopped."""
    from offloom.study import training

    try:
        training.train(
            method,
            out,
            problem=problem,
            preset=preset,
            seed=seed,
            device=device,
            settings=parse_settings(settings),
            config=config,
            instances=instances or (),
            resume=resume,
            progress=True,
        )
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command resumes from the last checkpoint.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    folder = f"./{out}" if len(out.parts) == 1 else out  # A bare name may be a built-in method's.
    typer.echo(printable(f"Use the policy with: offloom plan FILE --method {folder}"), err=True)
