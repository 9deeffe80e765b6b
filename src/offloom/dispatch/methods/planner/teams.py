"""The planner's objective, stated over teams of executors."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.dispatch.arrays import Round
from offloom.dispatch.model import cost as model
from offloom.dispatch.model.pairs import Pairs, travel_charge, travel_rates


class Market(NamedTuple):
    """A team of executors earns `weight·(1 - Π(1 - chance))` at a task, less its `cost`s."""

    chance: np.ndarray  # (I, J), 0 where the pair is infeasible
    cost: np.ndarray  # (I, J): launch and flight, the price of stock, and the charge on ties
    weight: np.ndarray  # (J,)
    places: np.ndarray  # (J,)

    def part(self, executors: np.ndarray, tasks: np.ndarray) -> "Market":
        """The market of these executors and tasks alone."""
        chance, cost = (table[np.ix_(executors, tasks)] for table in self[:2])
        weight, places = self.weight[tasks], self.places[tasks]
        weight.flags.writeable = places.flags.writeable = False  # As kernels were compiled for.
        return Market(chance, cost, weight, places)


@kernel
def market_of(round_: Round, pairs: Pairs, price: np.ndarray) -> Market:
    """To spare memory, this takes over the `score` and `flight_m` of the likeliest pairs."""
    rate, per_m = travel_rates(round_, pairs)
    chance, cost = pairs.score, pairs.flight_m
    weight, costs, mean_weight = round_.weight, round_.costs, model.mean(round_.weight)
    executor_m, task_m = round_.executor_m, round_.task_m
    for i in range(cost.shape[0]):
        for j in range(cost.shape[1]):
            earning, distance_m = chance[i, j], model.distance(executor_m, i, task_m, j)
            paid = model.chain_cost(costs, i, distance_m, earning, mean_weight) + price[i]
            cost[i, j] = travel_charge(rate, per_m, earning, cost[i, j]) + paid
            chance[i, j] = earning / weight[j]
    return Market(chance, cost, weight, round_.max_executors)
