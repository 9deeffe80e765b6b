"""The smooth cost that the planner descends for one offload set, and its gradient.

A point holds the pattern of θ11 and θ12 (4M values), an angle for each sender's power, and a level
w. The pattern is rescaled to radiate exp(-w²) of the budget, and log p is the sine of its angle
stretched over the user's range. So every point is a valid plan.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import REFLECT, Arrays
from offloom.ris.model import cost
from offloom.ris.model.channels import amplifier_inputs, amplifier_output, rescale
from offloom.ris.model.compute_rates import edge_cost
from offloom.ris.model.linalg import add_outer_products, column_forms, matched_beam, real_product
from offloom.ris.model.receiver import receive

_POOL_MARGIN = 0.002
OVERFULL = 1e4
"""More than the logarithm of any cost."""


class Subproblem(NamedTuple):
    """What stays fixed in a round of the descent: the senders, and how their terms are weighed."""

    senders: np.ndarray
    late_ok: np.ndarray
    """For each user, whether it may be late, at the price of lateness."""
    weights: np.ndarray
    """μ, for each user: max t is replaced by (Σ μ t^β)^(1/β), with Σ μ = 1 over the senders."""
    scaling: np.ndarray
    """(2, M): θ over the pattern, up to a factor. It makes the budget a sphere."""
    steer: bool
    """Whether the pattern may change, or only its level."""
    stiffness: float
    """Of the penalty on a full pool."""
    pool_price: tuple[float, float]
    """What a hertz of each pool is worth to the late senders, who get what the others leave."""


class RadioState(NamedTuple):
    """The surface, powers and upload times that a point stands for."""

    theta: np.ndarray
    power_w: np.ndarray
    upload_s: np.ndarray


@kernel(vectorised=True, internal=True)
def power_span(user: Any) -> float:
    """Half the width of a user's range of powers, in natural logarithms."""
    return 0.5 * math.log(user.power_max_w / user.power_min_w)


@kernel(vectorised=True, internal=True)
def encode(arrays: Arrays, sub: Subproblem, radio: RadioState, inset: float) -> np.ndarray:
    """The point for a surface and powers, `inset` from its bounds. Writes `sub.scaling`."""
    cells, count = radio.theta.shape[2], len(sub.senders)
    point, inputs_w = np.empty(4 * cells + count + 1), amplifier_inputs(arrays, radio.power_w)
    output_w = amplifier_output(inputs_w, radio.theta)
    radius = 1.0 / math.sqrt(output_w) if output_w > 0.0 else 0.0
    for block in range(2):
        for m in range(cells):
            size = math.sqrt(inputs_w[block, m])
            sub.scaling[block, m] = 1.0 / size if size > 0.0 else 0.0
            for part in range(2):
                point[(2 * block + part) * cells + m] = radius * size * radio.theta[block, part, m]
    widest = math.cos(inset)
    for a in range(count):
        user, power_w = arrays.users[sub.senders[a]], radio.power_w[sub.senders[a]]
        sine = 1.0 + math.log(power_w / user.power_max_w) / max(power_span(user), 1e-12)
        point[4 * cells + a] = math.asin(min(max(sine, -widest), widest))
    unused = math.log(arrays.site.surface_power_max_w / output_w) if output_w > 0.0 else 0.0
    point[-1] = math.sqrt(max(unused, inset**2))
    return point


@kernel(vectorised=True, internal=True)
def decode(arrays: Arrays, sub: Subproblem, point: np.ndarray, radio: RadioState) -> tuple:
    """Write θ and p. Returns the amplifiers' inputs and output, and θ's scale factor."""
    cells = radio.theta.shape[2]
    for block in range(2):
        for part in range(2):
            values = point[(2 * block + part) * cells :]
            for m in range(cells):
                radio.theta[block, part, m] = values[m] * sub.scaling[block, m]
    for a in range(len(sub.senders)):
        user = arrays.users[sub.senders[a]]
        below = power_span(user) * (math.sin(point[4 * cells + a]) - 1.0)
        radio.power_w[sub.senders[a]] = user.power_max_w * math.exp(below)
    inputs_w = amplifier_inputs(arrays, radio.power_w)
    output_w = arrays.site.surface_power_max_w * math.exp(-(point[-1] ** 2))
    return inputs_w, output_w, rescale(inputs_w, radio.theta, output_w)


