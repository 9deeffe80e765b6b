"""Our method: the most expected weight, less a price on stock that later rounds will need."""

import itertools
import time

import numpy as np

from offloom.core.schema import NonNegative
from offloom.core.stream import new_stream
from offloom.dispatch import exchanges, subsets
from offloom.dispatch.pairs import IDLE, chains_of, likeliest_pairs
from offloom.dispatch.plan import DispatchOptions, DispatchPlan
from offloom.dispatch.schema import DispatchInstance
from offloom.dispatch.teams import Market, market_of

_WIDTH = 32
_STEPS_PER_RUN = 30
_MOST_STEPS = 12_000
_RUNS = 12


class PricedOptions(DispatchOptions):
    price_factor: NonNegative = 0.8


def planner(instance: DispatchInstance, options: PricedOptions) -> DispatchPlan:
    pairs = likeliest_pairs(instance.arrays)
    market = market_of(instance.arrays, pairs, options.price_factor)
    fleet = subsets.useful_executors(market)
    if len(fleet) <= subsets.MOST_EXECUTORS:
        task_of = subsets.best_by_subsets(market, fleet)
    else:
        task_of = _search(market, options)
    return DispatchPlan(instance, chains_of(pairs, task_of))


def _search(market: Market, options: PricedOptions) -> np.ndarray:
    """The best of several annealing runs, each from the best plan so far."""
    stop = time.perf_counter() + (options.time_limit_s or np.inf)
    stream = new_stream(options.seed)
    size = max(market.chance.shape)
    steps = min(_STEPS_PER_RUN * max(1, size // _WIDTH) ** 2, _MOST_STEPS)
    runs = range(min(_RUNS, _MOST_STEPS // steps))
    best = np.full(len(market.chance), IDLE, np.int64)
    _settle(market, best, stream, stop)
    for _ in itertools.count() if options.time_limit_s else runs:
        if time.perf_counter() > stop:
            break
        trial = best.copy()
        exchanges.anneal(market, trial, steps, _WIDTH, stream)
        _settle(market, trial, stream, stop)
        if exchanges.objective(market, trial) > exchanges.objective(market, best):
            best = trial
    return best


def _settle(market: Market, task_of: np.ndarray, stream: np.ndarray, stop: float) -> None:
    """Steps over the whole field, which find the long chains and the least travel."""
    for freeing_chance in (0.0, 0.0, 1.0, 1.0):
        exchanges.exchange(market, task_of, max(market.chance.shape), freeing_chance, 0.0, stream)
