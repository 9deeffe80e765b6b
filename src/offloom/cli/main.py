"""The `offloom` program: its commands, its notices and its exit status."""

import gc
import logging
import sys
from pathlib import Path

import typer

from offloom.cli.commands import (
    check,
    compare,
    demo,
    generate,
    import_,
    methods,
    plan,
    profile,
    reproduce,
    run,
    serve,
    simulate,
    train,
)
from offloom.cli.shutdown import ending_quietly, skip_last_collection
from offloom.cli.terminal import new_app, printable
from offloom.core.errors import InputError, OffloomError

app = new_app(help="Decide where computation runs at the network edge.", no_args_is_help=True)
app.command()(demo.demo)
app.command()(generate.generate)
app.command("import", context_settings=import_.PASS_ON_OPTIONS)(import_.import_)
app.command()(plan.plan)
app.command()(check.check)
app.command()(simulate.simulate)
app.command()(profile.profile)
app.command()(run.run)
app.command()(compare.compare)
app.command()(methods.methods)
app.command()(train.train)
app.command()(reproduce.reproduce)
app.command()(serve.serve)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def main() -> None:
    """Exit with 0 for success, 1 for a broken constraint or no plan, and 2 for refused input."""
    log = logging.getLogger("offloom")
    log.addHandler(_Notices())
    log.setLevel(logging.INFO)
    log.propagate = False
    gc.set_threshold(100_000)  # Imports and large files make many objects, and no garbage.
    sys.path.append(str(Path.cwd()))  # Where a user's module:function usually lives.
    if sys.argv[1:2] and sys.argv[1] in ("check", "demo", "generate", "import", "methods"):
        skip_last_collection()
    try:
        with ending_quietly():
            app(prog_name="offloom")
    except OffloomError as error:
        typer.echo(f"error: {printable(str(error))}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