@kernel(vectorised=True, internal=True)
def _airtime(sub: Subproblem, sharpness: float, upload_s: np.ndarray, slopes: np.ndarray) -> tuple:
    """The longest upload and its smooth stand-in. Writes the stand-in's slope in each t."""
    longest = total = 0.0
    for k in sub.senders:
        longest = max(longest, upload_s[k])
    for a in range(len(slopes)):
        k = sub.senders[a]
        slopes[a] = sub.weights[k] * (upload_s[k] / longest) ** sharpness
        total += slopes[a]
    smooth = longest * total ** (1.0 / sharpness)
    for a in range(len(slopes)):
        slopes[a] *= smooth / (total * upload_s[sub.senders[a]])
    return longest, smooth


@kernel(vectorised=True, internal=True)
def _time_cost(
    arrays: Arrays, sub: Subproblem, sharpness: float, radio: RadioState, price_per_s: float
) -> tuple:
    """The surrogate and the merit, the smooth cost and airtime, and the surrogate's slope in t."""
    site, count = arrays.site, len(sub.senders)
    slopes, growths, loads = np.empty(count), np.empty(count), np.zeros(2)
    longest_s, airtime_s = _airtime(sub, sharpness, radio.upload_s, slopes)
    own = 1e-300
    for a in range(count):
        k = sub.senders[a]
        user, upload_s = arrays.users[k], radio.upload_s[k]
        sending = cost.sender_draw(radio.power_w[k])
        computing, slope, claim, growths[a] = edge_cost(
            user, site, len(arrays.users), sub.late_ok[k], upload_s
        )
        own += computing + site.offload_price * sending * upload_s
        slopes[a] = price_per_s * slopes[a] + slope + site.offload_price * sending
        own += sub.pool_price[user.task] * claim
        slopes[a] += sub.pool_price[user.task] * growths[a]
        loads[user.task] += claim
    total = own + price_per_s * airtime_s
    value, merit = math.log(total), math.log(own + price_per_s * longest_s)
    for a in range(count):
        slopes[a] /= total
    for task in range(2):
        if loads[task] > site.pool_hz[task] * math.exp(-_POOL_MARGIN):
            excess = math.log(loads[task] / site.pool_hz[task])
            value += sub.stiffness * (excess + _POOL_MARGIN) ** 2
            merit += OVERFULL * (1.0 + excess) if excess > 0.0 else 0.0
            pressure = 2.0 * sub.stiffness * (excess + _POOL_MARGIN) / loads[task]
            for a in range(count):
                slopes[a] += pressure * growths[a] * (arrays.users[sub.senders[a]].task == task)
    return value, merit, total, airtime_s, slopes


@kernel(vectorised=True, internal=True)
def _through_reception(
    power_w: np.ndarray, channels: np.ndarray, combiners: np.ndarray, by_q: np.ndarray
) -> tuple:
    """From c = ∂/∂q: S = Σ c p v vᴴ, and the slopes 2p(c v - S h) in h and c hᴴv - hᴴS h in p."""
    count, antennas = channels.shape
    form, weights = np.zeros((antennas, antennas), np.complex128), np.empty(count)
    for a in range(count):
        weights[a] = by_q[a] * power_w[a]
    add_outer_products(form, combiners, weights)
    by_channel, by_power = np.empty((count, antennas), np.complex128), np.empty(count)
    for a in range(count):
        for i in range(antennas):
            entry = by_q[a] * combiners[a, i]
            for j in range(antennas):
                entry -= form[i, j] * channels[a, j]
            by_channel[a, i] = 2.0 * power_w[a] * entry
        by_power[a] = real_product(channels, by_channel, a) / (2.0 * power_w[a])
    return form, by_channel, by_power


@kernel(vectorised=True, internal=True)
def _through_surface(
    arrays: Arrays, senders: np.ndarray, theta: np.ndarray, form: np.ndarray, by_channel: np.ndarray
) -> np.ndarray:
    """The slope in θ11 and θ12."""
    cells = theta.shape[2]
    by_theta, beam = np.empty((2, 2, cells)), np.empty((2, cells))
    by_noise = column_forms(arrays.surface_to_bs, form)
    for block in range(2):
        for part in range(2):
            for m in range(cells):
                by_gain = -arrays.site.surface_noise_w * by_noise[m]
                by_theta[block, part, m] = 2.0 * by_gain * theta[block, part, m]
    for a in range(len(senders)):
        matched_beam(arrays.surface_to_bs, by_channel[a], arrays.to_surface[senders[a]], beam)
        block = arrays.users[senders[a]].sector
        for part in range(2):
            for m in range(cells):
                by_theta[block, part, m] += beam[part, m]
    return by_theta


