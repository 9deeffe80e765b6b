"""How each learner is built, scored and exported, and its presets."""

import functools
import json
import math
from typing import Any, ClassVar

import numpy as np

from offloom.learn.common.continuous import Continuous
from offloom.learn.dsac import Dsac
from offloom.learn.export import Export
from offloom.learn.recipe import Job, Recipe
from offloom.learn.sac import Sac
from offloom.learn.td3 import Ddpg, Td3
from offloom.ris.env.single_agent import RisVectorEnv
from offloom.ris.interfaces import Interface
from offloom.ris.interfaces.real_form import policy_inputs
from offloom.ris.methods.learned.policies import SIZES, Details
from offloom.ris.methods.learned.scope import trained_on
from offloom.ris.scenarios.generator import Scenario, generate
from offloom.ris.scenarios.variety import VariedSampler
from offloom.ris.training.equivariant import DEVIATION, EquivariantActor, EquivariantCritics
from offloom.ris.training.networks import MeanAction, SharedActor, SharedCritics
from offloom.ris.training.settings import (
    RisDdpgSettings,
    RisDsacSettings,
    RisSacSettings,
    RisSettings,
    RisTd3Settings,
)

_LEAST_COST = 1e-9
_LOGGED_SCENARIOS = 256
_LOGGED_SEED = 2**40
_AXES = {
    "users": {0: "rows"},
    **{name: {0: "rows", 1: "rows"} for name in ("earlier", "swap")},
    "near": {0: "rows", 1: "cell_parts"},
    **{name: {0: "rows", 1: "parts"} for name in ("half_direct", "sight", "phases")},
    "turns": {1: "parts"},
    "link": {0: "parts", 1: "cell_parts"},
    **{name: {0: "parts", 1: "parts"} for name in ("filter", "noise", "times_i")},
}


class _LogRewardEnv(RisVectorEnv):
    """Pays -log(-reward). In format version 1 this was a wrapper around the environment."""

    VERSION_1_PATHS: ClassVar = {k: f"env/{v}" for k, v in RisVectorEnv.VERSION_1_PATHS.items()}

    def advance(self, actions: Any) -> Any:
        observations, rewards, *rest = super().advance(actions)
        return observations, -np.log(np.maximum(-rewards, _LEAST_COST)), *rest


def _environment(job: Job[RisSettings], kind: type[RisVectorEnv] = RisVectorEnv) -> RisVectorEnv:
    own = job.settings.model_dump(include={*Interface.model_fields, "episode_steps", "fresh_tasks"})
    scenario = job.settings.scenario.model_dump(exclude_unset=True)
    return kind(job.settings.envs, job.instances or None, **own, **scenario)


def _build(learner: type[Continuous], job: Job[RisSettings]) -> Continuous:
    settings = job.settings
    env = _environment(job, _LogRewardEnv if settings.log_reward else RisVectorEnv)
    if settings.variety and not job.instances:
        env.source = VariedSampler(settings.scenario, settings.variety)
    networks: dict[str, Any] = {}
    if settings.equivariant:
        networks["actor"] = functools.partial(EquivariantActor, settings, env.source.sizes)
        networks["critic"] = functools.partial(EquivariantCritics, settings, env.source.sizes)
    elif settings.shared:
        features = settings.observation_space(1, 1, 1).shape[0] - 1  # The last is the surface's.
        [actions] = settings.action_space(1, 1, 1).shape
        networks["actor"] = functools.partial(SharedActor, settings, features, actions)
        networks["critic"] = functools.partial(SharedCritics, settings, features, actions)
    return learner(env, settings, job.seed, job.device, **networks)


def _evaluate(learner: Continuous, job: Job[RisSettings]) -> dict[str, float]:
    """The true reward without exploration, on the same scenarios each time."""
    env = _environment(job)
    observations, scores = env.reset(seed=_LOGGED_SEED)[0], []
    for _ in range(math.ceil(_LOGGED_SCENARIOS / env.num_envs)):
        observations, rewards, _, _, metrics = env.advance(learner.decide(observations))
        scores.append([rewards.mean(), metrics["feasible"].mean()])
    return dict(zip(("reward", "feasible"), np.mean(scores, 0).tolist(), strict=True))


def _export(learner: Continuous, job: Job[RisSettings]) -> Export:
    settings, env = job.settings, _environment(job)
    sizes = dict(zip(SIZES, env.source.sizes, strict=True))
    if settings.equivariant:
        module = learner.actor.network.get_submodule("policy")
        inputs, axes, sizes = _examples(settings), _AXES, {}
    else:
        module = MeanAction(learner.actor.network, learner.actor_outputs)
        seen = env.reset(seed=_LOGGED_SEED)[0]
        examples, axes = [seen[[0, -1]], seen], {"observation": {0: "batch"}}
        if settings.shared:
            others = [RisVectorEnv(2, users=users).reset(seed=0)[0] for users in (3, 1)]
            examples, axes, sizes = (
                [*others, seen],
                {"observation": {0: "batch", 1: "features"}},
                {},
            )
        elif settings.interface == "compact":
            sizes = {"users": sizes["users"]}
        inputs = [{"observation": example} for example in examples]
    changes = {preset: _changes(job, preset) for preset in RECIPES[job.method].presets}
    preset = min(changes, key=lambda name: len(changes[name]))
    details = Details.parse(
        settings.model_dump(include={*Interface.model_fields})
        | {"equivariant": settings.equivariant, "sizes": sizes}
        | {"preset": preset, "changes": changes[preset]}
    )
    ranges = trained_on(settings.model_dump(mode="json"), job.instances)
    return Export(module, inputs, ["action"], axes, details.model_dump(), ranges)


