"""Small plans that between them call every kernel that a method can reach."""

from collections.abc import Iterable, Iterator

from offloom.core.problem import WarmUpPlan
from offloom.workflow.scenarios.generator import Scenario, generate


def warm_up_plans(methods: Iterable[str]) -> Iterator[WarmUpPlan]:
    """The plans that a server makes before it answers, given the methods' names."""
    # Large enough that the bound is not met, so the searches do run.
    site = generate(0, Scenario.parse({"robots": 2, "tasks": 3}))
    for method in methods:
        yield site, method, {}
    yield site, "heft", {"time_limit_s": 1}
    yield generate(0, Scenario.parse({"robots": 2, "tasks": 4})), "planner", {}
