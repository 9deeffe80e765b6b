"""How a learner of the turn-taking game is built, scored and exported."""

import functools

import numpy as np

from offloom.learn.common.multi_agent import MultiAgent
from offloom.learn.export import Export
from offloom.learn.recipe import Job
from offloom.workflow.arrays import Arrays
from offloom.workflow.methods.learned.turns.features import FEATURES
from offloom.workflow.model.metrics import measure
from offloom.workflow.scenarios.batch_generator import draw
from offloom.workflow.scenarios.mixed import draw_mixed
from offloom.workflow.training.environments import playable_instances
from offloom.workflow.training.settings import GameSettings
from offloom.workflow.training.turn_networks import OnePick, TurnActor, TurnCritic
from offloom.workflow.training.turn_rollouts import TurnTeams


def build(learner: type[MultiAgent], job: Job[GameSettings]) -> MultiAgent:
    """The learner on the user's instances, or else their scenario, or else the mix."""
    settings, own = job.settings, [x.arrays for x in playable_instances(job)]

    def source(seed: int, count: int) -> list[Arrays]:
        seeds = range(seed, seed + count)
        if own:
            return [own[number % len(own)] for number in seeds]
        return (
            draw(seeds, settings.scenario).arrays if settings.scenario else draw_mixed(seed, count)
        )

    layers = settings.width, settings.recurrent
    actor = functools.partial(TurnActor, *layers)
    critic = functools.partial(TurnCritic, *layers, learner.critic_sees_actions)
    return learner(TurnTeams(source, settings), settings, job.seed, job.device, actor, critic)


def metrics(learner: MultiAgent, job: Job[GameSettings], count: int) -> list[dict[str, float]]:
    """Of the plans for the first `count` instances. The default floor stands in for the mix."""
    teams, found = learner.teams, []
    assert isinstance(teams, TurnTeams)
    instances = (
        teams.source(0, count) if job.instances else draw(range(count), job.settings.floor).arrays
    )
    for arrays in instances:
        schedule = teams.schedule(learner.actor.network, arrays)
        found.append(measure(arrays, schedule, [""] * len(arrays.nodes)).metrics)
    return found


def export(learner: MultiAgent, job: Job[GameSettings]) -> Export:
    """The actor for one pick, with its weights as a further output for the compiled game."""
    settings, rng, examples = job.settings, np.random.default_rng(0), []
    assert isinstance(learner.actor.network, TurnActor)
    for nodes in (3, 1, 8):
        shapes = {"observation": (nodes, FEATURES)}
        shapes |= {"memory": (settings.width,)} if settings.recurrent else {}  # type: ignore[dict-item]
        examples.append({k: rng.uniform(-1, 1, x).astype(np.float32) for k, x in shapes.items()})
    outputs = ["logits", *["next_memory"] * settings.recurrent, "weights"]
    details = {"game": "turns", "width": settings.width}
    axes = {"observation": {0: "nodes"}}
    return Export(OnePick(learner.actor.network), examples, outputs, axes, details)
