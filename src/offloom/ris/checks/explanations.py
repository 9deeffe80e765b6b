"""Sentences about a plan: the limits that it breaks, and why a user is late."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offloom.core.errors import short_repr
from offloom.ris.arrays import TASKS, TOLERANCE
from offloom.ris.schema import RisInstance

if TYPE_CHECKING:
    from offloom.ris.plan import Outcome

_SLACK = 1 + TOLERANCE


def pool_loads(instance: RisInstance, outcome: Outcome) -> np.ndarray:
    return np.bincount(instance.arrays.users["task"], outcome.compute_hz * outcome.offload, 2)


def broken_limits(instance: RisInstance, outcome: Outcome) -> list[str]:
    users, site, offload = instance.arrays.users, instance.arrays.site, outcome.offload
    local_j = users["kappa"] * users["cycles"] * outcome.compute_hz**2
    found = []
    for applies, values, verb, unit, side, limit in (
        (offload, outcome.power_w, "sends at", "W", "below", "power_min_w"),
        (offload, outcome.power_w, "sends at", "W", "above", "power_max_w"),
        (~offload, outcome.compute_hz, "runs locally at", "Hz", "above", "local_max_hz"),
        (~offload, local_j, "spends", "J", "above", "local_energy_max_j"),
    ):
        bounds = users[limit]
        broken = values > bounds * _SLACK if side == "above" else values * _SLACK < bounds
        found += [
            f"user {short_repr(instance.users[k].id)} {verb} {values[k]:.7g} {unit}, "
            f"{side} its {limit} of {bounds[k]:.7g}"
            for k in (applies & broken).nonzero()[0]
        ]
    for task, load, pool in zip(TASKS, pool_loads(instance, outcome), site.pool_hz, strict=True):
        if load > pool * _SLACK:
            found.append(f"the {task} tasks take {load:.7g} Hz, above edge.{task}_hz of {pool:.7g}")
    if outcome.score.surface_power_w > site.surface_power_max_w * _SLACK:
        found.append(
            f"the surface radiates {outcome.score.surface_power_w:.7g} W, "
            f"above surface.power_max_w of {site.surface_power_max_w:.7g}"
        )
    return found


def why_late(instance: RisInstance, outcome: Outcome, k: int, least_upload_s: float) -> str:
    """By how much a user is late, and what stands in its way locally and at the edge."""
    user, latency_s = instance.users[k], outcome.latency_s[k]
    return (
        f"user {short_repr(user.id)} is {latency_s - user.deadline_s:.3g} s late "
        f"({latency_s:.3g} s {'at the edge' if outcome.offload[k] else 'locally'}, "
        f"deadline {user.deadline_s:.3g} s): "
        f"{_local_obstacle(instance, k)}; {_edge_obstacle(instance, outcome, k, least_upload_s)}"
    )


def _local_obstacle(instance: RisInstance, k: int) -> str:
    user, cycles = instance.users[k], instance.arrays.users["cycles"][k]
    needed_hz = cycles / user.deadline_s
    needed_j = user.kappa * cycles * needed_hz**2
    if needed_hz > user.local_max_hz * _SLACK:
        return f"locally it needs {needed_hz:.3g} Hz, and local_max_hz is {user.local_max_hz:.3g}"
    if needed_j > user.local_energy_max_j * _SLACK:
        budget_j = user.local_energy_max_j
        return f"locally it needs {needed_j:.3g} J, and local_energy_max_j is {budget_j:.3g}"
    return f"locally it would be on time at {needed_hz:.3g} Hz, for {needed_j:.3g} J"


def _edge_obstacle(instance: RisInstance, outcome: Outcome, k: int, least_upload_s: float) -> str:
    user, arrays = instance.users[k], instance.arrays
    task, offloaded = TASKS.index(user.task), outcome.offload[k]
    upload_s = outcome.upload_s[k] if offloaded else least_upload_s
    if upload_s >= user.deadline_s:
        if offloaded:
            return f"its link binds, as the upload alone takes {upload_s:.3g} s"
        return "its link binds, as no upload can end in time, even with the radio to itself"
    needed_hz = arrays.users["cycles"][k] / (user.deadline_s - upload_s)
    pool_hz = arrays.site.pool_hz[task]
    free_hz = pool_hz - pool_loads(instance, outcome)[task] + outcome.compute_hz[k] * offloaded
    if needed_hz > free_hz:
        return (
            f"the {user.task} pool binds, as it needs at least {needed_hz:.3g} Hz there and the "
            f"others leave {max(free_hz, 0):.3g} of {pool_hz:.3g}"
        )
    if offloaded:
        return f"the {user.task} pool has room for the {needed_hz:.3g} Hz that it needs"
    return (
        f"the {user.task} pool has {free_hz:.3g} Hz free, which needs an upload within "
        f"{user.deadline_s - arrays.users['cycles'][k] / free_hz:.3g} s on the shared radio"
    )
