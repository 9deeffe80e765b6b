"""The paper's fixed strategies and Greedy, as methods."""

from typing import Literal

import numpy as np

from offloom.core.kernel import kernel
from offloom.core.schema import Index, NonNegative, Probability
from offloom.dispatch.pairs import IDLE, all_idle, best_pairs, chains_of
from offloom.dispatch.plan import DispatchOptions, DispatchPlan
from offloom.dispatch.schema import DispatchInstance
from offloom.dispatch.strategies import DYNAMIC_CAP, scaled_budget, strategy_chains


class StrategyOptions(DispatchOptions):
    solver: Literal["flow", "scip"] = "flow"
    budget: Index | None = None
    """The most chains, whatever the size of the fleet."""
    p_min: Probability | None = None
    latency_weight: NonNegative | None = None


def follow_strategy(
    point: tuple[int, float, float], instance: DispatchInstance, options: StrategyOptions
) -> DispatchPlan:
    """Maximise the surrogate under `point`, a row of Table 2."""
    budget, p_min, lambda_ = point
    strategy = (
        scaled_budget(budget, len(instance.executors))
        if options.budget is None
        else options.budget,
        p_min if options.p_min is None else options.p_min,
        lambda_ if options.latency_weight is None else options.latency_weight,
    )
    if options.solver == "scip":
        from offloom.dispatch.exact import paper_milp

        chains = paper_milp(instance.arrays, *strategy, options.time_limit_s)
    else:
        chains = strategy_chains(instance.arrays, *strategy, DYNAMIC_CAP)
    return DispatchPlan(instance, chains, strategy)


def greedy(instance: DispatchInstance, options: DispatchOptions) -> DispatchPlan:
    """Take chains in falling order of `w·P`, the shorter flight first among equals."""
    pairs = best_pairs(instance.arrays, False, 0.0, 0.0)
    feasible = np.flatnonzero(pairs.score)
    order = feasible[np.lexsort((pairs.flight_m.flat[feasible], -pairs.score.flat[feasible]))]
    task_of = take_in_order(order, len(pairs.score), instance.arrays.max_executors)
    return DispatchPlan(instance, chains_of(pairs, task_of))


@kernel
def take_in_order(order: np.ndarray, executors: int, places: np.ndarray) -> np.ndarray:
    """Each executor's task, from pairs `i·J + j` taken in turn while both sides have room."""
    task_of, load = all_idle(executors), np.zeros(len(places), np.int64)
    for pair in order:
        i, j = divmod(pair, len(places))
        if task_of[i] == IDLE and load[j] < places[j]:
            task_of[i] = j
            load[j] += 1
    return task_of
