"""The multi-agent environment, in which each executor picks its own task."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from offloom.core.errors import require_known
from offloom.core.jit.kernel import kernel
from offloom.core.schema import Flag, Schema
from offloom.dispatch.env.actions import checked_actions
from offloom.dispatch.env.episode_source import EpisodeQueue, EpisodeSource, FleetLike
from offloom.dispatch.methods.learned import observations
from offloom.dispatch.methods.learned.observations import AgentView, blank_view
from offloom.dispatch.model.pairs import likeliest_pairs
from offloom.dispatch.model.stock import with_reserve
from offloom.dispatch.scenarios.episodes import Episodes, current_round, mean_metrics, play_round


class _Settings(Schema):
    reserve: Flag
    render_mode: None


def observe_agents(episodes: Episodes) -> AgentView:
    """Each executor's observation and mask, and the critic's state, for a batch of episodes."""
    count, executors = episodes.fleets.stock.shape
    view = blank_view(count, executors, episodes.state.status.shape[1])
    _fill_views(episodes, view)
    own = view.observation[..., : observations.OWN_SIZE]
    view.state[:, observations.SITUATION_SIZE :] = own.reshape(len(own), -1)
    return view


@kernel
def _fill_views(episodes: Episodes, view: AgentView) -> None:
    for e in range(len(view.state)):
        round_ = current_round(episodes, e)
        observations.fill_agents(round_, likeliest_pairs(round_), view.observation[e], view.mask[e])
        observations.fill_situation(round_, view.state[e])


@kernel
def play_picks(episodes: Episodes, picks: np.ndarray, reserve: bool) -> np.ndarray:
    """Play one round of each episode that is not over, from (E, I) actions."""
    rewards = np.zeros(len(picks))
    for e in range(len(picks)):
        if not episodes.state.over[e]:
            round_ = current_round(episodes, e)
            chains = observations.picked_chains(round_, likeliest_pairs(round_), picks[e])
            chains = with_reserve(round_, chains) if reserve else chains
            rewards[e] = play_round(episodes, e, round_, chains)
    return rewards


class DispatchParallelEnv(ParallelEnv):
    """An agent for each executor, named by its id. All share the round's reward.

    Observation
        `observation`: 6 values of its own, then 5 for each slot of the pool. `action_mask`.
    Action
        0 idles, and n asks for the task in slot n - 1. A pick that cannot be served is dropped.
    End
        As `DispatchEnv`. The last infos hold the episode's `metrics`.
    """

    metadata: dict[str, Any] = {"name": "offloom_dispatch_v0", "render_modes": []}  # noqa: RUF012
    render_mode = None
    VERSION_1_PATHS = EpisodeQueue.OWNER_PATHS | {"rng": "rng", "agents": "agents", "view": "view"}
    episodes: Any = None

    def __init__(self, source: EpisodeSource, reserve: bool) -> None:
        self.queue, self.reserve = EpisodeQueue(source), reserve
        self.possible_agents = list(source.executor_ids)
        self.agents: list[str] = []
        self.rng = np.random.default_rng()
        source.check_size(1, blank_view(0, len(self.possible_agents), source.scenario.slots))
        self.view = blank_view(1, len(self.possible_agents), source.scenario.slots)
        inputs, choices = self.view.observation.shape[2], self.view.mask.shape[2]
        self.state_space = spaces.Box(0, 1, self.view.state.shape[1:], np.float32)
        self.action_spaces = {agent: spaces.Discrete(choices) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(0, 1, (inputs,), np.float32),
                action_mask=spaces.Box(0, 1, (choices,), np.int8),
            )
            for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def state(self) -> np.ndarray:
        return self.view.state[0].copy()

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.episodes = self.queue.next(self.rng, seed)
        self.agents = list(self.possible_agents)
        return self._observe(), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        agents = self.agents
        if not agents:
            return {}, {}, {}, {}, {}
        for agent in actions:
            require_known(agent, self.action_spaces, "actions")
        asked = [actions.get(agent, 0) for agent in agents]
        picks = checked_actions(asked, (len(agents),), self.view.mask.shape[2])
        reward = float(play_picks(self.episodes, picks[None], self.reserve)[0])
        over = bool(self.episodes.state.over[0])
        self.agents, metrics = ([], mean_metrics(self.episodes)) if over else (agents, {})
        return (
            self._observe(),
            dict.fromkeys(agents, reward),
            dict.fromkeys(agents, over),
            dict.fromkeys(agents, False),
            {agent: {"metrics": dict(metrics)} if over else {} for agent in agents},
        )

    def state_dict(self) -> dict[str, Any]:
        """All that playing changes, for a checkpoint. It is not copied."""
        own = {"rng": self.rng, "episodes": self.episodes, "agents": self.agents, "view": self.view}
        return own | self.queue.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rng, self.episodes = state["rng"], state["episodes"]
        self.agents, self.view = state["agents"], state["view"]
        self.queue.load_state_dict(state)

    def _observe(self) -> dict[str, dict[str, np.ndarray]]:
        self.view = observe_agents(self.episodes)
        rows = self.possible_agents, self.view.observation[0], self.view.mask[0].view(np.int8)
        return {
            agent: {"observation": row, "action_mask": mask}
            for agent, row, mask in zip(*rows, strict=True)
        }


def parallel_env(
    fleet: FleetLike | None = None, reserve: bool = False, render_mode: None = None, **options: Any
) -> DispatchParallelEnv:
    """Make the PettingZoo environment, in which each executor is an agent that picks a task.

    Parameters
    ----------
    fleet
        A dispatch instance, its dict or its path. By default, fleets are generated.
    reserve
        Hold one unit of stock back, which avoids the depletion penalty. False by default.
    render_mode
        Only None.
    **options
        The generator's options, such as `executors` or `scenario`.

    Returns
    -------
    DispatchParallelEnv
        Its docstring has the observations and actions.

    Raises
    ------
    InputError
        An option is unknown or not allowed, or the episode would not fit in memory.

    Examples
    --------
    >>> parallel_env(executors=3).possible_agents
    ['e0', 'e1', 'e2']
    """
    settings = _Settings.parse({"reserve": reserve, "render_mode": render_mode})
    return DispatchParallelEnv(EpisodeSource(fleet, options), settings.reserve)
