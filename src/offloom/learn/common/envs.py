"""Gymnasium environments as a batch of true transitions, however they reset."""

import copy
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers import TransformObservation

from offloom.core.errors import InputError, short_repr

MASK = "action_mask"
PLAIN = "observation"

EnvLike = str | gymnasium.Env | VectorEnv
Fields = dict[str, np.ndarray]
"""A Dict observation by key; any other under `"observation"`."""

_ARRAY_SPACES = spaces.Box | spaces.Discrete | spaces.MultiBinary | spaces.MultiDiscrete


class Step(NamedTuple):
    """What one step of a batch of environments gave. Every array has a row for each."""

    next_observation: Fields
    """What the action led to, which at an episode's end is its last observation."""
    reward: np.ndarray
    terminated: np.ndarray
    ended: np.ndarray
    real: np.ndarray
    """False where the environment ignored the action and only reset."""


def require_space(space: spaces.Space, kind: Any, field: str, fix: str) -> None:
    """Refuse a space that is not of this `kind`, naming the `field` and the `fix`."""
    if not isinstance(space, kind):
        raise InputError(f"{field}: {short_repr(space)} does not fit this learner; {fix}")


def fields(observation: Any) -> Fields:
    """An observation's arrays by key, copied, since some environments reuse their buffers."""
    parts = observation if isinstance(observation, Mapping) else {PLAIN: observation}
    return {key: _single_precision(np.asarray(part)) for key, part in parts.items()}


def _single_precision(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32 if array.dtype.kind == "f" else array.dtype)


def _vector(env: EnvLike, count: int) -> VectorEnv:
    if isinstance(env, VectorEnv):
        return env
    single = gymnasium.make(env) if isinstance(env, str) else env
    # SyncVectorEnv keeps a last observation uncopied, and the reset may overwrite it.
    single = TransformObservation(single, copy.deepcopy, None)
    copies = [functools.partial(copy.deepcopy, single)] * count
    return SyncVectorEnv(copies, autoreset_mode=AutoresetMode.SAME_STEP)


class Envs:
    """A vector environment as given, or `count` copies of a single one."""

    def __init__(self, env: EnvLike, count: int) -> None:
        self.vector = _vector(env, count)
        self.count = self.vector.num_envs
        self.action_space: Any = self.vector.single_action_space
        space = self.vector.single_observation_space
        self.spaces: dict[str, Any] = dict(space) if isinstance(space, Mapping) else {PLAIN: space}
        for key, part in self.spaces.items():
            require_space(part, _ARRAY_SPACES, key, "wrap the environment in FlattenObservation")
        self.mode = AutoresetMode(self.vector.metadata.get("autoreset_mode", "NextStep"))
        if self.mode == AutoresetMode.DISABLED:
            raise InputError("autoreset_mode: is disabled; use same-step or next-step autoreset")

    def state_dict(self) -> dict[str, Any]:
        """The environment stands for itself. A checkpoint fills it in place, through wrappers."""
        return {"vector": self.vector, "observation": self.observation, "resetting": self.resetting}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.vector, self.resetting = state["vector"], state["resetting"]
        self.observation = state["observation"]

    def reset(self, seed: int) -> None:
        self.observation = fields(self.vector.reset(seed=seed)[0])
        self.resetting = np.zeros(self.count, bool)

    def step(self, actions: np.ndarray) -> Step:
        observation, reward, terminated, truncated, info = self.vector.step(actions)
        next_observation = self.observation = fields(observation)
        ended, real = terminated | truncated, ~self.resetting
        if self.mode == AutoresetMode.NEXT_STEP:
            self.resetting = ended
        elif ended.any():
            next_observation = fields(next_observation)
            for key, last in _last_observations(info["final_obs"], ended).items():
                next_observation[key][ended] = last
        return Step(next_observation, np.array(reward, float), np.array(terminated), ended, real)


def _last_observations(final: Any, ended: np.ndarray) -> Fields:
    """`final` is a batch of observations, or an array of objects with one for each ending."""
    if isinstance(final, Mapping) or final.dtype != object:
        return {key: part[ended] for key, part in fields(final).items()}
    each = [fields(observation) for observation in final[ended]]
    return {key: np.stack([one[key] for one in each]) for key in each[0]}
