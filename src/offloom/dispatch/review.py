"""What is wrong with a plan, and why it leaves tasks unserved."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from offloom.core.errors import shown
from offloom.dispatch.arrays import Round
from offloom.dispatch.model import EXECUTOR, TASK
from offloom.dispatch.pairs import best_pairs, feasible_pairs, likeliest_pairs

if TYPE_CHECKING:
    from offloom.dispatch.plan import DispatchPlan

_SLACK = 1 + 1e-9


def violations(plan: DispatchPlan) -> list[str]:
    instance, round_ = plan.instance, plan.instance.arrays
    found = []
    for (i, j, s, _), arrival_s in zip(plan.chains.tolist(), plan.outcome.arrival_s, strict=True):
        executor, task = f"executor {shown(instance.executors[i].id)}", shown(instance.tasks[j].id)
        if round_.link_quality[i, s] == 0:
            found.append(f"{executor} has no link to sensor {shown(instance.sensors[s].id)}")
        if round_.stock[i] < 1:
            found.append(f"{executor} has a stock of {round_.stock[i]:g}, and a chain needs 1")
        distance_m = np.hypot(*(round_.executor_m[i] - round_.task_m[j]))
        if distance_m > round_.range_m[i] * _SLACK:
            found.append(
                f"{executor} is {distance_m:g} m from task {task}, "
                f"beyond its range of {round_.range_m[i]:g} m"
            )
        if arrival_s > round_.deadline_s[j] * _SLACK:
            found.append(
                f"{executor} reaches task {task} after {arrival_s:g} s, "
                f"past its deadline of {round_.deadline_s[j]:g} s"
            )
    found += [
        f"executor {shown(instance.executors[i].id)} has {count} assignments, and may have 1"
        for i, count in Counter(plan.chains[:, EXECUTOR].tolist()).items()
        if count > 1
    ]
    return found + [
        f"task {shown(instance.tasks[j].id)} has {count} executors, "
        f"and may have {round_.max_executors[j]}"
        for j, count in Counter(plan.chains[:, TASK].tolist()).items()
        if count > round_.max_executors[j]
    ]


def unserved(plan: DispatchPlan) -> dict[str, str]:
    """Each unserved task gets the first requirement that leaves it without any executor."""
    tasks, round_ = plan.instance.tasks, plan.instance.arrays
    open_ = np.ones(len(tasks), bool)
    open_[plan.chains[:, TASK]] = False
    priced = plan.method in ("planner", "exact") and round_.rounds_left > 1
    last_reason = "stock is kept for later rounds" if priced else "the method passed it over"
    reasons = np.full(len(tasks), last_reason, object)
    if plan.strategy and len(plan.chains) >= plan.strategy[0]:
        reasons[:] = "the strategy's budget is spent"
    if open_.any():
        able, undecided = np.ones((len(round_.stock), len(tasks)), bool), open_.copy()
        for reason, allowed in _requirements(plan):
            able &= allowed
            stopped = undecided & ~able.any(axis=0)
            reasons[stopped] = reason
            undecided &= ~stopped
    return {tasks[j].id: reasons[j] for j in np.flatnonzero(open_)}


def _requirements(plan: DispatchPlan) -> list[tuple[str, np.ndarray]]:
    """What an executor needs to serve a task, as masks that broadcast to (I, J)."""
    round_ = plan.instance.arrays
    idle = np.ones((len(round_.stock), 1), bool)
    idle[plan.chains[:, EXECUTOR]] = False
    requirements: list[tuple[str, Any]] = [
        ("no executor has stock", round_.stock[:, None] >= 1),
        ("no executor with stock has a link", round_.link_quality.any(axis=1, keepdims=True)),
        ("no available executor serves its class", (round_.success > 0)[:, round_.task_class]),
        ("out of range", _distances_m(round_) <= round_.range_m[:, None]),
        ("no executor can arrive by the deadline", feasible_pairs(round_)),
        ("too far from the sensors to succeed", likeliest_pairs(round_).score > 0),
    ]
    if plan.strategy:
        gains = best_pairs(round_, True, *plan.strategy[1:]).score > 0
        requirements.append(("too unlikely or too slow for the strategy", gains))
    return [*requirements, ("every executor that could serve it is busy", idle)]


def _distances_m(round_: Round) -> np.ndarray:
    return np.hypot(*(round_.executor_m[:, None, a] - round_.task_m[:, a] for a in (0, 1)))
