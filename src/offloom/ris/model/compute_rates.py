"""Compute rates in closed form: the slowest rate that meets a deadline is the cheapest."""

import math
from typing import Any

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import TOLERANCE, Arrays, Site
from offloom.ris.model import cost

_SLOWEST = 1e-6
"""Of W/T: keeps a rate positive where lateness costs nothing."""


@kernel(vectorised=True, internal=True)
def local_limit(user: Any) -> float:
    """The fastest local rate that the processor and the energy budget allow."""
    rate = cost.affordable_rate(user.kappa, user.cycles, user.local_energy_max_j)
    return min(user.local_max_hz, rate)


@kernel(vectorised=True, internal=True)
def _best_late_rate(user: Any, site: Site, users: int, kappa: float) -> float:
    """`break_even_rate`, also where energy or lateness is free."""
    if kappa == 0.0:
        return math.inf
    rate = cost.break_even_rate(user, site, users, kappa)
    return max(rate, _SLOWEST * user.cycles / user.deadline_s)


@kernel(vectorised=True, internal=True)
def local_rate(user: Any, site: Site, users: int) -> float:
    """Just in time for a hard deadline within reach; otherwise, what gives the highest reward."""
    rate = min(cost.timely_rate(user.cycles, user.deadline_s, 0.0), local_limit(user))
    if site.hard_deadlines and not cost.is_late(user.cycles, rate * user.deadline_s):
        return rate
    return min(rate, _best_late_rate(user, site, users, site.local_price * user.kappa))


@kernel(vectorised=True, internal=True)
def needed_rate(user: Any, upload_s: float) -> float:
    """`timely_rate`, or infinity if the upload alone misses the deadline."""
    return cost.timely_rate(user.cycles, user.deadline_s, min(upload_s, user.deadline_s))


@kernel(vectorised=True, internal=True)
def late_rate(user: Any, site: Site, users: int) -> float:
    """The edge rate of a user who is allowed to be late."""
    rate = _best_late_rate(user, site, users, site.offload_price * site.edge_kappa)
    return min(rate, site.pool_hz[user.task])


@kernel(vectorised=True, internal=True)
def edge_cost(user: Any, site: Site, users: int, late_ok: bool, upload_s: float) -> tuple:
    """A sender's loss from computing at its best rate, and the hertz that it claims of its pool.

    Returns the loss, its slope in the upload time, the claim and its slope. Past the fastest
    useful rate, the loss goes on as a straight line, so it takes `lateness` to be linear.
    """
    price = site.offload_price * site.edge_kappa
    cap = late_rate(user, site, users) if late_ok else 2.0 * site.pool_hz[user.task]
    overrun_s = max(cost.latency(user.cycles, cap, upload_s) - user.deadline_s, 0.0)
    rate = cap if overrun_s > 0.0 else cost.timely_rate(user.cycles, user.deadline_s, upload_s)
    loss = cost.computing_energy(price, user.cycles, rate)
    slope = cost.computing_energy_slope(price, rate)
    if late_ok and overrun_s > 0.0:
        slope = cost.lateness_slope(site.latency_weight, users, user.deadline_s)
    # Past the cap both go on as straight lines, which leads a late sender back.
    growth = 0.0 if late_ok else cost.timely_rate_slope(user.cycles, rate)
    claim = 0.0 if late_ok else rate + growth * overrun_s
    return loss + slope * overrun_s, slope, claim, growth


@kernel(vectorised=True, internal=True)
def _serve_smallest_first(rates: np.ndarray, waiting: np.ndarray, room_hz: float) -> float:
    """Grant whole rates while they fit, which keeps the most on time. Returns the room left."""
    while True:
        smallest, count = -1, 0
        for k in range(len(rates)):
            count += waiting[k]
            if waiting[k] and (smallest < 0 or rates[k] < rates[smallest]):
                smallest = k
        # The last in line may take all; the others leave something for those behind.
        margin = TOLERANCE / 2 if count == 1 else -TOLERANCE
        if count == 0 or rates[smallest] > room_hz * (1.0 + margin):
            return room_hz
        waiting[smallest] = False
        room_hz -= rates[smallest]


