"""The paper's fixed strategies and Greedy, as methods."""

from typing import Literal

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.schema import Index, NonNegative, Probability
from offloom.core.search.deadline import Deadline, spend
from offloom.dispatch.arrays import Round
from offloom.dispatch.methods.strategies import scaled_budget, solve_strategy
from offloom.dispatch.methods.strategy_milp import paper_milp
from offloom.dispatch.model.pairs import IDLE, Pairs, all_idle, chains_of, pairs_in_time
from offloom.dispatch.plan import DispatchOptions, DispatchPlan
from offloom.dispatch.schema import DispatchInstance


class StrategyOptions(DispatchOptions):
    """The options of a strategy. The last three replace its own values."""

    solver: Literal["flow", "scip"] = "flow"
    budget: Index | None = None
    """The most chains, whatever the size of the fleet."""
    p_min: Probability | None = None
    latency_weight: NonNegative | None = None


def follow_strategy(
    point: tuple[int, float, float], instance: DispatchInstance, options: StrategyOptions
) -> DispatchPlan:
    """Maximise the surrogate under `point`, the (budget, p_min, λ) of one of `STRATEGIES`."""
    budget, p_min, lambda_ = point
    budget = scaled_budget(budget, len(instance.executors))
    strategy = (
        budget if options.budget is None else options.budget,
        p_min if options.p_min is None else options.p_min,
        lambda_ if options.latency_weight is None else options.latency_weight,
    )
    with Deadline(options.time_limit_s) as deadline:
        if options.solver == "scip":
            return paper_milp(instance, strategy, deadline)
        chains = solve_strategy(instance.arrays, strategy, deadline)
        return DispatchPlan(instance, chains, strategy, cut_short=deadline.stopped)


def greedy(instance: DispatchInstance, options: DispatchOptions) -> DispatchPlan:
    """Take chains in falling order of `w·P`, the shorter flight first among equals."""
    with Deadline(options.time_limit_s) as deadline:
        chains = greedy_chains(instance.arrays, deadline)
        return DispatchPlan(instance, chains, cut_short=deadline.stopped)


def greedy_chains(round_: Round, deadline: Deadline) -> np.ndarray:
    """The chains of `greedy`."""
    pairs = pairs_in_time(round_, False, 0.0, 0.0, deadline)
    return chains_of(pairs, _greedy_matching(pairs, round_.max_executors, deadline.alarm))


@kernel
def _greedy_matching(pairs: Pairs, places: np.ndarray, alarm: np.ndarray) -> np.ndarray:
    """Each executor's task, as if all pairs were sorted and taken in turn, but without the sort.

    Greedy takes any pair in which each side is the other's best. Going from an executor to its best
    task, and on to that task's best executor, leads to such a pair. Once time is up, each executor
    just takes its best task.
    """
    score, flight_m = pairs.score, pairs.flight_m
    executors, tasks = score.shape
    task_of, room, stack = all_idle(executors), places.copy(), all_idle(executors)
    for start in range(executors):
        stack[0], depth = start, int(task_of[start] == IDLE)
        while depth:
            i = stack[depth - 1]
            best_task, best = IDLE, (0.0, 0.0)
            for j in range(tasks):
                if score[i, j] >= best[0] and room[j] and (score[i, j], -flight_m[i, j]) > best:
                    best_task, best = j, (score[i, j], -flight_m[i, j])
            if best_task == IDLE:
                depth -= 1
                continue
            best_executor = i
            for other in range(0 if spend(alarm, tasks + 4 * executors) else executors):
                if task_of[other] == IDLE and score[other, best_task] >= best[0]:
                    offer = (score[other, best_task], -flight_m[other, best_task])
                    if offer > best or (offer == best and other < best_executor):
                        best_executor, best = other, offer
            if best_executor == i:
                task_of[i], depth = best_task, depth - 1
                room[best_task] -= 1
            else:
                stack[depth], depth = best_executor, depth + 1
    return task_of
