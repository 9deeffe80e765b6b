"""`offloom/Ris-v0`: each step is a fresh scenario, so the task is a contextual bandit."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from offloom.core.errors import InputError, suggestion
from offloom.core.io.files import PathLike
from offloom.core.schema import Count, Flag, read_only
from offloom.ris.arrays import Arrays
from offloom.ris.interfaces import Interface
from offloom.ris.scenarios.generator import Sampler, Scenario, Workload, draw_tasks
from offloom.ris.schema import RisInstance

InstanceLike = RisInstance | Mapping[str, Any] | PathLike
_MAX_BATCH_VALUES = 2**28
_DRAWN = ("users", "direct", "to_surface", "surface_to_bs")
"""A checkpoint's keys for the first four fields of `Arrays`."""


class Settings(Interface):
    """The environment's own options, beside the generator's."""

    num_envs: Count = 1
    episode_steps: Count = 1
    fresh_tasks: Flag = False


class InstanceSampler:
    """Draws from a user's own instances, as `Sampler` draws from the generator."""

    def __init__(self, instances: Sequence[InstanceLike], workload: Workload | None) -> None:
        if not isinstance(instances, list | tuple) or not instances:
            raise InputError("instances: give a list of at least one instance, or of their paths")
        packed = [RisInstance.load(source).arrays for source in instances]
        self.sizes, self.site, self.workload = packed[0].sizes, packed[0].site, workload
        for place, arrays in enumerate(packed):
            if (arrays.sizes, arrays.site) != (self.sizes, self.site):
                raise InputError(
                    f"instances[{place}]: differs from instances[0] in its sizes or constants; "
                    "let only the users and the channels differ"
                )
        users, direct, near, onward = (np.stack([each[at] for each in packed]) for at in range(4))
        self.batch = Arrays(users, direct, near, onward, self.site)

    def draw(self, rng: np.random.Generator, count: int) -> Arrays:
        batch = self.batch.pick(rng.integers(len(self.batch.users), size=count))
        if self.workload:
            draw_tasks(rng, self.workload, batch.users)
        return read_only(batch)


def _sampler(
    instances: Sequence[InstanceLike] | None, fresh_tasks: bool, options: Mapping[str, Any]
) -> Sampler | InstanceSampler:
    if instances is None:
        return Sampler(Scenario.parse(options))
    for key in options:
        if key in Scenario.model_fields and not (fresh_tasks and key in Workload.task_options()):
            raise InputError(
                f"{key}: the instances decide this; remove it. With fresh_tasks=True, the ranges "
                "of the tasks can be set"
            )
    workload = Workload.parse(options)
    return InstanceSampler(instances, workload if fresh_tasks else None)


