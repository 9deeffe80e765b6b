"""The hard constraints that a plan breaks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from offloom.core.errors import short_repr
from offloom.dispatch.model.cost import EXECUTOR, TASK

if TYPE_CHECKING:
    from offloom.dispatch.plan import DispatchPlan

_SLACK = 1 + 1e-9


def violations(plan: DispatchPlan) -> list[str]:
    """One sentence for each hard constraint that the plan breaks."""
    return [*_broken_chains(plan), *_overuse(plan)]


def _broken_chains(plan: DispatchPlan) -> Iterator[str]:
    instance, round_ = plan.instance, plan.instance.arrays
    arrival_s, distance_m = plan.outcome.arrival_s, plan.outcome.distance_m
    executors, tasks, sensors, _ = plan.chains.T
    unlinked, empty = round_.link_quality[executors, sensors] == 0, round_.stock[executors] < 1
    far = distance_m > round_.range_m[executors] * _SLACK
    late = arrival_s > round_.deadline_s[tasks] * _SLACK
    for n in np.flatnonzero(unlinked | empty | far | late):
        i, j, s, _ = plan.chains[n]
        executor = f"executor {short_repr(instance.executors[i].id)}"
        task = short_repr(instance.tasks[j].id)
        if unlinked[n]:
            yield f"{executor} has no link to sensor {short_repr(instance.sensors[s].id)}"
        if empty[n]:
            yield f"{executor} has a stock of {round_.stock[i]:g}, and a chain needs 1"
        if far[n]:
            yield (
                f"{executor} is {distance_m[n]:g} m from task {task}, "
                f"beyond its range of {round_.range_m[i]:g} m"
            )
        if late[n]:
            yield (
                f"{executor} reaches task {task} after {arrival_s[n]:g} s, "
                f"past its deadline of {round_.deadline_s[j]:g} s"
            )


def _overuse(plan: DispatchPlan) -> Iterator[str]:
    instance, most = plan.instance, plan.instance.arrays.max_executors
    assigned = np.bincount(plan.chains[:, EXECUTOR])
    for i in np.flatnonzero(assigned > 1):
        executor = short_repr(instance.executors[i].id)
        yield f"executor {executor} has {assigned[i]} assignments, and may have 1"
    team = np.bincount(plan.chains[:, TASK], minlength=len(most))
    for j in np.flatnonzero(team > most):
        name = short_repr(instance.tasks[j].id)
        yield f"task {name} has {team[j]} executors, and may have {most[j]}"
