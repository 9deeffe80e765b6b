"""Our method: the most net weight, less a price on stock that later rounds will need."""

import itertools

import numpy as np

from offloom.core.schema import NonNegative
from offloom.core.search.deadline import Deadline
from offloom.core.search.rng import new_rng
from offloom.dispatch.arrays import Round
from offloom.dispatch.methods.baselines import greedy_chains
from offloom.dispatch.methods.planner import exchanges, subsets
from offloom.dispatch.methods.planner.rivals import rival_plans
from offloom.dispatch.methods.planner.teams import Market, market_of
from offloom.dispatch.methods.solvers.assignment import (
    assign,
    has_light_tasks,
    is_plain,
    settle_light_tasks,
)
from offloom.dispatch.model import cost as model
from offloom.dispatch.model import stock_prices as stock
from offloom.dispatch.model.pairs import IDLE, Pairs, chains_of, pairs_in_time
from offloom.dispatch.plan import DispatchOptions, DispatchPlan
from offloom.dispatch.schema import DispatchInstance

_WIDTH = 32  # Tasks in one step.
_BURST = 30  # Steps between looks at the clock.
_MOST_BURSTS = 200
_MOST_RUNS = 8
_ROUNDING = 1e-13


class PricedOptions(DispatchOptions):
    """The options of `planner` and `exact`."""

    price_factor: NonNegative | None = None
    """Replaces the instance's `params.price_factor`."""


def planner(instance: DispatchInstance, options: PricedOptions) -> DispatchPlan:
    """The best plan for a small fleet, and the result of a search for a larger one."""
    with Deadline(options.time_limit_s) as deadline:
        # Greedy is the quickest method, so under a time limit it goes before the first plan.
        hurried = deadline.limit_s and len(instance.executors) > subsets.MOST_EXECUTORS
        pairs, price, market = priced_market(instance, options, deadline)
        quickest = []
        if hurried and not deadline.stopped:
            quickest.append(greedy_chains(instance.arrays, deadline))
        rng = new_rng(options.seed)
        task_of, optimal = first_plan(market, rng, deadline)
        cut_short = deadline.stopped
        if optimal or cut_short:
            chains = chains_of(pairs, task_of)
        else:
            chains = _improve(instance, pairs, price, market, task_of, rng, deadline)
    if cut_short:
        chains = max([chains, *quickest], key=lambda x: objective(instance.arrays, x, price))
    return DispatchPlan(instance, chains, stock_prices=price, cut_short=cut_short)


def priced_market(
    instance: DispatchInstance, options: PricedOptions, deadline: Deadline
) -> tuple[Pairs, np.ndarray, Market]:
    """The likeliest chains, each executor's price, and the objective that they make."""
    round_ = instance.arrays
    pairs = pairs_in_time(round_, round_.lossy_links, 0.0, 0.0, deadline)
    price = stock.prices(round_, pairs.score, instance.params, options.price_factor)
    return pairs, price, market_of(round_, pairs, price)


def objective(round_: Round, chains: np.ndarray, price: np.ndarray) -> float:
    """What `planner` and `exact` maximise, for any method's chains."""
    return model.outcome(round_, chains).net_weight - float(price[chains[:, model.EXECUTOR]].sum())


def first_plan(market: Market, rng: np.ndarray, deadline: Deadline) -> tuple[np.ndarray, bool]:
    """Each executor's task, and whether no plan is better."""
    if not deadline.stopped:
        fleet = subsets.useful_executors(market)
        if len(fleet) <= subsets.MOST_EXECUTORS:
            task_of = subsets.best_by_subsets(market, fleet)
            if has_light_tasks(market.weight):

                def again(executors: np.ndarray, tasks: np.ndarray) -> np.ndarray:
                    return first_plan(market.part(executors, tasks), rng, deadline)[0]

                settle_light_tasks(task_of, market.weight, again, deadline)
            return task_of, True
    # Give every task one more executor, as well as can be done, until none is wanted.
    task_of = np.full(len(market.chance), IDLE, np.int64)
    while (idle := np.count_nonzero(task_of == IDLE)) and not deadline.stopped:
        _exchange_everywhere(market, task_of, 0.0, rng, deadline)
        if np.count_nonzero(task_of == IDLE) >= idle:
            break
    if deadline.stopped:
        afresh = np.full(len(task_of), IDLE, np.int64)
        for start in (task_of, afresh):
            exchanges.place_idle(market, start)
        task_of = max(task_of, afresh, key=lambda start: exchanges.objective(market, start))
    return task_of, False


