"""Batches of multi-agent episodes, and adapters from PettingZoo and Gymnasium."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from torch import nn

from offloom.core.errors import InputError
from offloom.learn.common.envs import MASK, EnvLike, Envs, Fields, require_space

ArrayT = TypeVar("ArrayT")


class View(NamedTuple, Generic[ArrayT]):
    """One moment of a batch of episodes. Networks get it with a leading axis of steps."""

    observation: ArrayT
    """[envs, agents, ...]"""
    mask: ArrayT
    """[envs, agents, actions], true where an action is allowed."""
    state: ArrayT
    """[envs, ...], for the critic."""
    active: ArrayT
    """[envs, agents], true for the agents that act next. The batch ends when none does."""


class Teams(Protocol):
    """Whole episodes side by side. Nothing may carry over from one reset to the next."""

    def reset(self, seed: int, episodes: int) -> View[np.ndarray]:
        """Start a batch. `episodes` have been played so far, which a curriculum may use."""

    def step(self, actions: np.ndarray) -> tuple[View[np.ndarray], np.ndarray, np.ndarray]:
        """The next view, then the rewards and who was cut off by a time limit, as [envs, agents].

        Actions of agents that are not active are to be ignored.
        """


class Rollout(NamedTuple):
    """Whole episodes as [steps, envs, agents, ...], padded at the end."""

    view: View[np.ndarray]
    """One step longer than the rest."""
    logits: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    returns: np.ndarray
    """[envs], for the log."""


class CompiledTeams(ABC):
    """An environment that runs the actor itself, since a call of PyTorch a step would be slow."""

    @abstractmethod
    def rollout(self, actor: nn.Module, seed: int, rng: np.random.Generator | None) -> Rollout:
        """Play a batch, drawing actions with `rng`, or without one taking the likeliest."""


TeamsLike = Teams | CompiledTeams | ParallelEnv | EnvLike


def as_teams(env: Any, count: int) -> Teams | CompiledTeams:
    """`env` as a batch. A single environment is copied `count` times."""
    if isinstance(env, AECEnv):
        raise InputError("env: its agents take turns; give its parallel form, `parallel_env()`")
    if isinstance(env, ParallelEnv):
        return ParallelTeams(env, count)
    return SingleAgentTeams(env, count) if isinstance(env, EnvLike) else env


def _without_mask(space: spaces.Space) -> spaces.Space:
    if not isinstance(space, spaces.Dict):
        return space
    return spaces.Dict({key: part for key, part in space.items() if key != MASK})


class ParallelTeams:
    """Copies of a PettingZoo environment, with observations flattened and padded to one size."""

    def __init__(self, env: ParallelEnv, count: int) -> None:
        if not hasattr(env, "possible_agents"):
            raise InputError("env: has no possible_agents; list every agent that may appear")
        self.copies = [copy.deepcopy(env) for _ in range(count)]
        self.places = {agent: place for place, agent in enumerate(env.possible_agents)}
        self.seen = {agent: _without_mask(env.observation_space(agent)) for agent in self.places}
        self.choices: dict[Any, Any] = {agent: env.action_space(agent) for agent in self.places}
        for space in self.choices.values():
            require_space(space, spaces.Discrete, "actions", "use Discrete actions")
        self.has_state = hasattr(env, "state_space")
        self.shape = (count, len(self.places))
        self.inputs = max(map(spaces.flatdim, self.seen.values()))
        self.actions = max(int(space.n) for space in self.choices.values())

    def reset(self, seed: int, episodes: int) -> View[np.ndarray]:
        return self._view([env.reset(seed=seed + row) for row, env in enumerate(self.copies)])

    def step(self, actions: np.ndarray) -> tuple[View[np.ndarray], np.ndarray, np.ndarray]:
        rewards, cut_off = np.zeros(self.shape), np.zeros(self.shape, bool)
        results: list[tuple[Mapping, Mapping]] = [({}, {})] * len(self.copies)
        for row, env in enumerate(self.copies):
            if not env.agents:
                continue
            picks = {a: actions[row, self.places[a]] + self.choices[a].start for a in env.agents}
            observations, earned, terminated, truncated, infos = env.step(picks)
            results[row] = observations, infos
            for agent, reward in earned.items():
                rewards[row, self.places[agent]] = reward
                cut_off[row, self.places[agent]] = truncated[agent] and not terminated[agent]
        return self._view(results), rewards, cut_off

    def _view(self, results: list[tuple[Mapping, Mapping]]) -> View[np.ndarray]:
        observation = np.zeros((*self.shape, self.inputs), np.float32)
        mask = np.zeros((*self.shape, self.actions), bool)
        for row, (observations, infos) in enumerate(results):
            for agent in self.places.keys() & observations.keys():
                seen, place = observations[agent], self.places[agent]
                flat: Any = spaces.flatten(self.seen[agent], seen)
                observation[row, place, : len(flat)] = flat
                shows_mask = isinstance(seen, Mapping) and MASK in seen
                holder = seen if shows_mask else infos.get(agent, {})
                mask[row, place, : self.choices[agent].n] = holder.get(MASK, True)
        active = np.array([[agent in env.agents for agent in self.places] for env in self.copies])
        if not self.has_state:
            return View(observation, mask, observation.reshape(len(observation), -1), active)
        return View(observation, mask, np.stack([env.state() for env in self.copies]), active)


class SingleAgentTeams:
    """A Gymnasium environment as a team of one."""

    def __init__(self, env: EnvLike, count: int) -> None:
        self.envs = Envs(env, count)
        require_space(self.envs.action_space, spaces.Discrete, "actions", "use Discrete actions")

    def reset(self, seed: int, episodes: int) -> View[np.ndarray]:
        self.envs.reset(seed)
        self.playing = np.ones(self.envs.count, bool)
        return self._view(self.envs.observation)

    def step(self, actions: np.ndarray) -> tuple[View[np.ndarray], np.ndarray, np.ndarray]:
        # Finished environments have started again, unseen, and still need an allowed action.
        allowed = self._mask(self.envs.observation).argmax(1)
        picks = np.where(self.playing, actions[:, 0], allowed)
        step = self.envs.step(picks + self.envs.action_space.start)
        reward = step.reward * self.playing
        cut_off = self.playing & step.ended & ~step.terminated
        self.playing = self.playing & ~step.ended
        return self._view(step.next_observation), reward[:, None], cut_off[:, None]

    def _mask(self, observation: Fields) -> np.ndarray:
        return observation.get(MASK, np.ones((self.envs.count, self.envs.action_space.n))) != 0

    def _view(self, observation: Fields) -> View[np.ndarray]:
        columns = [
            observation[key][:, None] == space.start + np.arange(space.n)
            if isinstance(space, spaces.Discrete)
            else observation[key].reshape(self.envs.count, -1)
            for key, space in self.envs.spaces.items()
            if key != MASK
        ]
        flat = np.concatenate(columns, 1, dtype=np.float32)
        mask = self._mask(observation)
        return View(flat[:, None], mask[:, None], flat[:, :0], self.playing[:, None])
