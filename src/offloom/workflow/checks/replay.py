"""Scoring a plan against the positions that the nodes really take."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offloom.core.errors import InputError, InvalidPlanError
from offloom.core.schema import read_only
from offloom.workflow.checks.evaluation import time_order
from offloom.workflow.checks.explanations import held_jobs
from offloom.workflow.checks.violations import misplacements
from offloom.workflow.model.forecast import forecast_m
from offloom.workflow.model.metrics import measure, measure_simulation
from offloom.workflow.model.network import reconnect
from offloom.workflow.model.ordering import order_by
from offloom.workflow.model.resources import hop_table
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
    arrays, path_m = instance.arrays, forecast_m(instance)
    made_for, given = ((x.task_ids(), len(x.nodes), _streams(x)) for x in (plan.instance, instance))
    if made_for != given:
        raise InputError("plan: is for other tasks or nodes; give a plan made for this instance")
    for place, moving in enumerate(instance.nodes):
        if moving.future_m is not None:
            path_m[place] = moving.future_m[: instance.radio.samples]
    links, routes = reconnect(arrays.nodes, arrays.links, arrays.routes, path_m, instance.radio)
    real = read_only(arrays._replace(links=links, routes=routes))
    schedule, conditions = plan.schedule, instance.conditions
    node = schedule.node[: len(arrays.tasks)]
    if any(misplacements(instance, node)):
        raise InvalidPlanError(["it uses a node or a route that this instance does not allow"])
    if conditions is None:
        order = order_by(real, schedule.start_s[: len(node)])
        return measure(instance, real, time_order(real, node, order).schedule).metrics
    lasting = read_only(conditions._replace(hops=hop_table(conditions.hops["resource"])))
    simulation = Simulation(real, lasting, plan.simulation.counts if plan.simulation else None)
    jobs = simulation.state.jobs
    jobs["node"], jobs["rank"], jobs["reserved"] = schedule.node, schedule.start_s, True
    jobs["hold_s"] = np.where(held_jobs(schedule, plan.totals.ready_s), schedule.start_s, 0.0)
    simulation.play_jobs()
    return measure_simulation(instance, simulation).metrics


def _streams(instance: WorkflowInstance) -> list[bool]:
    return [flow.period_s is not None for flow in instance.workflows]
