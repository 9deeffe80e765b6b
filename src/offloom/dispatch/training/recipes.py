"""How SAGE and the paper's MAPPO baseline are built, scored and exported, and their presets."""

import functools
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from offloom.core.errors import InputError
from offloom.dispatch.env.multi_agent import play_picks
from offloom.dispatch.env.single_agent import Controls, DispatchVectorEnv, StrategyGame
from offloom.dispatch.methods.learned.observations import blank_view
from offloom.dispatch.methods.learned.scope import trained_on
from offloom.dispatch.scenarios.episodes import mean_metrics
from offloom.dispatch.training import environments
from offloom.dispatch.training.action_set import scan_action_set
from offloom.dispatch.training.networks import Encoder, TeamCritic, TypedActors
from offloom.dispatch.training.settings import FleetSettings, SageSettings
from offloom.dispatch.training.varied import VariedGame, VariedVectorEnv, draw_day, stacked
from offloom.learn.common.envs import Step
from offloom.learn.common.learner import Report
from offloom.learn.dqn import Dqn
from offloom.learn.export import Export
from offloom.learn.mappo import Mappo
from offloom.learn.recipe import Job, Recipe

# The axes of each input that may take any size.
_SAGE_AXES = {
    "executors": {1: "executors"},
    "tasks": {1: "tasks"},
    "task_mask": {1: "tasks"},
    "edges": {1: "executors", 2: "tasks"},
    "adjacency": {1: "executors", 2: "tasks"},
}
_MAPPO_AXES = {"observation": {1: "executors"}, "mask": {1: "executors"}}
_VALIDATION_DAYS = range(2**63, 2**63 + 150)  # Training draws its seeds below these.


def _resized(example: dict[str, Any], axes: dict[str, dict[int, str]], **sizes: int) -> dict:
    resized = dict(example)
    for name, own in axes.items():
        for axis, kind in own.items():
            resized[name] = resized[name].take(range(sizes[kind]), axis, mode="wrap")
    return resized


class Sage(Dqn):
    """SAGE: a dueling double DQN on the graph encoder, which chooses among strategies."""

    def __init__(self, job: Job[SageSettings]) -> None:
        settings, sources = job.settings, environments.episode_sources(job)
        options = settings.model_dump(include=set(Controls.model_fields))
        if settings.scan_actions:
            options["strategies"] = scan_action_set(sources[0], settings.scan_actions, job.seed)
        options |= settings.scenario.model_dump()
        varied = settings.varied_envs
        if varied and job.instances:
            raise InputError(
                "varied_envs: draws fleets of its own; use the quick preset with your instances"
            )
        kind = VariedGame if varied else StrategyGame
        self.game = kind(sources[0].fleet, dict(options), settings.envs + varied)
        encoder = functools.partial(Encoder, settings.encoder, sum(self.game.sizes), bool(varied))
        if isinstance(self.game, VariedGame):
            env: VectorEnv = VariedVectorEnv(self.game, settings.envs, varied)
        elif len(sources) == 1:
            env = DispatchVectorEnv(settings.envs, sources[0].fleet, **options)
        else:
            env = environments.FleetsVectorEnv(settings.envs, job.instances, **options)
        super().__init__(env, settings, job.seed, job.device, encoder)

    def play_and_update(self) -> Report:
        if isinstance(self.envs.vector, VariedVectorEnv):
            self._remember_every_strategy(self.envs.vector.last_rewards())
        return super().play_and_update()

    def _remember_every_strategy(self, rewards: dict[int, np.ndarray]) -> None:
        """A site's last round is played under all strategies, each of which counts as a step.

        Exploring alone tries a strategy too seldom at each kind of site to learn where it is best.
        """
        if not rewards:
            return
        count = len(self.game.points)
        rows, actions = np.repeat([*rewards], count), np.tile(np.arange(count), len(rewards))
        seen = {name: part[rows] for name, part in self.envs.observation.items()}
        ends = np.ones(len(rows), bool)
        step = Step(seen, np.concatenate([*rewards.values()]), ends, ends, ends)
        self.replay.add(self._transitions(seen, actions, step), ends)


def _export_sage(learner: Sage, job: Job[SageSettings]) -> Export:
    game, fixed = learner.game, job.settings.encoder == "mlp"
    seen = game.observe(environments.validation_episodes(game.source))
    controls = game.controls.model_dump(mode="json", include={"strategies", "fixed_cap"})
    details = controls | {"sizes": list(game.sizes) if fixed else None}
    examples = [{name: part[e : e + 1] for name, part in seen.items()} for e in range(2)]
    axes = {} if fixed else _SAGE_AXES
    if job.settings.varied_envs:
        details, axes = controls | {"sizes": None, "sample": list(game.sizes)}, {}
    examples[:0] = [_resized(examples[0], axes, executors=i, tasks=j) for i, j in ((5, 3), (1, 1))]
    ranges = trained_on(job.settings.model_dump(mode="json"), job.instances)
    return Export(learner.policy, examples, ["q"], axes, details, ranges)


