"""The physics: the one evaluator that the methods, the environments and `check` all call.

`theta` holds the planes of θ11, θ12 and θ22, of shape (3, 2, M). `senders` lists the offloading
users, and what belongs to them alone is in its order; all else has an entry for each user.
"""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import REFLECT, TOLERANCE, Arrays, Site
from offloom.ris.model.linalg import (
    add_outer_products,
    real_product,
    row_products,
    solve_hermitian,
    weighted_gram,
)

NEVER_S = 1e60
"""The upload time over a zero channel. It is finite, so that a search can still compare."""
_LEAST_ERROR = 1e-15


class Score(NamedTuple):
    reward: float
    cost: float
    violation: float
    late_users: int
    local_energy_j: float
    offload_energy_j: float
    surface_energy_j: float
    surface_power_w: float


@kernel(vectorised=True, internal=True)
def list_senders(offload: np.ndarray) -> np.ndarray:
    senders = np.empty(len(offload), np.int64)
    count = 0
    for k in range(len(offload)):
        senders[count] = k
        count += offload[k]
    return senders[:count]


@kernel(vectorised=True, internal=True)
def effective_channels(arrays: Arrays, senders: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """h = d + H(θ ∘ g), with the block θ of each sender's sector."""
    g = arrays.to_surface
    radiated = np.empty((len(senders), 2, g.shape[2]))
    for a in range(len(senders)):
        k = senders[a]
        block = arrays.users[k].sector
        for m in range(g.shape[2]):
            re, im, g_re, g_im = theta[block, 0, m], theta[block, 1, m], g[k, 0, m], g[k, 1, m]
            radiated[a, 0, m], radiated[a, 1, m] = re * g_re - im * g_im, re * g_im + im * g_re
    channels = row_products(radiated, arrays.surface_to_bs)
    for a in range(len(senders)):
        for n in range(channels.shape[1]):
            k = senders[a]
            channels[a, n] += complex(arrays.direct[k, 0, n], arrays.direct[k, 1, n])
    return channels


@kernel(vectorised=True, internal=True)
def cell_gains(theta: np.ndarray) -> np.ndarray:
    """|θ|² for each block and cell."""
    gains = np.empty((3, theta.shape[2]))
    for block in range(3):
        for m in range(theta.shape[2]):
            gains[block, m] = theta[block, 0, m] ** 2 + theta[block, 1, m] ** 2
    return gains


@kernel(vectorised=True)
def receive(
    arrays: Arrays, senders: np.ndarray, power_w: np.ndarray, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sender's channel h, MMSE combiner R⁻¹h and q = p hᴴR⁻¹h = SINR / (1 + SINR).

    R = noise I + surface noise H diag(|θ11|² + |θ12|²) Hᴴ + Σ p h hᴴ.
    """
    channels = effective_channels(arrays, senders, theta)
    gains = cell_gains(theta)
    radiated_noise_w = np.empty(theta.shape[2])
    for m in range(theta.shape[2]):
        radiated_noise_w[m] = arrays.site.surface_noise_w * (gains[0, m] + gains[1, m])
    covariance = weighted_gram(arrays.surface_to_bs, radiated_noise_w)
    for n in range(len(covariance)):
        covariance[n, n] += arrays.site.noise_w
    q = np.empty(len(senders))
    for a in range(len(senders)):
        q[a] = power_w[senders[a]]
    add_outer_products(covariance, channels, q)
    combiners = solve_hermitian(covariance, channels, arrays.site.noise_w)
    for a in range(len(senders)):
        q[a] = min(max(q[a] * real_product(channels, combiners, a), 0.0), 1.0 - _LEAST_ERROR)
    return channels, combiners, q


@kernel(vectorised=True, internal=True)
def upload_time(data_bits: float, bandwidth_hz: float, nats: float) -> float:
    """D / (B log2(1 + SINR)), from `nats` = ln(1 + SINR)."""
    return min(data_bits * math.log(2.0) / (bandwidth_hz * abs(nats)), NEVER_S)


@kernel(vectorised=True)
def upload_times(
    arrays: Arrays, offload: np.ndarray, power_w: np.ndarray, theta: np.ndarray
) -> np.ndarray:
    senders = list_senders(offload)
    q = receive(arrays, senders, power_w, theta)[2]
    upload_s = np.zeros(len(offload))
    for a in range(len(senders)):
        data_bits = arrays.users[senders[a]].data_bits
        upload_s[senders[a]] = upload_time(data_bits, arrays.site.bandwidth_hz, -math.log1p(-q[a]))
    return upload_s


@kernel(vectorised=True)
def amplifier_inputs(arrays: Arrays, power_w: np.ndarray) -> np.ndarray:
    """The power that enters each block of each cell. θ12 gets that of both sectors."""
    g = arrays.to_surface
    inputs_w = np.empty((3, g.shape[2]))
    for m in range(g.shape[2]):
        inputs_w[0, m] = inputs_w[2, m] = arrays.site.surface_noise_w
    for k in range(len(g)):
        if power_w[k] != 0.0:
            power, block = power_w[k], 0 if arrays.users[k].sector == REFLECT else 2
            for m in range(g.shape[2]):
                inputs_w[block, m] += power * (g[k, 0, m] ** 2 + g[k, 1, m] ** 2)
    for m in range(g.shape[2]):
        inputs_w[1, m] = inputs_w[0, m] + inputs_w[2, m]
    return inputs_w


@kernel(vectorised=True)
def amplifier_output(inputs_w: np.ndarray, theta: np.ndarray) -> float:
    """P = Σ input x |θ|²."""
    total = 0.0
    for block in range(3):
        for m in range(theta.shape[2]):
            total += inputs_w[block, m] * (theta[block, 0, m] ** 2 + theta[block, 1, m] ** 2)
    return total


@kernel(vectorised=True)
def rescale(inputs_w: np.ndarray, theta: np.ndarray, output_w: float) -> float:
    """Scale `theta` in place to radiate `output_w`, or to zero if it cannot; returns the factor."""
    factor = math.sqrt(output_w / amplifier_output(inputs_w, theta))
    if not factor < math.inf:
        factor = 0.0
    for block in range(3):
        for part in range(2):
            for m in range(theta.shape[2]):
                theta[block, part, m] *= factor
    return factor


@kernel(vectorised=True, internal=True)
def surface_draw(site: Site, output_w: float) -> float:
    """The watts that the surface takes while it is on."""
    return site.static_power_w + output_w / site.efficiency


@kernel(vectorised=True, internal=True)
def is_on(theta: np.ndarray) -> bool:
    for value in theta.flat:  # noqa: SIM110 (Numba has no generators)
        if value != 0.0:
            return True
    return False


@kernel(vectorised=True)
def account(
    arrays: Arrays,
    offload: np.ndarray,
    power_w: np.ndarray,
    compute_hz: np.ndarray,
    theta: np.ndarray,
    upload_s: np.ndarray,
) -> tuple[Score, np.ndarray]:
    """The energies, cost and reward, and each user's latency."""
    site = arrays.site
    latency_s = np.empty(len(offload))
    local_j = offload_j = airtime_s = violation = 0.0
    late = 0
    for k in range(len(offload)):
        user = arrays.users[k]
        latency_s[k] = upload_s[k] + user.cycles / compute_hz[k]
        if offload[k]:
            offload_j += power_w[k] * upload_s[k]
            offload_j += site.edge_kappa * user.cycles * compute_hz[k] ** 2
            airtime_s = max(airtime_s, upload_s[k])
        else:
            local_j += user.kappa * user.cycles * compute_hz[k] ** 2
        excess = latency_s[k] / user.deadline_s - 1.0
        if excess > TOLERANCE:
            late += 1
            violation += excess / len(offload)
    output_w = amplifier_output(amplifier_inputs(arrays, power_w), theta)
    surface_j = surface_draw(site, output_w) * airtime_s if is_on(theta) else 0.0
    cost = site.local_price * local_j + site.offload_price * offload_j
    cost += site.surface_price * surface_j
    reward = -cost - site.latency_weight * violation
    return Score(reward, cost, violation, late, local_j, offload_j, surface_j, output_w), latency_s
