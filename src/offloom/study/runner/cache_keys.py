"""What a method's cases depend on, and whether offloom knows all of it."""

import functools
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from offloom import catalog
from offloom.core.digests import digest
from offloom.core.io.files import read_bytes
from offloom.core.learned import shipped_folder
from offloom.core.methods import run_method
from offloom.core.plan import Plan
from offloom.core.schema import Schema
from offloom.core.sources import source_digests
from offloom.study.cases import InstanceCase, described
from offloom.study.methods import ComparedMethod
from offloom.study.runner.trials import ComparisonSpec, scoring_digest

_LIBRARIES = ("numpy", "numba", "scipy", "onnxruntime", "pyscipopt", "cvxpy", "torch")


class CacheKey(NamedTuple):
    """Names the finished cases of one method at one point of a sweep."""

    digest: str
    complete: bool
    """False where a user's function or a time limit has a part in the result."""


@functools.cache
def library_versions() -> dict[str, str]:
    """Of Python, and of the installed libraries that compute results."""
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def cache_keys_of(spec: ComparisonSpec) -> Iterator[tuple[tuple[int, int], CacheKey]]:
    """Each point and method, by number, with its key."""
    code = functools.cache(source_digests)

    def key(*values: Any) -> CacheKey:
        unknown: list[Any] = []
        return CacheKey(digest(_as_data(values, unknown, code)), not unknown)

    common = key(spec.problem, scoring_digest(spec.problem), library_versions(), spec.metrics)
    drawn = [x.generator and (x.generator.scenario, x.generator.keywords) for x in spec.points]
    of_points = [*map(key, drawn)]
    built_in = spec.problem in catalog.BUILT_IN  # Another package may depend on anything.
    for m, compared in enumerate(spec.methods):
        own = key(_method(spec.problem, compared), compared.options)
        by_name = isinstance(compared.function, str)
        known = built_in and own.complete and not by_name and compared.options.time_limit_s is None
        # Two functions may look alike, as lambdas do, so their rows' names tell them apart.
        name = None if known else (compared.name, compared.run)
        for p, point in enumerate(of_points):
            complete = known and common.complete and point.complete
            yield (p, m), CacheKey(digest([common, point, own, name]), complete)


def case_key(seed: int, given: InstanceCase | None) -> str:
    """Names one case among those of a `CacheKey`."""
    if given is None:
        return str(seed)
    return f"{seed} {digest([given.labels, given.instance.migrated, given.instance.to_dict()])}"


def _method(problem: str, compared: ComparedMethod) -> Any:
    if compared.function is not None:
        return compared.function
    if not isinstance(compared.method, str):
        return _policy(Path(compared.source))
    learned = problem in catalog.BUILT_IN and catalog.find(problem).methods[compared.method].learned
    return compared.method, learned and _policy(shipped_folder(problem, compared.method))


def _policy(folder: Path) -> str:
    """The manifest holds the checksum of the weights, which loading verifies."""
    return digest(read_bytes(folder / "policy.json"))


def _as_data(value: Any, unknown: list[Any], code: Any) -> Any:
    """`value` as plain data. Whatever can only be named is added to `unknown`."""

    def as_data(part: Any) -> Any:
        return _as_data(part, unknown, code)

    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [*map(as_data, value)]
    if isinstance(value, Mapping):
        return {name: as_data(part) for name, part in value.items()}
    if isinstance(value, Schema):
        return {name: as_data(_content(part)) for name, part in value}
    if isinstance(value, Plan):
        return value.decisions()
    if isinstance(value, functools.partial):
        return as_data([value.func, value.args, value.keywords])
    if _is_offloom_function(value):
        return value.__module__, value.__name__, code(value.__module__)
    unknown.append(value)
    if callable(value):
        named = value if hasattr(value, "__qualname__") else type(value)
        return getattr(named, "__module__", None), named.__qualname__
    return described(value)


def _content(option: Any) -> Any:
    """An option that names a file, as `start` may, stands for what the file holds."""
    if isinstance(option, str | os.PathLike) and os.path.isfile(option):  # noqa: PTH113
        return digest(read_bytes(option))
    return option


def _is_offloom_function(value: Any) -> bool:
    """Whether this is a function of offloom's own experiments, whose source says all."""
    return (
        isinstance(value, FunctionType)
        and str(value.__module__).startswith("offloom.")
        and value.__module__ != run_method.__module__
        and value.__globals__.get(value.__name__) is value
    )
