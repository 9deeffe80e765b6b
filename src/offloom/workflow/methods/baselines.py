"""The field's simple methods, each one pass of the list scheduler.

To add one, write a `Baseline` function and list it in `METHODS` and `BASELINES` below.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from offloom.core.problem import Method, Options
from offloom.workflow.arrays import CLOUD, EDGE, NOBODY, Arrays
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.methods.scheduling.contention import ContentionScheduler
from offloom.workflow.methods.scheduling.list_scheduler import (
    Rule,
    list_schedule,
    plain_rule,
    ranks_s,
)
from offloom.workflow.methods.scheduling.routability import stranded_error
from offloom.workflow.methods.scheduling.time_limited import (
    Scheduler,
    cut_short_notice,
    schedule_in_time,
)
from offloom.workflow.methods.scheduling.trials import plan_of
from offloom.workflow.model.ordering import deadline_order, order_by
from offloom.workflow.model.schedule import empty_schedule
from offloom.workflow.model.timeline import new_timeline
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance

Baseline = Callable[[Arrays, int], tuple[Rule, np.ndarray]]
"""From the arrays and a seed: how the list scheduler scores nodes, and its order of tasks."""


def heft(arrays: Arrays, seed: int = 0) -> tuple[Rule, np.ndarray]:
    """Tasks by upward rank, each where it finishes first."""
    return plain_rule(arrays), order_by(arrays, -ranks_s(arrays))


def greedy(arrays: Arrays, seed: int = 0) -> tuple[Rule, np.ndarray]:
    """Workflows by deadline, each task where it costs least."""
    turn = deadline_order(arrays).argsort()[arrays.tasks["workflow"]]
    return plain_rule(arrays, not arrays.goal.makespan), order_by(arrays, turn, -ranks_s(arrays))


def local(arrays: Arrays, seed: int = 0) -> tuple[Rule, np.ndarray]:
    """Every task on its workflow's owner."""
    return _prefer(arrays, np.arange(len(arrays.nodes)) != _owners(arrays))


def edge(arrays: Arrays, seed: int = 0) -> tuple[Rule, np.ndarray]:
    """Every task on its owner's home edge server, or else on any edge server."""
    nodes, owners = arrays.nodes, _owners(arrays)
    homes = np.where(owners == NOBODY, NOBODY, nodes["home"][owners])
    away = np.float32(1) + (nodes["kind"] != EDGE)
    return _prefer(arrays, np.where(np.arange(len(nodes)) == homes, np.float32(0), away))


def cloud(arrays: Arrays, seed: int = 0) -> tuple[Rule, np.ndarray]:
    """Every task in the cloud."""
    return _prefer(arrays, arrays.nodes["kind"] != CLOUD)


def random(arrays: Arrays, seed: int) -> tuple[Rule, np.ndarray]:
    """Every task on a random feasible node."""
    rng = np.random.default_rng([seed, 1])  # Not the draws that made the instance of this seed.
    return _prefer(arrays, rng.random(arrays.run_s.shape, np.float32))


def run_baseline(
    baseline: Baseline, instance: WorkflowInstance, options: Options, sees_contention: bool = False
) -> WorkflowPlan:
    """The plan that a baseline gives. Raises `NoPlanError` if it strands a task."""
    arrays, budget = instance.arrays, Budget(None, options.time_limit_s, 1)
    rule, order = baseline(arrays, options.seed)
    schedule, timeline = empty_schedule(len(order)), new_timeline(*arrays.run_s.shape)
    scheduler: Scheduler = list_schedule
    if sees_contention and instance.conditions:
        scheduler = ContentionScheduler(instance.conditions)
    stranded, left = schedule_in_time(
        arrays, rule, order, timeline, schedule, budget, True, scheduler
    )
    if stranded != NOBODY:
        raise stranded_error(instance, stranded)
    plan = plan_of(instance, schedule, budget)
    if left:
        plan.notices.append(cut_short_notice(left, len(order)))
    return plan


def _owners(arrays: Arrays) -> np.ndarray:
    return arrays.workflows["owner"][arrays.tasks["workflow"], None]


def _prefer(arrays: Arrays, tier: np.ndarray) -> tuple[Rule, np.ndarray]:
    rule, order = heft(arrays)
    rule.tier[:] = tier
    return rule, order


def _method(baseline: Baseline, summary: str, sees_contention: bool = False) -> Method:
    return Method(summary, partial(run_baseline, baseline, sees_contention=sees_contention))


METHODS = {
    "local": _method(local, "Every task on its workflow's owner."),
    "edge": _method(edge, "Every task on its owner's home edge server."),
    "cloud": _method(cloud, "Every task in the cloud."),
    "random": _method(random, "Every task on a random feasible node."),
    "heft": _method(heft, "Tasks by upward rank, each where it finishes first."),
    "greedy": _method(greedy, "Workflows by deadline, each task where it costs least."),
    "heft-shared": _method(heft, "HEFT that sees crowded links and the load of streams.", True),
    "greedy-shared": _method(
        greedy, "Greedy that sees crowded links and the load of streams.", True
    ),
}
"""The baselines by the names that users give as `method`."""

BASELINES: tuple[Baseline, ...] = (heft, greedy, local, edge, cloud, random)
"""The planner starts from the best of these, and tries them in this order while time lasts."""

SEEING_CONTENTION: tuple[Baseline, ...] = (greedy, heft)
"""Those that also have a form for shared links."""
