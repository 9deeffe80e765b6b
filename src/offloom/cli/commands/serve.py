"""The command `offloom serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from offloom.core.errors import InputError, import_extra

_EXTRA_MODULES = ("fastapi", "uvicorn", "httptools", "uvloop", "prometheus_client")


def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    token_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The bearer token, in place of $OFFLOOM_TOKEN."),
    ] = None,
    runs: Annotated[
        list[str] | None,
        typer.Option("--run", metavar="[NAME=]DIR", help="Offer a training run as a method."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Requests solved at once. By default, one a core.")
    ] = None,
    queue: Annotated[int, typer.Option(help="Requests that may wait for a worker.")] = 128,
    time_cap_s: Annotated[float, typer.Option(help="The longest that a request takes.")] = 60,
    max_body_mib: Annotated[int, typer.Option(help="The largest body.")] = 16,
    max_memory_mib: Annotated[int, typer.Option(help="What one request may allocate.")] = 4096,
) -> None:
    """Answer requests for plans over HTTP."""
    if not hasattr(os, "fork"):
        raise InputError("serve forks its workers, which Windows cannot; use WSL or a container")
    for module in _EXTRA_MODULES:
        import_extra(module, "serve")
    from loky import cpu_count

    from offloom.service import server
    from offloom.service.settings import Settings, name_runs, read_token

    settings = {
        "host": host,
        "port": port,
        "workers": cpu_count() if workers is None else workers,
        "queue": queue,
        "time_cap_s": time_cap_s,
        "max_body_mib": max_body_mib,
        "max_memory_mib": max_memory_mib,
        "runs": name_runs(runs or ()),
    }
    server.serve(Settings.parse(settings), read_token(token_file))
