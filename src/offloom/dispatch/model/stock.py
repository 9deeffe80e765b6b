"""Keeping stock for later rounds: the price of spending a unit now, and the `reserve` option."""

from typing import TYPE_CHECKING

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.dispatch.arrays import Round
from offloom.dispatch.model import cost

if TYPE_CHECKING:
    from offloom.dispatch.schema import Params

_LATER_SHARE = 0.75  # A task in hand beats a slightly better one that may never come.
_TEAM_DEPTH = 3
_MOST_PAIRS = 250_000


def prices(
    round_: Round, earning: np.ndarray, params: "Params", price_factor: float | None
) -> np.ndarray:
    """Each executor's price for a unit. `earning` is each pair's `w·q`.

    `price_factor` is the method's option, which replaces that of `params`.
    """
    factor = params.price_factor if price_factor is None else price_factor
    if factor is not None:
        return _scarcity_prices(round_.stock, round_.weight, round_.rounds_left, factor)
    return expected_prices(round_, earning, params)


@kernel
def _scarcity_prices(
    stock: np.ndarray, weight: np.ndarray, rounds: int, factor: float
) -> np.ndarray:
    """A share of the mean weight, which grows as the stock falls short of the rounds left."""
    mean_weight, price = cost.mean(weight), np.empty(len(stock))
    for i in range(len(price)):
        price[i] = factor * mean_weight * max(0.0, 1 - np.floor(stock[i]) / rounds)
    return price


def expected_prices(round_: Round, earning: np.ndarray, params: "Params") -> np.ndarray:
    """What each executor's unit would earn later, if later rounds bring tasks like the present.

    The stock that competes for an executor's tasks fills the best n places of each round, so one
    more unit earns what the nth best place does. An executor with a unit for every round pays 0.
    """
    executors, tasks = earning.shape
    if round_.rounds_left == 1 or not earning.size or params.later_tasks == 0:
        return np.zeros(executors)
    heavier = params.later_weight / round_.weight.mean() if params.later_weight else 1.0
    more = 1.0 if params.later_tasks is None else params.later_tasks / tasks
    # This round takes its share of the stock too, unless later tasks are the better ones.
    rounds = (round_.rounds_left - 1) * more + (min(more, 1.0) if heavier <= 1 else 0.0)
    stride = -(-earning.size // _MOST_PAIRS)
    sample = np.argsort(-round_.weight, kind="stable")[stride // 2 :: stride].copy()
    gains = _later_gains(round_, earning, sample, heavier)
    able = (gains[:, :, 0] > 0).astype(float)
    units = np.minimum(np.floor(round_.stock), round_.rounds_left)
    competing = able @ (units / np.maximum(able.sum(axis=1), 1) @ able)
    ranked = -np.sort(-gains.reshape(executors, -1), axis=1)
    place = np.ceil(competing / (rounds * stride) - 1e-9).clip(1, ranked.shape[1] + 1).astype(int)
    scarce = np.flatnonzero((units < round_.rounds_left) & (place <= ranked.shape[1]))
    price = np.zeros(executors)
    price[scarce] = _LATER_SHARE * ranked[scarce, place[scarce] - 1]
    return price


@kernel
def _later_gains(
    round_: Round, earning: np.ndarray, tasks: np.ndarray, heavier: float
) -> np.ndarray:
    """What each executor nets at each task as the first, second and third of equal executors."""
    gains = np.zeros((len(earning), len(tasks), _TEAM_DEPTH))
    mean_weight = heavier * cost.mean(round_.weight)
    for i in range(len(earning)):
        for n, j in enumerate(tasks):
            worth = heavier * earning[i, j]
            distance_m = cost.distance(round_.executor_m, i, round_.task_m, j)
            paid = cost.chain_cost(round_.costs, i, distance_m, worth, mean_weight)
            for member in range(min(_TEAM_DEPTH, round_.max_executors[j])):
                gains[i, n, member] = max(0.0, worth - paid)
                worth = cost.residual_after(worth, earning[i, j] / round_.weight[j])
    return gains


@kernel
def with_reserve(round_: Round, chains: np.ndarray) -> np.ndarray:
    """Drop the weakest chain if the plan spends the fleet's last unit before the last round."""
    units = 0.0
    for stock in round_.stock:
        units += np.floor(stock)
    if round_.rounds_left == 1 or not 0 < units <= len(chains):
        return chains
    chance = cost.outcome(round_, chains).chance
    weakest, least = 0, np.inf
    for n in range(len(chains)):
        earning = cost.added_weight(round_.weight[chains[n, cost.TASK]], chance[n])
        if earning < least:
            weakest, least = n, earning
    kept = np.empty((len(chains) - 1, 4), np.int64)
    for n in range(len(kept)):
        for column in range(4):
            kept[n, column] = chains[n + (n >= weakest), column]
    return kept
