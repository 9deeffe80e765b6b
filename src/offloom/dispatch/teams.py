"""The planner's objective, stated over teams of executors."""

from typing import NamedTuple

import numpy as np

from offloom.core.kernel import kernel
from offloom.dispatch import model
from offloom.dispatch.arrays import Round
from offloom.dispatch.pairs import Pairs, travel_charges


class Market(NamedTuple):
    """A team of executors earns `weight·(1 - Π(1 - chance))` at a task, less its `cost`s."""

    chance: np.ndarray  # (I, J), 0 where the pair is infeasible
    cost: np.ndarray  # (I, J), the executor's price and the charge that breaks ties
    weight: np.ndarray  # (J,)
    places: np.ndarray  # (J,)


@kernel
def prices(round_: Round, price_factor: float) -> np.ndarray:
    """What each executor's unit is worth to later rounds: nothing if it has one for each."""
    mean_weight = model.total(round_.weight) / max(1, len(round_.weight))
    price = np.empty(len(round_.stock))
    for i in range(len(price)):
        scarcity = max(0.0, 1 - np.floor(round_.stock[i]) / round_.rounds_left)
        price[i] = price_factor * mean_weight * scarcity
    return price


@kernel
def market_of(round_: Round, pairs: Pairs, price_factor: float) -> Market:
    price, cost = prices(round_, price_factor), travel_charges(pairs)
    chance = np.empty(cost.shape)
    for i in range(cost.shape[0]):
        for j in range(cost.shape[1]):
            chance[i, j] = pairs.score[i, j] / round_.weight[j]
            cost[i, j] += price[i]
    return Market(chance, cost, round_.weight, round_.max_executors)
