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

_WIDTH = 32  # Tasks in one step.
_BURST = 30  # Steps between looks at the clock.
_MOST_BURSTS = 200
_MOST_RUNS = 8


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
    stream, size = new_stream(options.seed), max(market.chance.shape)
    bursts = min(max(1, size // _WIDTH) ** 2, _MOST_BURSTS)
    runs = range(min(_MOST_RUNS, _MOST_BURSTS // bursts))
    best = np.full(len(market.chance), IDLE, np.int64)
    _fill(market, best, stream)
    for _ in itertools.count() if options.time_limit_s else runs:
        if time.perf_counter() >= stop:
            break
        trial = best.copy()
        _anneal(market, trial, bursts, stream, stop)
        if exchanges.objective(market, trial) > exchanges.objective(market, best):
            best = trial
    return best


def _fill(market: Market, task_of: np.ndarray, stream: np.ndarray) -> None:
    """Give every task one more executor, as well as can be done, until none is wanted."""
    while idle := np.count_nonzero(task_of == IDLE):
        exchanges.exchange(market, task_of, max(market.chance.shape), 0.0, 0.0, stream)
        if np.count_nonzero(task_of == IDLE) >= idle:
            break


def _anneal(
    market: Market, task_of: np.ndarray, bursts: int, stream: np.ndarray, stop: float
) -> None:
    """One run, which skips ahead in its schedule when it would overrun `stop`."""
    start, schedule = time.perf_counter(), np.linspace(0, 1, bursts * _BURST).reshape(bursts, -1)
    for progress in schedule:
        if progress[-1] * (stop - start) >= time.perf_counter() - start:
            exchanges.anneal(market, task_of, progress, _WIDTH, stream)
    # Steps over the whole field find the long chains of moves, and the least travel.
    for freeing_chance in (0.0, 1.0, 1.0):
        if time.perf_counter() < stop:
            exchanges.exchange(
                market, task_of, max(market.chance.shape), freeing_chance, 0.0, stream
            )
