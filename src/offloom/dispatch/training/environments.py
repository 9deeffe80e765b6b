"""The episodes that a job trains and is validated on, in the form that its learner takes."""

import functools
from typing import Any, ClassVar

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from offloom.core.errors import InputError
from offloom.dispatch.env.episode_source import EpisodeSource
from offloom.dispatch.env.multi_agent import observe_agents, play_picks
from offloom.dispatch.env.single_agent import DispatchEnv
from offloom.dispatch.methods.learned.observations import with_types
from offloom.dispatch.scenarios.episodes import Episodes
from offloom.dispatch.training.settings import FleetSettings
from offloom.learn.recipe import Job
from offloom.learn.teams import View

_VALIDATION_EPISODES = 300
_VALIDATION_SEED = 2**63  # Beyond every seed that training or `compare` can use.


def episode_sources(job: Job, **changes: Any) -> list[EpisodeSource]:
    """A source for each of the user's instances, or else the generator's, with these `changes`."""
    options = job.settings.scenario.model_dump() | changes
    sources = [EpisodeSource(fleet, options) for fleet in job.instances or [None]]
    if len(sizes := {len(source.executor_ids) for source in sources}) > 1:
        raise InputError(
            f"instances: have between {min(sizes)} and {max(sizes)} executors; "
            "train on fleets of one size, and the policy will take any"
        )
    return sources


def validation_episodes(source: EpisodeSource) -> Episodes:
    """The episodes that the log scores a policy on. They are the same every time."""
    return source.draw(np.random.default_rng(_VALIDATION_SEED), _VALIDATION_EPISODES, seed=0)


class FleetsVectorEnv(SyncVectorEnv):
    """At least `count` environments, which take several of the user's `fleets` in turn."""

    VERSION_1_PATHS: ClassVar = {"envs": "envs"}

    def __init__(self, count: int, fleets: tuple[Any, ...], **options: Any) -> None:
        chosen = [fleets[n % len(fleets)] for n in range(max(count, len(fleets)))]
        makers = [functools.partial(DispatchEnv, fleet, **options) for fleet in chosen]
        super().__init__(makers, autoreset_mode=AutoresetMode.SAME_STEP)

    def state_dict(self) -> dict[str, Any]:
        """With same-step autoreset, nothing else lasts from one step to the next."""
        return {"envs": self.envs}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.envs = state["envs"]


class FleetTeams:
    """Batches of episodes as MAPPO plays them, with the scenario RC left out at first."""

    def __init__(self, job: Job[FleetSettings]) -> None:
        self.settings = job.settings
        easy = [name for name in job.settings.scenario.scenario if name != "RC"]
        self.sources = episode_sources(job)
        self.easy_sources = episode_sources(job, scenario=easy) if easy else self.sources

    def reset(self, seed: int, episodes: int) -> View[np.ndarray]:
        rng = np.random.default_rng(seed)
        sources = self.easy_sources if episodes < self.settings.easy_episodes else self.sources
        self.episodes = sources[int(rng.integers(len(sources)))].draw(rng, self.settings.envs)
        return team_view(self.episodes)

    def step(self, actions: np.ndarray) -> tuple[View[np.ndarray], np.ndarray, np.ndarray]:
        reward = play_picks(self.episodes, actions, self.settings.reserve)
        rewards = np.broadcast_to(reward[:, None], actions.shape)
        return team_view(self.episodes), rewards, np.zeros(actions.shape, bool)


def team_view(episodes: Episodes) -> View[np.ndarray]:
    """What MAPPO's actors and critic see of a batch of episodes."""
    observation, mask, state = observe_agents(episodes)
    typed = with_types(observation, episodes.fleets.executor_type, episodes.fleets.speed_mps)
    return View(typed, mask, state, np.repeat(~episodes.state.over[:, None], mask.shape[1], 1))
