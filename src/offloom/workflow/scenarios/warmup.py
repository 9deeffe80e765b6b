"""Small plans that between them call every kernel that a method can reach."""

from collections.abc import Iterable, Iterator
from typing import Any

from offloom.core.problem import WarmUpPlan
from offloom.workflow.scenarios.example import example
from offloom.workflow.scenarios.generator import Scenario, generate
from offloom.workflow.schema import WorkflowInstance

_FEW_STEPS = {"steps": 20_000}


def warm_up_plans(methods: Iterable[str]) -> Iterator[WarmUpPlan]:
    """The plans that a server makes before it answers, given the methods' names."""
    # Large enough that the bound is not met, so the searches do run.
    site = generate(0, Scenario.parse({"robots": 2, "tasks": 3}))
    shared = WorkflowInstance.parse(site.to_dict() | {"network": "shared"})
    for method in methods:
        yield site, method, {}
        yield shared, method, _FEW_STEPS if method in ("planner", "exact") else {}
    yield site, "heft", {"time_limit_s": 1}
    yield generate(0, Scenario.parse({"robots": 2, "tasks": 4})), "planner", {}
    # Streams, a medium and memory. The baseline overloads the medium, which has to be explained.
    cameras = example()
    yield cameras, "heft", {}
    for instance in (cameras, site):  # A cost of moving takes the paper's model to the simulator.
        yield instance, "planner", {"start": _all_local(instance), "migration_cost": 0.01}


def _all_local(instance: WorkflowInstance) -> dict[str, Any]:
    rows = [(flow.id, task.id, flow.owner) for flow in instance.workflows for task in flow.tasks]
    return {"placement": [{"workflow": w, "task": t, "node": node} for w, t, node in rows]}
