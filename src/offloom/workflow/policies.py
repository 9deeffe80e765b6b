"""The learned methods at run time: a trained actor plays one episode, without PyTorch."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offloom.core.errors import InputError
from offloom.core.learned import Learned, Policies
from offloom.core.problem import Options
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.episode import FEATURES, Episode
from offloom.workflow.model import Schedule
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.reach import routable_nodes
from offloom.workflow.schema import WorkflowInstance
from offloom.workflow.scope import SCOPE

if TYPE_CHECKING:
    from offloom.core.policy import Policy

# Pairs of agent and node in one call of the network, which keeps its layers small.
_MOST_PAIRS = 2**13
_LOWEST = np.finfo(np.float32).min


def decide(policy: Policy, instance: WorkflowInstance, options: Options) -> WorkflowPlan:
    schedule = _play(policy, instance.arrays)
    if schedule is None:
        schedule = _play(policy, pinned_within_reach(instance).arrays)
    assert schedule is not None
    return WorkflowPlan(instance, schedule)


def pinned_within_reach(instance: WorkflowInstance) -> WorkflowInstance:
    """The instance, pinned so that no picks can strand a task. Raises `NoPlanError` if all do."""
    routable = routable_nodes(instance, np.random.default_rng(0))
    document, ids = instance.to_dict(), np.array([node.id for node in instance.nodes], object)
    tasks = (task for flow in document["workflows"] for task in flow["tasks"])
    for task, allowed in zip(tasks, routable, strict=True):
        task["pin"] = ids[allowed].tolist()
    return WorkflowInstance.parse(document)


def _play(policy: Policy, arrays: Arrays) -> Schedule | None:
    """The schedule that the likeliest picks make, unless they strand a task."""
    agents, nodes = len(arrays.workflows), len(arrays.nodes)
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
