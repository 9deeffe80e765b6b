"""Which nodes each workflow can reach, and which robots are too far from every edge server."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offloom.core.errors import short_repr
from offloom.workflow.arrays import EDGE, NOBODY, ROBOT, Arrays
from offloom.workflow.model.forecast import forecast_m

if TYPE_CHECKING:
    from offloom.workflow.schema import WorkflowInstance


def reachable_nodes(arrays: Arrays) -> np.ndarray:
    """[workflow, node]: whether the owner has a route there. Without an owner, all are in reach."""
    owners = arrays.workflows["owner"]
    return np.isfinite(arrays.routes["latency_s"])[owners] | (owners == NOBODY)[:, None]


def usable_nodes(arrays: Arrays) -> np.ndarray:
    """[task, node]: whether the task may run there, wherever its parents ran."""
    return np.isfinite(arrays.run_s) & reachable_nodes(arrays)[arrays.tasks["workflow"]]


def out_of_range(instance: WorkflowInstance, arrays: Arrays) -> dict[int, str]:
    """A sentence for each robot that has no route to an edge server because all are too far."""
    nodes = arrays.nodes
    edges = np.flatnonzero(nodes["positioned"] & (nodes["kind"] == EDGE))
    cut_off = (arrays.routes["via"][:, edges] == NOBODY).all(axis=1)
    robots = np.flatnonzero(nodes["positioned"] & (nodes["kind"] == ROBOT) & cut_off)
    if not len(edges) or not len(robots):
        return {}
    path_m, sentences = forecast_m(instance), {}
    for robot in robots.tolist():
        apart_m = np.linalg.norm(path_m[edges] - path_m[robot], axis=-1).min(axis=1)
        sentences[robot] = (
            f"{short_repr(instance.nodes[robot].id)} is out of radio range: the "
            f"nearest edge server, {short_repr(instance.nodes[edges[apart_m.argmin()]].id)}, stays "
            f"{apart_m.min():,.0f} m or more away, and radio.range_m is {instance.radio.range_m:g}"
        )
    return sentences
