"""The default method: the most net weight, less a price on stock that later rounds will need.

A small fleet gets the optimum from `subsets`. A larger one is searched by `search`, and the result
is compared with the quick methods' plans.
"""

from functools import partial

import numpy as np

from offloom.core.schema import NonNegative
from offloom.core.search.deadline import Deadline
from offloom.core.search.rng import new_rng
from offloom.dispatch.methods.baselines import greedy_chains
from offloom.dispatch.methods.planner.baseline_plans import baseline_plans
from offloom.dispatch.methods.planner.search import Search
from offloom.dispatch.methods.planner.subsets import MOST_EXECUTORS, optimal_plan
from offloom.dispatch.model.assignment_costs import AssignmentCosts, assignment_costs, objective
from offloom.dispatch.model.cost import EXECUTOR, TASK
from offloom.dispatch.model.pairs import Pairs, all_idle, chains_of, pairs_in_time
from offloom.dispatch.model.stock import prices
from offloom.dispatch.plan import DispatchOptions, DispatchPlan
from offloom.dispatch.schema import DispatchInstance

_ROUNDING = 1e-13


class PricedOptions(DispatchOptions):
    """The options of `planner` and `exact`."""

    price_factor: NonNegative | None = None
    """Replaces the instance's `params.price_factor`."""


def planner(instance: DispatchInstance, options: PricedOptions) -> DispatchPlan:
    """The best plan for a small fleet, and the result of a search for a larger one."""
    with Deadline(options.time_limit_s) as deadline:
        pairs, price, costs = priced_costs(instance, options, deadline)
        # Greedy is the quickest method, so under a time limit it goes before the first plan.
        quickest = []
        if deadline.limit_s and len(price) > MOST_EXECUTORS and not deadline.stopped:
            quickest.append(greedy_chains(instance.arrays, deadline))
        search = None
        if (task_of := optimal_plan(costs, deadline)) is None:
            search = Search(costs, new_rng(options.seed), deadline)
            task_of = search.first_plan()
        if (cut_short := deadline.stopped) or search is None:
            chains = chains_of(pairs, task_of)
        else:
            chains = _improve(instance, pairs, price, search, task_of)
    if cut_short:
        chains = max([chains, *quickest], key=partial(objective, instance.arrays, price=price))
    return DispatchPlan(instance, chains, stock_prices=price, cut_short=cut_short)


def priced_costs(
    instance: DispatchInstance, options: PricedOptions, deadline: Deadline
) -> tuple[Pairs, np.ndarray, AssignmentCosts]:
    """Each pair's likeliest chain, each executor's price, and the tables that they make."""
    round_ = instance.arrays
    pairs = pairs_in_time(round_, round_.lossy_links, 0.0, 0.0, deadline)
    price = prices(round_, pairs.score, instance.params, options.price_factor)
    return pairs, price, assignment_costs(round_, pairs, price)


def _improve(
    instance: DispatchInstance, pairs: Pairs, price: np.ndarray, search: Search, start: np.ndarray
) -> np.ndarray:
    """The chains that the search finds from `start`, unless a quick method's are better."""
    value = partial(objective, instance.arrays, price=price)
    plans = baseline_plans(instance, search.costs, value(chains_of(pairs, start)), search.deadline)
    baseline = max(plans, key=value, default=None)
    found = chains_of(pairs, search.improve(start))
    if baseline is None or value(baseline) <= value(found) * (1 + _ROUNDING):
        return found
    task_of = all_idle(len(price))
    task_of[baseline[:, EXECUTOR]] = baseline[:, TASK]
    search.polish(task_of)
    return max(chains_of(pairs, task_of), baseline, key=value)
