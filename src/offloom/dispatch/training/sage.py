"""SAGE: a dueling double DQN on the graph encoder, choosing among strategies."""

import dataclasses
import functools
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from pydantic import Field

from offloom.core.schema import whole
from offloom.dispatch.env.single_agent import Controls, DispatchEnv, DispatchVectorEnv
from offloom.dispatch.methods.learned.scope import trained_on
from offloom.dispatch.scenarios.episodes import mean_metrics
from offloom.dispatch.scenarios.generator import Scenario
from offloom.dispatch.training.action_set import GRID, scan_action_set
from offloom.dispatch.training.episodes import episode_sources, validation_episodes
from offloom.dispatch.training.networks import Encoder, FlatEmbedding, GraphEmbedding
from offloom.learn.dqn import Dqn, DqnSettings
from offloom.learn.export import Export
from offloom.learn.recipe import Job, Recipe

_AXES = {
    "situation": (),
    "executors": ("executors",),
    "tasks": ("tasks",),
    "task_mask": ("tasks",),
    "edges": ("executors", "tasks"),
    "adjacency": ("executors", "tasks"),
}


class SageSettings(DqnSettings, Controls):
    scenario: Scenario = Field(default_factory=Scenario)
    encoder: Literal["full", "untyped", "ungated", "homogeneous", "mlp"] = "full"
    """Table 10's ablations: one projection for both kinds of node, no gates, both, or no graph."""
    scan_actions: Annotated[int, *whole(1, len(GRID))] | None = None
    """Replace `strategies` with this many, found by grid scan and K-means."""


class Sage(Dqn):
    def __init__(self, job: Job[SageSettings]) -> None:
        settings, sources = job.settings, episode_sources(job)
        options = settings.model_dump(include=set(Controls.model_fields))
        if settings.scan_actions:
            options["strategies"] = scan_action_set(sources[0], settings.scan_actions, job.seed)
        options |= settings.scenario.model_dump()
        self.game = DispatchEnv(sources[0].fleet, **options).game
        encoder = functools.partial(_encoder, settings.encoder, sum(self.game.sizes))
        super().__init__(_environment(job, options), settings, job.seed, job.device, encoder)

    def export(self) -> Export:
        fixed = isinstance(self.policy.get_submodule("encoder.embedding"), FlatEmbedding)
        seen = self.game.observe(validation_episodes(self.game.source))
        controls = self.game.controls.model_dump(mode="json", include={"strategies", "fixed_cap"})
        details = controls | {"sizes": list(self.game.sizes) if fixed else None}
        examples = [{name: part[e : e + 1] for name, part in seen.items()} for e in range(2)]
        if fixed:
            return Export(self.policy, examples, ["q"], details=details)
        resized = [_resized(examples[0], executors, tasks) for executors, tasks in ((5, 3), (1, 1))]
        axes = {name: dict(enumerate(own, 1)) for name, own in _AXES.items()}
        return Export(self.policy, resized + examples, ["q"], axes, details)


def _resized(graph: dict[str, Any], executors: int, tasks: int) -> dict[str, Any]:
    sizes, resized = {"executors": executors, "tasks": tasks}, dict(graph)
    for name, axes in _AXES.items():
        for axis, kind in enumerate(axes, 1):
            resized[name] = resized[name].take(range(sizes[kind]), axis, mode="wrap")
    return resized


def _encoder(kind: str, nodes: int) -> Encoder:
    if kind == "mlp":
        return Encoder(FlatEmbedding(nodes))
    return Encoder(GraphEmbedding(kind in ("full", "ungated"), kind in ("full", "untyped")))


def _environment(job: Job[SageSettings], options: dict[str, Any]) -> VectorEnv:
    fleets, count = job.instances or (None,), job.settings.envs
    if len(fleets) == 1:
        return DispatchVectorEnv(count, fleets[0], **options)
    makers = [
        functools.partial(DispatchEnv, fleets[n % len(fleets)], **options)
        for n in range(max(count, len(fleets)))
    ]
    return SyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP)


def _export(learner: Sage, job: Job[SageSettings]) -> Export:
    ranges = trained_on(job.settings.model_dump(mode="json"), job.instances)
    return dataclasses.replace(learner.export(), trained_on=ranges)


def _evaluate(learner: Sage, job: Job) -> dict[str, float]:
    """The episodes' means, and each action's share of the rounds of each scenario."""
    game = learner.game
    episodes = validation_episodes(game.source)
    over = episodes.state.over
    names = np.resize(game.source.scenario.scenario, len(over))
    picks = np.zeros((len(over), len(game.points)))
    while not over.all():
        actions = learner.decide(game.observe(episodes))
        picks[~over, actions[~over]] += 1
        game.play(episodes, actions, over.shape)
    return mean_metrics(episodes) | {
        f"share/{name}/{action}": count / picks[names == name].sum()
        for name in dict.fromkeys(names)
        for action, count in enumerate(picks[names == name].sum(axis=0))
    }


_PAPER = {
    "episodes": 8_000,
    "discount": 0.95,
    "learning_rate": 3e-4,
    "replay": 50_000,
    "epsilon_steps": 1_500,
    "target_unit": "episodes",
    "target_every": 20,
}
_QUICK = _PAPER | {
    "episodes": 48_000,
    "discount": 1.0,
    "replay": 200_000,
    "envs": 64,
    "updates_per_step": 1 / 64,
    "batch": 128,
    "learning_rate": 1e-3,
    "anneal": True,
    "final_epsilon": 0.2,
    "epsilon_steps": 50_000,
    "target_every": 400,
}
RECIPE = Recipe(SageSettings, {"quick": _QUICK, "paper": _PAPER}, Sage, _export, _evaluate)
