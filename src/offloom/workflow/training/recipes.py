"""How RMAPPO, MAPPO and MADDPG are built, scored and exported, and their presets."""

import functools

import numpy as np

from offloom.learn.common.multi_agent import MultiAgent
from offloom.learn.export import Export
from offloom.learn.maddpg import Maddpg
from offloom.learn.mappo import Mappo
from offloom.learn.recipe import Job, Recipe
from offloom.workflow.env import batch
from offloom.workflow.methods.learned.scope import trained_on
from offloom.workflow.training.environments import BatchTeams, require_memory, training_batch
from offloom.workflow.training.networks import Actor, Critic
from offloom.workflow.training.settings import (
    GameMaddpgSettings,
    GameSettings,
    PlainMappoSettings,
    RmappoSettings,
)

_VALIDATION_EPISODES = 16
"""The log scores the policy on the instances of the seeds below this."""
_LOGGED_METRICS = ("loss", "mean_latency_s", "mean_energy_j", "miss_rate")


def _build(learner: type[MultiAgent], job: Job[GameSettings]) -> MultiAgent:
    settings, played = job.settings, training_batch(job)
    require_memory(played, settings)
    width, recurrent = settings.width, settings.recurrent
    actor = functools.partial(Actor, width, recurrent)
    critic = functools.partial(Critic, width, recurrent, learner.critic_sees_actions)
    return learner(BatchTeams(played, settings.envs), settings, job.seed, job.device, actor, critic)


def _evaluate(learner: MultiAgent, job: Job[GameSettings]) -> dict[str, float]:
    assert isinstance(learner.teams, BatchTeams)
    # The next round resets the batch, so training never notices that it was borrowed.
    played, count = learner.teams.batch, learner.teams.count
    total = min(len(job.instances), _VALIDATION_EPISODES) or _VALIDATION_EPISODES
    metrics = []
    for first in range(0, total, count):
        learner.evaluate(BatchTeams(played, min(count, total - first)), first)
        metrics += [played.plan(env).metrics for env in range(len(played.episodes))]
    return {name: float(np.mean([one[name] for one in metrics])) for name in _LOGGED_METRICS}


def _export(learner: MultiAgent, job: Job[GameSettings]) -> Export:
    examples = []
    for robots in (3, 1, 12):
        view = batch.Batch(robots=robots, tasks=2).reset([0])
        example = {"observation": view.observation, "mask": view.mask}
        if job.settings.recurrent:
            shape = (1, robots, job.settings.width)
            example["memory"] = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
        examples.append(example)
    sized = {1: "agents", 2: "nodes"}
    axes = {"observation": sized, "mask": sized, "memory": {1: "agents"}}
    outputs = ["logits", "next_memory"][: 1 + job.settings.recurrent]
    ranges = trained_on(job.settings.model_dump(mode="json"), job.instances)
    return Export(learner.policy, examples, outputs, axes, trained_on=ranges)


def _recipe(learner: type[MultiAgent], settings: type[GameSettings], **presets: dict) -> Recipe:
    return Recipe(settings, presets, functools.partial(_build, learner), _export, _evaluate)


_QUICK = {"episodes": 2_000}
_PAPER = {"episodes": 500, "learning_rate": 1e-4, "fairness": "running-average"}

RECIPES = {
    "rmappo": _recipe(Mappo, RmappoSettings, quick=_QUICK, paper=_PAPER | {"priority": 0.6}),
    "mappo": _recipe(Mappo, PlainMappoSettings, quick=_QUICK, paper=_PAPER),
    "maddpg": _recipe(Maddpg, GameMaddpgSettings, quick=_QUICK, paper=_PAPER),
}