def _evaluate_sage(learner: Sage, job: Job) -> dict[str, float]:
    """The episodes' means, and each action's share of the rounds of each scenario."""
    game = learner.game
    episodes = environments.validation_episodes(game.source)
    over = episodes.state.over
    names = np.resize(game.source.scenario.scenario, len(over))
    picks = np.zeros((len(over), len(game.points)))
    while not over.all():
        actions = learner.decide(game.observe(episodes))
        picks[~over, actions[~over]] += 1
        game.play(episodes, actions, over.shape)
    return (
        mean_metrics(episodes)
        | _evaluate_days(learner)
        | {
            f"share/{name}/{action}": count / picks[names == name].sum()
            for name in dict.fromkeys(names)
            for action, count in enumerate(picks[names == name].sum(axis=0))
        }
    )


def _evaluate_days(learner: Sage) -> dict[str, float]:
    if not isinstance(game := learner.game, VariedGame):
        return {}
    days, earned = [draw_day(game, seed) for seed in _VALIDATION_DAYS], 0.0
    while days := [day for day in days if not day.over]:
        actions = learner.decide(stacked([day.observe() for day in days])).tolist()
        earned += sum(day.play(action) for day, action in zip(days, actions, strict=True))
    return {"varied_reward": earned / len(_VALIDATION_DAYS)}


def _build_mappo(job: Job[FleetSettings]) -> Mappo:
    fleet, width = environments.FleetTeams(job), job.settings.width
    source = fleet.sources[0]
    observation, mask, state = blank_view(1, len(source.executor_ids), source.scenario.slots)
    actor = functools.partial(TypedActors, observation.shape[2], width, mask.shape[2])
    critic = functools.partial(TeamCritic, state.shape[1], 2 * width)
    return Mappo(fleet, job.settings, job.seed, job.device, actor, critic)


def _export_mappo(learner: Mappo, job: Job[FleetSettings]) -> Export:
    inputs = {"observation": learner.example.observation[:1], "mask": learner.example.mask[:1]}
    examples = [_resized(inputs, _MAPPO_AXES, executors=count) for count in (5, 1, 12)]
    details = {"slots": job.settings.scenario.slots}
    ranges = trained_on(job.settings.model_dump(mode="json"), job.instances)
    return Export(learner.policy, examples, ["logits"], _MAPPO_AXES, details, ranges)


def _evaluate_mappo(learner: Mappo, job: Job[FleetSettings]) -> dict[str, float]:
    episodes = environments.validation_episodes(environments.episode_sources(job)[0])
    while not episodes.state.over.all():
        view = environments.team_view(episodes)
        [logits] = learner.policy(learner.tensor(view.observation), learner.tensor(view.mask))
        play_picks(episodes, logits.argmax(2).cpu().numpy(), job.settings.reserve)
    return mean_metrics(episodes)


_SAGE_PAPER = {
    "episodes": 8_000,
    "discount": 0.95,
    "learning_rate": 3e-4,
    "replay": 50_000,
    "epsilon_steps": 1_500,
    "target_unit": "episodes",
    "target_every": 20,
    "precision": "auto",
}
_SAGE_QUICK = _SAGE_PAPER | {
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
_SAGE_VARIED = _SAGE_QUICK | {
    "episodes": None,
    "steps": 192_000,
    "learning_rate": 3e-3,
    "epsilon_steps": 20_000,
    "varied_envs": 32,
    "target_unit": "updates",
    "target_every": 50,
}
_MAPPO_PAPER = {"episodes": 5_000, "envs": 1, "minibatches": 1, "learning_rate": 3e-4, "width": 128}
_MAPPO_QUICK = _MAPPO_PAPER | {
    "episodes": 16_000,
    "discount": 1.0,
    "envs": 32,
    "epochs": 2,
    "minibatches": 4,
    "learning_rate": 3e-3,
    "anneal": True,
}
_SAGE = {"quick": _SAGE_QUICK, "paper": _SAGE_PAPER, "varied": _SAGE_VARIED}
_MAPPO = {"quick": _MAPPO_QUICK, "paper": _MAPPO_PAPER}

RECIPES = {
    "sage": Recipe(SageSettings, _SAGE, Sage, _export_sage, _evaluate_sage),
    "mappo": Recipe(FleetSettings, _MAPPO, _build_mappo, _export_mappo, _evaluate_mappo),
}
