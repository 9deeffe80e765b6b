"""DSAC-T, SAC, TD3 and DDPG on `offloom/Ris-v0`: one environment, one pair of networks."""

import functools
import json
import math
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from gymnasium.wrappers.vector import TransformReward
from pydantic import Field, model_validator
from torch import Tensor, nn

from offloom.core.schema import Count, Flag
from offloom.learn.continuous import Continuous, ContinuousSettings
from offloom.learn.dsac import Dsac, DsacSettings
from offloom.learn.export import Export
from offloom.learn.networks import mlp
from offloom.learn.recipe import Job, Recipe
from offloom.learn.sac import Sac, SacSettings
from offloom.learn.td3 import Ddpg, DdpgSettings, Td3, Td3Settings
from offloom.ris.env import RisVectorEnv
from offloom.ris.interfaces import Interface
from offloom.ris.policies import SIZES, Details
from offloom.ris.scenarios import Scenario

_PLACE_FEATURES = 2
_LEAST_COST = 1e-9
_LOGGED_SCENARIOS = 256
_LOGGED_SEED = 2**40


class RisSettings(Interface, ContinuousSettings):
    """What the four learners take beside their own settings."""

    network: Literal["auto", "flat"] = "auto"
    """`auto` shares its layers among the users on `compact`, and is `flat` on `paper`."""
    log_reward: Flag = True
    """Learn from -log(-reward), so that a few very late scenarios do not drown the rest."""
    episode_steps: Count = 1
    scenario: Scenario = Field(default_factory=Scenario)
    fresh_tasks: Flag = False
    """With your own instances, keep their channels and draw new tasks at each step."""

    @property
    def shared(self) -> bool:
        return self.network == "auto" and self.interface == "compact"

    @model_validator(mode="after")
    def _future_counts(self) -> Self:
        if self.discount and self.episode_steps == 1:
            raise ValueError(
                "discount: has no effect on episodes of one step; set it to 0, or raise "
                "episode_steps"
            )
        return self


class RisDsacSettings(DsacSettings, RisSettings):
    pass


class RisSacSettings(SacSettings, RisSettings):
    pass


class RisTd3Settings(Td3Settings, RisSettings):
    pass


class RisDdpgSettings(DdpgSettings, RisSettings):
    pass


def _user_rows(observation: Tensor, features: int) -> Tensor:
    """[batch, users, inputs]: each user's features, the surface's, and the user's place."""
    own = observation[:, :-1].unflatten(1, (-1, features))
    batch, users, _ = own.shape
    # The place picks the eigenvector of a user's beam, and the first is by far the strongest.
    place = torch.arange(users, dtype=own.dtype, device=own.device)
    places = torch.stack([(1 - place).clamp(min=0), place / users], 1)
    surface = observation[:, None, -1:]
    return torch.cat([own, surface.expand(-1, users, -1), places.expand(batch, -1, -1)], 2)


def _encoder(inputs: int, settings: RisSettings, copies: int | None = None) -> nn.Module:
    """The hidden layers, each with its activation."""
    return mlp([inputs, *settings.hidden, 1], settings.activation, copies)[:-1]


def _pooled(codes: Tensor) -> Tensor:
    """Energy adds up over the users, and the slowest upload sets the airtime."""
    return torch.cat([codes.mean(-2), codes.max(-2).values], -1)


class SharedActor(nn.Module):
    """Every user's actions, from the same layers and a summary of all users."""

    def __init__(self, settings: RisSettings, features: int, actions: int, outputs: int) -> None:
        super().__init__()
        self.features = features
        inputs = features + 1 + _PLACE_FEATURES
        width = (inputs, *settings.hidden)[-1]
        self.encoder = _encoder(inputs, settings)
        self.context = mlp([2 * width, width, width], settings.activation)
        self.head = mlp([width, width, outputs * actions], settings.activation)

    def forward(self, observation: Tensor) -> Tensor:
        codes = self.encoder(_user_rows(observation, self.features))
        return self.head(codes + self.context(_pooled(codes))[:, None]).transpose(1, 2).flatten(1)


