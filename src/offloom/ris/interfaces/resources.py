"""The resource conditions of an observation: each user's costs and limits, and each link's gain.

All are ratios, or are in units of the reward, so the units of an instance do not matter.
"""

import math

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import Arrays
from offloom.ris.interfaces.observations import LOG_LIMIT, centred_log, pick
from offloom.ris.model import cost
from offloom.ris.model.beams import efficient_output
from offloom.ris.model.compute_rates import needed_rate
from offloom.ris.model.linalg import squared_norm
from offloom.ris.model.screening import SCREENED_USER, screen_into

COLUMNS = (
    # What a network's layers read.
    "worth",
    "urgency",
    "sector",
    "bits",
    "near",
    "direct",
    "onward",
    "antennas",
    "cells",
    # What only its fixed parts and the critics read.
    "surface_noise",
    "least_power",
    "place",
    "forced",
    "local_cost",
    "edge_cost",
    "upload_cost",
)
"""A user's values, which `docs/ris.md` defines. A value for each antenna follows the users'."""

_COUNT = len(COLUMNS)
_TINY = 1e-300
_TYPICAL_COST, _TYPICAL_URGENCY, _TYPICAL_SNR = 0.1, 0.03, 5e3
TYPICAL_ANTENNAS, _TYPICAL_CELLS = 8.0, 128.0
_MOST_SNR = 1e6
"""Stronger links are shown as if the noise were higher, since networks have single precision."""
_STREAMS = 2.0
"""A link carries about this many times what its strongest mode alone would."""
_POOL_MARGIN = 1.05
"""An upload takes longer among others than alone, so its task needs a higher rate."""


@kernel(vectorised=True, internal=True)
def link_gain(arrays: Arrays) -> float:
    """Σ |H|², which bounds the strongest eigenvalue of H Hᴴ."""
    total = 0.0
    for n in range(len(arrays.surface_to_bs)):
        total += squared_norm(arrays.surface_to_bs[n])
    return total


@kernel(vectorised=True, internal=True)
def _in_use(link: np.ndarray) -> tuple[int, int]:
    """The antennas and the cells whose channel is not zero, and at least one of each."""
    antennas, cells, gains = 0, 0, np.zeros(link.shape[2])
    for n in range(len(link)):
        antennas += squared_norm(link[n]) > 0.0
        for m in range(len(gains)):
            gains[m] += link[n, 0, m] ** 2 + link[n, 1, m] ** 2
    for m in range(len(gains)):
        cells += gains[m] > 0.0
    return max(antennas, 1), max(cells, 1)


@kernel(vectorised=True, internal=True)
def _forced(arrays: Arrays, screened: np.ndarray, order: np.ndarray) -> np.ndarray:
    """1 for who is on time only at the edge, -1 for whom the edge cannot serve, and else 0.

    A pool takes first those who must offload, smallest first, and then the others, largest first.
    """
    forced, room_hz = np.empty(len(order)), np.empty(2)
    room_hz[0], room_hz[1] = arrays.site.pool_hz
    for turn in range(2 * len(order)):
        must = turn < len(order)
        k = order[len(order) - 1 - turn if must else turn - len(order)]
        user, row = arrays.users[k], screened[k]
        if row.must_offload == must:
            rate = needed_rate(user, row.least_upload_s)
            fits = row.can_offload and (
                rate <= room_hz[user.task] or not arrays.site.hard_deadlines
            )
            room_hz[user.task] -= _POOL_MARGIN * rate if fits else 0.0
            forced[k] = must if fits else -1.0
    return forced


@kernel(vectorised=True, internal=True)
def _write_one(arrays: Arrays, order: np.ndarray, screened: np.ndarray, out: np.ndarray) -> None:
    site, users, (antennas, _, cells) = arrays.site, len(order), arrays.surface_to_bs.shape
    gain = link_gain(arrays)
    output_w = efficient_output(site, gain)
    screen_into(arrays, gain, screened)
    forced = _forced(arrays, screened, order)
    antennas_used, cells_used = _in_use(arrays.surface_to_bs)
    heard_w, mean_bits, input_w = np.empty(users), 0.0, site.surface_noise_w + _TINY
    noise_w = site.noise_w + gain * output_w / _MOST_SNR
    for k in range(users):
        noise_w += arrays.users[k].power_max_w * squared_norm(arrays.direct[k]) / _MOST_SNR
        heard_w[k] = arrays.users[k].power_max_w * squared_norm(arrays.to_surface[k]) / cells
        input_w += heard_w[k] / users
        mean_bits += arrays.users[k].data_bits / users
    for place in range(users):
        k, at = order[place], _COUNT * place
        user, row = arrays.users[k], screened[k]
        upload_s = cost.upload_time(user.data_bits, site.bandwidth_hz, 1.0)
        price = site.surface_price * cost.surface_draw(site, output_w)
        price += site.offload_price * cost.sender_draw(user.power_max_w) + _TINY
        direct_w = user.power_max_w * squared_norm(arrays.direct[k]) / antennas
        alone = price * row.least_upload_s / _STREAMS + _TINY
        out[at] = centred_log(max(row.saving, 0.0), alone)
        out[at + 1] = centred_log(upload_s / user.deadline_s, _TYPICAL_URGENCY)
        out[at + 2] = user.sector
        out[at + 3] = centred_log(user.data_bits, mean_bits)
        out[at + 4] = centred_log(math.sqrt(heard_w[k] / input_w), 1.0)
        out[at + 5] = centred_log(math.sqrt(direct_w / noise_w), 1.0)
        out[at + 6] = centred_log(gain * output_w / noise_w, _TYPICAL_SNR)
        out[at + 7] = centred_log(antennas_used, TYPICAL_ANTENNAS)
        out[at + 8] = centred_log(cells_used, _TYPICAL_CELLS)
        out[at + 9] = centred_log(site.surface_noise_w, input_w)
        out[at + 10] = centred_log(user.power_min_w, user.power_max_w)
        out[at + 11] = LOG_LIMIT * place / users
        out[at + 12] = forced[k]
        out[at + 13] = centred_log(row.local_loss, _TYPICAL_COST)
        out[at + 14] = centred_log(max(row.local_loss - row.saving, 0.0), _TYPICAL_COST)
        out[at + 15] = centred_log(price * upload_s, _TYPICAL_COST)
    for n in range(antennas):
        power = squared_norm(arrays.surface_to_bs[n]) * output_w / (cells * noise_w)
        out[_COUNT * users + n] = centred_log(math.sqrt(power), 1.0)


@kernel(vectorised=True)
def _write_all(batch: Arrays, orders: np.ndarray, screened: np.ndarray, out: np.ndarray) -> None:
    start = out.shape[1] - _COUNT * orders.shape[1] - batch.direct.shape[3]
    for b in range(len(out)):
        _write_one(pick(batch, b), orders[b], screened, out[b, start:])


def write_resources(batch: Arrays, orders: np.ndarray, out: np.ndarray) -> None:
    """Write the users' `COLUMNS`, and then the antennas' gains, at the end of each row of `out`."""
    _write_all(batch, orders, np.empty(orders.shape[1], SCREENED_USER), out)
