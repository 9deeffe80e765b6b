"""The recipes of RMAPPO, MAPPO and MADDPG in either game, and their presets."""

import dataclasses
import functools
from typing import Any

import numpy as np

from offloom.learn.common.multi_agent import MultiAgent
from offloom.learn.export import Export
from offloom.learn.maddpg import Maddpg
from offloom.learn.mappo import Mappo
from offloom.learn.recipe import Job, Recipe
from offloom.workflow.methods.learned.scope import trained_on
from offloom.workflow.training import simultaneous_recipe, turn_recipe
from offloom.workflow.training.environments import require_memory
from offloom.workflow.training.settings import (
    GameMaddpgSettings,
    GameSettings,
    PlainMappoSettings,
    RmappoSettings,
)

_GAMES = {"turns": turn_recipe, "simultaneous": simultaneous_recipe}
_VALIDATION_EPISODES = 16
"""The log scores the policy on the instances of the seeds below this."""
_LOGGED_METRICS = ("loss", "mean_latency_s", "mean_energy_j", "miss_rate")


def _build(learner: type[MultiAgent], job: Job[GameSettings]) -> MultiAgent:
    require_memory(job)
    return _GAMES[job.settings.game].build(learner, job)


def _evaluate(learner: MultiAgent, job: Job[GameSettings]) -> dict[str, float]:
    count = min(len(job.instances), _VALIDATION_EPISODES) or _VALIDATION_EPISODES
    metrics = _GAMES[job.settings.game].metrics(learner, job, count)
    return {name: float(np.mean([one[name] for one in metrics])) for name in _LOGGED_METRICS}


def _export(learner: MultiAgent, job: Job[GameSettings]) -> Export:
    ranges = trained_on(job.settings.model_dump(mode="json"), job.instances)
    return dataclasses.replace(_GAMES[job.settings.game].export(learner, job), trained_on=ranges)


def _recipe(
    learner: type[MultiAgent], settings: type[GameSettings], quick: dict[str, Any], **paper: float
) -> Recipe:
    presets = {"quick": _QUICK | quick, "simultaneous": _SIMULTANEOUS, "paper": _PAPER | paper}
    build = functools.partial(_build, learner)
    return Recipe(settings, presets, build, _export, _evaluate, {"quick": "simultaneous"})


_QUICK = {"game": "turns", "episodes": 48_000, "envs": 32, "width": 32, "discount": 1.0}
_QUICK |= {"learning_rate": 1e-2, "anneal": True, "max_gradient_norm": 0.1}
_PPO = {"epochs": 1, "gae_lambda": 0.99, "entropy_weight": 0.02, "normalise_values": False}
_DDPG = {"replay": 64, "batch": 16, "updates_per_round": 2, "return_lambda": 0.99}
_SIMULTANEOUS = {"game": "simultaneous", "episodes": 2_000, "scenario": {}}
_PAPER = _SIMULTANEOUS | {"episodes": 500, "learning_rate": 1e-4, "fairness": "running-average"}

RECIPES = {
    "rmappo": _recipe(Mappo, RmappoSettings, _PPO, priority=0.6),
    "mappo": _recipe(Mappo, PlainMappoSettings, _PPO),
    "maddpg": _recipe(Maddpg, GameMaddpgSettings, _DDPG),
}
