"""How a learner of the paper's simultaneous game is built, scored and exported."""

import functools

import numpy as np

from offloom.learn.common.multi_agent import MultiAgent
from offloom.learn.export import Export
from offloom.learn.recipe import Job
from offloom.workflow.env import batch
from offloom.workflow.training.environments import BatchTeams, training_batch
from offloom.workflow.training.networks import Actor, Critic
from offloom.workflow.training.settings import GameSettings


def build(learner: type[MultiAgent], job: Job[GameSettings]) -> MultiAgent:
    """The learner on the user's instances, or else the generator's."""
    settings, played = job.settings, training_batch(job)
    width, recurrent = settings.width, settings.recurrent
    actor = functools.partial(Actor, width, recurrent)
    critic = functools.partial(Critic, width, recurrent, learner.critic_sees_actions)
    return learner(BatchTeams(played, settings.envs), settings, job.seed, job.device, actor, critic)


def metrics(learner: MultiAgent, job: Job[GameSettings], count: int) -> list[dict[str, float]]:
    """Of the plans for the first `count` instances."""
    assert isinstance(learner.teams, BatchTeams)
    # The next round resets the batch, so training never notices that it was borrowed.
    played, at_once, found = learner.teams.batch, learner.teams.count, []
    for first in range(0, count, at_once):
        learner.evaluate(BatchTeams(played, min(at_once, count - first)), first)
        found += [played.plan(env).metrics for env in range(len(played.episodes))]
    return found


def export(learner: MultiAgent, job: Job[GameSettings]) -> Export:
    """The actor for one step of all agents."""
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
    return Export(learner.policy, examples, outputs, axes)