def _examples(settings: RisSettings) -> list[dict[str, np.ndarray]]:
    """Inputs of the equivariant policy. Weak links keep rounding errors small."""
    examples = []
    for sizes in ((5, 3, 7), (1, 1, 1), (10, 8, 128)):
        scenario = Scenario.parse({"gain_at_1m": 1e-5, **dict(zip(SIZES, sizes, strict=True))})
        examples.append(policy_inputs(settings.observe(generate(0, scenario)), sizes))
    return examples


def _changes(job: Job[RisSettings], preset: str) -> dict[str, str]:
    """The `--set` options that turn the preset into this job's settings, sizes aside."""
    start, chosen = _options(RECIPES[job.method].configure(preset)), _options(job.settings)
    return {key: value for key, value in chosen.items() if value != start[key]}


def _options(settings: Any) -> dict[str, str]:
    values = settings.model_dump(mode="json", exclude={"scenario": set(SIZES)})
    values |= {f"scenario.{key}": value for key, value in values.pop("scenario").items()}
    as_json = functools.partial(json.dumps, separators=(",", ":"))
    return {key: x if isinstance(x, str) else as_json(x) for key, x in values.items()}


_MENDED = {"interface": "paper", "pools": "caps", "scaling": "both"}
_QUICK = {
    **_MENDED,
    "resources": True,
    "variety": 0.4,
    "steps": 32_000,
    "envs": 64,
    "warm_up": 0,
    "actor_delay": 2_000,
    "replay": 2_000,
    "batch": 16,
    "discount": 0.0,
    "hidden": [32, 32],
    "activation": "gelu",
    "anneal": True,
    "max_gradient_norm": 0.5,
    "learning_rate": 5e-3,
}
_STEPS_FOR_AN_ACTOR_UPDATE = 16
_FLAT = {
    **_MENDED,
    "network": "flat",
    "steps": 48_000,
    "envs": 64,
    "warm_up": 1_000,
    "updates_per_step": 1 / 32,
    "replay": 5_000,
    "batch": 64,
    "discount": 0.0,
    "hidden": [128, 128],
    "activation": "relu",
    "anneal": True,
    "learning_rate": 1e-3,
}
_COMPACT = {
    "steps": 256_000,
    "envs": 128,
    "warm_up": 2_000,
    "updates_per_step": 1 / 64,
    "replay": 20_000,
    "batch": 128,
    "discount": 0.0,
    "hidden": [32, 32],
    "activation": "relu",
    "anneal": True,
}
# The paper names its interface and discount alone; the rest is the DSAC-T authors' defaults.
_PAPER = {
    **_MENDED,
    "log_reward": False,
    "episode_steps": 100,
    "discount": 0.99,
    "steps": 200_000,
    "envs": 4,
    "warm_up": 5_000,
    "updates_per_step": 0.25,
    "replay": 25_000,
    "batch": 256,
    "hidden": [256, 256, 256],
    "activation": "gelu",
    "learning_rate": 1e-4,
}


_SOFT = {
    "quick": {"temperature": 1e-5, "temperature_learning_rate": 3e-3, "entropy_per_action": -4.0},
    "flat": {"temperature": 1e-4, "temperature_learning_rate": 3e-3},
    "compact": {"learning_rate": 3e-3, "temperature": 0.01, "temperature_learning_rate": 3e-3},
    "paper": {"temperature_learning_rate": 3e-4},
}
_NOISY = {
    "quick": {"noise": DEVIATION},
    "flat": {"noise": 0.3},
    "compact": {"learning_rate": 8e-3, "actor_learning_rate": 1e-3, "noise": 0.3},
    "paper": {},
}


def _recipe(learner: type, settings: type[RisSettings], own: dict[str, Any], rate: float) -> Recipe:
    """`rate` is the actor's in `quick`, which `benchmarks.ris_learners tuning` chose."""
    # The actor's updates take the time and do the learning, so all get as many of those.
    updates = settings.model_fields["actor_every"].default / _STEPS_FOR_AN_ACTOR_UPDATE
    quick = _QUICK | {"updates_per_step": updates, "actor_learning_rate": rate}
    common = {"quick": quick, "flat": _FLAT, "compact": _COMPACT, "paper": _PAPER}
    presets = {name: {**values, **own[name]} for name, values in common.items()}
    build = functools.partial(_build, learner)
    return Recipe(settings, presets, build, _export, _evaluate, {"quick": "compact"})


RECIPES = {
    "dsac-t": _recipe(Dsac, RisDsacSettings, _SOFT, 5e-3),
    "sac": _recipe(Sac, RisSacSettings, _SOFT, 5e-3),
    "td3": _recipe(Td3, RisTd3Settings, _NOISY, 1e-2),
    "ddpg": _recipe(Ddpg, RisDdpgSettings, _NOISY, 1e-2),
}
