"""`offloom/Dispatch-v0`: pick a strategy each round. One kernel serves both forms."""

from typing import Annotated, Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from pydantic import Field

from offloom.core.errors import InputError
from offloom.core.jit.kernel import kernel
from offloom.core.schema import Count, Flag, Index, NonNegative, Probability, Schema
from offloom.dispatch.env.actions import checked_actions
from offloom.dispatch.env.episode_source import EpisodeQueue, EpisodeSource, FleetLike
from offloom.dispatch.methods.learned.observations import Graph, blank_graph, fill_graph
from offloom.dispatch.methods.strategies import (
    DYNAMIC_CAP,
    STRATEGIES,
    scaled_budget,
    strategy_chains,
)
from offloom.dispatch.model.stock import with_reserve
from offloom.dispatch.scenarios.episodes import Episodes, current_round, mean_metrics, play_round

Observation = dict[str, np.ndarray]
ActionSet = Annotated[tuple[tuple[Index, Probability, NonNegative], ...], Field(min_length=1)]


class Controls(Schema):
    """What an action does."""

    strategies: ActionSet = tuple(STRATEGIES.values())
    """Each action's budget for 12 executors, p_min and λ."""
    fixed_cap: Count | None = None
    """Replaces the dynamic cap. Table 11 sets the generator's `max_executors` to the same."""
    reserve: Flag = False


class _VectorSettings(Schema):
    num_envs: Count
    autoreset_mode: AutoresetMode


@kernel
def play_strategies(
    episodes: Episodes, points: np.ndarray, fixed_cap: int, reserve: bool
) -> np.ndarray:
    """Play one round of each episode that is not over, under its (budget, p_min, λ)."""
    rewards = np.zeros(len(points))
    for e in range(len(points)):
        if not episodes.state.over[e]:
            round_ = current_round(episodes, e)
            budget = scaled_budget(int(points[e, 0]), len(round_.stock))
            chains = strategy_chains(round_, budget, points[e, 1], points[e, 2], fixed_cap)
            chains = with_reserve(round_, chains) if reserve else chains
            rewards[e] = play_round(episodes, e, round_, chains)
    return rewards


@kernel
def _fill_graphs(episodes: Episodes, graph: Graph) -> None:
    for e in range(len(graph.situation)):
        fill_graph(current_round(episodes, e), graph, e)


@kernel
def _play_and_fill(
    episodes: Episodes, points: np.ndarray, fixed_cap: int, reserve: bool, graph: Graph
) -> np.ndarray:
    """Both in one call, since passing the episodes in costs as much as a round."""
    rewards = play_strategies(episodes, points, fixed_cap, reserve)
    _fill_graphs(episodes, graph)
    return rewards


class StrategyGame:
    """Observes batches of episodes and plays strategies in them, for both environments."""

    def __init__(self, fleet: FleetLike | None, options: dict[str, Any], count: int = 1) -> None:
        self.controls = Controls.parse(
            {key: options.pop(key) for key in Controls.model_fields if key in options}
        )
        self.source = EpisodeSource(fleet, options)
        self.points = np.array(self.controls.strategies, float)
        self.sizes = len(self.source.executor_ids), self.source.scenario.tasks[1]
        blank = blank_graph(0, *self.sizes)._asdict()
        self.source.check_size(count, blank.values())
        self.observation_space = spaces.Dict(
            {name: spaces.Box(0, 1, part.shape[1:], np.float32) for name, part in blank.items()}
        )
        self.action_space: spaces.Discrete = spaces.Discrete(len(self.points))

    def observe(self, episodes: Episodes) -> Observation:
        graph = blank_graph(len(episodes.state.over), *self.sizes)
        _fill_graphs(episodes, graph)
        return graph._asdict()

    def play(
        self, episodes: Episodes, actions: Any, shape: tuple[int, ...]
    ) -> tuple[Observation, np.ndarray]:
        """What follows the actions, and their rewards."""
        chosen = checked_actions(actions, shape, len(self.points)).reshape(-1)
        points, graph = self.points.take(chosen, axis=0), blank_graph(len(chosen), *self.sizes)
        cap = self.controls.fixed_cap or DYNAMIC_CAP
        return graph._asdict(), _play_and_fill(episodes, points, cap, self.controls.reserve, graph)


