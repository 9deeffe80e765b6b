"""A schedule for a workflow instance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from offloom.core.errors import short_repr
from offloom.core.plan import Plan, Table
from offloom.workflow.arrays import NOBODY
from offloom.workflow.checks.coverage import out_of_range
from offloom.workflow.checks.violations import (
    early_starts,
    late_workflows,
    overloads,
    read_schedule,
)
from offloom.workflow.model.cost import Schedule
from offloom.workflow.model.packing import reachable_nodes
from offloom.workflow.model.scoring import measure
from offloom.workflow.schema import WorkflowInstance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = ("workflow", "task", "node", "start_s", "finish_s")


class WorkflowPlan(Plan[WorkflowInstance]):
    """`schedule` holds each task's node index, start and finish, in the order of `task_ids`."""

    def __init__(
        self, instance: WorkflowInstance, schedule: Schedule, misstatements: Sequence[str] = ()
    ) -> None:
        self.schedule = schedule
        self.audit = measure(instance, instance.arrays, schedule)
        self._misstatements = misstatements
        super().__init__(instance, self.audit.metrics)

    @classmethod
    def read(cls, instance: WorkflowInstance, document: Mapping[str, Any]) -> Self:
        return cls(instance, *read_schedule(instance, document))

    def decisions(self) -> dict[str, Any]:
        return {"schedule": [dict(zip(_COLUMNS, row, strict=True)) for row in self.table().rows]}

    def violations(self) -> list[str]:
        return [
            *self._misstatements,
            *early_starts(self.instance, self.schedule, self.audit),
            *overloads(self.instance, self.schedule),
        ]

    def missed_deadlines(self) -> list[str]:
        if self.instance.objective.deadlines == "soft":
            return []
        return list(late_workflows(self.instance, self.schedule, self.audit))

    def remarks(self) -> list[str]:
        remarks: list[str] = []
        if self.instance.objective.deadlines == "soft":
            remarks.extend(late_workflows(self.instance, self.schedule, self.audit))
        too_far = out_of_range(self.instance, self.instance.arrays)
        remarks.extend(too_far.values())
        fix = "" if too_far else "; give it a link or a position"
        remarks.extend(
            f"no workflow can reach node {short_repr(self.instance.nodes[node].id)}{fix}"
            for node in np.flatnonzero(~reachable_nodes(self.instance.arrays).any(axis=0))
        )
        return remarks

    def migration_notices(self) -> list[str]:
        arrays = self.instance.arrays
        owner = arrays.workflows["owner"][arrays.tasks["workflow"]]
        reliability = arrays.routes["reliability"][owner, self.schedule.node]
        if not (count := np.count_nonzero((owner != NOBODY) & (reliability == 0))):
            return []
        return [
            f"The plan sends {count:,} task(s) over a radio link that is out of range. A file of "
            "version 1 allows that; to forbid it, set radio.enforce_range to true."
        ]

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
