"""The learned methods at run time: a trained actor plays one episode, without PyTorch."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offloom.core.learned import Learned, Policies
from offloom.core.limits import SMALLEST
from offloom.core.problem import Options
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.baselines import heft, run_baseline
from offloom.workflow.methods.learned.playing import pass_s, play_policy
from offloom.workflow.methods.learned.scope import SCOPE
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.methods.scheduling.list_scheduler import plain_rule
from offloom.workflow.methods.scheduling.routability import routable_nodes
from offloom.workflow.methods.scheduling.time_limited import append_rest, cut_short_notice
from offloom.workflow.methods.scheduling.trials import plan_of
from offloom.workflow.model.accounts import ACCOUNT, score_schedule
from offloom.workflow.model.schedule import Schedule
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance

if TYPE_CHECKING:
    from offloom.core.policy import Policy

# Rough times, by which a time limit is kept: of a step's calls, and of the score for one node.
_S_A_STEP, _S_A_SCORE = 1e-4, 1e-6
_PINNING_PASSES = 30
_MISJUDGED = 1.25
_ALWAYS_S = 0.05
"""A plan that takes less is made whatever the limit, and however long its kernels took to load."""


def decide(policy: Policy, instance: WorkflowInstance, options: Options) -> WorkflowPlan:
    """The policy's plan. What a time limit leaves open goes to a quick rule."""
    arrays, tasks = instance.arrays, len(instance.arrays.tasks)
    small = tasks * _S_A_STEP + arrays.run_s.size * _S_A_SCORE < _ALWAYS_S
    budget = Budget(None, None if small else options.time_limit_s, 1)
    schedule = play_policy(policy, arrays, budget)
    if schedule is None and budget.allows(_PINNING_PASSES * pass_s(arrays) + tasks * _S_A_STEP):
        arrays = pinned_within_reach(instance).arrays
        schedule = play_policy(policy, arrays, budget)
    if schedule is None:
        return _by_heft(instance, budget)
    rest = arrays.order[schedule.node[arrays.order] == NOBODY]
    if len(rest) and append_rest(arrays, plain_rule(arrays).tier, rest, schedule) != NOBODY:
        return _by_heft(instance, budget)
    plan = plan_of(instance, schedule, budget)
    if plan.simulation and plan.metrics["loss"] > _MISJUDGED * _loss_alone(arrays, schedule):
        plan.notices.append(
            "A policy picks nodes as if each transfer and each frame were alone, and here they "
            "crowd each other; planner and greedy-shared see that."
        )
    if len(rest):
        plan.notices.append(cut_short_notice(len(rest), tasks))
    return plan


def _loss_alone(arrays: Arrays, schedule: Schedule) -> float:
    return score_schedule(arrays, schedule, np.empty(len(arrays.workflows), ACCOUNT))[1]


def _by_heft(instance: WorkflowInstance, budget: Budget) -> WorkflowPlan:
    left_s = max(budget.deadline.left_s, SMALLEST)
    plan = run_baseline(heft, instance, Options(time_limit_s=left_s))
    plan.notices.append(
        "The time limit is too short for the policy at this size, so heft made the plan; "
        "raise time_limit_s."
    )
    return plan


def pinned_within_reach(instance: WorkflowInstance) -> WorkflowInstance:
    """The instance, pinned so that no picks can strand a task. Raises `NoPlanError` if all do."""
    routable = routable_nodes(instance, np.random.default_rng(0))
    document, ids = instance.to_dict(), np.array([node.id for node in instance.nodes], object)
    tasks = (task for flow in document["workflows"] for task in flow["tasks"])
    for task, allowed in zip(tasks, routable, strict=True):
        task["pin"] = ids[allowed].tolist()
    return WorkflowInstance.parse(document)


POLICIES = Policies(
    "workflow",
    {
        "rmappo": Learned("Recurrent multi-agent PPO, an agent for each workflow.", decide),
        "mappo": Learned("Multi-agent PPO without memory.", decide),
        "maddpg": Learned("Multi-agent DDPG, with a critic that sees every pick.", decide),
    },
    SCOPE,
)
