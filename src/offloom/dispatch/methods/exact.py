"""The planner's objective solved to proven optimality by SCIP, as a reference."""

from collections.abc import Iterator

import numpy as np

from offloom.core.errors import import_extra
from offloom.core.search.deadline import Deadline
from offloom.core.search.rng import new_rng
from offloom.dispatch.methods.planner.planner import PricedOptions, priced_costs
from offloom.dispatch.methods.planner.search import Search
from offloom.dispatch.methods.planner.subsets import optimal_plan, useful_executors
from offloom.dispatch.methods.solvers.set_packing import Items, best_packing, check_variables
from offloom.dispatch.model.assignment_costs import AssignmentCosts, net_gain, objective
from offloom.dispatch.model.cost import residual_after
from offloom.dispatch.model.pairs import all_idle, chains_of
from offloom.dispatch.plan import DispatchPlan
from offloom.dispatch.schema import DispatchInstance

_Team = tuple[int, ...]

_UNPROVEN = "SCIP reached the time limit, so this plan is not proven optimal."


def exact(instance: DispatchInstance, options: PricedOptions) -> DispatchPlan:
    """Set packing: each task takes at most one team, and each executor joins at most one."""
    with Deadline(options.time_limit_s) as deadline:
        import_extra("pyscipopt", "exact")
        pairs, price, costs = priced_costs(instance, options, deadline)
        first = optimal_plan(costs, deadline) if deadline.limit_s else all_idle(len(price))
        if first is None:  # Either way, something to return if SCIP runs out of time.
            first = Search(costs, new_rng(options.seed), deadline).first_plan()
        cut_short = deadline.stopped
        task_of, proven = _best_teams(costs, deadline)
    plans = [chains_of(pairs, x) for x in ([task_of] if proven else [task_of, first])]
    chains = max(plans, key=lambda chains: objective(instance.arrays, chains, price))
    plan = DispatchPlan(instance, chains, stock_prices=price, cut_short=cut_short)
    plan.notices += [] if proven else [_UNPROVEN]
    return plan


def _best_teams(costs: AssignmentCosts, deadline: Deadline) -> tuple[np.ndarray, bool]:
    """Each executor's task, and whether that is proven optimal."""
    task_of = all_idle(len(costs.chance))
    tasks, teams, values = [], [], []
    for j in range(len(costs.weight)):
        for team, value in _teams(costs, j, deadline):
            tasks.append(j)
            teams.append(team)
            values.append(value)
            check_variables(len(teams), "use the planner")
        if deadline.expired:
            return task_of, False
    # Executors are resources 0, 1, ..., and tasks are -1, -2, ...
    items = Items(np.array(values), costs.weight[tasks], lambda n: (-1 - tasks[n], *teams[n]))
    chosen, proven = best_packing(items, {}, deadline, tight=True)
    for n in chosen:
        task_of[list(teams[n])] = tasks[n]
    return task_of, proven


def _teams(costs: AssignmentCosts, j: int, deadline: Deadline) -> Iterator[tuple[_Team, float]]:
    """Task j's teams in which each member gains something on joining, with their values."""
    weight, places = float(costs.weight[j]), int(costs.places[j])
    useful = useful_executors(costs, j, j + 1)
    names, chance, cost = (x.tolist() for x in (useful, *(t[useful, j] for t in costs[:2])))
    growing: list[tuple[_Team, int, float, float]] = [((), 0, 0.0, weight)]
    while growing and not deadline.expired:
        team, first, value, residual = growing.pop()
        for i in range(first, len(names)):
            if (gain := net_gain(residual, chance[i], cost[i])) > 0:
                yield (larger := (*team, names[i])), value + gain
                if len(larger) < places:
                    left = residual_after(residual, chance[i])
                    growing.append((larger, i + 1, value + gain, left))
