"""The nodes that imported workflows run on: equal machines, or those of a user's instance."""

import itertools
import os
from collections.abc import Mapping
from typing import Any

from offloom.core.errors import InputError, prefix_errors
from offloom.core.io.files import PathLike, read_json
from offloom.workflow.schema import Workflow, WorkflowInstance

Document = dict[str, Any]
Onto = WorkflowInstance | Mapping[str, Any] | PathLike


def equal_machines(count: int, cpu_hz: float, rate_bps: float) -> Document:
    """Single-core machines, each linked to every other, that seek the least makespan."""
    ids = [f"n{number + 1}" for number in range(count)]
    return {
        "nodes": [{"id": name, "cpu_hz": cpu_hz} for name in ids],
        "links": [
            {"from": u, "to": v, "rate_bps": rate_bps} for u, v in itertools.combinations(ids, 2)
        ],
        "objective": {"kind": "makespan"},
        "workflows": [],
    }


def own_site(onto: Onto, changes: Document, keep_workflows: bool) -> Document:
    """A checked copy of a user's instance, with `changes`. It need not have workflows yet."""
    if isinstance(onto, WorkflowInstance):
        onto = onto.to_dict()
    if isinstance(onto, str | os.PathLike):
        document = read_json(onto)
        with prefix_errors(onto):
            return own_site(document, changes, keep_workflows)
    _require_workflow(onto)
    onto = {**onto, **changes}
    if keep_workflows and onto.get("workflows"):
        return WorkflowInstance.parse(onto).to_dict()
    return site_alone(onto).to_dict() | {"workflows": []}


def site_alone(document: Any) -> WorkflowInstance:
    """An instance's nodes and links, checked, with a stand-in for its workflows."""
    _require_workflow(document)
    anywhere = dict.fromkeys(("robot", "edge", "cloud"), 0)
    stand_in = Workflow.parse({"id": "-", "tasks": [{"id": "-", "runtime_s": anywhere}]})
    return WorkflowInstance.parse({**document, "workflows": [stand_in]})


def _require_workflow(document: Any) -> None:
    if not isinstance(document, Mapping) or document.get("problem", "workflow") != "workflow":
        raise InputError("is not a workflow instance; give a file that lists nodes and links")
