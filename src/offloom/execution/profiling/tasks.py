"""Timing each task on each node that may run it, with its parents' real outputs."""

import logging
from typing import Any

import numpy as np

from offloom.core.digests import digest
from offloom.core.errors import short_repr
from offloom.execution.cluster.code import Code
from offloom.execution.cluster.machines import Machines, NodeFaultError
from offloom.execution.errors import RunError
from offloom.execution.report.measured import set_run_times, spread
from offloom.workflow.checks.names import task_name
from offloom.workflow.schema import WorkflowInstance

_log = logging.getLogger(__name__)
_KEPT_BYTES = 256 * 2**20
_LARGE_SPREAD, _NOTICEABLE_S = 0.25, 1e-3


def profile_tasks(
    instance: WorkflowInstance, code: Code, machines: Machines, repeats: int, tasks: list[dict]
) -> None:
    """Write the figures into `tasks`. One function runs at a time: nodes may share a machine."""
    arrays, ids = instance.arrays, instance.node_ids()
    timer = _Timer(instance, code, machines, repeats)
    unsteady: dict[str, float] = {}
    unread = (arrays.tasks["end_out"] - arrays.tasks["first_out"]).tolist()
    for flow in range(len(arrays.workflows)):
        given, outputs = timer.input_of(flow), dict[int, bytes]()
        for task in arrays.order[arrays.tasks["workflow"][arrays.order] == flow].tolist():
            span = slice(*arrays.tasks[["first_in", "end_in"]][task].tolist())
            parents = arrays.dependencies["parent"][span].tolist()
            arguments = [outputs[parent] for parent in parents] or given
            run_s, most = arrays.run_s[task].copy(), 0.0
            for node in np.flatnonzero(np.isfinite(run_s)).tolist():
                times_s, outputs[task] = timer.time(task, ids[node], arguments)
                run_s[node], most = np.median(times_s), max(most, spread(times_s))
                if spread(times_s) > _LARGE_SPREAD and times_s.std() > _NOTICEABLE_S:
                    where = f"{task_name(instance, task)} on {short_repr(ids[node])}"
                    unsteady[where] = spread(times_s)
            set_run_times(instance, tasks[task], run_s)
            tasks[task] |= {"runtime_spread": most, "output_bits": 8 * len(outputs[task])}
            # Even without an input, a message must tell a first task that its frame has begun.
            tasks[task]["input_bits"] = 0 if parents else 8 * max(sum(map(len, given)), 1)
            for parent in parents:
                unread[parent] -= 1
                if not unread[parent]:
                    del outputs[parent]
    if unsteady:
        worst = max(unsteady, key=unsteady.__getitem__)
        _log.warning(
            "%d run time(s) vary a lot, that of %s by %.0f%%. If its machine was busy, "
            "profile again.",
            *(len(unsteady), worst, 100 * unsteady[worst]),
        )


class _Timer:
    """Workflows that give one function the same arguments share its timings."""

    def __init__(self, instance: WorkflowInstance, code: Code, machines: Machines, repeats: int):
        self._instance, self._code = instance, code
        self._machines, self._repeats = machines, repeats
        self._times_s: dict[tuple, np.ndarray] = {}
        self._outputs: dict[tuple, bytes] = {}
        self._kept_bytes = 0

    def input_of(self, flow: int) -> list[bytes]:
        """The arguments of the workflow's tasks without parents."""
        if flow not in self._code.inputs:
            return []
        workflow = self._instance.workflows[flow]
        node = workflow.owner or self._machines.names[0]
        return [self._call(short_repr(workflow.id), node, "read_input", flow)]

    def time(self, task: int, node: str, arguments: list[bytes]) -> tuple[np.ndarray, bytes]:
        """The seconds of each call, and the task's output."""
        key = id(self._code.functions[task]), *(digest(x) for x in arguments)
        if (node, key) not in self._times_s or key not in self._outputs:
            asked = task, arguments, self._repeats, key not in self._outputs
            times_s, output = self._call(task_name(self._instance, task), node, "time_task", *asked)
            self._times_s[node, key] = np.array(times_s)
            if output is not None:
                self._keep(key, output)
        return self._times_s[node, key], self._outputs[key]

    def _keep(self, key: tuple, output: bytes) -> None:
        if self._kept_bytes > _KEPT_BYTES:
            self._outputs, self._kept_bytes = {}, 0
        self._outputs[key], self._kept_bytes = output, self._kept_bytes + len(output)

    def _call(self, subject: str, node: str, operation: str, *arguments: Any) -> Any:
        try:
            return self._machines.call(node, operation, *arguments).result()
        except NodeFaultError as error:
            raise RunError(f"{subject} on {short_repr(node)} {error.fault}") from None
