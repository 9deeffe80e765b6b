"""All that a request may name: built-in methods, the operator's runs, and plain options."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from offloom import catalog
from offloom.core.errors import InputError, prefix_errors, require_known, short_repr
from offloom.core.io.files import read_json
from offloom.core.problem import Method, Options

AllowedMethods = Mapping[str, Mapping[str, Method]]
"""Methods by problem and name. Requests look here, never in `api.find_method`, which reads paths
and imports modules."""

_PLAIN_TYPES = {"boolean", "integer", "number", "null"}


def load_allowed_methods(runs: Mapping[str, str]) -> AllowedMethods:
    """Every problem's built-in methods, and the training runs in the folders `runs`, by name."""
    allowed = {problem: dict(catalog.find(problem).methods) for problem in catalog.names()}
    for name, folder in runs.items():
        problem, method = _load_run(Path(folder))
        if name in allowed[problem]:
            raise InputError(
                f"--run: {short_repr(name)} is a built-in method of {problem}; "
                f"name the run otherwise, as in --run my-{name}={folder}"
            )
        allowed[problem][name] = method
    return allowed


def _load_run(folder: Path) -> tuple[str, Method]:
    from offloom.core.policy import MANIFEST  # Loads ONNX Runtime.

    if not (folder / MANIFEST).is_file():
        raise InputError(f"--run: {folder} holds no {MANIFEST}; name the folder of a finished run")
    problem = read_json(folder / MANIFEST).get("problem", "")
    loaders = {name: load for name in catalog.names() if (load := catalog.find(name).load_policy)}
    with prefix_errors(folder / MANIFEST):
        require_known(problem, loaders, "problem")
    return problem, loaders[problem](folder)


def find_allowed(allowed: AllowedMethods, problem: str, name: str) -> tuple[str, Method]:
    """The allowed method of this name, in any letter case, with its name as listed."""
    if name.lower() not in allowed[problem]:
        require_known(name, allowed[problem], "method")
    return name.lower(), allowed[problem][name.lower()]


@functools.cache
def served_options(options: type[Options]) -> dict[str, dict[str, Any]]:
    """The JSON Schema of each option that is a number, a flag or a choice, and so never a path."""
    served = {}
    for name, schema in options.model_json_schema()["properties"].items():
        branches = schema.get("anyOf", [schema])
        if all("enum" in each or each.get("type") in _PLAIN_TYPES for each in branches):
            served[name] = next(each for each in branches if each.get("type") != "null")
    return served


def takes_start(method: Method) -> bool:
    """Whether the method can begin from an earlier plan."""
    return "start" in method.options.model_fields and "start" not in served_options(method.options)


def read_options(
    method: Method, query: Mapping[str, Any], start: dict[str, Any] | None = None
) -> Options:
    """Validate the query's options and the body's earlier plan. Neither can name a file."""
    served = served_options(method.options)
    for name in query:
        if name == "start" and takes_start(method):
            raise InputError(
                'start: is not taken in the query; send {"instance": {...}, "start": {...}}'
            )
        if name not in served and name in method.options.model_fields:
            raise InputError(
                f"{name}: is not taken over HTTP; leave it out, or use Python or the command line"
            )
    if start is None:
        return method.options.parse(query)
    if not takes_start(method):
        raise InputError(
            "start: this method takes no earlier plan; leave it out, or see /v1/methods for those "
            "that do"
        )
    return method.options.parse({**query, "start": start})


def describe(allowed: AllowedMethods) -> dict[str, dict[str, dict[str, Any]]]:
    """The answer to `/v1/methods`: each method's summary, and what a request may give it."""
    return {
        problem: {
            name: {
                "summary": method.summary,
                "options": list(served_options(method.options)),
                "takes_start": takes_start(method),
            }
            for name, method in methods.items()
        }
        for problem, methods in allowed.items()
    }
