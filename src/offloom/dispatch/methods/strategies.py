"""The paper's strategies: its MILP, solved exactly as a min-cost flow.

A strategy is a (budget, p_min, λ). It maximises the sum of `surrogate_term` over at most `budget`
chains, each with a P of at least `p_min`.
"""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import Deadline
from offloom.dispatch.arrays import Round
from offloom.dispatch.methods.solvers.assignment import assign, one_call_suffices
from offloom.dispatch.methods.solvers.flow import best_assignment
from offloom.dispatch.model import pairs
from offloom.dispatch.model.cost import HIGH_PRIORITY_WEIGHT

# Table 2: the budget for 12 executors, p_min and λ.
STRATEGIES = {
    "co": (2, 0.2, 0.10),
    "eo": (4, 0.5, 0.05),
    "mo": (8, 0.2, 0.05),
    "ao": (8, 0.5, 0.05),
    "maxo": (12, 0.3, 0.10),
}
DYNAMIC_CAP = 0
"""In place of a fixed cap on a task's chains: the cap of eq. 4, which follows the stock."""
LARGEST_TEAM = 3
"""The most chains that the dynamic cap allows a task."""

_PAPER_FLEET = 12
_IMMINENT_S = 3.0


@kernel
def scaled_budget(budget: int, executors: int) -> int:
    """A larger fleet than the paper's gets a budget in proportion, rounded up."""
    return -(-budget * max(executors, _PAPER_FLEET) // _PAPER_FLEET)


@kernel
def stock_ratio(round_: Round) -> float:
    """The mean of stock over capacity."""
    ratio = 0.0
    for i in range(len(round_.stock)):
        ratio += round_.stock[i] / round_.capacity[i]
    return ratio / max(1, len(round_.stock))


@kernel
def task_places(round_: Round, fixed_cap: int) -> np.ndarray:
    """The most chains that each task may have: eq. 3, with the cap of eq. 4 or a fixed one."""
    ratio = stock_ratio(round_) + 1e-9
    cap = 1 if ratio < 0.3 else 2 if ratio < 0.6 else 3
    places = np.empty(len(round_.weight), np.int64)
    for j in range(len(places)):
        urgent = round_.weight[j] >= HIGH_PRIORITY_WEIGHT or round_.deadline_s[j] <= _IMMINENT_S
        own_cap = min(cap + urgent, LARGEST_TEAM) if fixed_cap == DYNAMIC_CAP else fixed_cap
        places[j] = min(round_.max_executors[j], own_cap)
    return places


@kernel
def strategy_chains(
    round_: Round, budget: int, p_min: float, lambda_: float, fixed_cap: int
) -> np.ndarray:
    """The chains that maximise the surrogate. `budget` is already scaled to the fleet."""
    best = pairs.best_pairs(round_, True, p_min, lambda_)
    gain = _gains(round_, best)
    return pairs.chains_of(best, best_assignment(gain, task_places(round_, fixed_cap), budget))


def solve_strategy(
    round_: Round, strategy: tuple[int, float, float], deadline: Deadline, cap: int = DYNAMIC_CAP
) -> np.ndarray:
    """As `strategy_chains`, but also for large rounds, widely spread weights and time limits."""
    budget, p_min, lambda_ = strategy
    if one_call_suffices(len(round_.stock), round_.weight, deadline):
        return strategy_chains(round_, budget, p_min, lambda_, cap)
    best = pairs.pairs_in_time(round_, True, p_min, lambda_, deadline)
    gain, places = _gains(round_, best), task_places(round_, cap)
    return pairs.chains_of(best, assign(gain, places, budget, round_.weight, deadline))


@kernel
def _gains(round_: Round, best: pairs.Pairs) -> np.ndarray:
    """The scores, with ties broken by travel. To spare memory, they replace `best.score`."""
    rate, per_m = pairs.tie_break_rates(round_, best)
    gain, flight_m = best.score, best.flight_m
    for i in range(gain.shape[0]):
        for j in range(gain.shape[1]):
            score = gain[i, j]
            charge = pairs.tie_break_cost(rate, per_m, score, flight_m[i, j])
            gain[i, j] = score - charge if score > 0 else -np.inf
    return gain
