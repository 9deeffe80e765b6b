"""The paper's fixed strategies and Greedy, as methods."""

from typing import Literal

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.schema import Index, NonNegative, Probability
from offloom.core.search.deadline import Deadline, spend
from offloom.dispatch.arrays import Round
from offloom.dispatch.methods.strategies import DYNAMIC_CAP, scaled_budget, solve_strategy
from offloom.dispatch.model.pairs import IDLE, Pairs, all_idle, chains_of, pairs_in_time
from offloom.dispatch.plan import DispatchOptions, DispatchPlan
from offloom.dispatch.schema import DispatchInstance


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
    with Deadline(options.time_limit_s) as deadline:
        if options.solver == "scip":
            from offloom.dispatch.methods.exact import paper_milp

            return paper_milp(instance, strategy, deadline)
        chains = solve_strategy(instance.arrays, *strategy, DYNAMIC_CAP, deadline)
        return DispatchPlan(instance, chains, strategy, cut_short=deadline.stopped)


def greedy(instance: DispatchInstance, options: DispatchOptions) -> DispatchPlan:
    """Take chains in falling order of `w·P`, the shorter flight first among equals."""
    with Deadline(options.time_limit_s) as deadline:
        chains = greedy_chains(instance.arrays, deadline)
        return DispatchPlan(instance, chains, cut_short=deadline.stopped)


def greedy_chains(round_: Round, deadline: Deadline) -> np.ndarray:
    """The chains of `greedy`."""
    pairs = pairs_in_time(round_, False, 0.0, 0.0, deadline)
    return chains_of(pairs, _match_favourites(pairs, round_.max_executors, deadline.alarm))


@kernel
def _match_favourites(pairs: Pairs, places: np.ndarray, alarm: np.ndarray) -> np.ndarray:
    """Each executor's task, as if all pairs were sorted and taken in turn, but without the sort.

    Greedy takes any pair in which each side is the other's favourite. Following favourites from
    executor to task to executor leads to one. Out of time, an executor just takes its favourite.
    """
    score, flight_m = pairs.score, pairs.flight_m
    executors, tasks = score.shape
    task_of, room, trail = all_idle(executors), places.copy(), all_idle(executors)
    for start in range(executors):
        trail[0], depth = start, int(task_of[start] == IDLE)
        while depth:
            i = trail[depth - 1]
            favourite, best = IDLE, (0.0, 0.0)
            for j in range(tasks):
                if score[i, j] >= best[0] and room[j] and (score[i, j], -flight_m[i, j]) > best:
                    favourite, best = j, (score[i, j], -flight_m[i, j])
            if favourite == IDLE:
                depth -= 1
                continue
            suitor = i
            for other in range(0 if spend(alarm, tasks + 4 * executors) else executors):
                if task_of[other] == IDLE and score[other, favourite] >= best[0]:
                    offer = (score[other, favourite], -flight_m[other, favourite])
                    if offer > best or (offer == best and other < suitor):
                        suitor, best = other, offer
            if suitor == i:
                task_of[i], depth = favourite, depth - 1
                room[favourite] -= 1
            else:
                trail[depth], depth = suitor, depth + 1
    return task_of
