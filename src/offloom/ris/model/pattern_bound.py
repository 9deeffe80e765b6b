"""A bound on every plan whose surface is on and has given phases, whatever its gain."""

import math

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import REFLECT, Arrays
from offloom.ris.model.channels import effective_channels
from offloom.ris.model.cost import surface_draw, upload_time
from offloom.ris.model.knapsack import EXACT_ITEMS, pack
from offloom.ris.model.linalg import add_outer_products, real_product, solve_hermitian, squared_norm
from offloom.ris.model.screening import least_rank, least_rates, screen

_REFINEMENTS = 6
_POOL_SLACK = 1e-4
"""Covers the tolerances on deadlines and pools."""


def may_beat(arrays: Arrays, pattern: np.ndarray, rank: tuple[int, float]) -> bool:
    """Whether a plan with these phases could rank above `rank`. A no is certain.

    Each sender is charged for its share of the least possible airtime. The entries of θ11 and θ12
    in `pattern` have an amplitude of 1.
    """
    users, site, (strongest, nats) = arrays.users, arrays.site, _capacity(arrays, pattern)
    screened = screen(arrays, strongest)
    if nats > 0:
        joules_per_bit = surface_draw(site, 0.0) * upload_time(1.0, site.bandwidth_hz, nats)
        screened["least_edge_loss"] += site.surface_price * joules_per_bit * users["data_bits"]
    return least_rank(screened) < rank and _least_rank_in_pools(arrays, screened) < rank


def _least_rank_in_pools(arrays: Arrays, screened: np.ndarray) -> tuple[int, float]:
    """As `least_rank`, where all who are on time at the edge must fit in their pools."""
    users, can, must = arrays.users, screened["can_offload"], screened["must_offload"]
    if not arrays.site.hard_deadlines or len(users) > EXACT_ITEMS:
        return 0, 0.0
    needed_hz = least_rates(arrays, screened)
    gain = np.where(can, screened["local_loss"] - screened["least_edge_loss"], 0.0)
    gain += must * can * (1 + 2 * abs(gain).sum())
    chosen = np.zeros(len(users), bool)
    for task, pool_hz in enumerate(arrays.site.pool_hz):
        chosen |= pack(gain * (users["task"] == task), needed_hz, pool_hz * (1 + _POOL_SLACK))
    late = int(np.count_nonzero(must & ~chosen))
    loss = np.where(chosen, screened["least_edge_loss"], screened["local_loss"]).sum()
    return late, 0.0 if late else float(loss)


@kernel(vectorised=True)
def _capacity(arrays: Arrays, pattern: np.ndarray) -> tuple[float, float]:
    """The best gain of any user from the amplifiers to the station, and a cap on the sum rate.

    The rates sum to at most ln det R, for R = I + Σ p h hᴴ / noise, and for any A that is at most
    ln det A + tr(A⁻¹R) - N. A is R at a split of the budget, which each step improves.
    """
    site, (users, _, antennas) = arrays.site, arrays.direct.shape
    # Each user's path through the surface at the whole budget; each direct path; the unit vectors.
    rows = np.zeros((2 * users + antennas, antennas), np.complex128)
    weight, strongest = np.ones(len(rows)), 0.0
    channels = effective_channels(arrays, np.arange(users), pattern)
    for k in range(users):
        user = arrays.users[k]
        output = squared_norm(arrays.to_surface[k]) * (2.0 if user.sector == REFLECT else 1.0)
        scale = math.sqrt(site.surface_power_max_w / site.noise_w / output) if output else 0.0
        gain, weight[k] = 0.0, 1.0 / users
        for n in range(antennas):
            direct = complex(arrays.direct[k, 0, n], arrays.direct[k, 1, n])
            rows[k, n] = (channels[k, n] - direct) * scale
            rows[users + k, n] = direct * math.sqrt(user.power_max_w / site.noise_w)
            gain += abs(channels[k, n] - direct) ** 2
        strongest = max(strongest, gain / output if output else 0.0)
    for n in range(antennas):
        rows[2 * users + n, n] = 1.0
    least = math.inf
    for _ in range(_REFINEMENTS):
        matrix = np.zeros((antennas, antennas), np.complex128)
        add_outer_products(matrix, rows, weight)
        solved = solve_hermitian(matrix, rows, 1.0)
        nats = most = directly = total = 0.0
        for n in range(antennas):
            nats += 2.0 * math.log(matrix[n, n].real) + solved[2 * users + n, n].real - 1.0
        for k in range(users):
            form = max(real_product(rows, solved, k), 0.0)
            most, weight[k] = max(most, form), weight[k] * form
            total += weight[k]
            directly += max(real_product(rows, solved, users + k), 0.0)
        least = min(least, nats + (math.sqrt(most) + math.sqrt(directly)) ** 2)
        for k in range(users):
            weight[k] /= max(total, 1e-300)
    return strongest, least
