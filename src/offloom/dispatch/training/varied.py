"""SAGE's training on the paper's episodes and, beside them, on days of any size and kind."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

from offloom.core.jit.kernel import kernel
from offloom.core.schema import read_only
from offloom.dispatch.arrays import Round
from offloom.dispatch.env.single_agent import Observation, StrategyGame, play_strategies
from offloom.dispatch.methods.learned.summary import (
    SUMMARY,
    SUMMARY_SIZE,
    fill_summary,
    observe_sample,
)
from offloom.dispatch.methods.strategies import DYNAMIC_CAP, scaled_budget, strategy_chains
from offloom.dispatch.model import cost
from offloom.dispatch.model.stock import with_reserve
from offloom.dispatch.scenarios.episodes import Episodes, current_round
from offloom.dispatch.scenarios.generator import draw_episodes
from offloom.dispatch.scenarios.sites import draw_site, resized

_RESIZED_SHARE = 0.12
"""Of days. They have more rounds than a site's, so they make a quarter of the steps."""
_SITE_SCALE = 1.5
"""Brings a site's returns to the size of an episode's."""
_LEAST_SHARE = 0.1
"""Of a site's worth: a first round that nets next to nothing must not inflate the later ones."""


class VariedGame(StrategyGame):
    """The paper's game, whose observations have the summary too."""

    def observe(self, episodes: Episodes) -> Observation:
        summary = np.zeros((len(episodes.state.over), SUMMARY_SIZE), np.float32)
        _fill_summaries(episodes, summary)
        return super().observe(episodes) | {SUMMARY: summary}

    def advance(self, episodes: Episodes, actions: np.ndarray) -> np.ndarray:
        """Play one round of each episode, and give the rewards."""
        return play_strategies(episodes, self.points[actions], self.cap, self.controls.reserve)

    @property
    def cap(self) -> int:
        return self.controls.fixed_cap or DYNAMIC_CAP


@kernel
def _fill_summaries(episodes: Episodes, summary: np.ndarray) -> None:
    for e in range(len(summary)):
        round_ = current_round(episodes, e)
        fill_summary(round_, round_, summary[e])


class Day:
    """One day, which its seed and the actions so far determine."""

    def __init__(self, game: VariedGame, seed: int) -> None:
        self.game, self.seed, self.over = game, seed, False
        self.actions: list[int] = []

    def round(self) -> Round:
        raise NotImplementedError

    def play(self, action: int) -> float:
        """Play a round under this strategy, and give the reward."""
        raise NotImplementedError

    def last_rewards(self) -> np.ndarray | None:
        """Each strategy's reward, if this is a last round in which chance plays no part."""
        return None

    def observe(self) -> Observation:
        return observe_sample(self.round(), *self.game.sizes)


class SiteDay(Day):
    """The reward is the net weight, over what the best strategy nets in the first round.

    So a poor site counts as much as a rich one, and a choice's worth is not lost in their spread.
    """

    def __init__(self, game: VariedGame, seed: int, rng: np.random.Generator) -> None:
        super().__init__(game, seed)
        self.site = draw_site(rng)
        self.stock = self.site.whole_day.stock.copy()
        self.now = self.site.round(0, self.stock)
        self.first_nets = _net_weights(self.now, game.points, game.cap)
        self.scale = _SITE_SCALE / max(self.first_nets.max(), _LEAST_SHARE * self.site.worth())

    def round(self) -> Round:
        return self.now

    def last_rewards(self) -> np.ndarray | None:
        if self.now.rounds_left > 1:
            return None
        if not self.actions:
            return self.scale * self.first_nets
        return self.scale * _net_weights(self.now, self.game.points, self.game.cap)

    def play(self, action: int) -> float:
        chains = _chains(self.now, self.game.points[action], self.game.cap)
        if self.game.controls.reserve:
            chains = with_reserve(self.now, chains)
        net_weight = cost.totals(self.now, chains, 0.0)[cost.METRICS.index("net_weight")]
        self.stock[chains[:, cost.EXECUTOR]] -= 1
        self.actions.append(action)
        self.over = len(self.actions) == self.site.rounds or self.stock.max() < 1
        if not self.over:
            self.now = self.site.round(len(self.actions), self.stock)
        return self.scale * net_weight


