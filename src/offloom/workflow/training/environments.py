"""The episodes that a job trains on, in the form that the team learners take."""

import numpy as np

from offloom.core.errors import InputError, NoPlanError
from offloom.learn.maddpg import MaddpgSettings
from offloom.learn.recipe import Job
from offloom.learn.teams import View
from offloom.workflow.env import batch
from offloom.workflow.methods.learned.policies import pinned_within_reach
from offloom.workflow.methods.learned.simultaneous import FEATURES
from offloom.workflow.methods.learned.turns import features as turn_features
from offloom.workflow.schema import WorkflowInstance
from offloom.workflow.training.settings import GameSettings

_MOST_BYTES = 32e9
_LAYERS_KEPT = 4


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


def playable_instances(job: Job[GameSettings]) -> list[WorkflowInstance]:
    """The user's instances, pinned so that no picks strand a task."""
    if job.instances and job.settings.scenario and job.settings.scenario.model_fields_set:
        raise InputError("scenario: sets the generator, which instances replace; give only one")
    playable = []
    for place, instance in enumerate(job.instances):
        try:
            playable.append(pinned_within_reach(instance))
        except NoPlanError as error:
            raise InputError(f"instances[{place}]: {error}") from None
    return playable


def training_batch(job: Job[GameSettings]) -> batch.Batch:
    """The `Batch` of the user's instances, or else of the generator."""
    if job.instances:
        return batch.Batch(playable_instances(job), job.settings.fairness)
    return batch.Batch(None, job.settings.fairness, **job.settings.floor.model_dump())


def require_memory(job: Job[GameSettings]) -> None:
    """Refuse settings whose episodes and replay would not fit in memory."""
    settings, floor = job.settings, job.settings.floor
    sizes = [[len(flow.tasks) for flow in x.workflows] for x in job.instances]
    sizes = sizes or [[floor.tasks] * floor.robots]
    if settings.game == "turns":
        steps, features = max(map(sum, sizes)), turn_features.FEATURES
        # A GRU takes all turns side by side, each padded to the longest.
        turn = max(max(each) + steps - sum(each) for each in sizes) * settings.recurrent
        rows = steps * turn_features.SHORTLIST + turn * max(map(len, sizes))
    else:
        nodes = [len(x.nodes) for x in job.instances]
        rows = max(nodes, default=floor.robots + len(floor.edge_positions_m) + 1)
        rows, features = rows * max(map(max, sizes)) * max(map(len, sizes)), FEATURES
    field, floats = "envs", settings.envs * (features + _LAYERS_KEPT * settings.width)
    if isinstance(settings, MaddpgSettings):
        replayed = features * min(settings.replay, settings.episodes or settings.replay)
        field, floats = "replay" if replayed > floats else field, floats + replayed
    if (size := 4 * rows * floats) > _MOST_BYTES:
        raise InputError(
            f"{field}: so many episodes of this size need about {size / 1e9:,.0f} GB; lower it, "
            "or train on smaller instances, since a policy takes any size"
        )
