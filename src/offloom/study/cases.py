"""The cases that a comparison runs on: generated ones, or a user's instances."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from offloom import api, catalog
from offloom.core.errors import InputError
from offloom.core.files import PathLike
from offloom.core.plan import Plan
from offloom.core.problem import Case
from offloom.core.schema import Instance


@dataclass(frozen=True)
class InstanceCase:
    """A case that is one decision."""

    instance: Instance
    labels: Mapping[str, Any] = field(default_factory=dict)

    def play(self, decide: Callable[[Instance], Plan]) -> Mapping[str, Any]:
        return decide(self.instance).metrics


def generated_cases(name: str, options: Mapping[str, Any]) -> Callable[[int], Case]:
    """A function from a seed to a case."""
    problem = catalog.find(name)
    if callable(function := options.get("scenario")):
        if len(options) > 1:
            raise InputError("scenario: a function replaces the generator; give no other options")
        return lambda seed: InstanceCase(_of_problem(name, api.load(function(seed)), "scenario"))
    scenario = problem.scenario_type.parse(options)
    if draw_case := problem.draw_case:
        return lambda seed: draw_case(seed, scenario)
    return lambda seed: InstanceCase(problem.generate(seed, scenario))


def given_cases(sources: Sequence[api.InstanceLike]) -> list[InstanceCase]:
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
