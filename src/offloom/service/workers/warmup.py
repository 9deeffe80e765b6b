"""Compile or load every kernel and policy, so that no request waits for one."""

import json
from collections.abc import Iterable
from contextlib import suppress

from offloom import api, catalog
from offloom.core.errors import MissingExtraError, NoPlanError
from offloom.core.problem import WarmUpPlan
from offloom.service.allowed_methods import AllowedMethods, find_allowed


def warm_up(allowed: AllowedMethods) -> None:
    """Plan and check small instances of each problem, with its built-in methods."""
    for problem in allowed:
        found = catalog.find(problem)
        example = found.example()
        plans: Iterable[WarmUpPlan] = ((example, name, {}) for name in found.methods)
        if found.warm_up_plans:
            plans = found.warm_up_plans(found.methods)
        documents = [(sample.to_dict(), name, options) for sample, name, options in plans]
        # A file of version 1 has kernels of its own, for its notices. Not every instance gets any.
        for sample in (example.to_dict(), documents[0][0]):
            documents.append((sample | {"version": 1}, "planner", {}))
        for document, name, options in documents:
            # Through JSON, as a request comes: a generator may pack its arrays another way.
            instance = api.load(json.loads(json.dumps(document)))
            _, method = find_allowed(allowed, problem, name)
            with suppress(MissingExtraError, NoPlanError):
                plan = api.run_method(found, name, method, instance, method.options.parse(options))
                api.check(instance, plan)
