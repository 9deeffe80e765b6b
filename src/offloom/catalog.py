"""Finding problems by name: offloom's own, and those that other packages add.

Nothing here imports a problem until it is asked for.
"""

from __future__ import annotations

import functools
import pkgutil
from typing import TYPE_CHECKING, get_args

from offloom.core.errors import InputError, require_known, short_repr

if TYPE_CHECKING:
    from offloom.core.problem import Problem

ENTRY_POINT_GROUP = "offloom.problems"
BUILT_IN = {
    "dispatch": "offloom.dispatch.problem:PROBLEM",
    "workflow": "offloom.workflow.problem:PROBLEM",
    "ris": "offloom.ris.problem:PROBLEM",
}


@functools.cache
def _plugins() -> dict[str, list[str]]:
    """For each name that installed packages add, the objects that claim it."""
    from importlib.metadata import entry_points

    claims: dict[str, list[str]] = {}
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        claims.setdefault(point.name, []).append(point.value)
    return claims


def names() -> list[str]:
    """Every problem's name, offloom's own first."""
    return list(BUILT_IN | _plugins())


def location(name: str) -> str:
    """Where a problem is defined, as `module:attribute`. Raises `InputError` for an unknown one."""
    if (
        isinstance(name, str) and name in BUILT_IN
    ):  # Looking for plugins takes tens of milliseconds.
        return BUILT_IN[name]
    require_known(name, names(), "problem")
    first, *others = _plugins()[name]
    if others:
        raise InputError(
            f"problem: {short_repr(name)} is both {first} and {others[0]}; "
            "uninstall one of their packages"
        )
    return first


def find(name: str) -> Problem:
    """The problem of this name. Raises `InputError` if there is none, or it cannot be loaded."""
    return _load(name, location(name))


@functools.cache
def _load(name: str, where: str) -> Problem:
    from offloom.core.problem import Problem

    try:
        problem = pkgutil.resolve_name(where)
    except (ImportError, AttributeError, ValueError) as error:
        if name in BUILT_IN:
            raise
        fault = f"cannot be imported ({error})"
    else:
        if not isinstance(problem, Problem):
            fault = "is not an offloom.core.problem.Problem"
        elif get_args(problem.instance_type.model_fields["problem"].annotation) != (name,):
            fault = f"has instances whose field `problem` is not Literal[{short_repr(name)}]"
        elif "planner" not in problem.methods:
            fault = "has no method called planner"
        else:
            return problem
    raise InputError(
        f"problem: {short_repr(name)} is {where}, which {fault}; mend or uninstall its package"
    )


def register_environments() -> None:
    """Make `offloom/Dispatch-v0` and `offloom/Ris-v0` known to Gymnasium."""
    import gymnasium

    for name in ("Dispatch", "Ris"):  # Named as text, so that no problem is imported yet.
        module = f"offloom.{name.lower()}.env.single_agent"
        gymnasium.register(
            f"offloom/{name}-v0",
            entry_point=f"{module}:{name}Env",
            vector_entry_point=f"{module}:{name}VectorEnv",
        )
