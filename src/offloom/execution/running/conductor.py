"""The client's part in a run: starting the nodes, reading their reports, and meeting change."""

import logging
import queue
import time
from concurrent.futures import wait
from contextlib import suppress

import numpy as np

from offloom.core.errors import short_repr
from offloom.execution.cluster.code import Code
from offloom.execution.cluster.machines import Machines
from offloom.execution.errors import RunError
from offloom.execution.report.result import Change
from offloom.execution.report.trace import Trace
from offloom.execution.running.drift import Drift
from offloom.execution.running.replanning import Replanner
from offloom.execution.running.routes import holders_of, nodes_of, routes_of
from offloom.execution.worker.functions import TaskError
from offloom.execution.worker.messages import Route
from offloom.execution.worker.node import REPORT_S
from offloom.workflow.checks.names import task_name
from offloom.workflow.model.network import usable_nodes
from offloom.workflow.plan import WorkflowPlan

_log = logging.getLogger(__name__)
_MOST_THREADS = 256
_LATE_REPORT_S = 0.5
"""A node that is slower than this to report is not waited for, in judging the transfers."""
_SUSPECTED_S = 1.5
"""After a failed transfer, for the loss of either node to show."""


class Conductor:
    """Data never passes through it, so its own pace does not show in any latency."""

    def __init__(self, plan: WorkflowPlan, frames: int, replan: bool) -> None:
        self.instance, self.trace = plan.instance, Trace(plan.instance)
        self.routes = dict(enumerate(routes_of(plan, frames)))
        """Of the workflows that have not been given up."""
        self.changes: list[Change] = []
        self.failures: list[str] = []
        self.outputs: dict[int, object] = {}
        self._streams = [flow for flow, x in self.routes.items() if x.period_s and replan]
        self._drift = Drift(self.instance, self.trace)
        self._replanner = Replanner(plan, frames, self._drift)
        self._finished: set[int] = set()
        self._heard_s: dict[str, float] = {}
        self._unreachable: dict[tuple[str, str], float] = {}
        self._lost: set[str] = set()
        self._plan_number = 0

    @property
    def needed(self) -> list[str]:
        used = set().union(*map(nodes_of, self.routes.values()))
        return [name for name in self.instance.node_ids() if name in used]

    @property
    def spare(self) -> list[str]:
        """The other nodes to which a new plan could move a task."""
        movable, needed = self._movable().sum(axis=0), self.needed
        return [
            x
            for x, able in zip(self.instance.node_ids(), movable, strict=True)
            if able and x not in needed
        ]

    def start(self, machines: Machines, code: Code) -> None:
        """Send everything that a node may need, so that a later plan has nothing to wait for."""
        self._machines, instance, may_run = machines, self.instance, self._movable()
        places = {name: place for place, name in enumerate(instance.node_ids())}
        for route in self.routes.values():
            for task, step in route.steps.items():
                may_run[task, places[step.node]] = True
        tasks = {x: np.flatnonzero(may_run[:, places[x]]).tolist() for x in machines.names}
        self._packer = code.send(machines, tasks)
        nodes = (node for node in instance.nodes if node.id in tasks)
        machines.ask("prepare", {x.id: (min(x.cores, _MOST_THREADS), x.available_s) for x in nodes})
        machines.ask("follow", dict.fromkeys(machines.names, (0, self.routes)))
        if self._streams:  # Loads the planner, which could take seconds when it is needed.
            Replanner(self._replanner.plan, 1, self._drift).routes(self._streams, machines.names)
        first_s = max(instance.now_s, min(x.release_s for x in self.routes.values()))
        machines.zero_s = zero_s = machines.soon_s(machines.names) - first_s
        machines.ask("start", {x: (zero_s + machines.ahead_s(x),) for x in machines.names})

    def play(self) -> None:
        """Until every workflow has ended or been given up. Raises `RunError` for a fault."""
        while True:
            time.sleep(REPORT_S / 2)
            self._read_reports()
            if self.routes.keys() <= self._finished:
                return
            self._check_links()
            reasons = self._losses() + self._drifts()
            if reasons and self._running_streams():
                self._replan(reasons)

    def stop(self) -> None:
        """Halt the nodes, and take the rest of the trace and the childless tasks' results."""
        machines, fetched = self._machines, {}
        ended = self.routes.keys() <= self._finished
        halts = {x: machines.call(x, "halt", 1.0 if ended else 0.0) for x in machines.alive}
        wait(halts.values(), None if ended else 2.0)
        for node, halted in halts.items():
            with suppress(RunError):
                if halted.done():
                    fetched[node] = machines.call(node, "outputs").result()
        machines.last_reports()
        with suppress(RunError):
            self._read_reports()
        for flow in sorted(self._finished):
            name = short_repr(self.instance.workflows[flow].id)
            for node in holders_of(self.routes[flow]) & machines.lost.keys() - fetched.keys():
                self.failures.append(f"{machines.lost[node]}, with the results of {name}")
        kept = ((frame, task, data) for x in fetched.values() for task, (frame, data) in x.items())
        for _, task, data in sorted(kept):
            try:
                self.outputs[task] = self._packer.unpack(data)
            except TaskError as error:
                self.failures.append(f"{task_name(self.instance, task)} {error}")

    def _now_s(self) -> float:
        return time.monotonic() - (self._machines.zero_s or 0)

    def _movable(self) -> np.ndarray:
        """[task, node]"""
        arrays = self.instance.arrays
        return usable_nodes(arrays) & np.isin(arrays.tasks["workflow"], self._streams)[:, None]

    def _usable_nodes(self) -> list[str]:
        """One may have been lost a moment ago. The next round of `play` meets that."""
        return [name for name in self._machines.names if name not in self._lost]

    def _running_streams(self) -> list[int]:
        return [x for x in self._streams if x in self.routes and x not in self._finished]

    def _read_reports(self) -> None:
        faults = []
        with suppress(queue.Empty):
            while True:
                node, report, self._heard_s[node] = self._machines.reports.get_nowait()
                self.trace.add(node, report)
                for flow in {*report.finished} & self.routes.keys():
                    self._finished.add(flow)
                    self.trace.counts["released"][flow] = self.routes[flow].frames
                for other in report.unreachable:
                    self._unreachable.setdefault((node, other), self._now_s())
                faults += [(node, *fault) for fault in report.faults]
        for node, task, frame, fault in faults[:1]:
            stream = self.instance.workflows[self.instance.arrays.tasks["workflow"][task]].period_s
            where = f"in frame {frame} " if stream and frame >= 0 else ""
            raise RunError(f"{task_name(self.instance, task)} {where}on {short_repr(node)} {fault}")

    def _check_links(self) -> None:
        lost = self._machines.lost
        for (node, other), since_s in self._unreachable.items():
            if node not in lost and other not in lost and self._now_s() > since_s + _SUSPECTED_S:
                raise RunError(
                    f"node {short_repr(node)} cannot reach {short_repr(other)}; the workers must "
                    "be able to connect to each other"
                )

    def _losses(self) -> list[str]:
        """Give up the streams that a lost node strands. Gives a reason to plan the rest again."""
        lost = {x: why for x, why in [*self._machines.lost.items()] if x not in self._lost}
        if not lost:
            return []
        if self._machines.cut_off:
            raise RunError(self._machines.cut_off)
        self._lost.update(lost)
        stranded, reasons = self._replanner.stranded(self._usable_nodes()), set()
        for node in lost:
            self.trace.underway.pop(node, None)
        for flow in sorted(self.routes.keys() - self._finished):
            met = lost.keys() if flow in stranded else nodes_of(self.routes[flow]) & lost.keys()
            for node in sorted(met)[:1]:
                name = short_repr(self.instance.workflows[flow].id)
                sentence = f"{lost[node]}, so {name} cannot go on"
                reasons.add(lost[node])
                if flow not in self._streams:
                    raise RunError(sentence)
                if flow in stranded:
                    self.trace.counts["released"][flow] = self.routes.pop(flow).frames
                    self.failures.append(sentence)
                    _log.warning("%s.", sentence)
        return sorted(reasons)

    def _drifts(self) -> list[str]:
        if not self._running_streams():
            return []
        heard_s = min(self._heard_s.get(node, -np.inf) for node in self._usable_nodes())
        return self._drift.changes(max(heard_s, self._now_s() - _LATE_REPORT_S))

    def _replan(self, reasons: list[str]) -> None:
        machines, moved = self._machines, []
        nodes = self._usable_nodes()
        self._plan_number += 1
        ids = self.instance.task_ids()
        for flow, route in self._replanner.routes(self._running_streams(), nodes).items():
            before = self.routes[flow]
            moves = [(t, before.steps[t].node, x.node) for t, x in route.steps.items()]
            moves = [move for move in moves if move[1] != move[2]]
            moved += [(*ids[task], left, taken) for task, left, taken in moves]
            self.routes[flow] = self._successor(before, route, bool(moves))
        for node in machines.alive:
            machines.call(node, "follow", self._plan_number, dict(self.routes))
        if moved:
            self.changes.append(change := Change(self._now_s(), reasons, moved))
            _log.warning("%s", change)

    def _successor(self, before: Route, route: Route, moved: bool) -> Route:
        if moved:
            return route._replace(version=self._plan_number)
        return route._replace(version=before.version, host=before.host)
