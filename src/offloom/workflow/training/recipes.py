"""The networks and recipes of RMAPPO, MAPPO and MADDPG. All fit any number of agents and nodes."""

import functools
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from offloom.core.errors import InputError, NoPlanError
from offloom.learn.common.multi_agent import MultiAgent, MultiAgentSettings
from offloom.learn.common.networks import Memory
from offloom.learn.export import Export
from offloom.learn.maddpg import Maddpg, MaddpgSettings
from offloom.learn.mappo import Mappo, MappoSettings
from offloom.learn.recipe import Job, Recipe
from offloom.learn.teams import View
from offloom.workflow.env import batch
from offloom.workflow.methods.learned.game import FEATURES, Fairness
from offloom.workflow.methods.learned.policies import pinned_within_reach
from offloom.workflow.methods.learned.scope import trained_on
from offloom.workflow.scenarios.generator import Scenario

WATCHED_EPISODES = 16
"""The log scores the policy on the instances of the seeds below this."""
WATCHED_METRICS = ("loss", "mean_latency_s", "mean_energy_j", "miss_rate")

_MOST_BYTES = 32e9
_LAYERS_KEPT = 4


class GameSettings(MultiAgentSettings):
    fairness: Fairness = "alpha"
    scenario: Scenario = Scenario()
    """The generator's options, unless the user's own instances replace it."""


class RmappoSettings(GameSettings, MappoSettings):
    recurrent: Literal[True] = True


class PlainMappoSettings(GameSettings, MappoSettings):
    recurrent: Literal[False] = False


class GameMaddpgSettings(GameSettings, MaddpgSettings):
    pass


def _mean_where(rows: Tensor, counted: Tensor) -> Tensor:
    """The mean along the last axis but one, of the rows that count; zero if none does."""
    weights = counted.to(rows.dtype).unsqueeze(-2)
    return (weights @ rows).squeeze(-2) / weights.sum(-1).clamp(min=1)


