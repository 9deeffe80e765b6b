"""A stored policy playing one episode of the game that it was trained in."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offloom.core.errors import InputError
from offloom.workflow.arrays import NOBODY, Arrays
from offloom.workflow.methods.learned.simultaneous import FEATURES, Episode
from offloom.workflow.methods.learned.turns import features as turn_features
from offloom.workflow.methods.learned.turns.game import new_game
from offloom.workflow.methods.learned.turns.play import Actor, new_actor, new_picks, play
from offloom.workflow.methods.scheduling.budget import Budget
from offloom.workflow.model.schedule import Schedule

if TYPE_CHECKING:
    from offloom.core.policy import Policy

# Pairs of agent and node in one call of the network, which keeps its layers small.
_MOST_PAIRS = 2**13
_LOWEST = np.finfo(np.float32).min
# Rough times, by which a time limit is kept: of a sum in a kernel, and of a row of features.
_S_A_SUM, _S_A_ROW = 1e-8, 2e-7
_OUTLOOK_PASSES = 4


def pass_s(arrays: Arrays) -> float:
    """A generous guess at the time to try every task on every node, which cannot be cut short."""
    tasks, nodes = arrays.run_s.shape
    return _S_A_SUM * (nodes * (tasks + len(arrays.dependencies)) + tasks**2)


def play_policy(policy: Policy, arrays: Arrays, budget: Budget) -> Schedule | None:
    """The likeliest picks while time lasts. None if they strand a task, or could not begin."""
    # A policy that names no game is from before there were two.
    in_turns = policy.details.get("game") == "turns"
    return (_play_in_turns if in_turns else _play_at_once)(policy, arrays, budget)


def _play_in_turns(policy: Policy, arrays: Arrays, budget: Budget) -> Schedule | None:
    if not budget.allows(_OUTLOOK_PASSES * _S_A_SUM * arrays.run_s.size):
        return None
    actor, game, picks = _compiled_actor(policy), new_game(arrays), new_picks(1)
    for first, end in budget.portions(arrays, game.order):
        if play(arrays, game, actor, picks, first, end) != NOBODY:
            return None
    return game.schedule


def _compiled_actor(policy: Policy) -> Actor:
    """The model's last output is its weights, whatever it is shown."""
    blank = {"observation": np.zeros((1, turn_features.FEATURES), np.float32)}
    try:
        if recurrent := "memory" in policy.shapes:
            blank["memory"] = np.zeros(policy.shapes["memory"], np.float32)
        return new_actor(policy.run(**blank)[-1], int(policy.details["width"]), recurrent)
    except (KeyError, TypeError, ValueError):
        raise _misfit(policy) from None


def _misfit(policy: Policy) -> InputError:
    return InputError(
        f"method: the {policy.method} policy does not score each node; "
        "train it again with `offloom train`"
    )


def _play_at_once(policy: Policy, arrays: Arrays, budget: Budget) -> Schedule | None:
    agents, nodes = len(arrays.workflows), len(arrays.nodes)
    step_s = agents * (pass_s(arrays) / len(arrays.tasks) + nodes * _S_A_ROW)
    if not budget.allows(pass_s(arrays) + step_s):
        return None
    episode, actor = Episode(arrays), _Agents(policy, agents)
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


class _Agents:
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
            raise _misfit(self.policy)
        # Whatever the network says, NaN included, a forbidden node must lose.
        return np.where(mask, np.fmax(logits[0], _LOWEST), -np.inf).argmax(axis=1)
