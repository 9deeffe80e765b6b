"""The learned methods at run time: a trained actor plays one episode, without PyTorch."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offloom.core.errors import InputError
from offloom.core.learned import Learned, Policies
from offloom.core.limits import SMALLEST
from offloom.core.problem import Options
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.baselines import heft, run_baseline
from offloom.workflow.methods.learned.game import FEATURES, Episode
from offloom.workflow.methods.learned.scope import SCOPE
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.methods.scheduling.list_scheduler import plain_rule
from offloom.workflow.methods.scheduling.routability import routable_nodes
from offloom.workflow.methods.scheduling.time_limited import append_rest, cut_short_notice
from offloom.workflow.methods.scheduling.trials import plan_of
from offloom.workflow.model.schedule import Schedule
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import WorkflowInstance

if TYPE_CHECKING:
    from offloom.core.policy import Policy

# Pairs of agent and node in one call of the network, which keeps its layers small.
_MOST_PAIRS = 2**13
_LOWEST = np.finfo(np.float32).min
# Rough times, by which a time limit is kept: of a step's calls, a sum in a kernel, a row of
# features and the network's score for one.
_S_A_STEP, _S_A_SUM, _S_A_ROW, _S_A_SCORE = 1e-4, 1e-8, 2e-7, 1e-6
_PINNING_PASSES = 30
_ALWAYS_S = 0.05
"""A plan that takes less is made whatever the limit, and however long its kernels took to load."""


def decide(policy: Policy, instance: WorkflowInstance, options: Options) -> WorkflowPlan:
    """The policy's plan. What a time limit leaves open goes to a quick rule."""
    arrays, tasks = instance.arrays, len(instance.arrays.tasks)
    small = tasks * _S_A_STEP + arrays.run_s.size * _S_A_SCORE < _ALWAYS_S
    budget = Budget(None, None if small else options.time_limit_s, 1)
    schedule = _play(policy, arrays, budget)
    if schedule is None and budget.allows(_PINNING_PASSES * _pass_s(arrays) + tasks * _S_A_STEP):
        arrays = pinned_within_reach(instance).arrays
        schedule = _play(policy, arrays, budget)
    if schedule is None:
        return _by_heft(instance, budget)
    rest = arrays.order[schedule.node[arrays.order] == NOBODY]
    if len(rest) and append_rest(arrays, plain_rule(arrays).tier, rest, schedule) != NOBODY:
        return _by_heft(instance, budget)
    plan = plan_of(instance, schedule, budget)
    if len(rest):
        plan.notices.append(cut_short_notice(len(rest), tasks))
    return plan


def _by_heft(instance: WorkflowInstance, budget: Budget) -> WorkflowPlan:
    left_s = max(budget.deadline.left_s, SMALLEST)
    plan = run_baseline(heft, instance, Options(time_limit_s=left_s))
    plan.notices.append(
        "The time limit is too short for the policy at this size, so heft made the plan; "
        "raise time_limit_s."
    )
    return plan


def _pass_s(arrays: Arrays) -> float:
    """A generous guess at the time to try every task on every node, which cannot be cut short."""
    tasks, nodes = arrays.run_s.shape
    return _S_A_SUM * (nodes * (tasks + len(arrays.dependencies)) + tasks**2)


def pinned_within_reach(instance: WorkflowInstance) -> WorkflowInstance:
    """The instance, pinned so that no picks can strand a task. Raises `NoPlanError` if all do."""
    routable = routable_nodes(instance, np.random.default_rng(0))
    document, ids = instance.to_dict(), np.array([node.id for node in instance.nodes], object)
    tasks = (task for flow in document["workflows"] for task in flow["tasks"])
    for task, allowed in zip(tasks, routable, strict=True):
        task["pin"] = ids[allowed].tolist()
    return WorkflowInstance.parse(document)


def _play(policy: Policy, arrays: Arrays, budget: Budget) -> Schedule | None:
    """The likeliest picks while time lasts. None if they strand a task, or could not begin."""
    agents, nodes = len(arrays.workflows), len(arrays.nodes)
    step_s = agents * (_pass_s(arrays) / len(arrays.tasks) + nodes * _S_A_ROW)
    if not budget.allows(_pass_s(arrays) + step_s):
        return None
    episode, actor = Episode(arrays), _Actor(policy, agents)
    observation = np.zeros((agents, nodes, FEATURES), np.float32)
    mask, picks = np.zeros((agents, nodes), bool), np.zeros(agents, np.int64)
    rewards, share = np.zeros(agents), max(1, _MOST_PAIRS // nodes)
    episode.start(observation, mask)
    active = np.arange(agents)
    while len(active := active[mask[active].any(axis=1)]):
        for first in range(0, len(active), share):
            some = active[first : first + share]
            picks[some] = actor.pick(some, observation[some], mask[some])
            if not budget.allows(step_s):
                return episode.schedule
        observation[active], mask[active] = 0, False
        if episode.play(picks, rewards, observation, mask) != NOBODY:
            return None
    return episode.schedule


class _Actor:
    """A policy, with each agent's memory of the episode if it keeps one."""

    def __init__(self, policy: Policy, agents: int) -> None:
        self.policy = policy
        shape = policy.shapes.get("memory")
        self.memory = None if shape is None else np.zeros((1, agents, shape[-1]), np.float32)

    def pick(self, agents: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> np.ndarray:
        seen = {"observation": observation[None], "mask": mask[None]}
        if self.memory is None:
            [logits] = self.policy.run(**seen)
        else:
            logits, self.memory[:, agents] = self.policy.run(**seen, memory=self.memory[:, agents])
        if logits.shape != (1, *mask.shape):
            raise InputError(
                f"method: the {self.policy.method} policy does not score each node; "
                "train it again with `offloom train`"
            )
        # Whatever the network says, NaN included, a forbidden node must lose.
        return np.where(mask, np.fmax(logits[0], _LOWEST), -np.inf).argmax(axis=1)


POLICIES = Policies(
    "workflow",
    {
        "rmappo": Learned("Recurrent multi-agent PPO, an agent for each workflow.", decide),
        "mappo": Learned("Multi-agent PPO without memory.", decide),
        "maddpg": Learned("Multi-agent DDPG, with a critic that sees every pick.", decide),
    },
    SCOPE,
)
