"""Upper bounds on what a plan of few chains can earn, by which the planner skips strategies."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.dispatch.model.assignment_costs import AssignmentCosts, net_gain
from offloom.dispatch.model.cost import residual_after


def value_bounds(costs: AssignmentCosts, team: int) -> np.ndarray:
    """Item n bounds the value of any plan of up to n + 1 chains, at most `team` of them a task."""
    by_executor, by_place = (np.cumsum(-np.sort(-gains)) for gains in _best_gains(costs, team))
    return np.minimum(by_executor, by_place.take(np.arange(len(by_executor)), mode="clip"))


@kernel
def _best_gains(costs: AssignmentCosts, team: int) -> tuple[np.ndarray, np.ndarray]:
    """The most that each executor can add, and the most that each place in a task's team can."""
    chance, cost, weight, places = costs
    by_executor, by_place = np.zeros(len(chance)), np.zeros(team * len(weight))
    alone, likeliest = np.zeros(len(weight)), np.zeros(len(weight))
    cheapest = np.full(len(weight), np.inf)
    for i in range(len(chance)):
        for j in range(len(weight)):
            gain = net_gain(weight[j], chance[i, j], cost[i, j])
            if gain > 0:
                by_executor[i], alone[j] = max(by_executor[i], gain), max(alone[j], gain)
                likeliest[j] = max(likeliest[j], chance[i, j])
                cheapest[j] = min(cheapest[j], cost[i, j])
    for j in range(len(weight)):
        residual, bound, team_bound = weight[j], 0.0, 0.0
        for member in range(min(team, places[j])):
            # A team earns no more than one of ideal members, nor than its members would alone.
            team_bound += max(0.0, net_gain(residual, likeliest[j], cheapest[j]))
            residual = residual_after(residual, likeliest[j])
            added = min(team_bound, (member + 1) * alone[j]) - bound
            by_place[team * j + member], bound = added, bound + added
    return by_executor, by_place
