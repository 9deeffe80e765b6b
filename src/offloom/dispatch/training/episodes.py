"""The episodes that a job trains on."""

from typing import Any

import numpy as np

from offloom.core.errors import InputError
from offloom.dispatch.env.episode_source import EpisodeSource
from offloom.dispatch.scenarios.episodes import Episodes
from offloom.learn.recipe import Job

_VALIDATION_EPISODES = 300
_VALIDATION_SEED = 2**63  # Beyond every seed that training or `compare` can use.


def episode_sources(job: Job, **changes: Any) -> list[EpisodeSource]:
    """One for each of the user's instances, or else the generator's."""
    options = job.settings.scenario.model_dump() | changes
    sources = [EpisodeSource(fleet, options) for fleet in job.instances or [None]]
    if len(sizes := {len(source.executor_ids) for source in sources}) > 1:
        raise InputError(
            f"instances: have between {min(sizes)} and {max(sizes)} executors; "
            "train on fleets of one size, and the policy will take any"
        )
    return sources


def validation_episodes(source: EpisodeSource) -> Episodes:
    return source.draw(np.random.default_rng(_VALIDATION_SEED), _VALIDATION_EPISODES, seed=0)
