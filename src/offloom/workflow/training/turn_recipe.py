"""How a learner of the turn-taking game is built, scored and exported."""

import functools

import numpy as np

from offloom.learn.common.multi_agent import MultiAgent
from offloom.learn.export import Export
from offloom.learn.recipe import Job
from offloom.workflow.env.simulated_reward import Board, board_of, finished_plan, generated_boards
from offloom.workflow.methods.learned.turns.features import FEATURES
from offloom.workflow.model.metrics import measure
from offloom.workflow.scenarios.mixed import draw_mixed
from offloom.workflow.training.environments import playable_instances
from offloom.workflow.training.settings import GameSettings
from offloom.workflow.training.turn_networks import OnePick, TurnActor, TurnCritic
from offloom.workflow.training.turn_rollouts import TurnTeams


def build(learner: type[MultiAgent], job: Job[GameSettings]) -> MultiAgent:
    """The learner on the user's instances, or else their scenario, or else the mix."""
    settings, own = job.settings, [board_of(x) for x in playable_instances(job)]

    def source(seed: int, count: int) -> list[Board]:
        seeds = range(seed, seed + count)
        if own:
            return [own[number % len(own)] for number in seeds]
        if settings.scenario:
            return generated_boards(seeds, settings.scenario)
        return [Board(arrays) for arrays in draw_mixed(seed, count)]

    layers = settings.width, settings.recurrent
    actor = functools.partial(TurnActor, *layers)
    critic = functools.partial(TurnCritic, *layers, learner.critic_sees_actions)
    return learner(TurnTeams(source, settings), settings, job.seed, job.device, actor, critic)


def metrics(learner: MultiAgent, job: Job[GameSettings], count: int) -> list[dict[str, float]]:
    """Of the plans for the first `count` instances. The default floor stands in for the mix."""
    teams, found = learner.teams, []
    assert isinstance(teams, TurnTeams)
    floor = job.settings.floor
    boards = teams.source(0, count) if job.instances else generated_boards(range(count), floor)
    for arrays, simulated in boards:
        schedule = teams.schedule(learner.actor.network, arrays)
        if simulated:
            found.append(finished_plan(simulated, schedule).metrics)
        else:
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
