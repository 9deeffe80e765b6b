"""The objective of `planner` and `exact`: net weight, less the price of the stock that is spent.

`objective` scores chains. `AssignmentCosts` holds the same objective as tables over executors and
tasks, on which a search can weigh one move at a time. A search's plan is `task_of`, each
executor's task or `IDLE`, and a task's *team* is the executors that serve it.
"""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.dispatch.arrays import Round
from offloom.dispatch.model import cost
from offloom.dispatch.model.pairs import IDLE, Pairs, tie_break_cost, tie_break_rates


class AssignmentCosts(NamedTuple):
    """A team earns its task's expected weight, less each member's `cost`."""

    chance: np.ndarray  # (I, J), q of the pair's likeliest chain; 0 where it is infeasible
    cost: np.ndarray  # (I, J): launch and flight, the price of stock, and the tie-break
    weight: np.ndarray  # (J,)
    places: np.ndarray  # (J,), the largest team that a task may have

    def part(self, executors: np.ndarray, tasks: np.ndarray) -> "AssignmentCosts":
        """The tables for these executors and tasks alone."""
        weight, places = self.weight[tasks], self.places[tasks]
        weight.flags.writeable = places.flags.writeable = False  # As kernels were compiled for.
        block = np.ix_(executors, tasks)
        return AssignmentCosts(self.chance[block], self.cost[block], weight, places)


def objective(round_: Round, chains: np.ndarray, price: np.ndarray) -> float:
    """The value of any method's chains, given each executor's price for a unit of stock."""
    return cost.totals(round_, chains, 0.0)[0] - float(price[chains[:, cost.EXECUTOR]].sum())


def assignment_costs(round_: Round, pairs: Pairs, price: np.ndarray) -> AssignmentCosts:
    """The tables of the likeliest pairs. To spare memory, they overwrite `score` and `flight_m`."""
    _fill_tables(round_, pairs, price)
    return AssignmentCosts(pairs.score, pairs.flight_m, round_.weight, round_.max_executors)


@kernel
def _fill_tables(round_: Round, pairs: Pairs, price: np.ndarray) -> None:
    rate, per_m = tie_break_rates(round_, pairs)
    score, flight_m = pairs.score, pairs.flight_m
    weight, rates, mean_weight = round_.weight, round_.costs, cost.mean(round_.weight)
    executor_m, task_m = round_.executor_m, round_.task_m
    for i in range(score.shape[0]):
        for j in range(score.shape[1]):
            earning, distance_m = score[i, j], cost.distance(executor_m, i, task_m, j)
            paid = cost.chain_cost(rates, i, distance_m, earning, mean_weight) + price[i]
            flight_m[i, j] = tie_break_cost(rate, per_m, earning, flight_m[i, j]) + paid
            score[i, j] = earning / weight[j]


@kernel
def net_gain(residual: float, chance: float, paid: float) -> float:
    """By how much the objective rises when an executor joins a task with this residual."""
    return cost.added_weight(residual, chance) - paid


@kernel
def value_and_residuals(costs: AssignmentCosts, task_of: np.ndarray) -> tuple[float, np.ndarray]:
    """A plan's value by the tables, and the residual that it leaves at each task."""
    value, residual = 0.0, costs.weight.copy()
    for i, j in enumerate(task_of):
        if j != IDLE:
            value += net_gain(residual[j], costs.chance[i, j], costs.cost[i, j])
            residual[j] = cost.residual_after(residual[j], costs.chance[i, j])
    return value, residual
