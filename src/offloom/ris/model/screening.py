"""What each user costs locally, and the least that it could cost at the edge."""

import math

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import TOLERANCE, Arrays, record_type
from offloom.ris.model.compute_rates import local_rate, timely_rate
from offloom.ris.model.cost import NEVER_S, upload_time
from offloom.ris.model.linalg import energy
from offloom.ris.model.surrogate import edge_cost

_FEW_USERS = 4

PROSPECT = record_type(
    [
        ("local_loss", float),  # The user's part of -reward when it runs locally.
        ("least_upload_s", float),
        ("least_edge_loss", float),  # Likewise at the edge, without the surface's energy.
        ("saving", float),  # Of the edge over running locally, if uploads took no time.
        ("must_offload", bool),  # To meet a hard deadline.
        ("reachable", bool),
        ("can_offload", bool),  # Reachable, and not sure to miss a hard deadline there.
    ],
)


@kernel(vectorised=True, internal=True)
def _best_sinr(arrays: Arrays, k: int, strongest: float) -> float:
    """The lesser of what the amplifiers' budget allows, and what their noise allows."""
    site, power_w = arrays.site, arrays.users[k].power_max_w
    direct, near = energy(arrays.direct[k]), energy(arrays.to_surface[k])
    if near == 0.0:
        return power_w * direct / site.noise_w
    amplitude = math.sqrt(power_w * direct) + math.sqrt(site.surface_power_max_w * strongest)
    overheard = power_w * (direct / site.noise_w + near / site.surface_noise_w)
    return min(amplitude**2 / site.noise_w, overheard)


@kernel(vectorised=True)
def _screen(arrays: Arrays, strongest: float, out: np.ndarray) -> None:
    site, users, soft = arrays.site, len(out), not arrays.site.hard_deadlines
    for k in range(users):
        user, row = arrays.users[k], out[k]
        rate = local_rate(user, site, users)
        excess = user.cycles / (rate * user.deadline_s) - 1.0
        row.must_offload = not soft and excess > TOLERANCE
        row.local_loss = site.local_price * user.kappa * user.cycles * rate**2
        row.local_loss += site.latency_weight * excess / users if excess > TOLERANCE else 0.0
        nats = math.log1p(_best_sinr(arrays, k, strongest))
        upload_s = row.least_upload_s = upload_time(user.data_bits, site.bandwidth_hz, nats)
        row.reachable = upload_s < NEVER_S and site.pool_hz[user.task] > 0.0
        fits = timely_rate(user, upload_s) <= site.pool_hz[user.task] * (1.0 + TOLERANCE)
        row.can_offload = row.reachable and (soft or fits)
        row.least_edge_loss, row.saving = math.inf, 0.0
        if row.can_offload:
            row.least_edge_loss = edge_cost(user, site, users, soft, upload_s)[0]
            row.least_edge_loss += site.offload_price * user.power_min_w * upload_s
            row.saving = row.local_loss - edge_cost(user, site, users, soft, 0.0)[0]


def screen(arrays: Arrays, strongest: float) -> np.ndarray:
    """A `PROSPECT` for each user. `strongest` is the largest eigenvalue of H Hᴴ."""
    prospects = np.empty(len(arrays.users), PROSPECT)
    _screen(arrays, strongest, prospects)
    return prospects


@kernel(vectorised=True)
def least_rank(prospects: np.ndarray) -> tuple[int, float]:
    """A bound on the rank of any plan: its late users, and then its -reward."""
    doomed, loss = 0, 0.0
    for k in range(len(prospects)):
        row = prospects[k]
        doomed += row.must_offload and not row.can_offload
        loss += min(math.inf if row.must_offload else row.local_loss, row.least_edge_loss)
    # A late user may still be offloaded, at a loss that is not bounded here.
    return doomed, 0.0 if doomed else loss


def small_sets(arrays: Arrays, prospects: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each user alone, or every set of very few users, with its least late users and loss."""
    users = len(prospects)
    if users <= _FEW_USERS:
        sets = (np.arange(1, 2**users)[:, None] >> np.arange(users) & 1).astype(bool)
    else:
        sets = np.eye(users, dtype=bool)
    sets = sets[~(sets @ ~prospects["reachable"])]
    can, hard = prospects["can_offload"], arrays.site.hard_deadlines
    late = np.where(sets, hard & ~can, prospects["must_offload"]).sum(axis=1)
    edge_loss = np.where(can, prospects["least_edge_loss"], 0.0)
    return sets, late, np.where(sets, edge_loss, prospects["local_loss"]).sum(axis=1)
