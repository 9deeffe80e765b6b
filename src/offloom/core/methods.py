"""Finding a method by its name, folder or function, running it, and scoring what it returns."""

import functools
import logging
import os
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from offloom.core.errors import (
    InputError,
    InvalidPlanError,
    prefix_errors,
    require_known,
    short_repr,
)
from offloom.core.io.files import PathLike, read_json
from offloom.core.plan import Plan
from offloom.core.problem import Method, Options, Problem
from offloom.core.schema import Instance
from offloom.core.search.start import PlanLike

UserFunction = Callable[[Any, np.random.Generator], Plan | Mapping[str, Any]]
MethodLike = str | PathLike | UserFunction

_METHOD_STREAM = 2**32 - 1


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


def announce(notices: list[str]) -> None:
    """Log a plan's notices as warnings."""
    for notice in notices:
        logging.getLogger("offloom.api").warning(notice)


def read_plan(plan_type: type[Plan], instance: Instance, source: PlanLike) -> Plan:
    """Score a plan afresh, whatever it says of itself."""
    if isinstance(source, Plan):
        source = source.to_dict()
    if not isinstance(source, Mapping):
        if Path(require_path(source, "a plan")).suffix.lower() == ".csv":
            raise InputError(f"{source}: is a plan's table; give the plan saved as JSON")
        document = read_json(source)
        with prefix_errors(source):
            return read_plan(plan_type, instance, document)
    if source.get("problem", instance.problem) != instance.problem:
        raise InputError(
            f"problem: the plan is for {short_repr(source['problem'])} and the instance for "
            f"{short_repr(instance.problem)}; give a plan made for this instance"
        )
    plan = plan_type.read(instance, source)
    plan.method = source.get("method", plan.method)
    return plan


def find_method(problem: Problem, method: MethodLike) -> tuple[str, Method]:
    """A method, and the name that its plans carry."""
    if callable(method):
        name = getattr(method, "__name__", type(method).__name__)
        solve = functools.partial(_run_function, problem.plan_type, method)
        return name, Method("A user's function.", solve, problem.options_type)
    if isinstance(method, str) and method.lower() in problem.methods:
        if os.access(f"{method}/policy.json", os.F_OK):
            raise InputError(
                f"method: {short_repr(method)} is both a built-in method and a run in this folder; "
                f"write ./{method} for the run, or rename its folder"
            )
        return method.lower(), problem.methods[method.lower()]
    name = os.fspath(require_path(method, "a method"))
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


def import_named(name: str, field: str, form: str) -> Any:
    """What `module:attribute` names. A refusal gives the `field`, and the `form` to write."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{field}: {short_repr(name)} cannot be imported ({error}); write {form}"
        ) from None


def import_function(name: str, field: str) -> Callable[..., Any]:
    """The function named `module:function`. `field` names the option in a refusal."""
    function = import_named(name, field, "module:function")
    if not callable(function):
        raise InputError(f"{field}: {short_repr(name)} is not a function; name one")
    return function


def _run_function(
    plan_type: type[Plan], function: UserFunction, instance: Instance, options: Options
) -> Plan:
    # A stream of its own, or it would repeat the draws that made the instance of the same seed.
    answer = function(instance, np.random.default_rng([options.seed, _METHOD_STREAM]))
    if not isinstance(answer, Plan | Mapping):
        raise InputError(
            f"method: returned {short_repr(answer)}; return a plan or a dict of decisions"
        )
    with prefix_errors("the method's plan"):
        scored = read_plan(plan_type, instance, answer)
    if violations := scored.violations():
        raise InvalidPlanError(violations)
    return scored


def require_path(source: object, wanted: str) -> PathLike:
    """The path, or an `InputError` which says that `wanted` or its path was expected."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{short_repr(source)} is not {wanted}, nor the path of one")
    return source
