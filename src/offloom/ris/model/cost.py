"""Each term of the cost, with the slope, inverse or minimiser that methods and bounds need of it.

Scoring, the planner, the bounds, the checks and the picture all call these functions. Edit a term
together with the functions that follow it: `tests/ris/model/test_cost.py` fails if they disagree.

A formula is compiled into the kernels that call it. Called from Python it is plain Python, so it
must work on arrays too, unless it takes a `user`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import TOLERANCE, Arrays, Site
from offloom.ris.model.channels import amplifier_inputs, amplifier_output, is_on
from offloom.ris.model.receiver import list_senders, receive

NEVER_S = 1e60
"""The upload time over a zero channel. It is finite, so that a search can still compare."""
RATE_EXPONENT = 2
"""n: a cycle at the rate f takes κ fⁿ joules. The slopes and the minimiser follow any n above 0."""
_SLOPE_EXPONENT = RATE_EXPONENT + 1

_formula = register_jitable(forceinline=True)


@_formula
def upload_time(data_bits: float, bandwidth_hz: float, nats: float) -> float:
    """Seconds to upload, D / (B log2(1 + SINR)), from `nats` = ln(1 + SINR). For numbers only."""
    return min(data_bits * math.log(2.0) / (bandwidth_hz * abs(nats)), NEVER_S)


@_formula
def upload_time_slope(upload_s: float, nats: float, q: float) -> float:
    """The slope of `upload_time` in q = SINR / (1 + SINR), from its value there."""
    return -upload_s / (nats * (1.0 - q))


@_formula
def largest_error(data_bits: Any, bandwidth_hz: float, upload_s: Any) -> Any:
    """The inverse of `upload_time`: the largest MMSE, 1 - q, that allows an upload this short."""
    return np.exp2(-(data_bits / bandwidth_hz) / upload_s)


@_formula
def latency(cycles: Any, rate_hz: Any, upload_s: Any) -> Any:
    """Seconds until a task is done, t + W/f. A local task has t = 0."""
    return upload_s + cycles / rate_hz


@_formula
def timely_rate(cycles: Any, deadline_s: Any, upload_s: Any) -> Any:
    """The inverse of `latency`: the rate that ends at the deadline, after a shorter upload."""
    return cycles / (deadline_s - upload_s)


@_formula
def timely_rate_slope(cycles: float, rate_hz: float) -> float:
    """The slope of `timely_rate` in the upload time, from its value there."""
    return rate_hz**2 / cycles


@_formula
def lateness(needed: Any, allowed: Any) -> Any:
    """L/T - 1, which is negative for an early task. Both may be in seconds, or both in cycles."""
    return needed / allowed - 1.0


@_formula
def lateness_slope(weight: float, users: int, deadline_s: Any) -> Any:
    """The slope, in a late user's latency, of `weight` times the mean `lateness` of all users."""
    return weight / (users * deadline_s)


@_formula
def is_late(latency_s: Any, deadline_s: Any) -> Any:
    """Whether a deadline is missed by more than the tolerance."""
    return lateness(latency_s, deadline_s) > TOLERANCE


@register_jitable(inline="always")  # LLVM's inliner would reorder it, and move plans' last digits.
def computing_energy(kappa: Any, cycles: Any, rate_hz: Any) -> Any:
    """Joules to compute, κ W fⁿ. Here and below, κ times a price per joule gives the cost."""
    return kappa * cycles * rate_hz**RATE_EXPONENT


@_formula
def computing_energy_slope(kappa: float, rate_hz: Any) -> Any:
    """The slope of `computing_energy` in the upload time, for a task at its `timely_rate`."""
    return RATE_EXPONENT * kappa * rate_hz**_SLOPE_EXPONENT


@_formula
def affordable_rate(kappa: float, cycles: float, energy_j: float) -> float:
    """The inverse of `computing_energy`: the fastest rate that this much energy allows."""
    return (energy_j / (kappa * cycles)) ** (1.0 / RATE_EXPONENT)


