"""The paper's MAPPO baseline: an actor for each type of executor, and one central critic."""

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from offloom.core.schema import Flag, Index
from offloom.dispatch.arrays import EXECUTOR_TYPES
from offloom.dispatch.env.multi_agent import observe_agents, play_picks
from offloom.dispatch.methods.learned.observations import blank_view, with_types
from offloom.dispatch.methods.learned.scope import trained_on
from offloom.dispatch.scenarios.episodes import Episodes, mean_metrics
from offloom.dispatch.scenarios.generator import Scenario
from offloom.dispatch.training.episodes import episode_sources, validation_episodes
from offloom.learn.common.networks import mlp
from offloom.learn.export import Export
from offloom.learn.mappo import Mappo, MappoSettings
from offloom.learn.recipe import Job, Recipe
from offloom.learn.teams import View

_TYPES = len(EXECUTOR_TYPES)


class FleetSettings(MappoSettings):
    scenario: Scenario = Field(default_factory=Scenario)
    reserve: Flag = False
    easy_episodes: Index = 2_000
    """The scenario RC is left out for this many episodes."""


class TypedActors(nn.Module):
    """An observation ends in the executor's type, one-hot, which picks the actor."""

    def __init__(self, inputs: int, width: int, actions: int) -> None:
        super().__init__()
        self.actors = mlp([inputs, width, width, actions], copies=_TYPES)

    def forward(self, observation: Tensor, mask: Tensor, memory: None) -> tuple[Tensor, None]:
        rows = observation.flatten(0, 2)
        by_type = self.actors(rows[:, :-_TYPES].expand(_TYPES, -1, -1))
        return (by_type * rows[:, -_TYPES:].T[..., None]).sum(0).reshape(mask.shape), None


class TeamCritic(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layers = mlp([inputs, width, width, 1])

    def forward(self, view: View[Tensor]) -> Tensor:
        return self.layers(view.state).expand(view.active.shape)


class Fleet:
    """Batches of episodes, as the learner plays them."""

    def __init__(self, job: Job[FleetSettings]) -> None:
        self.settings = job.settings
        easy = [name for name in job.settings.scenario.scenario if name != "RC"]
        self.sources = episode_sources(job)
        self.easy_sources = episode_sources(job, scenario=easy) if easy else self.sources

    def reset(self, seed: int, episodes: int) -> View[np.ndarray]:
        rng = np.random.default_rng(seed)
        sources = self.easy_sources if episodes < self.settings.easy_episodes else self.sources
        self.episodes = sources[int(rng.integers(len(sources)))].draw(rng, self.settings.envs)
        return _view(self.episodes)

    def step(self, actions: np.ndarray) -> tuple[View[np.ndarray], np.ndarray, np.ndarray]:
        reward = play_picks(self.episodes, actions, self.settings.reserve)
        rewards = np.broadcast_to(reward[:, None], actions.shape)
        return _view(self.episodes), rewards, np.zeros(actions.shape, bool)


def _view(episodes: Episodes) -> View[np.ndarray]:
    observation, mask, state = observe_agents(episodes)
    typed = with_types(observation, episodes.fleets.executor_type, episodes.fleets.speed_mps)
    return View(typed, mask, state, np.repeat(~episodes.state.over[:, None], mask.shape[1], 1))


def _build(job: Job[FleetSettings]) -> Mappo:
    fleet, width = Fleet(job), job.settings.width
    source = fleet.sources[0]
    observation, mask, state = blank_view(1, len(source.executor_ids), source.scenario.slots)
    return Mappo(
        fleet,
        job.settings,
        job.seed,
        job.device,
        actor=lambda: TypedActors(observation.shape[2], width, mask.shape[2]),
        critic=lambda: TeamCritic(state.shape[1], 2 * width),
    )


def _export(learner: Mappo, job: Job[FleetSettings]) -> Export:
    inputs = {"observation": learner.example.observation, "mask": learner.example.mask}
    examples = [
        {name: part[:1].take(range(executors), 1, mode="wrap") for name, part in inputs.items()}
        for executors in (5, 1, 12)
    ]
    axes = {name: {1: "executors"} for name in inputs}
    details = {"slots": job.settings.scenario.slots}
    ranges = trained_on(job.settings.model_dump(mode="json"), job.instances)
    return Export(learner.policy, examples, ["logits"], axes, details, ranges)


def _evaluate(learner: Mappo, job: Job[FleetSettings]) -> dict[str, float]:
    episodes = validation_episodes(episode_sources(job)[0])
    while not episodes.state.over.all():
        view = _view(episodes)
        [logits] = learner.policy(learner.tensor(view.observation), learner.tensor(view.mask))
        play_picks(episodes, logits.argmax(2).cpu().numpy(), job.settings.reserve)
    return mean_metrics(episodes)


_PAPER = {"episodes": 5_000, "envs": 1, "minibatches": 1, "learning_rate": 3e-4, "width": 128}
_QUICK = _PAPER | {
    "episodes": 16_000,
    "discount": 1.0,
    "envs": 32,
    "epochs": 2,
    "minibatches": 4,
    "learning_rate": 3e-3,
    "anneal": True,
}
RECIPE = Recipe(FleetSettings, {"quick": _QUICK, "paper": _PAPER}, _build, _export, _evaluate)