@kernel(vectorised=True, internal=True)
def _share_rest(shares: np.ndarray, rates: np.ndarray, waiting: np.ndarray, room_hz: float) -> None:
    """Cut the waiting users' rates to fit. Who needs less than its share leaves the rest over."""
    while True:
        claims = 0.0
        for k in range(len(rates)):
            claims += waiting[k] * shares[k]
        level, content = room_hz / claims, False
        for k in range(len(rates)):
            if waiting[k] and rates[k] <= level * shares[k]:
                waiting[k], content = False, True
                room_hz -= rates[k]
        if not content:
            break
    for k in range(len(rates)):
        if waiting[k]:
            rates[k] = level * shares[k]


@kernel(vectorised=True)
def best_rates(arrays: Arrays, offload: np.ndarray, upload_s: np.ndarray) -> np.ndarray:
    """Every user's rate, within the local limits and the pools."""
    users, site = arrays.users, arrays.site
    rates, shares = np.empty(len(users)), np.empty(len(users))
    for k in range(len(users)):
        shares[k] = math.sqrt(users[k].cycles / users[k].deadline_s)  # These minimise lateness.
        if offload[k]:
            rates[k] = needed_rate(users[k], upload_s[k])
        else:
            rates[k] = local_rate(users[k], site, len(users))
    waiting = np.empty(len(users), np.bool_)
    for task in range(2):
        for k in range(len(users)):
            waiting[k] = offload[k] and users[k].task == task
        room_hz = site.pool_hz[task]
        if site.hard_deadlines:
            room_hz = _serve_smallest_first(rates, waiting, room_hz)
        for k in range(len(users)):
            if waiting[k]:
                rates[k] = min(rates[k], late_rate(users[k], site, len(users)))
        _share_rest(shares, rates, waiting, room_hz)
    return rates


@kernel(vectorised=True)
def capped_rates(
    arrays: Arrays, offload: np.ndarray, upload_s: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Each user's best rate by itself. A pool that cannot give them all is split by the shares."""
    users, site = arrays.users, arrays.site
    rates, waiting = np.empty(len(users)), np.empty(len(users), np.bool_)
    for k in range(len(users)):
        if offload[k]:
            rates[k] = needed_rate(users[k], upload_s[k])
            if not (site.hard_deadlines and rates[k] <= site.pool_hz[users[k].task]):
                rates[k] = min(rates[k], late_rate(users[k], site, len(users)))
        else:
            rates[k] = local_rate(users[k], site, len(users))
    for task in range(2):
        for k in range(len(users)):
            waiting[k] = offload[k] and users[k].task == task
        _share_rest(shares, rates, waiting, site.pool_hz[task])
    return rates


@kernel(vectorised=True)
def split_pools(arrays: Arrays, offload: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each pool in full, split by the shares, and just in time locally."""
    rates, claims = np.empty(len(offload)), np.zeros(2)
    for k in range(len(offload)):
        claims[arrays.users[k].task] += offload[k] * shares[k]
    for k in range(len(offload)):
        user = arrays.users[k]
        if offload[k]:
            rates[k] = arrays.site.pool_hz[user.task] * shares[k] / claims[user.task]
        else:
            rates[k] = min(cost.timely_rate(user.cycles, user.deadline_s, 0.0), local_limit(user))
    return rates


@kernel(vectorised=True)
def keep_unserved_local(arrays: Arrays, offload: np.ndarray, power_w: np.ndarray) -> None:
    """Take back the offloads into an empty pool, and silence every local user."""
    for k in range(len(offload)):
        offload[k] = offload[k] and arrays.site.pool_hz[arrays.users[k].task] > 0.0
        power_w[k] *= offload[k]


@kernel(vectorised=True)
def upload_or_stay(
    arrays: Arrays, offload: np.ndarray, power_w: np.ndarray, theta: np.ndarray
) -> np.ndarray:
    """The upload times, after taking back, in place, each offload that has no channel."""
    upload_s = cost.upload_times(arrays, offload, power_w, theta)
    for k in range(len(offload)):
        if not upload_s[k] < cost.NEVER_S:
            offload[k], power_w[k], upload_s[k] = False, 0.0, 0.0
    return upload_s