@kernel
def _chains(round_: Round, point: np.ndarray, cap: int) -> np.ndarray:
    budget = scaled_budget(int(point[0]), len(round_.stock))
    return strategy_chains(round_, budget, point[1], point[2], cap)


@kernel
def _net_weights(round_: Round, points: np.ndarray, cap: int) -> np.ndarray:
    nets = np.empty(len(points))
    for n in range(len(points)):
        nets[n] = cost.outcome(round_, _chains(round_, points[n], cap)).net_weight
    return nets


class ResizedDay(Day):
    """An episode with the paper's rules and reward, at other sizes."""

    def __init__(self, game: VariedGame, seed: int, rng: np.random.Generator) -> None:
        super().__init__(game, seed)
        scenario = resized(rng, game.source.scenario)
        self.episodes = draw_episodes(rng, rng.integers(len(scenario.scenario), size=1), scenario)

    def round(self) -> Round:
        round_ = current_round(self.episodes, 0)
        copies = (x.copy() if isinstance(x, np.ndarray) else x for x in round_)
        return read_only(Round._make(copies))

    def play(self, action: int) -> float:
        [reward] = self.game.advance(self.episodes, np.array([action]))
        self.actions.append(action)
        self.over = bool(self.episodes.state.over[0])
        return float(reward)


def draw_day(game: VariedGame, seed: int) -> Day:
    """The day of this seed, before its first round."""
    rng = np.random.default_rng(seed)
    return (ResizedDay if rng.random() < _RESIZED_SHARE else SiteDay)(game, seed, rng)


def stacked(observations: list[Observation]) -> Observation:
    """Batches of observations as one."""
    return {key: np.concatenate([one[key] for one in observations]) for key in observations[0]}


class VariedVectorEnv(VectorEnv):
    """So many of the game's `episodes` side by side, and after them so many varied `days`."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012
    episodes: Any = None

    def __init__(self, game: VariedGame, episodes: int, days: int) -> None:
        self.game, self.source, self.count = game, game.source, episodes
        self.num_envs = episodes + days
        summary = {SUMMARY: spaces.Box(0, 1, (SUMMARY_SIZE,), np.float32)}
        self.single_observation_space = spaces.Dict(dict(game.observation_space) | summary)
        self.single_action_space = game.action_space
        self.days: list[Day] = []

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.episodes = self.source.draw(self.np_random, self.count)
        self.days = [self._new_day() for _ in range(self.num_envs - self.count)]
        return self._observe(), {}

    def step(self, actions: Any) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict]:
        of_episodes = self.game.advance(self.episodes, actions[: self.count])
        of_days = [
            day.play(int(x)) for day, x in zip(self.days, actions[self.count :], strict=True)
        ]
        over = np.append(self.episodes.state.over, [day.over for day in self.days])
        if len(ended := np.flatnonzero(self.episodes.state.over)):
            self.episodes.overwrite(ended, self.source.draw(self.np_random, len(ended)))
        self.days = [self._new_day() if day.over else day for day in self.days]
        observation = self._observe()
        # Every end is a termination, after which no observation is valued.
        info = {"final_obs": observation}
        return observation, np.append(of_episodes, of_days), over, np.zeros_like(over), info

    def last_rewards(self) -> dict[int, np.ndarray]:
        """`Day.last_rewards`, by the place of each day that has them."""
        found = {place: day.last_rewards() for place, day in enumerate(self.days, self.count)}
        return {place: rewards for place, rewards in found.items() if rewards is not None}

    def state_dict(self) -> dict[str, Any]:
        """A day is stored as its seed and its actions, and played again."""
        days = [[day.seed, *day.actions] for day in self.days]
        return {"rng": self.np_random, "episodes": self.episodes, "days": days}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.np_random, self.episodes = state["rng"], state["episodes"]
        self.days = [draw_day(self.game, seed) for seed, *_ in state["days"]]
        for day, (_, *actions) in zip(self.days, state["days"], strict=True):
            for action in actions:
                day.play(action)

    def _new_day(self) -> Day:
        return draw_day(self.game, int(self.np_random.integers(2**62)))

    def _observe(self) -> Observation:
        return stacked([self.game.observe(self.episodes), *(day.observe() for day in self.days)])
