"""What a problem gives its callers: methods, a generator and cases to compare on."""

import functools
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from offloom.core.plan import Plan
from offloom.core.schema import Instance, PlanFile, Positive, Schema, Seed

WarmUpPlan = tuple[Instance, str, dict[str, Any]]
"""An instance, a method's name and its options."""


class Options(Schema):
    """What every method accepts. A method with settings of its own extends this."""

    seed: Seed = 0
    time_limit_s: Positive | None = None


@dataclass(frozen=True)
class Method:
    """One way to make a plan: a line that describes it, its function, and its options' schema."""

    summary: str
    solve: Callable[[Any, Any], Plan]
    """`solve(instance, options)`. It raises `NoPlanError` if it finds no valid plan."""
    options: type[Options] = Options
    learned: bool = False


class Case(Protocol):
    """One row of a comparison: a single instance, or a run of instances that decisions shape."""

    @property
    def labels(self) -> Mapping[str, Any]:
        """Columns that describe the case, such as its scenario."""

    def play(self, decide: Callable[[Instance], Plan]) -> Mapping[str, Any]:
        """The metrics that `decide` earns. Every call meets the same luck."""


@dataclass(frozen=True)
class Problem:
    """All that the commands, studies and the service know of a problem.

    A package adds one through the entry point group `offloom.problems`; see `docs/plugins.md`.
    """

    summary: str
    """One sentence that says what is decided."""
    instance_type: type[Instance]
    plan_type: type[Plan]
    plan_file_type: type[PlanFile]
    """The schema of a stored plan, which the service publishes."""
    scenario_type: type[Schema]
    """The generator's options: every constant, by name."""
    generate: Callable[[int, Any], Instance]
    """`generate(seed, scenario)`."""
    example: Callable[[], Instance]
    """The instance that `offloom demo` plans."""
    methods: Mapping[str, Method]
    baselines: tuple[str, ...]
    """The quick methods that `demo` and `compare` set beside the planner."""
    headline: tuple[str, ...]
    """The metrics that summary tables show, of plans and of cases, the objective first."""
    maximises: bool
    """Whether more of the objective is better."""
    options_type: type[Options] = Options
    """The options that all of this problem's methods take, a user's function too."""
    amend: Callable[[Any, Any], Plan] | None = None
    """`amend(plan, options)` applies those options to whatever a method returns."""
    draw_case: Callable[[int, Any], Case | None] | None = None
    """`draw_case(seed, scenario)`; `None` where the case is just the generated instance."""
    simulate: Callable[..., Plan] | None = None
    """`simulate(instance, method, seed, **options)`, behind `offloom simulate`."""
    load_policy: Callable[[Path], Method] | None = None
    """The method that a training run's folder holds."""
    load_importer: Callable[[], Callable[..., Instance]] | None = None
    """Imports and gives the function behind `offloom import`, whose parameters Typer reads."""
    load_recipes: Callable[[], Mapping[str, Any]] = dict
    """Imports and gives a `learn.recipe.Recipe` for each method that `offloom train` trains."""
    warm_up_plans: Callable[[Iterable[str]], Iterable[WarmUpPlan]] | None = None
    """Given the methods' names: plans that between them reach every kernel, which a server makes
    before it answers. Without this, it plans the example by each method.
    """


def deferred(name: str) -> Callable[[], Any]:
    """A function that imports and gives `module:attribute`, for parts that are slow to import."""
    return functools.partial(pkgutil.resolve_name, name)
