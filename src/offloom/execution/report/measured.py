"""An instance with measured run times, sizes and rates in place of its own."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np

from offloom.core.limits import SMALLEST
from offloom.execution.report.airtime import Network
from offloom.execution.worker.messages import INPUT, OUTPUT
from offloom.workflow.schema import WorkflowInstance

Document = dict[str, Any]

_LATEST = 200
"""Figures come from so many of the latest jobs or transfers, in case the machines have changed."""
_MOST_SPREAD = 10.0
SLOWDOWNS = 1e-3, 1e4
"""The least and the most by which measurements may divide a rate."""


def tasks_of(document: Document) -> Iterator[Document]:
    """An instance's tasks, in the order of its arrays."""
    return (task for flow in document["workflows"] for task in flow["tasks"])


def set_run_times(instance: WorkflowInstance, task: Document, run_s: np.ndarray) -> None:
    """Write a task's seconds on each node. It may not use those where they are infinite."""
    able = {
        node.id: x for node, x in zip(instance.nodes, run_s.tolist(), strict=True) if x < np.inf
    }
    task.pop("cycles", None)
    task["runtime_s"] = able
    # An id such as "edge" also stands for every node of that kind.
    if "pin" in task or any(x.kind in able and x.id not in able for x in instance.nodes):
        task["pin"] = [*able]


def spread(times_s: np.ndarray) -> float:
    """The coefficient of variation, as `runtime_spread` takes it."""
    return min(float(times_s.std() / (times_s.mean() or 1)), _MOST_SPREAD)


def slow_down(instance: WorkflowInstance, document: Document, by: Mapping[int, float]) -> None:
    """Divide the rate of these resources. Radio links become listed ones, to have rates at all."""
    if not by:
        return
    links, ids = instance.arrays.links, instance.node_ids()
    resources = Network(instance).resources
    listed = {(x["from"], x["to"]): x for x in document.get("links", ())}
    directed = {}
    for a, b in np.argwhere(links["rate_bps"] > 0).tolist():
        resource, ends = int(resources.of_link[a, b]), (ids[a], ids[b])
        link = listed.get(ends) or listed.get(ends[::-1])
        link = link or {
            "power_w": float(links["power_w"][a, b]),
            "medium": resources.media[resource],
        }
        rate_bps = max(float(links["rate_bps"][a, b]) / by.get(resource, 1), SMALLEST)
        directed[ends] = link | {"from": ends[0], "to": ends[1], "rate_bps": rate_bps}
    document["links"] = [*directed.values()]
    document.pop("radio", None)


def with_measures(
    instance: WorkflowInstance, jobs: np.ndarray, sent: np.ndarray
) -> WorkflowInstance:
    """Medians replace what was stated. What did not run or travel keeps its figures."""
    document, run_s = instance.to_dict(), instance.arrays.run_s.copy()
    tasks = [*tasks_of(document)]
    for (task, node), own in _latest(jobs, "task", "node"):
        times_s = own["finish_s"] - own["start_s"]
        run_s[task, node] = np.median(times_s)
        set_run_times(instance, tasks[task], run_s[task])
        if len(own) > 2:
            tasks[task]["runtime_spread"] = spread(times_s)
    for (task, kind), own in _latest(sent[sent["bits"] > 0], "task", "kind"):
        tasks[task]["input_bits" if kind == INPUT else "output_bits"] = float(
            np.median(own["bits"])
        )
    ids = instance.task_ids()
    send_whole_outputs(document, {ids[task] for task in sent["task"][sent["kind"] == OUTPUT]})
    slow_down(instance, document, _slowdowns(instance, sent))
    return WorkflowInstance.parse(document)


def send_whole_outputs(document: Document, tasks: Container[tuple[str, str]]) -> None:
    """These tasks' outputs go to each child whole, whatever `data_bits` said."""
    for flow in document["workflows"]:
        for dependency in flow.get("dependencies", ()):
            if (flow["id"], dependency["from"]) in tasks:
                dependency.pop("data_bits", None)


def _latest(rows: np.ndarray, *fields: str) -> Iterator[tuple[tuple, np.ndarray]]:
    """The latest rows for each value of these fields, the most recent value last."""
    keys, group = np.unique(rows[[*fields]], return_inverse=True)
    groups = np.split(group.argsort(kind="stable"), np.bincount(group).cumsum()[:-1])
    for key, places in sorted(zip(keys.tolist(), groups, strict=False), key=lambda x: x[1][-1]):
        yield key, rows[places[-_LATEST:]]


def _slowdowns(instance: WorkflowInstance, sent: np.ndarray) -> dict[int, float]:
    if not len(sent):
        return {}
    found, slowdowns = Network(instance).airtimes(sent), {}
    for resource in np.unique(found.resource[found.telling]).tolist():
        own = np.flatnonzero(found.resource == resource)
        own = own[own >= own[found.telling[own]][-_LATEST:][0]]
        ratio = found.taken_s[own].sum() / found.expected_s[own].sum()
        slowdowns[resource] = float(np.clip(ratio, *SLOWDOWNS))
    return slowdowns
