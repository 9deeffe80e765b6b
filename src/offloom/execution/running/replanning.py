"""Planning running streams again, from their present plan."""

from collections.abc import Collection

import numpy as np

from offloom.core.errors import InputError, NoPlanError
from offloom.execution.errors import RunError
from offloom.execution.report.measured import set_run_times, slow_down, tasks_of
from offloom.execution.running.drift import Drift
from offloom.execution.running.routes import routes_of
from offloom.execution.worker.messages import Route
from offloom.workflow.methods.planner.planner import PlannerOptions, planner
from offloom.workflow.model.network import usable_nodes
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance

_MOVING_ALL = 0.1
"""The share of the loss that it must gain to move every task, or noise would keep them moving."""


class Replanner:
    """Keeps the present plan. Workflows that run once stay as they were first planned."""

    def __init__(self, plan: WorkflowPlan, frames: int, drift: Drift) -> None:
        self._instance, self._frames, self._drift = plan.instance, frames, drift
        self.plan = plan
        self._migration_cost = _MOVING_ALL * plan.metrics["loss"] / len(plan.instance.arrays.tasks)

    def stranded(self, nodes: Collection[str]) -> set[int]:
        """The workflows that cannot run on these nodes alone."""
        instance, arrays = self._instance, self._instance.arrays
        placeable = usable_nodes(arrays)[:, np.isin(instance.node_ids(), [*nodes])].any(axis=1)
        orphans = (k for k, x in enumerate(instance.workflows) if x.owner and x.owner not in nodes)
        return {*orphans, *arrays.tasks["workflow"][~placeable].tolist()}

    def routes(self, streams: list[int], nodes: Collection[str]) -> dict[int, Route]:
        """New routes for these streams on these nodes, by the times that are now assumed."""
        try:
            instance = self._present(streams, nodes)
            start = {"start": self.plan.decisions(), "migration_cost": self._migration_cost}
            self.plan = planner(instance, PlannerOptions.parse(start))
        except (InputError, NoPlanError) as error:
            raise RunError(f"no plan is left for the streams: {error}") from None
        numbers = np.flatnonzero(np.isin(self._instance.arrays.tasks["workflow"], streams))
        return dict(zip(streams, routes_of(self.plan, self._frames, numbers), strict=True))

    def _present(self, streams: list[int], nodes: Collection[str]) -> WorkflowInstance:
        """A node without a worker stays in the instance, as its machine may still relay."""
        instance = self._instance
        document = instance.to_dict()
        run_s = np.where(np.isin(instance.node_ids(), [*nodes]), self._drift.run_s, np.inf)
        for task, row in zip(tasks_of(document), run_s, strict=True):
            set_run_times(instance, task, row)
        slow_down(instance, document, self._drift.slowdowns)
        return WorkflowInstance.parse(
            document | {"workflows": [document["workflows"][flow] for flow in streams]}
        )