@_formula
def late_saving_per_hz(user: Any, site: Site, users: int, kappa: float, rate_hz: float) -> float:
    """What one more hertz saves a late user in `lateness`, less its cost in `computing_energy`."""
    sooner = site.latency_weight / (users * user.deadline_s * rate_hz**2)
    return user.cycles * (sooner - RATE_EXPONENT * kappa * rate_hz ** (RATE_EXPONENT - 1))


@_formula
def break_even_rate(user: Any, site: Site, users: int, kappa: float) -> float:
    """The best rate for a late user, at which `late_saving_per_hz` is zero. κ is above 0."""
    ratio = site.latency_weight / (float(RATE_EXPONENT) * users * user.deadline_s * kappa)
    return ratio ** (1.0 / _SLOPE_EXPONENT)


@_formula
def sender_draw(power_w: Any) -> Any:
    """The watts that a device takes while it uploads. The bounds need it to rise with the power."""
    return power_w


@_formula
def sender_draw_slope(power_w: Any) -> Any:
    """The slope of `sender_draw` in the transmit power."""
    return 1.0


@_formula
def surface_draw(site: Site, output_w: float) -> float:
    """The watts that the surface takes during the uploads. The bounds need it to be least at 0."""
    return site.static_power_w + output_w / site.efficiency


@_formula
def marginal_efficiency(site: Site, output_w: float) -> float:
    """The output that one more watt of `surface_draw` buys: one over its slope."""
    return site.efficiency


class Score(NamedTuple):
    """A plan's totals, under the names of its metrics."""

    reward: float
    cost: float
    violation: float
    late_users: int
    local_energy_j: float
    offload_energy_j: float
    surface_energy_j: float
    surface_power_w: float


@kernel(vectorised=True)
def upload_times(
    arrays: Arrays, offload: np.ndarray, power_w: np.ndarray, theta: np.ndarray
) -> np.ndarray:
    """Each user's seconds of upload under MMSE reception; 0 for a local user."""
    senders = list_senders(offload)
    q = receive(arrays, senders, power_w, theta)[2]
    upload_s = np.zeros(len(offload))
    for a in range(len(senders)):
        data_bits = arrays.users[senders[a]].data_bits
        upload_s[senders[a]] = upload_time(data_bits, arrays.site.bandwidth_hz, -math.log1p(-q[a]))
    return upload_s


@kernel(vectorised=True)
def total_cost(
    arrays: Arrays,
    offload: np.ndarray,
    power_w: np.ndarray,
    compute_hz: np.ndarray,
    theta: np.ndarray,
    upload_s: np.ndarray,
) -> tuple[Score, np.ndarray]:
    """Sum the terms into a plan's energies, cost and reward. Also gives each user's latency."""
    site = arrays.site
    latency_s = np.empty(len(offload))
    local_j = offload_j = airtime_s = violation = 0.0
    late = 0
    for k in range(len(offload)):
        user = arrays.users[k]
        latency_s[k] = latency(user.cycles, compute_hz[k], upload_s[k])
        if offload[k]:
            offload_j += sender_draw(power_w[k]) * upload_s[k]
            offload_j += computing_energy(site.edge_kappa, user.cycles, compute_hz[k])
            airtime_s = max(airtime_s, upload_s[k])
        else:
            local_j += computing_energy(user.kappa, user.cycles, compute_hz[k])
        excess = lateness(latency_s[k], user.deadline_s)
        if excess > TOLERANCE:
            late += 1
            violation += excess / len(offload)
    output_w = amplifier_output(amplifier_inputs(arrays, power_w), theta)
    surface_j = surface_draw(site, output_w) * airtime_s if is_on(theta) else 0.0
    cost = site.local_price * local_j + site.offload_price * offload_j
    cost += site.surface_price * surface_j
    reward = -cost - site.latency_weight * violation
    return Score(reward, cost, violation, late, local_j, offload_j, surface_j, output_w), latency_s
