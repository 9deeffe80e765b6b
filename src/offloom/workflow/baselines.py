"""The field's simple methods, each one pass of the list scheduler."""

import numpy as np

from offloom.core.problem import Options
from offloom.workflow.arrays import CLOUD, EDGE, NOBODY, Arrays
from offloom.workflow.listing import (
    Rule,
    deadline_order,
    list_schedule,
    order_by,
    plain_rule,
    ranks_s,
)
from offloom.workflow.model import empty_schedule
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.reach import stranded_error
from offloom.workflow.schema import WorkflowInstance
from offloom.workflow.timeline import new_timeline


def heft_recipe(arrays: Arrays) -> tuple[Rule, np.ndarray]:
    return plain_rule(arrays), order_by(arrays, -ranks_s(arrays))


def greedy_recipe(arrays: Arrays) -> tuple[Rule, np.ndarray]:
    turn = deadline_order(arrays).argsort()[arrays.tasks["workflow"]]
    return plain_rule(arrays, not arrays.goal.makespan), order_by(arrays, turn, -ranks_s(arrays))


def heft(instance: WorkflowInstance, options: Options) -> WorkflowPlan:
    return _follow(instance, *heft_recipe(instance.arrays))


def greedy(instance: WorkflowInstance, options: Options) -> WorkflowPlan:
    return _follow(instance, *greedy_recipe(instance.arrays))


def local(instance: WorkflowInstance, options: Options) -> WorkflowPlan:
    return _prefer(instance, np.arange(len(instance.nodes)) != _owners(instance.arrays))


def edge(instance: WorkflowInstance, options: Options) -> WorkflowPlan:
    nodes, owners = instance.arrays.nodes, _owners(instance.arrays)
    homes = np.where(owners == NOBODY, NOBODY, nodes["home"][owners])
    return _prefer(
        instance, np.where(np.arange(len(nodes)) == homes, 0, 1 + (nodes["kind"] != EDGE))
    )


def cloud(instance: WorkflowInstance, options: Options) -> WorkflowPlan:
    return _prefer(instance, instance.arrays.nodes["kind"] != CLOUD)


def random(instance: WorkflowInstance, options: Options) -> WorkflowPlan:
    rng = np.random.default_rng(options.seed)
    return _prefer(instance, rng.random(instance.arrays.run_s.shape, np.float32))


def _owners(arrays: Arrays) -> np.ndarray:
    return arrays.workflows["owner"][arrays.tasks["workflow"], None]


def _prefer(instance: WorkflowInstance, tier: np.ndarray) -> WorkflowPlan:
    rule, order = heft_recipe(instance.arrays)
    rule.tier[:] = tier
    return _follow(instance, rule, order)


def _follow(instance: WorkflowInstance, rule: Rule, order: np.ndarray) -> WorkflowPlan:
    arrays = instance.arrays
    schedule = empty_schedule(len(order))
    stranded = list_schedule(arrays, rule, order, new_timeline(*arrays.run_s.shape), schedule)
    if stranded != NOBODY:
        raise stranded_error(instance, stranded)
    return WorkflowPlan(instance, schedule)