class DispatchEnv(gymnasium.Env):
    """`offloom/Dispatch-v0`: an episode of up to 8 rounds, in each of which a strategy is picked.

    Observation
        A dict of float32 arrays in [0, 1]: the fields of `observations.Graph`.
    Reward
        The round's coverage, less the penalties for expired tasks and for depletion.
    End
        Terminated after the last round, on depletion, or when no task is left. The last info
        holds the episode's `metrics`.

    Parameters
    ----------
    fleet
        A dispatch instance, its dict or its path. By default, fleets are generated.
    **options
        The fields of `Controls`, and every option of the generator.

    Raises
    ------
    InputError
        An option is unknown or not allowed, or the episode would not fit in memory.

    Examples
    --------
    >>> gymnasium.make("offloom/Dispatch-v0", strategies=[(4, 0.3, 0.1), (8, 0.2, 0)]).action_space
    Discrete(2)
    """

    VERSION_1_PATHS = EpisodeQueue.OWNER_PATHS | {"rng": "_np_random"}
    episodes: Any = None

    def __init__(self, fleet: FleetLike | None = None, render_mode: None = None, **options: Any):
        self.game = StrategyGame(fleet, options)
        self.queue = EpisodeQueue(self.game.source)
        self.observation_space = self.game.observation_space
        self.action_space = self.game.action_space

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.episodes = self.queue.next(self.np_random, seed)
        return _first(self.game.observe(self.episodes)), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        observation, rewards = self.game.play(_started(self), action, ())
        over, info = bool(self.episodes.state.over[0]), {}
        if over:
            info["metrics"] = mean_metrics(self.episodes)
        return _first(observation), float(rewards[0]), over, False, info

    def state_dict(self) -> dict[str, Any]:
        """All that playing changes, for a checkpoint. It is not copied."""
        return {"rng": self.np_random, "episodes": self.episodes, **self.queue.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.np_random, self.episodes = state["rng"], state["episodes"]
        self.queue.load_state_dict(state)


def _started(env: "DispatchEnv | DispatchVectorEnv") -> Episodes:
    if env.episodes is None:
        raise gymnasium.error.ResetNeeded("call reset, without a mask, before anything else")
    return env.episodes


def _first(batch: Observation) -> Observation:
    return {name: part[0] for name, part in batch.items()}


class DispatchVectorEnv(VectorEnv):
    """Many `DispatchEnv`s in one call.

    By default an episode that ends is replaced in the same step. Gymnasium's vector observation
    wrappers need `autoreset_mode="NextStep"`.
    """

    VERSION_1_PATHS: ClassVar = {"rng": "_np_random", "episodes": "episodes"}
    episodes: Any = None

    def __init__(
        self,
        num_envs: int = 1,
        fleet: FleetLike | None = None,
        render_mode: None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        **options: Any,
    ) -> None:
        batch = _VectorSettings.parse({"num_envs": num_envs, "autoreset_mode": autoreset_mode})
        self.metadata = {"autoreset_mode": batch.autoreset_mode, "render_modes": []}
        self.game, self.num_envs = StrategyGame(fleet, options, batch.num_envs), batch.num_envs
        self.single_observation_space = self.game.observation_space
        self.single_action_space = self.game.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        """One `seed` serves the whole batch. `options["reset_mask"]` picks episodes to restart."""
        super().reset(seed=seed)
        if (mask := (options or {}).get("reset_mask")) is None:
            self.episodes = self.game.source.draw(self.np_random, self.num_envs, seed)
        elif np.shape(mask) != (self.num_envs,) or np.asarray(mask).dtype != bool:
            raise InputError(f"reset_mask: give an array of {self.num_envs} booleans")
        elif len(which := np.flatnonzero(mask)):
            _started(self).overwrite(which, self.game.source.draw(self.np_random, len(which), seed))
        return self.game.observe(_started(self)), {}

    def step(self, actions: Any) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict]:
        mode, was_over = self.metadata["autoreset_mode"], _started(self).state.over.copy()
        observation, rewards = self.game.play(self.episodes, actions, (self.num_envs,))
        if mode is AutoresetMode.NEXT_STEP and was_over.any():
            self._restart(observation, was_over)
        over, info = self.episodes.state.over.copy(), {}
        if over.any():
            metrics = self.episodes.metrics()
            info = _masked({"metrics": _masked(metrics, over)}, over)
            if mode is AutoresetMode.SAME_STEP:
                info = _masked(
                    {"final_obs": _final_observations(observation, over), "final_info": info}, over
                )
                self._restart(observation, over)
        return observation, rewards, over, np.zeros_like(over), info

    def state_dict(self) -> dict[str, Any]:
        """All that playing changes, for a checkpoint. It is not copied."""
        return {"rng": self.np_random, "episodes": self.episodes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.np_random, self.episodes = state["rng"], state["episodes"]

    def _restart(self, observation: Observation, over: np.ndarray) -> None:
        """Start new episodes in place of those that are over."""
        ended = np.flatnonzero(over)
        fresh = self.game.source.draw(self.np_random, len(ended))
        self.episodes.overwrite(ended, fresh)
        for name, part in self.game.observe(fresh).items():
            observation[name][ended] = part


def _masked(entries: dict[str, Any], mask: np.ndarray) -> dict[str, Any]:
    """A batch's info, in which `_key` says which episodes have `key`."""
    return entries | {f"_{key}": mask.copy() for key in entries}


def _final_observations(batch: Observation, mask: np.ndarray) -> np.ndarray:
    """A copy of each observation under the mask, and None for the others."""
    chosen = {name: part[mask] for name, part in batch.items()}
    observations = np.full(len(mask), None, object)
    observations[mask] = [{k: v[n] for k, v in chosen.items()} for n in range(mask.sum())]
    return observations
