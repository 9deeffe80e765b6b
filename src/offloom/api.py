"""Load, generate, plan and check, for any problem."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from offloom import catalog
from offloom.core.errors import (
    InputError,
    InvalidPlanError,
    prefix_errors,
)
from offloom.core.io.files import PathLike, parse_json, read_bytes
from offloom.core.methods import (
    MethodLike,
    announce,
    find_method,
    read_plan,
    require_path,
    run_method,
)
from offloom.core.plan import Plan, Verdict
from offloom.core.problem import Options
from offloom.core.schema import Instance
from offloom.core.search.start import PlanLike

InstanceLike = Instance | Mapping[str, Any] | PathLike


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
        content = read_bytes(require_path(source, "an instance"))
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
    announce(result.notices)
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
        scored = read_plan(catalog.find(instance.problem).plan_type, instance, plan)
    except InvalidPlanError as error:
        return Verdict(error.violations, [], {})
    notices = scored.migration_notices() if instance.migrated else []
    announce(notices)
    return Verdict(scored.violations(), scored.missed_deadlines(), scored.metrics, notices)
