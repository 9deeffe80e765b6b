"""`offloom import`: a problem's own importer, with the options that all of them share."""

import functools
import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from offloom import catalog
from offloom.cli.options import ProblemName, refuse_overwriting
from offloom.cli.terminal import new_app
from offloom.core.errors import InputError
from offloom.core.io.files import instance_suffix
from offloom.core.io.reading.options import OPTIONS

# Whatever follows the problem's name belongs to that problem's importer.
PASS_ON_OPTIONS = {"allow_extra_args": True, "allow_interspersed_args": False}


def _keyword(name: str, kind: Any, option: Any, **default: Any) -> inspect.Parameter:
    annotation = Annotated[kind, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, **default)


_SHARED = [
    *(
        _keyword(name, list[str] | None, typer.Option(flag, metavar=form, help=text), default=None)
        for name, (flag, form, text) in OPTIONS.items()
    ),
    _keyword("out", Path, typer.Option(help="The instance file to write.")),
]
_EPILOG = (
    "Repeat --column and --ignore-column as needed. The five options after them take FILE=VALUE "
    "or TABLE=VALUE to speak of one file, as in --sheet tasks=Monday."
)


def import_(context: typer.Context, problem: ProblemName) -> None:
    """Turn your own files into an instance. See `offloom import PROBLEM --help`."""
    if not (load_importer := catalog.find(problem).load_importer):
        raise InputError(f"problem: {problem} has no importer; write its instances as JSON")
    importer = load_importer()

    @functools.wraps(importer)
    def command(out: Path, **arguments: Any) -> None:
        instance_suffix(out)
        given = (x for v in arguments.values() for x in (v if isinstance(v, list) else [v]))
        texts = [str(x) for x in given if isinstance(x, str | Path)]
        # A file may also be given as NAME=FILE.
        refuse_overwriting((Path(x) for text in texts for x in (text, text.partition("=")[2])), out)
        importer(**arguments).save(out)
        typer.echo(f"Wrote {out}", err=True)

    own = inspect.signature(importer, eval_str=True).parameters.values()
    parameters = [*(p for p in own if p.kind is not p.VAR_KEYWORD), *_SHARED]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in parameters}
    app = new_app()
    app.command(epilog=_EPILOG)(command)
    app(context.args, prog_name=f"offloom import {problem}")
