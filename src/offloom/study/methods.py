"""The methods of a comparison: their names, their options and their training runs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from offloom import api
from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.methods import UserFunction
from offloom.core.problem import Method, Options, Problem
from offloom.core.schema import Instance, Name, Schema


@dataclass(frozen=True)
class Entry:
    """A method with options of its own, as a value of `compare`'s `methods`.

    Parameters
    ----------
    method
        A built-in name, a training run's folder or a function; or a list of the training runs of
        one method, a seed each, which then share a row.
    options
        The method's options, which win over `compare`'s `method_options`. None by default.

    Examples
    --------
    >>> import offloom
    >>> methods = {"small": offloom.Entry("mo", {"budget": 3})}
    >>> offloom.compare("dispatch", methods, cases=2, workers=1).methods
    ['small']
    """

    method: api.MethodLike | Sequence[api.MethodLike]
    options: Mapping[str, Any] = field(default_factory=dict)


Choice = api.MethodLike | Sequence[api.MethodLike] | Entry
Methods = Sequence[api.MethodLike] | Mapping[str, Choice]


class _Named(Schema):
    name: Name


@dataclass(frozen=True)
class ComparedMethod:
    """One method of a comparison, or one training run of it, ready to be called."""

    name: str
    run: int
    method: Method | str
    """A built-in one travels as its name."""
    options: Options
    source: str
    """What the user gave."""
    function: UserFunction | str | None
    """If it is neither built in nor a training run: the function, or its `module:function`."""


def listed(given: Any) -> list[Any]:
    """`given` as a list, where a single method, path or instance becomes a list of one."""
    single = isinstance(given, str | os.PathLike | Mapping | Instance) or callable(given)
    return [given] if single else list(given)


def resolve_methods(
    problem: Problem, methods: Methods | None, options: Mapping[str, Any]
) -> list[ComparedMethod]:
    """Find what `methods` names, and validate the options of each, on top of `options`."""
    choices = methods or ("planner", *problem.baselines)
    if not isinstance(choices, Mapping):
        choices = _by_name(problem, listed(choices))
    resolved = []
    for name, choice in choices.items():
        with prefix_errors("methods"):
            _Named.parse({"name": name})
        entry = choice if isinstance(choice, Entry) else Entry(choice)
        chosen = listed(entry.method)
        runs = [api.find_method(problem, run) for run in chosen]
        with prefix_errors(f"method {name}"):
            _require_distinct(chosen)
            if len(runs) > 1 and any(source in problem.methods for source, _ in runs):
                raise InputError("joins built-in methods; give one name to training runs alone")
            resolved += [
                ComparedMethod(
                    name,
                    run,
                    source if problem.methods.get(source) is method else method,
                    method.options.parse({**options, **entry.options}),
                    source,
                    given if callable(given) else _import_path(problem, source, method),
                )
                for run, (given, (source, method)) in enumerate(zip(chosen, runs, strict=True))
            ]
    return resolved


def _import_path(problem: Problem, source: str, method: Method) -> str | None:
    return None if method.learned or problem.methods.get(source) is method else source


def _by_name(problem: Problem, choices: Sequence[api.MethodLike]) -> dict[str, Choice]:
    named: dict[str, Choice] = {}
    for choice in choices:
        name = api.find_method(problem, choice)[0]
        if name in named:
            raise InputError(f"methods: {short_repr(name)} appears twice; give each its own name")
        named[name] = choice
    return named


def _require_distinct(runs: Sequence[api.MethodLike]) -> None:
    """A run that counted twice would make the interval too narrow."""
    distinct = {id(run) if callable(run) else Path(run).resolve() for run in runs}
    if not runs or len(distinct) < len(runs):
        raise InputError("must list its training runs, each once")