class SharedCritics(nn.Module):
    """The value of an action, from a summary of every user's features and part in it."""

    def __init__(
        self, settings: RisSettings, features: int, actions: int, copies: int, outputs: int
    ) -> None:
        super().__init__()
        self.features, self.copies = features, copies
        inputs = features + 1 + _PLACE_FEATURES + actions
        width = (inputs, *settings.hidden)[-1]
        self.encoder = _encoder(inputs, settings, copies)
        self.head = mlp([2 * width, 2 * width, outputs], settings.activation, copies)

    def forward(self, observation: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        rows = _user_rows(observation, self.features)
        rows = torch.cat([rows, action.unflatten(1, (-1, rows.shape[1])).transpose(1, 2)], 2)
        copies = 1 if first_only else self.copies
        codes = self.encoder(rows.flatten(0, 1).expand(copies, -1, -1))
        return self.head(_pooled(codes.unflatten(1, rows.shape[:2])))


class MeanAction(nn.Module):
    """The actor without noise, for any number of users that it takes."""

    def __init__(self, actor: nn.Module, outputs: int) -> None:
        super().__init__()
        self.actor, self.outputs = actor, outputs

    def forward(self, observation: Tensor) -> Tensor:
        return self.actor(observation).unflatten(1, (self.outputs, -1))[:, 0].tanh()


def _environment(job: Job[RisSettings]) -> RisVectorEnv:
    settings = job.settings
    return RisVectorEnv(
        settings.envs,
        job.instances or None,
        **settings.model_dump(include={"interface", "surface", "episode_steps", "fresh_tasks"}),
        **settings.scenario.model_dump(exclude_unset=True),
    )


def _log_reward(reward: Any) -> np.ndarray:
    return -np.log(np.maximum(-reward, _LEAST_COST))


def _build(learner: type[Continuous], job: Job[RisSettings]) -> Continuous:
    settings = job.settings
    env: VectorEnv = _environment(job)
    if settings.log_reward:
        env = TransformReward(env, _log_reward)
    networks = {}
    if settings.shared:
        [seen], [actions] = (
            space(1, 1, 1).shape for space in (settings.observation_space, settings.action_space)
        )
        networks = {
            name: functools.partial(network, settings, seen - 1, actions)
            for name, network in (("actor", SharedActor), ("critic", SharedCritics))
        }
    return learner(env, settings, job.seed, job.device, **networks)


def _evaluate(learner: Continuous, job: Job[RisSettings]) -> dict[str, float]:
    """The true reward without exploration, on the same scenarios each time."""
    env = _environment(job)
    observations, scores = env.reset(seed=_LOGGED_SEED)[0], []
    for _ in range(math.ceil(_LOGGED_SCENARIOS / env.num_envs)):
        observations, rewards, _, _, metrics = env.advance(learner.decide(observations))
        scores.append([rewards.mean(), metrics["feasible"].mean()])
    return dict(zip(("reward", "feasible"), np.mean(scores, 0).tolist(), strict=True))


def _export(learner: Continuous, job: Job[RisSettings]) -> Export:
    settings, env = job.settings, _environment(job)
    seen = env.reset(seed=_LOGGED_SEED)[0]
    sizes = dict(zip(SIZES, env.source.sizes, strict=True))
    examples, axes = [seen[[0, -1]], seen], {0: "batch"}
    if settings.shared:
        others = [RisVectorEnv(2, users=users).reset(seed=0)[0] for users in (3, 1)]
        examples, axes, sizes = [*others, seen], axes | {1: "features"}, {}
    elif settings.interface == "compact":
        sizes = {"users": sizes["users"]}
    changes = {preset: _changes(job, preset) for preset in RECIPES[job.method].presets}
    preset = min(changes, key=lambda name: len(changes[name]))
    details = Details.parse(
        settings.model_dump(include={*Interface.model_fields})
        | {"sizes": sizes, "preset": preset, "changes": changes[preset]}
    )
    return Export(
        MeanAction(learner.actor.network, learner.actor_outputs),
        [{"observation": example} for example in examples],
        ["action"],
        {"observation": axes},
        details.model_dump(),
    )


def _changes(job: Job[RisSettings], preset: str) -> dict[str, str]:
    """The `--set` options that turn the preset into this job's settings, sizes aside."""
    start, chosen = _options(RECIPES[job.method].configure(preset)), _options(job.settings)
    return {key: value for key, value in chosen.items() if value != start[key]}


def _options(settings: Any) -> dict[str, str]:
    values = settings.model_dump(mode="json", exclude={"scenario": set(SIZES)})
    values |= {f"scenario.{key}": value for key, value in values.pop("scenario").items()}
    return {
        key: value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        for key, value in values.items()
    }


_QUICK = {
    "steps": 256_000,
    "envs": 128,
    "warm_up": 2_000,
    "updates_per_step": 1 / 64,
    "replay": 20_000,
    "batch": 128,
    "discount": 0.0,
    "hidden": [32, 32],
    "activation": "relu",
    "anneal": True,
}
# The paper names its interface and discount alone; the rest is the DSAC-T authors' defaults.
_PAPER = {
    "interface": "paper",
    "log_reward": False,
    "episode_steps": 100,
    "discount": 0.99,
    "steps": 200_000,
    "envs": 4,
    "warm_up": 5_000,
    "updates_per_step": 0.25,
    "replay": 25_000,
    "batch": 256,
    "hidden": [256, 256, 256],
    "activation": "gelu",
    "learning_rate": 1e-4,
}


def _recipe(
    learner: type[Continuous],
    settings: type[RisSettings],
    quick: Mapping[str, Any],
    paper: Mapping[str, Any],
) -> Recipe:
    presets = {"quick": {**_QUICK, **quick}, "paper": {**_PAPER, **paper}}
    return Recipe(settings, presets, functools.partial(_build, learner), _export, _evaluate)


_SOFT_QUICK = {"learning_rate": 3e-3, "temperature": 0.01, "temperature_learning_rate": 3e-3}
_SOFT_PAPER = {"temperature_learning_rate": 3e-4}
_NOISY_QUICK = {"learning_rate": 8e-3, "actor_learning_rate": 1e-3, "noise": 0.3}

RECIPES = {
    "dsac-t": _recipe(Dsac, RisDsacSettings, _SOFT_QUICK, _SOFT_PAPER),
    "sac": _recipe(Sac, RisSacSettings, _SOFT_QUICK, _SOFT_PAPER),
    "td3": _recipe(Td3, RisTd3Settings, _NOISY_QUICK, {}),
    "ddpg": _recipe(Ddpg, RisDdpgSettings, _NOISY_QUICK, {}),
}
