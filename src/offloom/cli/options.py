"""Options that several commands share."""

import inspect
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from offloom.catalog import BUILT_IN
from offloom.core.errors import InputError, short_repr

_PROBLEM_HELP = f"{', '.join(BUILT_IN)}, or one that another package adds."
ProblemName = Annotated[str, typer.Argument(metavar="PROBLEM", help=_PROBLEM_HELP)]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
TimeLimit = Annotated[
    float | None, typer.Option(help="Search for this long, not for a fixed count of steps.")
]
ScenarioSettings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a constant of the generator."),
]
WorkerCount = Annotated[int | None, typer.Option(help="Processes; one for each core if absent.")]
RayAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use the running Ray cluster at HOST:PORT.")
]
CodeName = Annotated[
    str,
    typer.Option(
        metavar="MODULE:NAME|FILE.onnx", help="A dict of functions by task id, or a model."
    ),
]
InputsName = Annotated[
    str | None, typer.Option(metavar="MODULE:NAME", help="A dict of inputs by workflow id.")
]
DaskAddress = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A running Dask scheduler; local workers if absent."),
]
NodeTimeout = Annotated[float, typer.Option(help="A node that is silent for so long is lost.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Play finished cases again.")]


def split_pair(pair: str) -> tuple[str, str]:
    """The two sides of `KEY=VALUE`."""
    key, equals, text = pair.partition("=")
    if not equals:
        raise InputError(f"{short_repr(pair)} has no value; write KEY=VALUE")
    return key.strip(), text


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    """`key=value` pairs. A value is read as JSON where it can be, and as text otherwise."""
    return {key.replace("-", "_"): _value(text) for key, text in map(split_pair, pairs or ())}


def parse_lists(pairs: Iterable[str] | None) -> dict[str, list[Any]]:
    """`key=a,b,c` pairs, or `key=[a,b,c]`. A span stays in its own brackets: `[[1,2],[3,4]]`."""
    lists = {}
    for key, text in map(split_pair, pairs or ()):
        if (name := key.replace("-", "_")) in lists:
            raise InputError(f"{name}: is swept twice; give all its values at once, as A,B")
        values = next((x for x in map(_value, (text, f"[{text}]")) if isinstance(x, list)), None)
        lists[name] = [_value(x.strip()) for x in text.split(",")] if values is None else values
    return lists


def _value(text: str) -> Any:
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except (ValueError, RecursionError):
        return text


def refuse_reserved(settings: dict[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    """`settings` go to `function` as keywords, so none may be one of its own parameters."""
    for name, parameter in inspect.signature(function).parameters.items():
        if name in settings and parameter.kind != parameter.VAR_KEYWORD:
            raise InputError(f"{name}: is not for --set; see this command's --help")
    return settings


def refuse_overwriting(inputs: Iterable[Path], *outputs: Path | None) -> None:
    """Refuse an output that is also an input, or another output."""
    taken = {path.resolve() for path in inputs}
    for output in filter(None, outputs):
        if output.resolve() in taken:
            raise InputError(f"{output}: this command already uses that file; write to another")
        taken.add(output.resolve())
