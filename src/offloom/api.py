"""Load, generate, plan and check, for any problem."""

import functools
import logging
import os
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from offloom import catalog
from offloom.core.errors import (
    InputError,
    InvalidPlanError,
    prefix_errors,
    require_known,
    short_repr,
)
from offloom.core.io.files import PathLike, parse_json, read_bytes, read_json
from offloom.core.plan import Plan, Verdict
from offloom.core.problem import Method, Options, Problem
from offloom.core.schema import Instance
from offloom.core.search.start import PlanLike

InstanceLike = Instance | Mapping[str, Any] | PathLike
UserFunction = Callable[[Any, np.random.Generator], Plan | Mapping[str, Any]]
MethodLike = str | PathLike | UserFunction

_METHOD_STREAM = 2**32 - 1


def load(source: InstanceLike) -> Instance:
    """Read and validate an instance of any problem.

    Parameters
    ----------
    source
        The path of a JSON file, a dict of the same content, or an instance, which is returned as
        it is. The key `"problem"` picks the problem.

    Raises
    ------
    InputError
        Naming the file, the field and the fix.

    Examples
    --------
    >>> len(load("examples/dispatch/round.json").executors)
    2
    """
    if isinstance(source, Instance):
        return source
    if not isinstance(source, Mapping):
        content = read_bytes(_path(source, "an instance"))
        with prefix_errors(source):
            if (
                Path(source).suffix.lower() not in ("", ".json")
                and b"{" not in content[:256].lstrip()[:4]
            ):
                raise InputError(
                    "is not an instance, which is JSON; `offloom import` makes one from tables, "
                    "task graphs, tracks or channels"
                )
            return load(parse_json(content))
    if "problem" not in source:
        raise InputError(f"problem: is missing; add it, as one of {', '.join(catalog.names())}")
    problem = catalog.find(source["problem"])
    if "method" in source and "metrics" in source:
        raise InputError("is a plan; give the instance that it was made for")
    return problem.instance_type.parse(source)


def generate(problem: str, /, seed: int = 0, **options: Any) -> Instance:
    """Draw an instance from a problem's generator.

    Parameters
    ----------
    problem
        `"dispatch"`, `"workflow"`, `"ris"`, or one that another package adds.
    seed
        The same seed gives the same instance. 0 by default.
    options
        Constants of the generator, which each problem's page lists with their units.

    Raises
    ------
    InputError
        For an unknown problem or option, or a value out of range.

    Examples
    --------
    >>> len(generate("dispatch", seed=7, executors=20).executors)
    20
    """
    found = catalog.find(problem)
    return found.generate(Options.parse({"seed": seed}).seed, found.scenario_type.parse(options))


def methods(problem: str) -> dict[str, str]:
    """The names of a problem's methods, each with one line about it.

    Raises
    ------
    InputError
        For an unknown problem.

    Examples
    --------
    >>> methods("ris")["all-local"]
    'Nobody offloads.'
    """
    return {name: method.summary for name, method in catalog.find(problem).methods.items()}


def plan(instance: InstanceLike, method: MethodLike = "planner", **options: Any) -> Plan:
    """Decide for an instance.

    Parameters
    ----------
    instance
        An instance, its dict or its path.
    method
        A name from `methods`, `"planner"` by default; a training run's folder; or a function
        `f(instance, rng)` that returns a plan or a dict of decisions, also as `"module:function"`.
    options
        Every method takes `seed`, 0 by default, and `time_limit_s`, in seconds. Each problem's
        page lists further options.

    Returns
    -------
    Plan
        With its `metrics`. If no plan meets every hard deadline it is the best one found, and
        `missed_deadlines()` says who is late.

    Raises
    ------
    InputError
        For refused input.
    NoPlanError
        If the method finds no valid plan.

    Examples
    --------
    >>> plan("examples/workflow/classic.json", "heft").metrics["makespan_s"]
    80.0
    """
    instance = load(instance)
    problem = catalog.find(instance.problem)
    name, found = find_method(problem, method)
    result = run_method(problem, name, found, instance, found.options.parse(options))
    _announce(result.notices)
    return result


def run_method(
    problem: Problem, name: str, method: Method, instance: Instance, options: Options
) -> Plan:
    """Make a plan with a method that is found and options that are validated. Logs nothing."""
    result = method.solve(instance, options)
    if problem.amend:
        result = problem.amend(result, options)
    result.method = name
    if instance.migrated:
        result.notices += result.migration_notices()
    return result


