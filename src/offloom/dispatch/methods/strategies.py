"""The paper's strategies: its MILP, solved exactly as a min-cost flow."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import Deadline
from offloom.dispatch.arrays import Round
from offloom.dispatch.methods.solvers.assignment import assign, is_plain
from offloom.dispatch.methods.solvers.flow import best_assignment
from offloom.dispatch.model.pairs import (
    Pairs,
    best_pairs,
    chains_of,
    pairs_in_time,
    travel_charge,
    travel_rates,
)

# Table 2: the budget for 12 executors, p_min and λ.
STRATEGIES = {
    "co": (2, 0.2, 0.10),
    "eo": (4, 0.5, 0.05),
    "mo": (8, 0.2, 0.05),
    "ao": (8, 0.5, 0.05),
    "maxo": (12, 0.3, 0.10),
}
HIGH_PRIORITY_WEIGHT = 0.65
DYNAMIC_CAP = 0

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
        own_cap = min(cap + urgent, 3) if fixed_cap == DYNAMIC_CAP else fixed_cap
        places[j] = min(round_.max_executors[j], own_cap)
    return places


@kernel
def strategy_chains(
    round_: Round, budget: int, p_min: float, lambda_: float, fixed_cap: int
) -> np.ndarray:
    """The chains that maximise the surrogate. `budget` is already scaled to the fleet."""
    pairs = best_pairs(round_, True, p_min, lambda_)
    gain = _gains(round_, pairs)
    return chains_of(pairs, best_assignment(gain, task_places(round_, fixed_cap), budget))


def solve_strategy(
    round_: Round, budget: int, p_min: float, lambda_: float, fixed_cap: int, deadline: Deadline
) -> np.ndarray:
    """As `strategy_chains`, but also for large rounds, lopsided weights and time limits."""
    if is_plain(len(round_.stock), round_.weight, deadline):
        return strategy_chains(round_, budget, p_min, lambda_, fixed_cap)
    pairs, places = (
        pairs_in_time(round_, True, p_min, lambda_, deadline),
        task_places(round_, fixed_cap),
    )
    return chains_of(pairs, assign(_gains(round_, pairs), places, budget, round_.weight, deadline))


@kernel
def _gains(round_: Round, pairs: Pairs) -> np.ndarray:
    """The scores, with ties broken by travel. To spare memory, they replace `pairs.score`."""
    rate, per_m = travel_rates(round_, pairs)
    gain, flight_m = pairs.score, pairs.flight_m
    for i in range(gain.shape[0]):
        for j in range(gain.shape[1]):
            score = gain[i, j]
            charge = travel_charge(rate, per_m, score, flight_m[i, j])
            gain[i, j] = score - charge if score > 0 else -np.inf
    return gain
