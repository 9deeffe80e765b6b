"""A schedule for a workflow instance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from offloom.core.plan import Plan, Table
from offloom.workflow.checks.explanations import late_workflows, unreachable_nodes
from offloom.workflow.checks.migration import migration_notices
from offloom.workflow.checks.plan_file import read_schedule
from offloom.workflow.checks.violations import early_starts, overloads
from offloom.workflow.model.metrics import measure
from offloom.workflow.model.schedule import Schedule
from offloom.workflow.schema import WorkflowInstance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = ("workflow", "task", "node", "start_s", "finish_s")


class WorkflowPlan(Plan[WorkflowInstance]):
    """A node and a start for every task, as `offloom.plan` returns them.

    Attributes
    ----------
    schedule
        Each task's node index, start and finish in seconds, in the order of `instance.task_ids()`.
    totals
        What the model makes of the schedule. `metrics` and the picture are read from it.
    """

    def __init__(
        self, instance: WorkflowInstance, schedule: Schedule, misstatements: Sequence[str] = ()
    ) -> None:
        self.schedule = schedule
        self.totals = measure(instance.arrays, schedule, [node.id for node in instance.nodes])
        self._misstatements = misstatements
        super().__init__(instance, self.totals.metrics)

    @classmethod
    def read(cls, instance: WorkflowInstance, document: Mapping[str, Any]) -> Self:
        return cls(instance, *read_schedule(instance, document))

    def decisions(self) -> dict[str, Any]:
        return {"schedule": [dict(zip(_COLUMNS, row, strict=True)) for row in self.table().rows]}

    def violations(self) -> list[str]:
        return [
            *self._misstatements,
            *early_starts(self.instance, self.schedule, self.totals),
            *overloads(self.instance, self.schedule),
        ]

    def missed_deadlines(self) -> list[str]:
        if self.instance.objective.deadlines == "soft":
            return []
        return list(late_workflows(self.instance, self.schedule, self.totals))

    def remarks(self) -> list[str]:
        soft = self.instance.objective.deadlines == "soft"
        late = late_workflows(self.instance, self.schedule, self.totals) if soft else ()
        return [*late, *unreachable_nodes(self.instance)]

    def migration_notices(self) -> list[str]:
        return migration_notices(self.instance.arrays, self.schedule.node)

    def table(self) -> Table:
        """A row for each task, by start."""
        ids, nodes = self.instance.task_ids(), self.instance.nodes
        node, start_s, finish_s = (column.tolist() for column in self.schedule)
        by_start = self.schedule.start_s.argsort(kind="stable").tolist()
        rows = [(*ids[t], nodes[node[t]].id, start_s[t], finish_s[t]) for t in by_start]
        return Table(_COLUMNS, rows)

    def draw(self, figure: Figure) -> None:
        from offloom.workflow.plot.picture import draw

        draw(self, figure)