def check(instance: InstanceLike, plan: PlanLike) -> Verdict:
    """Judge any plan by the problem's model, whatever the plan says of itself.

    Parameters
    ----------
    instance
        An instance, its dict or its path.
    plan
        A plan, its dict or the path of its JSON file. The decisions alone are enough.

    Returns
    -------
    Verdict
        The constraints broken, the hard deadlines missed, and the metrics recomputed.

    Raises
    ------
    InputError
        If either is malformed, or the plan names ids that the instance lacks.

    Examples
    --------
    >>> check("examples/dispatch/round.json", {"assignments": []}).ok
    True
    """
    instance = load(instance)
    try:
        scored = read_plan(instance, plan)
    except InvalidPlanError as error:
        return Verdict(error.violations, [], {})
    notices = scored.migration_notices() if instance.migrated else []
    _announce(notices)
    return Verdict(scored.violations(), scored.missed_deadlines(), scored.metrics, notices)


def _announce(notices: list[str]) -> None:
    for notice in notices:
        logging.getLogger(__name__).warning(notice)


def read_plan(instance: Instance, source: PlanLike) -> Plan:
    """Score a plan afresh, whatever it says of itself."""
    if isinstance(source, Plan):
        source = source.to_dict()
    if not isinstance(source, Mapping):
        if Path(_path(source, "a plan")).suffix.lower() == ".csv":
            raise InputError(f"{source}: is a plan's table; give the plan saved as JSON")
        document = read_json(source)
        with prefix_errors(source):
            return read_plan(instance, document)
    if source.get("problem", instance.problem) != instance.problem:
        raise InputError(
            f"problem: the plan is for {short_repr(source['problem'])} and the instance for "
            f"{short_repr(instance.problem)}; give a plan made for this instance"
        )
    return catalog.find(instance.problem).plan_type.read(instance, source)


def find_method(problem: Problem, method: MethodLike) -> tuple[str, Method]:
    """A method, and the name that its plans carry."""
    if callable(method):
        name = getattr(method, "__name__", type(method).__name__)
        solve = functools.partial(_run_function, method)
        return name, Method("A user's function.", solve, problem.options_type)
    if isinstance(method, str) and method.lower() in problem.methods:
        if os.access(f"{method}/policy.json", os.F_OK):
            raise InputError(
                f"method: {short_repr(method)} is both a built-in method and a run in this folder; "
                f"write ./{method} for the run, or rename its folder"
            )
        return method.lower(), problem.methods[method.lower()]
    name = os.fspath(_path(method, "a method"))
    if problem.load_policy and os.path.isdir(name):  # noqa: PTH112 (false for any odd name)
        return name, problem.load_policy(Path(name))
    if name.lower().endswith(".onnx"):
        raise InputError(
            f"method: {short_repr(name)} is a model's file; give the folder of "
            "its training run, which also holds policy.json"
        )
    if ":" not in name:
        if "," in name:
            raise InputError(f"method: {short_repr(name)} is a list; give each name by itself")
        require_known(name, problem.methods, "method")
    return name, find_method(problem, import_function(name, "method"))[1]


def import_function(name: str, field: str) -> Callable[..., Any]:
    """The function named `module:function`. `field` names the option in a refusal."""
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{field}: {short_repr(name)} cannot be imported ({error}); write module:function"
        ) from None
    if not callable(function):
        raise InputError(f"{field}: {short_repr(name)} is not a function; name one")
    return function


def _run_function(function: UserFunction, instance: Instance, options: Options) -> Plan:
    # A stream of its own, or it would repeat the draws that made the instance of the same seed.
    answer = function(instance, np.random.default_rng([options.seed, _METHOD_STREAM]))
    if not isinstance(answer, Plan | Mapping):
        raise InputError(
            f"method: returned {short_repr(answer)}; return a plan or a dict of decisions"
        )
    with prefix_errors("the method's plan"):
        scored = read_plan(instance, answer)
    if violations := scored.violations():
        raise InvalidPlanError(violations)
    return scored


def _path(source: object, wanted: str) -> PathLike:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{short_repr(source)} is not {wanted}, nor the path of one")
    return source
