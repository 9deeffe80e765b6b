"""Scoring a plan against the positions that the nodes really take."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offloom.core.errors import InputError, InvalidPlanError
from offloom.core.plan import Plan
from offloom.core.schema import read_only
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.checks.evaluation import time_order
from offloom.workflow.checks.explanations import held_jobs
from offloom.workflow.checks.violations import misplacements
from offloom.workflow.model.forecast import forecast_m
from offloom.workflow.model.metrics import measure, measure_simulation
from offloom.workflow.model.network import reconnect, resummed
from offloom.workflow.model.ordering import order_by
from offloom.workflow.model.radio_range import rated_for
from offloom.workflow.model.simulator.simulation import Simulation
from offloom.workflow.schema import WorkflowInstance

if TYPE_CHECKING:
    from offloom.workflow.plan import WorkflowPlan


def replay(instance: WorkflowInstance, plan: WorkflowPlan) -> dict[str, Any]:
    """Score a plan against what really happens: nodes move as their `future_m` says.

    Routes, nodes and each node's order of tasks stay, and every task starts as early as they allow,
    unless the plan holds it back on purpose. The instance may differ from the plan's in its figures
    and its `network`.

    Parameters
    ----------
    instance
        A workflow instance, its dict or its path. A node without `future_m` moves as forecast.
    plan
        A plan for the same tasks and nodes.

    Returns
    -------
    dict
        The metrics that any workflow plan has, such as `loss` and `makespan_s`.

    Raises
    ------
    InputError
        If the plan is for other tasks or nodes.
    InvalidPlanError
        If it uses a node or a route that this instance does not allow.

    Examples
    --------
    >>> import offloom
    >>> instance = offloom.load("examples/workflow/classic.json")
    >>> offloom.workflow.replay(instance, offloom.plan(instance, "heft"))["makespan_s"]
    80.0
    """
    instance = WorkflowInstance.load(instance)
    node, arrays, conditions = _nodes_of(plan, instance), instance.arrays, instance.conditions
    first = node[: len(arrays.tasks)]
    if any(misplacements(instance, first)):
        raise InvalidPlanError(["it uses a node or a route that this instance does not allow"])
    real = _on_true_paths(instance)
    if conditions is None:
        order = order_by(real, plan.schedule.start_s[: len(first)])
        return measure(real, time_order(real, first, order).schedule, instance.node_ids()).metrics
    hops = conditions.hops.copy()
    hops["closes_s"] = np.inf
    planned = plan.simulation
    simulation = Simulation(
        real, read_only(conditions._replace(hops=hops)), planned.counts if planned else None
    )
    jobs, start_s = simulation.state.jobs, plan.schedule.start_s
    if planned:  # Starts keep their distance from their frames' releases.
        later_s = simulation.state.frames["release_s"] - planned.state.frames["release_s"]
        start_s = start_s + later_s[jobs["frame"]]
    jobs["node"], jobs["rank"], jobs["reserved"] = node, start_s, True
    jobs["hold_s"] = np.where(held_jobs(plan.schedule, plan.totals.ready_s), start_s, 0.0)
    simulation.play_jobs()
    return measure_simulation(instance, simulation).metrics


def _nodes_of(plan: WorkflowPlan, instance: WorkflowInstance) -> np.ndarray:
    """The plan's nodes, as this instance numbers them."""
    if not isinstance(plan, Plan) or plan.instance.problem != instance.problem:
        raise InputError("plan: is not a workflow plan; give what offloom.plan returns")
    places = {node.id: place for place, node in enumerate(instance.nodes)}
    node = np.array([places.get(x.id, NOBODY) for x in plan.instance.nodes])[plan.schedule.node]
    made_for, given = (
        (x.task_ids(), [flow.period_s is None for flow in x.workflows])
        for x in (plan.instance, instance)
    )
    if made_for != given or (node == NOBODY).any():
        raise InputError("plan: is for other tasks or nodes; give a plan made for this instance")
    return node


def _on_true_paths(instance: WorkflowInstance) -> Arrays:
    arrays, path_m = instance.arrays, forecast_m(instance, with_now=True)
    for place, node in enumerate(instance.nodes):
        if node.future_m is not None:
            path_m[place, 1:] = node.future_m[: instance.radio.samples]
    if instance.network == "shared":
        links = rated_for(instance, arrays.links, path_m)
        routes = resummed(arrays.nodes, links, arrays.routes)
    else:
        ahead_m = path_m[:, 1:].copy()
        links, routes = reconnect(
            arrays.nodes, arrays.links, arrays.routes, ahead_m, instance.radio
        )
    return read_only(arrays._replace(links=links, routes=routes))
