"""Why a plan leaves tasks unserved."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.schema import read_only
from offloom.dispatch.arrays import LAUNCH, PER_M, Round
from offloom.dispatch.model import cost
from offloom.dispatch.model.pairs import best_pairs, feasible_pairs, likeliest_pairs

if TYPE_CHECKING:
    from offloom.dispatch.plan import DispatchPlan


def unserved(plan: DispatchPlan) -> dict[str, str]:
    """Each unserved task's reason, by its id: the first requirement that no executor meets."""
    tasks, round_ = plan.instance.tasks, plan.instance.arrays
    left = np.flatnonzero(np.bincount(plan.chains[:, cost.TASK], minlength=len(tasks)) == 0)
    if not len(left):
        return {}
    rest = round_.of_tasks(left)
    reasons = np.full(len(left), _last_reason(plan), object)
    able, undecided = np.ones((len(round_.stock), len(left)), bool), np.ones(len(left), bool)
    for reason, allowed in _requirements(plan, rest):
        able &= allowed
        stopped = undecided & ~able.any(axis=0)
        reasons[stopped] = reason
        undecided &= ~stopped
    return {tasks[j].id: reason for j, reason in zip(left.tolist(), reasons, strict=True)}


def _last_reason(plan: DispatchPlan) -> str:
    """The reason for a task that an idle executor could have served."""
    if plan.cut_short:
        return "the time limit cut the method short"
    if plan.reserved:
        return "the last unit is kept in reserve"
    if plan.strategy and len(plan.chains) >= plan.strategy[0]:
        return "the strategy's budget is spent"
    return "the method passed it over"


def _requirements(plan: DispatchPlan, round_: Round) -> Iterator[tuple[str, np.ndarray]]:
    """What an executor needs to serve a task of `round_`, as masks that broadcast to (I, J)."""
    yield "no executor has stock", round_.stock[:, None] >= 1
    yield "no executor with stock has a link", round_.link_quality.max(axis=1)[:, None] > 0
    yield "no available executor serves its class", (round_.success > 0)[:, round_.task_class]
    if np.isfinite(round_.range_m).any():
        no_deadlines = round_._replace(deadline_s=np.full(len(round_.weight), np.inf))
        yield "out of range", feasible_pairs(read_only(no_deadlines))
    yield "no executor can arrive by the deadline", feasible_pairs(round_)
    idle = np.bincount(plan.chains[:, cost.EXECUTOR], minlength=len(round_.stock))[:, None] == 0
    busy = "every executor that could serve it is busy"
    if plan.cut_short:  # Weighing every chain now would take the time that the limit denied.
        yield busy, idle
        return
    earning = likeliest_pairs(round_).score
    yield "too far from the sensors to succeed", earning > 0
    if plan.strategy:
        gains = best_pairs(round_, True, *plan.strategy[1:]).score > 0
        yield "too unlikely or too slow for the strategy", gains
    if plan.stock_prices is None:
        yield busy, idle
        return
    _subtract_costs(round_, earning, cost.mean(plan.instance.arrays.weight))
    yield "it would earn less than the flight costs", earning > 0
    priced = round_.costs[:, [LAUNCH, PER_M]].any()
    yield "every executor worth sending is busy" if priced else busy, idle
    yield "stock is kept for later rounds", earning > plan.stock_prices[:, None]


@kernel
def _subtract_costs(round_: Round, earning: np.ndarray, mean_weight: float) -> None:
    for i in range(earning.shape[0]):
        for j in range(earning.shape[1]):
            distance_m = cost.distance(round_.executor_m, i, round_.task_m, j)
            paid = cost.chain_cost(round_.costs, i, distance_m, earning[i, j], mean_weight)
            earning[i, j] -= paid
