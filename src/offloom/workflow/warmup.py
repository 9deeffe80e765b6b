"""Small plans that between them call every kernel that a method can reach."""

from collections.abc import Iterator
from typing import Any

from offloom.workflow.problem import PROBLEM
from offloom.workflow.scenarios import Scenario, generate
from offloom.workflow.schema import WorkflowInstance


def rehearsals() -> Iterator[tuple[WorkflowInstance, str, dict[str, Any]]]:
    # Large enough that the bound is not met, so the searches do run.
    site = generate(0, Scenario.parse({"robots": 2, "tasks": 3}))
    for method in PROBLEM.methods:
        yield site, method, {}
    yield site, "heft", {"time_limit_s": 1}
    yield generate(0, Scenario.parse({"robots": 2, "tasks": 4})), "planner", {}
