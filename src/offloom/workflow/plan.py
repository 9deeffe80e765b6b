"""A schedule for a workflow instance."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from offloom.core.plan import Plan, Table
from offloom.workflow.checks import explanations, violations
from offloom.workflow.checks.crowding import overloaded
from offloom.workflow.checks.migration import migration_notices
from offloom.workflow.checks.plan_file import read_schedule
from offloom.workflow.model.conditions import pack_conditions
from offloom.workflow.model.metrics import Totals, measure, measure_simulation
from offloom.workflow.model.schedule import Schedule
from offloom.workflow.model.simulator.simulation import Simulation, has_streams
from offloom.workflow.model.simulator.state import INPUT, RETURN
from offloom.workflow.schema import WorkflowInstance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = ("workflow", "task", "node", "start_s", "finish_s")
_KINDS = {INPUT: "input", RETURN: "result"}


class WorkflowPlan(Plan[WorkflowInstance]):
    """A node and a start for every task, as `offloom.plan` returns them.

    Attributes
    ----------
    schedule
        Each task's node index, start and finish in seconds, in the order of `instance.task_ids()`.
        The later frames of streams follow those.
    totals
        What the model makes of the schedule. `metrics` and the picture are read from it.
    simulation
        The simulation of this schedule; `None` under the paper's model, which needs none.
    """

    def __init__(
        self,
        instance: WorkflowInstance,
        schedule: Schedule,
        misstatements: Sequence[str] = (),
        simulation: Simulation | None = None,
        totals: Totals | None = None,
    ) -> None:
        if simulation is None and instance.conditions:
            simulation = Simulation(instance.arrays, instance.conditions)
            simulation.play_schedule(schedule)
        self.schedule, self.simulation, self._misstatements = schedule, simulation, misstatements
        self.totals = totals or (
            measure_simulation(instance, simulation)
            if simulation
            else measure(instance.arrays, schedule, instance.node_ids())
        )
        super().__init__(instance, self.totals.metrics)
        if simulation and not simulation.settled:
            self.notices.append(
                "The streams may get slower than the listed frames show: their latency has not "
                "settled, or their periods drift too slowly to follow. Give them periods in simple "
                "ratios, or lower a rate."
            )

    @classmethod
    def read(cls, instance: WorkflowInstance, document: Mapping[str, Any]) -> Self:
        return cls(instance, *read_schedule(instance, document))

    @property
    def has_streams(self) -> bool:
        """Whether the schedule lists frames."""
        return bool(self.simulation and has_streams(self.simulation.conditions))

    @property
    def placement(self) -> list[dict[str, str]]:
        """The `workflow`, `task` and `node` of each task, which hold in all its frames."""
        nodes, hosts = self.instance.nodes, self.schedule.node.tolist()
        return [
            {"workflow": flow, "task": task, "node": nodes[host].id}
            for (flow, task), host in zip(self.instance.task_ids(), hosts, strict=False)
        ]

    @functools.cached_property
    def traffic(self) -> Simulation:
        """`simulation`, or under the paper's model one that is made to list the transfers."""
        if self.simulation:
            return self.simulation
        simulation = Simulation(self.instance.arrays, pack_conditions(self.instance))
        simulation.play_schedule(self.schedule)
        return simulation

    @property
    def transfers(self) -> list[dict[str, Any]]:
        """Each transfer as the plan file lists it, in the order in which they leave."""
        ids, nodes = self.instance.task_ids(), self.instance.node_ids()
        state, sent = self.traffic.state, self.traffic.transfers
        sent = sent[sent["leave_s"].argsort(kind="stable")]
        tasks, frames = (state.jobs[field][sent["job"]] for field in ("task", "frame"))
        rows = zip(
            sent.tolist(), tasks.tolist(), state.frames["number"][frames].tolist(), strict=True
        )
        framed = self.has_streams
        return [
            {
                "workflow": ids[task][0],
                "task": ids[task][1],
                **({"frame": frame} if framed else {}),
                "data": _KINDS.get(row, "output"),
                "from": nodes[sender],
                "to": nodes[receiver],
                "bits": bits,
                "start_s": leave_s,
                "finish_s": arrive_s,
            }
            for (bits, leave_s, arrive_s, _, row, sender, receiver, _), task, frame in rows
        ]

    def decisions(self) -> dict[str, Any]:
        columns, rows = self.table()
        return {
            **({"placement": self.placement} if self.has_streams else {}),
            "schedule": [dict(zip(columns, row, strict=True)) for row in rows],
            **({"transfers": self.transfers} if self.simulation else {}),
        }

    def violations(self) -> list[str]:
        return [*self.each_violation()]

    def each_violation(self) -> Iterator[str]:
        """`violations`, each put into words only when it is asked for."""
        instance, simulation = self.instance, self.simulation
        yield from self._misstatements
        if simulation:
            yield from violations.lost_transfers(instance, simulation)
            yield from violations.memory_shortages(instance, simulation)
        yield from violations.early_starts(instance, self.schedule, self.totals, simulation)
        yield from violations.overloads(instance, self.schedule, simulation)

    def missed_deadlines(self) -> list[str]:
        """The hard deadlines missed, after whatever cannot sustain the streams."""
        missed = [] if self.instance.objective.deadlines == "soft" else self._late()
        if self.simulation and not self.metrics["sustainable"]:
            return [*overloaded(self.instance, self.simulation), *missed]
        return missed

    def remarks(self) -> list[str]:
        instance, simulation = self.instance, self.simulation
        remarks = self._late() if instance.objective.deadlines == "soft" else []
        if simulation:
            remarks += explanations.streams(instance, self.totals, simulation)
            remarks += explanations.purposeful_waits(
                instance, self.schedule, self.totals, simulation
            )
        return [*remarks, *explanations.unreachable_nodes(instance)]

    def _late(self) -> list[str]:
        return [
            *explanations.late_workflows(self.instance, self.schedule, self.totals, self.simulation)
        ]

    def migration_notices(self) -> list[str]:
        return migration_notices(self.instance, self.schedule, self.totals)

    def table(self) -> Table:
        """A row for each task, in each frame of a stream, by start."""
        ids, nodes = self.instance.task_ids(), self.instance.nodes
        node, start_s, finish_s = (column.tolist() for column in self.schedule)
        by_start = self.schedule.start_s.argsort(kind="stable").tolist()
        columns: Sequence[str] = _COLUMNS
        labels: Sequence[tuple] = ids
        if self.has_streams:
            jobs, frames = self.traffic.state.jobs, self.traffic.state.frames
            numbered = zip(
                jobs["task"].tolist(), frames["number"][jobs["frame"]].tolist(), strict=True
            )
            columns = (*_COLUMNS[:2], "frame", *_COLUMNS[2:])
            labels = [(*ids[task], frame) for task, frame in numbered]
        rows = [(*labels[t], nodes[node[t]].id, start_s[t], finish_s[t]) for t in by_start]
        return Table(columns, rows)

    def draw(self, figure: Figure) -> None:
        from offloom.workflow.plot.picture import draw

        draw(self, figure)
