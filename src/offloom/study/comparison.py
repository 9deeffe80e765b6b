"""Run methods on identical cases."""

import numbers
import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import pandas as pd
from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.progress import track

from offloom import api, catalog
from offloom.core.errors import InputError, MissingExtraError, OffloomError, naming, shown
from offloom.core.limits import MAX_CASES, MAX_SEED
from offloom.core.plan import Plan
from offloom.core.problem import Case, Method, Options, Problem
from offloom.core.schema import Instance, Schema, whole
from offloom.study.cases import generated_cases, given_cases
from offloom.study.results import Comparison

MetricFunction = Callable[[Any, Plan], float]

_DEFAULT_CASES = 60
_CASES_FOR_A_MEDIAN = 3
_OWN_COLUMNS = ("method", "case", "seed", "decision_ms", "error", "cases", "failed")


class _Extent(Schema):
    cases: Annotated[int, *whole(1, MAX_CASES)]
    seed: Annotated[int, *whole(0, MAX_SEED - MAX_CASES)]


@dataclass(frozen=True)
class _Entrant:
    name: str
    method: Method
    options: Options


def compare(
    source: api.InstanceLike | Sequence[api.InstanceLike],
    /,
    methods: Sequence[api.MethodLike] | None = None,
    *,
    cases: int | None = None,
    seed: int = 0,
    method_options: Mapping[str, Any] | None = None,
    metrics: Mapping[str, MetricFunction] | None = None,
    progress: bool = False,
    **scenario: Any,
) -> Comparison:
    """Run `methods`, by default the planner and the baselines, on identical cases.

    `source` is a problem's name, or your own instances. Generated case `n` has the seed
    `seed + n`; further keywords are options of the generator, or `scenario=f(seed)` replaces it.
    `method_options` go to every method. `metrics` adds columns, each `f(instance, plan)`,
    averaged over a case's decisions. A method that raises, or returns an invalid plan, is
    recorded as failed on that case.
    """
    if isinstance(source, str) and source in catalog.PROBLEMS:
        name, case_of = source, generated_cases(source, scenario)
        extent = _Extent.parse({"cases": _DEFAULT_CASES if cases is None else cases, "seed": seed})
    else:
        given = given_cases(_listed(source))
        if unused := [*scenario, *(["cases"] if cases is not None else [])]:
            raise InputError(f"{unused[0]}: is for generated cases; leave it out with instances")
        name, case_of = given[0].instance.problem, lambda case_seed: given[case_seed - extent.seed]
        extent = _Extent.parse({"cases": len(given), "seed": seed})
    problem = catalog.find(name)
    entrants = _entrants(problem, methods, method_options or {})
    if extent.cases < _CASES_FOR_A_MEDIAN:
        _load_kernels(problem, entrants)
    rows: list[dict[str, Any]] = []
    measured: dict[str, None] = {}
    console = Console(stderr=True)
    hidden = not (progress and console.is_terminal)
    for number in track(
        range(extent.cases), "Comparing", console=console, transient=True, disable=hidden
    ):
        case_seed = extent.seed + number
        case = case_of(case_seed)
        for entrant in entrants:
            scores, outcome = _play(problem, entrant, case, case_seed, metrics or {})
            identity = {"method": entrant.name, "case": number, "seed": case_seed, **case.labels}
            rows.append(identity | scores | outcome)
            measured.update(dict.fromkeys(scores))
    frame = pd.DataFrame(rows)
    last = [*measured, "decision_ms", "error"]
    settings = {
        **extent.model_dump(),
        "scenario": _described(scenario),
        "method_options": _described(method_options or {}),
    }
    return Comparison(
        name,
        frame[[*(column for column in frame if column not in last), *last]],
        list(measured),
        [metric for metric in (*problem.headline, *(metrics or {})) if metric in measured],
        settings,
    )


def _listed(given: Any) -> list[Any]:
    single = isinstance(given, str | os.PathLike | Mapping | Instance) or callable(given)
    return [given] if single else list(given)


def _described(options: Mapping[str, Any]) -> dict[str, Any]:
    return to_jsonable_python(
        options, fallback=lambda value: getattr(value, "__name__", None) or str(value)
    )


def _entrants(
    problem: Problem, methods: Sequence[api.MethodLike] | None, options: Mapping[str, Any]
) -> list[_Entrant]:
    entrants: dict[str, _Entrant] = {}
    for choice in _listed(methods or ("planner", *problem.baselines)):
        name, method = api.find_method(problem, choice)
        if name in entrants:
            raise InputError(f"methods: {shown(name)} appears twice; give each its own name")
        with naming(f"method {name}"):
            entrants[name] = _Entrant(name, method, method.options.parse(options))
    return list(entrants.values())


def _load_kernels(problem: Problem, entrants: Sequence[_Entrant]) -> None:
    """Keep the first call's loading out of the decision times of quick built-in methods."""
    example = problem.example()
    for entrant in entrants:
        if entrant.name in ("planner", *problem.baselines):
            api.plan(example, entrant.name)


def _play(
    problem: Problem,
    entrant: _Entrant,
    case: Case,
    seed: int,
    metrics: Mapping[str, MetricFunction],
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A method's scores on a case, and how long it took or why it failed."""
    options = entrant.options.model_copy(update={"seed": entrant.options.seed + seed})
    plans: list[Plan] = []
    seconds: list[float] = []

    def decide(instance: Instance) -> Plan:
        instance.arrays  # noqa: B018 (packed first, so that no one method pays for it)
        start = time.perf_counter()
        plans.append(api.run_method(problem, entrant.name, entrant.method, instance, options))
        seconds.append(time.perf_counter() - start)
        return plans[-1]

    try:
        earned = case.play(decide)
    except MissingExtraError:
        raise
    except Exception as error:  # A user's function may raise anything.
        kind = "" if isinstance(error, OffloomError) else f"{type(error).__name__}: "
        return {}, {"decision_ms": None, "error": f"{kind}{error}"}
    scores: dict[str, Any] = {k: v for k, v in earned.items() if isinstance(v, numbers.Real)}
    for name, measure in metrics.items():
        if name in (*earned, *case.labels, *_OWN_COLUMNS):
            raise InputError(f"metrics: {shown(name)} is a column already; give it another name")
        scores[name] = statistics.fmean(measure(plan.instance, plan) for plan in plans)
    return scores, {"decision_ms": 1e3 * statistics.median(seconds), "error": None}
