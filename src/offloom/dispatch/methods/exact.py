"""References through SCIP: the planner's objective, and the paper's MILP as written."""

from collections.abc import Hashable, Iterator

import numpy as np

from offloom.core.errors import InputError, import_extra
from offloom.core.search.deadline import Deadline
from offloom.core.search.rng import new_rng
from offloom.dispatch.arrays import Round
from offloom.dispatch.methods.planner.planner import (
    PricedOptions,
    first_plan,
    objective,
    priced_market,
)
from offloom.dispatch.methods.planner.teams import Market
from offloom.dispatch.methods.solvers.set_packing import Items, best_packing
from offloom.dispatch.methods.strategies import DYNAMIC_CAP, solve_strategy, task_places
from offloom.dispatch.model import cost as model
from offloom.dispatch.model.pairs import IDLE, chains_of
from offloom.dispatch.plan import DispatchPlan
from offloom.dispatch.schema import DispatchInstance

MAX_VARIABLES = 300_000

_UNPROVEN = "SCIP reached the time limit, so this plan is not proven optimal."


def exact(instance: DispatchInstance, options: PricedOptions) -> DispatchPlan:
    """Set packing: each task takes at most one team, and each executor joins at most one."""
    with Deadline(options.time_limit_s) as deadline:
        import_extra("pyscipopt", "exact")
        pairs, price, market = priced_market(instance, options, deadline)
        found = []
        if deadline.limit_s:  # Something to return if SCIP runs out of time.
            found.append(first_plan(market, new_rng(options.seed), deadline)[0])
        cut_short = deadline.stopped
        task_of, proven = _best_teams(market, deadline)
    plans = [chains_of(pairs, x) for x in ([task_of] if proven else [task_of, *found])]
    chains = max(plans, key=lambda chains: objective(instance.arrays, chains, price))
    plan = DispatchPlan(instance, chains, stock_prices=price, cut_short=cut_short)
    plan.notices += [] if proven else [_UNPROVEN]
    return plan


def _best_teams(market: Market, deadline: Deadline) -> tuple[np.ndarray, bool]:
    """Each executor's task, and whether that is proven optimal."""
    task_of = np.full(len(market.chance), IDLE, np.int64)
    tasks, teams, values = [], [], []
    for j in range(len(market.weight)):
        for team, value in _teams(market, j, deadline):
            tasks.append(j)
            teams.append(team)
            values.append(value)
            _refuse_above_limit(len(teams), "use the planner")
        if deadline.expired:
            return task_of, False
    # Executors are resources 0, 1, ..., and tasks are -1, -2, ...
    items = Items(np.array(values), market.weight[tasks], lambda n: (-1 - tasks[n], *teams[n]))
    chosen, proven = best_packing(items, {}, deadline, tight=True)
    for n in chosen:
        task_of[list(teams[n])] = tasks[n]
    return task_of, proven


def _teams(market: Market, j: int, deadline: Deadline) -> Iterator[tuple[tuple[int, ...], float]]:
    """Task j's teams in which each member gains something on joining, with their values."""
    weight, places = float(market.weight[j]), int(market.places[j])
    useful = np.flatnonzero(weight * market.chance[:, j] > market.cost[:, j])
    names, chance, cost = (x.tolist() for x in (useful, *(t[useful, j] for t in market[:2])))
    growing: list[tuple[tuple[int, ...], int, float, float]] = [((), 0, 0.0, weight)]
    while growing and not deadline.expired:
        team, first, value, at_stake = growing.pop()
        for i in range(first, len(names)):
            if (gain := at_stake * chance[i] - cost[i]) > 0:
                yield (larger := (*team, names[i])), value + gain
                if len(larger) < places:
                    growing.append((larger, i + 1, value + gain, at_stake * (1 - chance[i])))


def paper_milp(
    instance: DispatchInstance, strategy: tuple[int, float, float], deadline: Deadline
) -> DispatchPlan:
    """Eq. 16 to 23, with a binary variable for each chain that passes the filters of 22 and 23."""
    import_extra("pyscipopt", "exact")
    round_ = instance.arrays
    chains, values = _allowed_chains(round_, *strategy[1:])
    # The flow's plan is there to return if SCIP runs out of time.
    spare = solve_strategy(round_, *strategy, DYNAMIC_CAP, deadline) if deadline.limit_s else None
    cut_short = deadline.stopped
    limits: dict[Hashable, float] = {"budget": strategy[0]}
    limits |= {("task", n): int(most) for n, most in enumerate(task_places(round_, DYNAMIC_CAP))}
    limits |= {("stock", n): float(np.floor(stock)) for n, stock in enumerate(round_.stock)}
    weights = round_.weight[chains[:, model.TASK]]
    executors, tasks = chains[:, :2].T.tolist()

    def uses(n: int) -> list[Hashable]:
        i, j = executors[n], tasks[n]
        return [("pair", i, j), ("executor", i), ("task", j), ("stock", i), "budget"]

    chosen, proven = best_packing(Items(values, weights, uses), limits, deadline)
    if proven or spare is None:
        return DispatchPlan(instance, chains[sorted(chosen)], strategy)
    plan = DispatchPlan(instance, spare, strategy, cut_short=cut_short)
    plan.notices.append("SCIP reached the time limit, so this plan is the flow's.")
    return plan


def _allowed_chains(round_: Round, p_min: float, lambda_: float) -> tuple[np.ndarray, np.ndarray]:
    """The chains that pass the filters, and their terms in the surrogate."""
    links = int(np.count_nonzero(round_.link_quality))
    shape = links, len(round_.weight), len(round_.levels_m)
    _refuse_above_limit(int(np.prod(shape)), 'use solver="flow", which is as exact')
    link, j, k = np.indices(shape).reshape(3, -1)
    i, s = np.divmod(np.flatnonzero(round_.link_quality)[link], round_.link_quality.shape[1])
    chains = np.column_stack([i, j, s, k]).astype(np.int64)
    terms = model.outcome(round_, chains)
    in_range = np.hypot(*(round_.executor_m[i] - round_.task_m[j]).T) <= round_.range_m[i]
    allowed = in_range & (terms.arrival_s <= round_.deadline_s[j]) & (terms.success >= p_min)
    risk = terms.arrival_s / round_.deadline_s[j]
    values = round_.weight[j] * round_.link_quality[i, s] * terms.success - lambda_ * risk
    return chains[allowed], values[allowed]


def _refuse_above_limit(variables: int, fix: str) -> None:
    if variables > MAX_VARIABLES:
        raise InputError(
            f"method: this round needs more than {MAX_VARIABLES:,} variables in SCIP; {fix}"
        )
