"""The quick methods' plans, which the planner's search must not lose to."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from offloom.core.errors import InputError
from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import Deadline
from offloom.dispatch.methods.baselines import greedy_chains
from offloom.dispatch.methods.learned.policies import POLICIES
from offloom.dispatch.methods.planner.teams import Market
from offloom.dispatch.methods.strategies import (
    DYNAMIC_CAP,
    STRATEGIES,
    scaled_budget,
    solve_strategy,
)
from offloom.dispatch.plan import DispatchOptions
from offloom.dispatch.schema import DispatchInstance

_STRATEGY_TEAM = 3  # The dynamic cap allows no more.
_MAPPO_SLOTS = 45


def rival_plans(
    instance: DispatchInstance, market: Market, to_beat: float, deadline: Deadline
) -> Iterator[np.ndarray]:
    """The chains of each quick method that might earn more than `to_beat`, while time lasts.

    SAGE picks one of the strategies, so they stand for it.
    """
    round_ = instance.arrays
    if deadline.stopped:
        return
    bounds = [np.cumsum(-np.sort(-gains)) for gains in _best_gains(market)]
    yield greedy_chains(round_, deadline)
    for budget, p_min, lambda_ in reversed(STRATEGIES.values()):
        most = scaled_budget(budget, len(round_.stock))
        if min(bound[:most][-1] for bound in bounds) > to_beat and not deadline.stopped:
            yield solve_strategy(round_, most, p_min, lambda_, DYNAMIC_CAP, deadline)
    if round_.slot.max() < _MAPPO_SLOTS and not deadline.stopped:
        left_s = max(deadline.left_s, 1e-9) if deadline.limit_s else None
        with suppress(InputError):  # It has no plan for tasks that share a slot.
            options = DispatchOptions(time_limit_s=left_s)
            yield POLICIES.methods["mappo"].solve(instance, options).chains  # type: ignore[attr-defined]


@kernel
def _best_gains(market: Market) -> tuple[np.ndarray, np.ndarray]:
    """The most that each executor can add, and that each place in a strategy's teams can."""
    chance, cost, weight, places = market
    by_executor, by_place = np.zeros(len(chance)), np.zeros(_STRATEGY_TEAM * len(weight))
    alone, likeliest = np.zeros(len(weight)), np.zeros(len(weight))
    cheapest = np.full(len(weight), np.inf)
    for i in range(len(chance)):
        for j in range(len(weight)):
            gain = weight[j] * chance[i, j] - cost[i, j]
            if gain > 0:
                by_executor[i], alone[j] = max(by_executor[i], gain), max(alone[j], gain)
                likeliest[j] = max(likeliest[j], chance[i, j])
                cheapest[j] = min(cheapest[j], cost[i, j])
    for j in range(len(weight)):
        at_stake, bound, team_bound = weight[j], 0.0, 0.0
        for member in range(min(_STRATEGY_TEAM, places[j])):
            # A team earns no more than one of ideal members, nor than its members would alone.
            team_bound += max(0.0, at_stake * likeliest[j] - cheapest[j])
            at_stake *= 1 - likeliest[j]
            added = min(team_bound, (member + 1) * alone[j]) - bound
            by_place[_STRATEGY_TEAM * j + member], bound = added, bound + added
    return by_executor, by_place
