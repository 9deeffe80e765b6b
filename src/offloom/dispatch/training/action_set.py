"""SAGE's action set, by grid scan and K-means (the paper's section 4.3.1)."""

import copy
import itertools

import numpy as np

from offloom.core.errors import InputError, import_extra
from offloom.dispatch.env.episode_source import EpisodeSource
from offloom.dispatch.env.single_agent import play_strategies
from offloom.dispatch.methods.strategies import DYNAMIC_CAP
from offloom.dispatch.scenarios.episodes import Episodes

# Ascending in budget, then p_min, then λ, which is how ties are broken.
GRID = np.array(
    list(itertools.product(range(2, 13, 2), (0.2, 0.3, 0.4, 0.5, 0.6), (0, 0.05, 0.1, 0.15, 0.2)))
)
_EPISODES_PER_SCENARIO = 100
_STARTS = 20


def best_points(episodes: Episodes) -> np.ndarray:
    """For each episode, the row of `GRID` that earns most as a fixed strategy."""
    rewards = []
    for point in GRID:
        played, points = copy.deepcopy(episodes), np.tile(point, (len(episodes.state.over), 1))
        while not played.state.over.all():
            play_strategies(played, points, DYNAMIC_CAP, False)
        rewards.append(played.metrics()["reward"])
    return np.round(rewards, 9).argmax(axis=0)


def cluster(best: np.ndarray, count: int, seed: int) -> list[tuple[int, float, float]]:
    """Rows of `GRID` nearest to the K-means centres of `best`, each used once."""
    if (distinct := len(set(best.tolist()))) < count:
        raise InputError(f"scan_actions: only {distinct} strategies are ever best; ask for fewer")
    scaled = (GRID - GRID.min(axis=0)) / np.ptp(GRID, axis=0)
    k_means = import_extra("sklearn.cluster", "train").KMeans
    centres = k_means(count, n_init=_STARTS, random_state=seed).fit(scaled[best]).cluster_centers_
    chosen: list[int] = []
    for centre in centres:
        distance = np.linalg.norm(scaled - centre, axis=1)
        distance[chosen] = np.inf
        chosen.append(int(distance.argmin()))
    points = GRID[sorted(chosen)].tolist()
    return [(int(budget), p_min, lambda_) for budget, p_min, lambda_ in points]


def scan_action_set(source: EpisodeSource, count: int, seed: int) -> list[tuple[int, float, float]]:
    """`count` strategies, as (budget, p_min, λ), near those that do best in drawn episodes."""
    # A stream of its own keeps these episodes apart from those of training and evaluation.
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(len(GRID),)))
    episodes = source.draw(rng, _EPISODES_PER_SCENARIO * len(source.scenario.scenario), seed=0)
    return cluster(best_points(episodes), count, int(rng.integers(2**32)))