@kernel(vectorised=True, internal=True)
def _through_scale(
    arrays: Arrays, senders: np.ndarray, form: np.ndarray, by_channel: np.ndarray
) -> float:
    """The slope in the logarithm of θ's scale.

    Raising θ does to every SINR what lowering the station's noise and the direct paths does.
    """
    by_scale = 0.0
    for n in range(len(form)):
        by_scale += 2.0 * arrays.site.noise_w * form[n, n].real
        for a in range(len(senders)):
            direct, slope = arrays.direct[senders[a]], by_channel[a, n]
            by_scale -= slope.real * direct[0, n] + slope.imag * direct[1, n]
    return by_scale


@kernel(vectorised=True, internal=True)
def _output_per_watt(arrays: Arrays, k: int, theta: np.ndarray) -> float:
    """∂P/∂p."""
    g, total = arrays.to_surface, 0.0
    reflected = 1.0 if arrays.users[k].sector == REFLECT else 0.0
    for m in range(theta.shape[2]):
        gain = theta[1, 0, m] ** 2 + theta[1, 1, m] ** 2
        gain += reflected * (theta[0, 0, m] ** 2 + theta[0, 1, m] ** 2)
        total += gain * (g[k, 0, m] ** 2 + g[k, 1, m] ** 2)
    return total


@kernel(vectorised=True)
def surrogate(
    arrays: Arrays,
    sub: Subproblem,
    sharpness: float,
    point: np.ndarray,
    radio: RadioState,
    gradient: np.ndarray,
) -> tuple[float, float]:
    """The surrogate at `point`, and the merit: the true log cost, or more if a pool is overfull.

    Writes the surrogate's gradient, and what the point stands for.
    """
    site, senders, theta = arrays.site, sub.senders, radio.theta
    count, cells = len(senders), theta.shape[2]
    inputs_w, output_w, factor = decode(arrays, sub, point, radio)
    channels, combiners, q = receive(arrays, senders, radio.power_w, theta)
    by_q, power_w = np.empty(count), np.empty(count)
    for a in range(count):
        k, nats = senders[a], -math.log1p(-q[a])
        upload_s = cost.upload_time(arrays.users[k].data_bits, site.bandwidth_hz, nats)
        by_q[a] = cost.upload_time_slope(upload_s, nats, q[a]) if upload_s < cost.NEVER_S else 0.0
        radio.upload_s[k], power_w[a] = upload_s, radio.power_w[k]
    surface_price = site.surface_price if factor > 0.0 else 0.0
    value, merit, total, airtime_s, by_time = _time_cost(
        arrays, sub, sharpness, radio, surface_price * cost.surface_draw(site, output_w)
    )
    for a in range(count):
        by_q[a] *= by_time[a]
    form, by_channel, by_power = _through_reception(power_w, channels, combiners, by_q)
    by_scale = _through_scale(arrays, senders, form, by_channel)
    if sub.steer:
        by_theta = _through_surface(arrays, senders, theta, form, by_channel)
    else:
        by_theta = np.zeros((2, 2, cells))

    # Rescaling undoes any growth of P that the pattern or the powers would cause.
    by_output = by_scale / (2.0 * output_w) if factor > 0.0 else 0.0
    steering = factor if sub.steer else 0.0
    for block in range(2):
        for part in range(2):
            slopes = gradient[(2 * block + part) * cells :]
            for m in range(cells):
                undone = 2.0 * by_output * inputs_w[block, m] * theta[block, part, m]
                slopes[m] = steering * sub.scaling[block, m] * (by_theta[block, part, m] - undone)
    for a in range(count):
        k = senders[a]
        price = site.offload_price * cost.sender_draw_slope(power_w[a])
        slope = by_power[a] + price * radio.upload_s[k] / total
        slope -= by_output * _output_per_watt(arrays, k, theta)
        swing = power_span(arrays.users[k]) * math.cos(point[4 * cells + a])
        gradient[4 * cells + a] = slope * power_w[a] * swing
    by_output += surface_price * airtime_s / (cost.marginal_efficiency(site, output_w) * total)
    gradient[-1] = -2.0 * point[-1] * output_w * by_output
    return value, merit
