"""The decisions that an action stands for, and their scores."""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import Arrays
from offloom.ris.interfaces.observations import pick
from offloom.ris.interfaces.resources import link_gain
from offloom.ris.model import compute_rates
from offloom.ris.model.beams import add_beam, efficient_output
from offloom.ris.model.channels import amplifier_inputs, amplifier_output, rescale
from offloom.ris.model.cost import is_late, total_cost

_SCORE_FIELDS = 5
_LEAST_SHARE = 0.05
_BEAM_LOG_RANGE = 2.0
_PAPER_GAIN = 100.0


class Reading(NamedTuple):
    """How an action is read."""

    compact: bool
    full_pools: bool
    scale_up: bool
    """Whether a surface below its output is raised to it."""
    efficient: bool
    """Whether that output is `efficient_output`, and not the whole budget."""


@kernel(vectorised=True, internal=True)
def _between(low: float, high: float, action: float) -> float:
    return low + (high - low) * (action + 1.0) / 2.0


@kernel(vectorised=True, internal=True)
def _unpack(action: np.ndarray, order: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """The first three blocks, clipped and in the instance's order. Writes any coefficients."""
    users, cells = len(order), theta.shape[2]
    by_user = np.zeros((3, users))
    for at in range(min(len(action), 3 * users)):
        by_user[at // users, order[at % users]] = min(max(action[at], -1.0), 1.0)
    for row in range(4 if len(action) > 3 * users else 0):
        values = action[3 * users + row * cells :]
        for m in range(cells):
            theta[row // 2, row % 2, m] = _PAPER_GAIN * min(max(values[m], -1.0), 1.0)
    return by_user


@kernel(vectorised=True, internal=True)
def _choose_senders(
    arrays: Arrays, action: np.ndarray, compact: bool, offload: np.ndarray, power_w: np.ndarray
) -> None:
    for k in range(len(offload)):
        user = arrays.users[k]
        too_slow = is_late(user.cycles, compute_rates.local_limit(user) * user.deadline_s)
        offload[k] = action[0, k] > 0.0 or (compact and too_slow)
        power_w[k] = _between(user.power_min_w, user.power_max_w, action[1, k])
    compute_rates.keep_unserved_local(arrays, offload, power_w)


@kernel(vectorised=True, internal=True)
def _rates(
    arrays: Arrays, action: np.ndarray, reading: Reading, offload: np.ndarray, upload_s: np.ndarray
) -> np.ndarray:
    if reading.compact:
        return compute_rates.best_rates(arrays, offload, upload_s)
    shares = np.empty(len(offload))
    for k in range(len(shares)):
        shares[k] = _between(_LEAST_SHARE, 1.0, action[2, k])
    if reading.full_pools:
        return compute_rates.split_pools(arrays, offload, shares)
    return compute_rates.capped_rates(arrays, offload, upload_s, shares)


@kernel(vectorised=True)
def act(
    batch: Arrays,
    orders: np.ndarray,
    actions: np.ndarray,
    modes: np.ndarray,
    reading: Reading,
    theta: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Decide and score each scenario. `theta` comes in as a pattern and leaves as the surface."""
    offload, power_w = np.empty(orders.shape, np.bool_), np.empty(orders.shape)
    compute_hz, scores = np.empty(orders.shape), np.empty((len(orders), _SCORE_FIELDS))
    for b in range(len(orders)):
        arrays, output_w = pick(batch, b), batch.site.surface_power_max_w
        if reading.efficient:
            output_w = efficient_output(arrays.site, link_gain(arrays))
        action = _unpack(actions[b], orders[b], theta[b])
        _choose_senders(arrays, action, reading.compact, offload[b], power_w[b])
        for place in range(orders.shape[1]):
            k = orders[b, place]
            if offload[b, k] and len(modes):
                weight = math.exp(_BEAM_LOG_RANGE * action[2, k])
                add_beam(arrays, k, modes[b, place % modes.shape[1]], weight, theta[b])
        inputs_w = amplifier_inputs(arrays, power_w[b])
        if reading.scale_up or amplifier_output(inputs_w, theta[b]) > output_w:
            rescale(inputs_w, theta[b], output_w)
        upload_s = compute_rates.upload_or_stay(arrays, offload[b], power_w[b], theta[b])
        rates = _rates(arrays, action, reading, offload[b], upload_s)
        score = total_cost(arrays, offload[b], power_w[b], rates, theta[b], upload_s)[0]
        for k in range(len(rates)):
            compute_hz[b, k] = rates[k]
        scores[b, 0], scores[b, 1] = score.reward, score.cost
        scores[b, 2], scores[b, 3] = score.violation, score.late_users
        scores[b, 4] = score.local_energy_j + score.offload_energy_j + score.surface_energy_j
    return scores, offload, power_w, compute_hz