def _improve(
    instance: DispatchInstance,
    pairs: Pairs,
    price: np.ndarray,
    market: Market,
    task_of: np.ndarray,
    rng: np.ndarray,
    deadline: Deadline,
) -> np.ndarray:
    """The search's chains, unless a quick method's are better."""

    def value(chains: np.ndarray) -> float:
        return objective(instance.arrays, chains, price)

    to_beat = value(chains_of(pairs, task_of))
    rival = max(rival_plans(instance, market, to_beat, deadline), key=value, default=None)
    found = chains_of(pairs, _search(market, task_of, rng, deadline))
    if rival is None or value(rival) <= value(found) * (1 + _ROUNDING):
        return found
    task_of = np.full(len(price), IDLE, np.int64)
    task_of[rival[:, model.EXECUTOR]] = rival[:, model.TASK]
    _polish(market, task_of, rng, deadline)
    return max(chains_of(pairs, task_of), rival, key=value)


def _search(market: Market, start: np.ndarray, rng: np.ndarray, deadline: Deadline) -> np.ndarray:
    """A plan at least as good as `start`. Very light tasks get a search of their own."""
    if not has_light_tasks(market.weight):
        return _best_run(market, start, rng, deadline, endless=bool(deadline.limit_s))
    best = _best_run(market, start, rng, deadline)

    def again(executors: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        own = np.where(best[executors] == IDLE, IDLE, np.searchsorted(tasks, best[executors]))
        return _best_run(market.part(executors, tasks), own, rng, deadline)

    settle_light_tasks(best, market.weight, again, deadline)
    return best


def _best_run(
    market: Market, best: np.ndarray, rng: np.ndarray, deadline: Deadline, endless: bool = False
) -> np.ndarray:
    """The best of several annealing runs, each from the best plan so far."""
    bursts = min(max(1, max(market.chance.shape) // _WIDTH) ** 2, _MOST_BURSTS)
    runs = range(min(_MOST_RUNS, _MOST_BURSTS // bursts))
    for _ in itertools.count() if endless else runs:
        if deadline.expired:
            break
        trial = best.copy()
        _anneal(market, trial, bursts, rng, deadline)
        _polish(market, trial, rng, deadline)
        if exchanges.objective(market, trial) > exchanges.objective(market, best):
            best = trial
    return best


def _anneal(
    market: Market, task_of: np.ndarray, bursts: int, rng: np.ndarray, deadline: Deadline
) -> None:
    """One run, which skips ahead in its schedule when it would overrun the deadline."""
    start = deadline.used
    for progress in np.linspace(0, 1, bursts * _BURST).reshape(bursts, -1):
        if progress[-1] * (1 - start) >= deadline.used - start:
            exchanges.anneal(market, task_of, progress, _WIDTH, rng)


def _polish(market: Market, task_of: np.ndarray, rng: np.ndarray, deadline: Deadline) -> None:
    """Steps over the whole field find the long chains of moves, and the least travel."""
    for freeing_chance in (0.0, 1.0, 1.0):
        if not deadline.expired:
            _exchange_everywhere(market, task_of, freeing_chance, rng, deadline)


def _exchange_everywhere(
    market: Market,
    task_of: np.ndarray,
    freeing_chance: float,
    rng: np.ndarray,
    deadline: Deadline,
) -> None:
    """One step without noise on all tasks. It is undone if time ran out and it did harm."""
    width = max(market.chance.shape)
    if is_plain(len(task_of), market.weight, deadline):
        exchanges.exchange(market, task_of, width, freeing_chance, 0.0, rng)
        return
    before = task_of.copy()
    rows, tasks, at_stake = exchanges.open_places(market, task_of, width, freeing_chance, rng)
    gain = np.empty((len(rows), len(tasks)))
    exchanges.fill_gains(market, rows, tasks, at_stake, 0.0, rng, gain)
    found = assign(gain, np.ones(len(tasks), np.int64), len(rows), market.weight, deadline)
    task_of[rows] = found
    if deadline.stopped:
        exchanges.place_idle(market, task_of)
        if exchanges.objective(market, task_of) < exchanges.objective(market, before):
            task_of[:] = before
