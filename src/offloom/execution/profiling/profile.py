"""Measuring an instance's tasks and links on the machines that are to run it."""

import logging
import os
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from offloom.core.errors import InputError, import_extra, prefix_errors
from offloom.core.io.files import read_json
from offloom.core.schema import Instance, Positive, Schema, whole
from offloom.execution.report.measured import Document, send_whole_outputs, tasks_of
from offloom.workflow.arrays import KINDS, NOBODY
from offloom.workflow.importers.site import site_alone
from offloom.workflow.schema import WorkflowInstance

_log = logging.getLogger(__name__)
_UNKNOWN_BPS = 1e-3
"""So slow that no route takes a stand-in link where there is a real one."""


class _Settings(Schema):
    repeats: Annotated[int, *whole(1, 10_000)]
    timeout_s: Positive


def profile(
    instance: Any,
    code: Any,
    inputs: Any = None,
    cluster: Any = None,
    *,
    repeats: int = 5,
    timeout_s: float = 10.0,
) -> WorkflowInstance:
    """Measure each task on each node that may run it, and the links between the nodes.

    The functions really run, several times on each node, so give stand-ins for any that act.

    Parameters
    ----------
    instance
        A workflow instance, its dict or its path. It may leave out the links, and the run times:
        a task without any may run wherever its `pin` allows.
    code, inputs, cluster, timeout_s
        As in `run`.
    repeats
        How often a task is timed on a node, after one call that is not. 5 by default.

    Returns
    -------
    WorkflowInstance
        With the measured run times, spreads, sizes, rates, latencies and media.

    Raises
    ------
    InputError
        For a refused instance, a missing function or a missing worker.
    RunError
        If a function raises, an output cannot be sent, or a node is lost.

    Examples
    --------
    >>> flows = [{"id": "job", "tasks": [{"id": "read"}]}]
    >>> draft = {"problem": "workflow", "nodes": [{"id": "pc"}], "workflows": flows}
    >>> task = profile(draft, {"read": lambda: bytes(1000)}).workflows[0].tasks[0]
    >>> list(task.runtime_s), round(task.output_bits / 8, -2)
    (['pc'], 1000.0)
    """
    settings = _Settings.parse({"repeats": repeats, "timeout_s": timeout_s})
    import_extra("distributed", "run")
    from offloom.execution.cluster.code import read_code
    from offloom.execution.cluster.connection import connect
    from offloom.execution.profiling.tasks import profile_tasks

    site, draft = _read_draft(instance)
    found = read_code(draft, code, inputs)
    ids, able = draft.node_ids(), np.isfinite(draft.arrays.run_s)
    owners = {flow.owner for flow in draft.workflows}
    tasks = {
        x: np.flatnonzero(own).tolist()
        for x, own in zip(ids, able.T, strict=True)
        if own.any() or x in owners
    }
    document = draft.to_dict()
    with connect(cluster, [*tasks], settings.timeout_s) as machines:
        found.send(machines, tasks)
        profile_tasks(draft, found, machines, settings.repeats, [*tasks_of(document)])
        send_whole_outputs(document, set(draft.task_ids()))
        document["links"] = _measure_links(site, document, machines)
    document.pop("radio", None)
    if cluster is None and len(tasks) > 1:
        _log.warning(
            "Every node is a process on this machine, so these are its own times and links. Give a "
            "cluster to measure real ones."
        )
    if draft.network == "independent" and any("medium" in link for link in document["links"]):
        _log.warning('Some links share a medium, which counts only with "network": "shared".')
    return WorkflowInstance.parse(document)


def _read_draft(source: Any) -> tuple[WorkflowInstance, WorkflowInstance]:
    """The instance with only its own links and no work, and a whole one with stand-ins for gaps."""
    if isinstance(source, str | os.PathLike):
        document = read_json(source)
        with prefix_errors(source):
            return _read_draft(document)
    document = source.to_dict() if isinstance(source, Instance) else source
    site = site_alone(document)
    flows = document.get("workflows")
    if isinstance(flows, list):
        document = {**document, "workflows": [*map(_with_stand_in_times, flows)]}
    ids, routes = site.node_ids(), site.arrays.routes
    missing = np.argwhere(np.triu(routes["via"] == NOBODY)).tolist()
    stand_ins = [{"from": ids[a], "to": ids[b], "rate_bps": _UNKNOWN_BPS} for a, b in missing]
    links = [*site.to_dict().get("links", ()), *stand_ins]
    # Radio links must stay, though the robots now have listed ones.
    draft = WorkflowInstance.parse({"radio": {}, **document, "links": links})
    if any(task.progress for flow in draft.workflows for task in flow.tasks):
        raise InputError("progress: profiling runs every task; remove it from the tasks")
    return site, draft


def _with_stand_in_times(flow: Any) -> Any:
    """Anything malformed is left for the schema to refuse."""
    if not isinstance(flow, Mapping) or not isinstance(flow.get("tasks"), list):
        return flow
    anywhere = {"runtime_s": dict.fromkeys(KINDS, 0)}
    return {**flow, "tasks": [{**x, **anywhere} if _untimed(x) else x for x in flow["tasks"]]}


def _untimed(task: Any) -> bool:
    return isinstance(task, Mapping) and task.get("cycles") is None and not task.get("runtime_s")


def _measure_links(site: WorkflowInstance, document: Document, machines: Any) -> list[Document]:
    from offloom.execution.profiling import links
    from offloom.execution.profiling.topology import pairs_to_measure

    sizes = (task[field] for task in tasks_of(document) for field in ("input_bits", "output_bits"))
    periods_s = [flow["period_s"] for flow in document["workflows"] if "period_s" in flow]
    usual, send = (max(sizes) // 8, min(periods_s, default=None)), links.sender(machines)
    measured = {
        ends: links.measure_link(send, ends, *usual)
        for pair in pairs_to_measure(site, machines.names)
        for ends in (pair, pair[::-1])
    }
    places, arrays = {name: place for place, name in enumerate(site.node_ids())}, site.arrays

    def power_w(ends: tuple[str, str]) -> float:
        """That of the route's first hop, which cannot be measured."""
        a, b = (places[end] for end in ends)
        hop = b if arrays.links["rate_bps"][a, b] else arrays.routes["via"][a, b]
        return 0.0 if hop == NOBODY else float(arrays.links["power_w"][a, hop])

    media = links.find_media(send, measured)
    return links.link_entries(site.to_dict().get("links", ()), measured, media, power_w)