class RisVectorEnv(VectorEnv):
    """`num_envs` scenarios a step, with same-step autoreset. See `RisEnv` for the arguments."""

    VERSION_1_PATHS: ClassVar = {"rng": "np_random"} | {key: key for key in (*_DRAWN, "steps")}
    batch: Arrays
    """The scenarios that the next actions will meet."""
    metadata: ClassVar = {"autoreset_mode": AutoresetMode.SAME_STEP, "render_modes": []}  # type: ignore[misc]

    def __init__(
        self,
        num_envs: int = 1,
        instances: Sequence[InstanceLike] | None = None,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        known = [*Settings.model_fields, *Scenario.model_fields, "instances"]
        for key in options:
            if key not in known:
                raise InputError(f"{key}: unknown key; {suggestion(key, known)}")
        own = {key: options.pop(key) for key in Settings.model_fields if key in options}
        self.settings = Settings.parse({"num_envs": num_envs, **own})
        self.source = _sampler(instances, self.settings.fresh_tasks, options)
        self.num_envs = self.settings.num_envs
        users, antennas, cells = self.source.sizes
        most = _MAX_BATCH_VALUES // (2 * (users + antennas + 3) * (cells + antennas + 8))
        if self.num_envs > most:
            raise InputError(f"num_envs: {num_envs:,} take too much memory; use at most {most:,}")
        self.single_observation_space = self.settings.observation_space(users, antennas, cells)
        self.single_action_space = self.settings.action_space(users, antennas, cells)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        if not np.all((options or {}).get("reset_mask", True)):
            raise InputError(
                "reset_mask: the batch resets as a whole; remove it, or pass "
                'vectorization_mode="sync" to make_vec'
            )
        super().reset(seed=seed)
        self.steps = np.zeros(self.num_envs, np.int64)
        return self._draw(), {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        observations, rewards, terminated, truncated, metrics = self.advance(actions)
        ended, everyone = terminated | truncated, np.ones(self.num_envs, bool)
        info: dict[str, Any] = metrics | {f"_{key}": everyone.copy() for key in metrics}
        if ended.any():  # All episodes are equally long, so they end together.
            # The scenario that follows is as fresh as a reset's, and serves as both.
            final = np.fromiter(observations.copy(), object, self.num_envs)
            info |= {"final_obs": final, "_final_obs": ended}
            info |= {"final_info": {k: info[k].copy() for k in info if "final" not in k}}
            info["_final_info"] = ended.copy()
        return observations, rewards, terminated, truncated, info

    def advance(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        """A step whose info holds the metrics alone."""
        if not hasattr(self, "steps"):
            raise gymnasium.error.ResetNeeded("call reset before step")
        metrics = self.settings.score_batch(self.batch, actions, self.np_random)
        self.steps = (self.steps + 1) % self.settings.episode_steps
        ended, one_step = self.steps == 0, self.settings.episode_steps == 1
        terminated, truncated = ended & one_step, ended & (not one_step)
        return self._draw(), metrics.pop("reward"), terminated, truncated, metrics

    def state_dict(self) -> dict[str, Any]:
        """All that playing changes, for a checkpoint. It is not copied."""
        drawn = dict(zip(_DRAWN, self.batch, strict=False))
        return {"rng": self.np_random, "steps": self.steps, **drawn}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.np_random, self.steps = state["rng"], state["steps"]
        self.batch = read_only(Arrays._make([*(state[key] for key in _DRAWN), self.source.site]))

    def _draw(self) -> np.ndarray:
        self.batch = self.source.draw(self.np_random, self.num_envs)
        return self.settings.observe_batch(self.batch)


class RisEnv(gymnasium.Env):
    """`offloom/Ris-v0`: one slot a step. `docs/ris.md` lists the observations and the actions.

    The reward is the plan's. An episode of one step terminates, and a longer one is truncated.

    Parameters
    ----------
    interface
        `"compact"` (the default) or `"paper"`.
    surface
        `"learned"` (the default) or `"random"`.
    pools, scaling, resources
        How `"paper"` reads an action, and whether it observes more; see `Interface`.
    episode_steps
        The slots in an episode, 1 by default.
    instances
        A list of instances of one size, or of their dicts or paths, in place of the generator.
    fresh_tasks
        Keep the instances' channels, and draw new tasks at each step. False by default.
    **options
        The generator's options, such as `users` and `cells`.

    Raises
    ------
    InputError
        An option is unknown or not allowed, or the instances differ in size.

    Examples
    --------
    >>> gymnasium.make("offloom/Ris-v0", users=4).action_space.shape
    (12,)
    """

    VERSION_1_PATHS: ClassVar = {k: f"batched/{v}" for k, v in RisVectorEnv.VERSION_1_PATHS.items()}

    def __init__(self, **options: Any) -> None:
        if "num_envs" in options:
            raise InputError("num_envs: this is the single environment; use gymnasium.make_vec")
        self.batched = RisVectorEnv(1, **options)
        self.observation_space = self.batched.single_observation_space
        self.action_space = self.batched.single_action_space

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.batched.np_random = self.np_random
        return self.batched.reset()[0][0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.batched.np_random = self.np_random  # Gymnasium lets a user replace it at any time.
        observations, rewards, terminated, truncated, metrics = self.batched.advance([action])
        info = {key: values.item() for key, values in metrics.items()}
        return observations[0], rewards.item(), terminated.item(), truncated.item(), info

    def state_dict(self) -> dict[str, Any]:
        """All that playing changes, for a checkpoint. It is not copied."""
        return self.batched.state_dict() | {"rng": self.np_random}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.batched.load_state_dict(state)
        self.np_random = state["rng"]
