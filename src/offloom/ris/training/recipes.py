"""How each learner is built, scored and exported, and its presets."""

import functools
import json
import math
from typing import Any, ClassVar

import numpy as np

from offloom.learn.common.continuous import Continuous
from offloom.learn.dsac import Dsac
from offloom.learn.export import Export
from offloom.learn.recipe import Job, Recipe
from offloom.learn.sac import Sac
from offloom.learn.td3 import Ddpg, Td3
from offloom.ris.env.single_agent import RisVectorEnv
from offloom.ris.interfaces import Interface
from offloom.ris.methods.learned.policies import SIZES, Details
from offloom.ris.methods.learned.scope import trained_on
from offloom.ris.training.networks import MeanAction, SharedActor, SharedCritics
from offloom.ris.training.settings import (
    RisDdpgSettings,
    RisDsacSettings,
    RisSacSettings,
    RisSettings,
    RisTd3Settings,
)

_LEAST_COST = 1e-9
_LOGGED_SCENARIOS = 256
_LOGGED_SEED = 2**40


class _LogRewardEnv(RisVectorEnv):
    """Pays -log(-reward). In format version 1 this was a wrapper around the environment."""

    VERSION_1_PATHS: ClassVar = {k: f"env/{v}" for k, v in RisVectorEnv.VERSION_1_PATHS.items()}

    def advance(self, actions: Any) -> Any:
        observations, rewards, *rest = super().advance(actions)
        return observations, -np.log(np.maximum(-rewards, _LEAST_COST)), *rest


def _environment(job: Job[RisSettings], kind: type[RisVectorEnv] = RisVectorEnv) -> RisVectorEnv:
    own = job.settings.model_dump(include={"interface", "surface", "episode_steps", "fresh_tasks"})
    scenario = job.settings.scenario.model_dump(exclude_unset=True)
    return kind(job.settings.envs, job.instances or None, **own, **scenario)


def _build(learner: type[Continuous], job: Job[RisSettings]) -> Continuous:
    settings = job.settings
    env = _environment(job, _LogRewardEnv if settings.log_reward else RisVectorEnv)
    networks: dict[str, Any] = {}
    if settings.shared:
        features = settings.observation_space(1, 1, 1).shape[0] - 1  # The last is the surface's.
        [actions] = settings.action_space(1, 1, 1).shape
        networks["actor"] = functools.partial(SharedActor, settings, features, actions)
        networks["critic"] = functools.partial(SharedCritics, settings, features, actions)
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
        trained_on(settings.model_dump(mode="json"), job.instances),
    )


def _changes(job: Job[RisSettings], preset: str) -> dict[str, str]:
    """The `--set` options that turn the preset into this job's settings, sizes aside."""
    start, chosen = _options(RECIPES[job.method].configure(preset)), _options(job.settings)
    return {key: value for key, value in chosen.items() if value != start[key]}


def _options(settings: Any) -> dict[str, str]:
    values = settings.model_dump(mode="json", exclude={"scenario": set(SIZES)})
    values |= {f"scenario.{key}": value for key, value in values.pop("scenario").items()}
    as_json = functools.partial(json.dumps, separators=(",", ":"))
    return {key: x if isinstance(x, str) else as_json(x) for key, x in values.items()}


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


def _recipe(learner: type, settings: type[RisSettings], quick: dict, paper: dict) -> Recipe:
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
