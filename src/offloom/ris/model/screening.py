"""What each user costs locally, and the least that it could cost at the edge."""

import math

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.jit.records import record
from offloom.ris.arrays import TOLERANCE, Arrays
from offloom.ris.model import cost
from offloom.ris.model.compute_rates import edge_cost, local_rate, needed_rate
from offloom.ris.model.linalg import squared_norm

_FEW_USERS = 4

SCREENED_USER = record(
    floats="local_loss least_upload_s least_edge_loss saving",
    flags="must_offload reachable can_offload",
)
"""What is known of a user before any search.

local_loss
    The user's part of -reward when it runs locally.
least_upload_s, least_edge_loss
    Lower bounds on its upload time, and on its part of -reward at the edge, the surface aside.
saving
    What the edge would save over running locally, if uploads took no time.
must_offload
    Whether it would miss a hard deadline locally.
reachable, can_offload
    Whether it has a channel and a pool; and whether it might also meet a hard deadline there.
"""


@kernel(vectorised=True, internal=True)
def _best_sinr(arrays: Arrays, k: int, strongest: float) -> float:
    """The lesser of what the amplifiers' budget allows, and what their noise allows."""
    site, power_w = arrays.site, arrays.users[k].power_max_w
    direct, near = squared_norm(arrays.direct[k]), squared_norm(arrays.to_surface[k])
    if near == 0.0:
        return power_w * direct / site.noise_w
    amplitude = math.sqrt(power_w * direct) + math.sqrt(site.surface_power_max_w * strongest)
    overheard = power_w * (direct / site.noise_w + near / site.surface_noise_w)
    return min(amplitude**2 / site.noise_w, overheard)


@kernel(vectorised=True)
def screen_into(arrays: Arrays, strongest: float, out: np.ndarray) -> None:
    """Write the rows of `screen`."""
    site, users, soft = arrays.site, len(out), not arrays.site.hard_deadlines
    for k in range(users):
        user, row = arrays.users[k], out[k]
        rate = local_rate(user, site, users)
        excess = cost.lateness(user.cycles, rate * user.deadline_s)
        row.must_offload = not soft and excess > TOLERANCE
        row.local_loss = cost.computing_energy(site.local_price * user.kappa, user.cycles, rate)
        row.local_loss += site.latency_weight * excess / users if excess > TOLERANCE else 0.0
        nats = math.log1p(_best_sinr(arrays, k, strongest))
        upload_s = row.least_upload_s = cost.upload_time(user.data_bits, site.bandwidth_hz, nats)
        row.reachable = upload_s < cost.NEVER_S and site.pool_hz[user.task] > 0.0
        fits = needed_rate(user, upload_s) <= site.pool_hz[user.task] * (1.0 + TOLERANCE)
        row.can_offload = row.reachable and (soft or fits)
        row.least_edge_loss, row.saving = math.inf, 0.0
        if row.can_offload:
            row.least_edge_loss = edge_cost(user, site, users, soft, upload_s)[0]
            least_w = cost.sender_draw(user.power_min_w)
            row.least_edge_loss += site.offload_price * least_w * upload_s
            row.saving = row.local_loss - edge_cost(user, site, users, soft, 0.0)[0]


def screen(arrays: Arrays, strongest: float) -> np.ndarray:
    """A `SCREENED_USER` row for each user. `strongest` is the largest eigenvalue of H Hᴴ."""
    screened = np.empty(len(arrays.users), SCREENED_USER)
    screen_into(arrays, strongest, screened)
    return screened


@kernel(vectorised=True)
def least_rank(screened: np.ndarray) -> tuple[int, float]:
    """A bound on the rank of any plan: its late users, and then its -reward."""
    doomed, loss = 0, 0.0
    for k in range(len(screened)):
        row = screened[k]
        doomed += row.must_offload and not row.can_offload
        loss += min(math.inf if row.must_offload else row.local_loss, row.least_edge_loss)
    # A late user may still be offloaded, at a loss that is not bounded here.
    return doomed, 0.0 if doomed else loss


def small_sets(arrays: Arrays, screened: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each user alone, or every set of very few users, with its least late users and loss."""
    users = len(screened)
    sets = all_sets(users)[1:] if users <= _FEW_USERS else np.eye(users, dtype=bool)
    sets = sets[~(sets @ ~screened["reachable"])]
    can, hard = screened["can_offload"], arrays.site.hard_deadlines
    late = np.where(sets, hard & ~can, screened["must_offload"]).sum(axis=1)
    edge_loss = np.where(can, screened["least_edge_loss"], 0.0)
    return sets, late, np.where(sets, edge_loss, screened["local_loss"]).sum(axis=1)


def all_sets(users: int) -> np.ndarray:
    """(2^K, K): every offload set, the empty one first."""
    return (np.arange(2**users)[:, None] >> np.arange(users) & 1).astype(bool)


def least_rates(arrays: Arrays, screened: np.ndarray) -> np.ndarray:
    """The least edge rate at which each user who can offload might be on time."""
    upload_s = np.where(screened["can_offload"], screened["least_upload_s"], 0.0)
    return cost.timely_rate(arrays.users["cycles"], arrays.users["deadline_s"], upload_s)
