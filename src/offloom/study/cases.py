"""The cases that a comparison runs on: generated ones, or a user's instances."""

import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python

from offloom import api, catalog
from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.io.files import PathLike
from offloom.core.plan import Plan
from offloom.core.problem import Case
from offloom.core.schema import Instance, Schema

MAX_POINTS = 10_000


@dataclass(frozen=True)
class InstanceCase:
    """A case that is one decision."""

    instance: Instance
    labels: Mapping[str, Any] = field(default_factory=dict)

    def play(self, decide: Callable[[Instance], Plan]) -> Mapping[str, Any]:
        return decide(self.instance).metrics


@dataclass(frozen=True)
class Generator:
    """Draws a case from a seed, by the problem's generator or a user's function."""

    problem: str
    scenario: Schema | Callable[..., api.InstanceLike]
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, seed: int) -> Case:
        if not isinstance(self.scenario, Schema):
            drawn = api.load(self.scenario(seed, **self.keywords))
            return InstanceCase(_of_problem(self.problem, drawn, "scenario"))
        problem = catalog.find(self.problem)
        drawn_case = problem.draw_case and problem.draw_case(seed, self.scenario)
        return drawn_case or InstanceCase(problem.generate(seed, self.scenario))


@dataclass(frozen=True)
class Point:
    """One setting of a sweep."""

    labels: Mapping[str, Any]
    generator: Generator | None
    """None where the user gives the instances."""


def sweep_points(
    problem: str, options: Mapping[str, Any], sweep: Mapping[str, Sequence[Any]]
) -> list[Point]:
    """Every combination of the swept values, on top of `options`."""
    axes = {name: _values(name, values, options) for name, values in sweep.items()}
    if math.prod(map(len, axes.values())) > MAX_POINTS:
        raise InputError(f"sweep: has more than {MAX_POINTS:,} combinations; give fewer values")
    points = []
    for values in itertools.product(*axes.values()):
        swept = dict(zip(axes, values, strict=True))
        labels = {name: _label(value) for name, value in swept.items()}
        points.append(Point(labels, _generator(problem, options, swept)))
    return points


def _values(name: str, given: Any, options: Mapping[str, Any]) -> list[Any]:
    with prefix_errors(f"sweep.{name}"):
        if name in options:
            raise InputError("is also given one fixed value; keep one of the two")
        listed = not isinstance(given, str | Mapping) and hasattr(given, "__iter__")
        values = list(itertools.islice(given, MAX_POINTS + 1)) if listed else []
        if not values:
            raise InputError(f"{short_repr(given)} is not allowed; give a list of values")
        values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
        if len(set(map(_label, values))) < len(values):
            raise InputError("holds a value twice; give each once")
    return values


def _label(value: Any) -> Any:
    if isinstance(value, int | float | str):
        return value
    plain = described(value)
    return plain if isinstance(plain, str) else json.dumps(plain)


def described(value: Any) -> Any:
    """JSON data, with a function as its name."""
    return to_jsonable_python(
        value, fallback=lambda part: getattr(part, "__name__", None) or str(part)
    )


def _generator(problem: str, options: Mapping[str, Any], swept: Mapping[str, Any]) -> Generator:
    if callable(function := options.get("scenario")):
        if len(options) > 1:
            raise InputError("scenario: a function replaces the generator; give no other options")
        return Generator(problem, function, swept)
    return Generator(problem, catalog.find(problem).scenario_type.parse({**options, **swept}))


def given_cases(sources: Sequence[api.InstanceLike]) -> list[InstanceCase]:
    """Load a user's instances as cases. Raises `InputError` unless all are of one problem."""
    if not sources:
        raise InputError("there is nothing to compare on; give a problem's name or instances")
    cases = [
        InstanceCase(api.load(source), {"file": str(source)} if _is_path(source) else {})
        for source in sources
    ]
    for number, case in enumerate(cases):
        where = case.labels.get("file", f"instance {number}")
        _of_problem(cases[0].instance.problem, case.instance, where)
    return cases


def _is_path(source: object) -> bool:
    return not isinstance(source, Instance | Mapping)


def _of_problem(name: str, instance: Instance, where: PathLike) -> Instance:
    if instance.problem != name:
        raise InputError(
            f"{where}: is a {instance.problem} instance among {name} ones; "
            "compare one problem at a time"
        )
    return instance