class Actor(nn.Module):
    """Scores each node by its own row, beside a summary of all that the agent may pick."""

    def __init__(self, settings: MultiAgentSettings) -> None:
        super().__init__()
        width = settings.width
        self.embed = nn.Linear(FEATURES, width)
        self.memory = Memory(width, width, settings.recurrent)
        self.mix = nn.Linear(width, width)
        self.score = nn.Linear(width, 1)

    def forward(
        self, observation: Tensor, mask: Tensor, memory: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        nodes = self.embed(observation).relu()
        summary, memory = self.memory(_mean_where(nodes, mask), memory)
        return self.score((self.mix(nodes) + summary.unsqueeze(3)).relu()).squeeze(4), memory


class Critic(nn.Module):
    """Values each agent by its own mean row, beside a summary of the agents still at work.

    MADDPG's also sees the row that the agent picks, and how many others pick that node.
    """

    def __init__(self, settings: MultiAgentSettings, sees_actions: bool) -> None:
        super().__init__()
        width = settings.width
        self.embed = nn.Linear(FEATURES + sees_actions * (FEATURES + 1), width)
        self.memory = Memory(2 * width, width, settings.recurrent)
        self.value = nn.Linear(width, 1)

    def forward(self, view: View[Tensor], picks: Tensor | None = None) -> Tensor:
        seen = [_mean_where(view.observation, view.mask)]
        if picks is not None:
            others = picks.sum(2, keepdim=True) - picks
            seen.append((picks.unsqueeze(3) @ view.observation).squeeze(3))
            seen.append((picks * others).sum(3, keepdim=True))
        agents = self.embed(torch.cat(seen, 3)).relu()
        team = _mean_where(agents, view.active).unsqueeze(2).expand_as(agents)
        return self.value(self.memory(torch.cat([agents, team], 3))[0]).squeeze(3)


class BatchTeams:
    """A `Batch` as the learners play it: `count` episodes of consecutive seeds."""

    def __init__(self, episodes: batch.Batch, count: int) -> None:
        self.batch, self.count = episodes, count

    def reset(self, seed: int, episodes: int) -> View[np.ndarray]:
        return self._view(self.batch.reset(range(seed, seed + self.count)))

    def step(self, actions: np.ndarray) -> tuple[View[np.ndarray], np.ndarray, np.ndarray]:
        view, rewards = self.batch.step(actions)
        return self._view(view), rewards, np.zeros(rewards.shape, bool)

    def _view(self, view: batch.View) -> View[np.ndarray]:
        # The global state is all the observations, which the critic has already.
        return View(view.observation, view.mask, np.zeros((self.count, 0)), view.active)


def _batch(job: Job[GameSettings]) -> batch.Batch:
    settings = job.settings
    if not job.instances:
        return batch.Batch(None, settings.fairness, **settings.scenario.model_dump())
    if settings.scenario.model_fields_set:
        raise InputError("scenario: sets the generator, which instances replace; give only one")
    playable = []
    for place, instance in enumerate(job.instances):
        try:
            playable.append(pinned_within_reach(instance))
        except NoPlanError as error:
            raise InputError(f"instances[{place}]: {error}") from None
    return batch.Batch(playable, settings.fairness)


def _require_room(played: batch.Batch, settings: GameSettings) -> None:
    lengths = (len(flow.tasks) for instance in played.instances for flow in instance.workflows)
    rows = max(lengths, default=played.scenario.tasks) * played.agents * played.nodes
    field, floats = "envs", settings.envs * (FEATURES + _LAYERS_KEPT * settings.width)
    if isinstance(settings, MaddpgSettings):
        replayed = FEATURES * min(settings.replay, settings.episodes or settings.replay)
        field, floats = "replay" if replayed > floats else field, floats + replayed
    if (size := 4 * rows * floats) > _MOST_BYTES:
        raise InputError(
            f"{field}: so many episodes of this size need about {size / 1e9:,.0f} GB; lower it, "
            "or train on smaller instances, since a policy takes any size"
        )


def _build(learner: type[MultiAgent], job: Job[GameSettings]) -> MultiAgent:
    settings, played = job.settings, _batch(job)
    _require_room(played, settings)
    return learner(
        BatchTeams(played, settings.envs),
        settings,
        job.seed,
        job.device,
        actor=lambda: Actor(settings),
        critic=lambda: Critic(settings, learner.critic_sees_actions),
    )


def _evaluate(learner: MultiAgent, job: Job[GameSettings]) -> dict[str, float]:
    assert isinstance(learner.teams, BatchTeams)
    # The next round resets the batch, so training never notices that it was borrowed.
    played, count = learner.teams.batch, learner.teams.count
    watched = min(len(job.instances), WATCHED_EPISODES) or WATCHED_EPISODES
    metrics = []
    for first in range(0, watched, count):
        learner.evaluate(BatchTeams(played, min(count, watched - first)), first)
        metrics += [played.plan(env).metrics for env in range(len(played.episodes))]
    return {name: float(np.mean([one[name] for one in metrics])) for name in WATCHED_METRICS}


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


def _recipe(
    learner: type[MultiAgent], settings: type[GameSettings], **presets: Mapping[str, Any]
) -> Recipe:
    return Recipe(settings, presets, functools.partial(_build, learner), _export, _evaluate)


_QUICK = {"episodes": 2_000}
_PAPER = {"episodes": 500, "learning_rate": 1e-4, "fairness": "running-average"}

RECIPES = {
    "rmappo": _recipe(Mappo, RmappoSettings, quick=_QUICK, paper=_PAPER | {"priority": 0.6}),
    "mappo": _recipe(Mappo, PlainMappoSettings, quick=_QUICK, paper=_PAPER),
    "maddpg": _recipe(Maddpg, GameMaddpgSettings, quick=_QUICK, paper=_PAPER),
}
