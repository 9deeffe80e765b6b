"""Who should offload: each user's saving in computing against its price in airtime."""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import Arrays
from offloom.ris.methods.planner.candidates import Candidate, OffloadSetSolver
from offloom.ris.model.compute_rates import needed_rate
from offloom.ris.model.cost import sender_draw, surface_draw, upload_time
from offloom.ris.model.knapsack import pack

# Fitted to the true change of cost when one user joins, on seeds from 10,000 up.
_FIRST_MARKUP = 1.5
"""A price over the airtime that the user's bits would take at the capacity of the link."""
_MARKUP, _LEAST_MARKUP, _MOST_MARKUP = 1.6, 0.6, 1.7
"""A newcomer's price over its share of the uploads' cost, per unit of crowding; its bounds."""


class UserPrices(NamedTuple):
    """For each user, the estimated cost of its upload, its net gain, and the edge rate it needs."""

    price: np.ndarray
    gain: np.ndarray
    """Of offloading over running locally; above all others for a user who must offload."""
    needed_hz: np.ndarray
    crowded: bool
    """Whether those who gain would overfill a pool."""


@kernel(vectorised=True, internal=True)
def _price_per_s(arrays: Arrays, output_w: float) -> float:
    site, has_cells = arrays.site, arrays.to_surface.shape[2] > 0
    return has_cells * site.surface_price * surface_draw(site, output_w)


@kernel(vectorised=True, internal=True)
def _weigh(arrays: Arrays, screened: np.ndarray, price: np.ndarray, upload_s: np.ndarray) -> tuple:
    gain, needed_hz, loads = np.empty(len(price)), np.empty(len(price)), np.zeros(2)
    priority = 1.0
    for k in range(len(price)):
        user, row = arrays.users[k], screened[k]
        gain[k] = min(row.saving - price[k], row.local_loss - row.least_edge_loss)
        gain[k] = gain[k] if row.can_offload else -1.0
        needed_hz[k] = min(needed_rate(user, upload_s[k]), user.cycles / 1e-100)
        priority += 2.0 * abs(gain[k])
    for k in range(len(price)):
        gain[k] += priority * (screened[k].must_offload and screened[k].can_offload)
        loads[arrays.users[k].task] += needed_hz[k] * (gain[k] > 0.0)
    site = arrays.site
    crowded = loads[0] > site.pool_hz[0] or loads[1] > site.pool_hz[1]
    return price, gain, needed_hz, crowded


@kernel(vectorised=True)
def _first_prices(
    arrays: Arrays, screened: np.ndarray, gains: np.ndarray, output_w: float
) -> tuple:
    site, users = arrays.site, len(screened)
    capacity = 0.0  # Of the best number of eigenmodes, with the output split evenly.
    for used in range(1, min(len(gains), (users + 1) // 2) + 1):
        nats = 0.0
        for mode in range(used):
            nats += math.log1p(gains[mode] * output_w / (used * site.noise_w))
        capacity = max(capacity, nats)
    price, upload_s = np.empty(users), np.empty(users)
    for k in range(users):
        user, upload_s[k] = arrays.users[k], screened[k].least_upload_s
        share_s = upload_time(user.data_bits, site.bandwidth_hz, capacity)
        price[k] = _FIRST_MARKUP * _price_per_s(arrays, output_w) * min(share_s, upload_s[k])
    return _weigh(arrays, screened, price, upload_s)


@kernel(vectorised=True)
def _prices_at(
    arrays: Arrays,
    screened: np.ndarray,
    offload: np.ndarray,
    radio: tuple[np.ndarray, np.ndarray, np.ndarray],
    loss: float,
    output_w: float,
) -> tuple:
    (power_w, measured_s, weights), users = radio, len(screened)
    # The cost of all uploads: whatever is lost beyond what would be if they took no time.
    airtime_s = sent_bits = 0.0
    for k in range(users):
        loss -= screened[k].local_loss - offload[k] * screened[k].saving
        airtime_s = max(airtime_s, measured_s[k])
        sent_bits += offload[k] * arrays.users[k].data_bits
    price, upload_s = np.empty(users), np.empty(users)
    for k in range(users):
        user, least_s = arrays.users[k], screened[k].least_upload_s
        if offload[k]:
            upload_s[k], share = measured_s[k], max(user.data_bits / sent_bits, weights[k])
        else:
            upload_s[k] = max(least_s, airtime_s)
            # The nearer one user's rate alone is to the sum rate, the less room for one more.
            crowding = (user.data_bits / least_s) * airtime_s / max(sent_bits, 1e-100)
            share = user.data_bits / (sent_bits + user.data_bits)
            share *= min(max(_MARKUP * crowding, _LEAST_MARKUP), _MOST_MARKUP)
        alone = _price_per_s(arrays, output_w) * max(least_s - airtime_s, 0.0)
        price[k] = max(share * max(loss, 0.0), alone)
        if arrays.to_surface.shape[2] == 0:  # No surface: a user pays to send, and to interfere.
            upload_s[k] = max(measured_s[k], least_s)
            sending_w = sender_draw(power_w[k] if offload[k] else user.power_min_w)
            price[k] = 2.0 * arrays.site.offload_price * sending_w * upload_s[k]
            price[k] += offload[k] * max(loss, 0.0) / len(arrays.surface_to_bs)
    return _weigh(arrays, screened, price, upload_s)


def first_prices(solver: OffloadSetSolver) -> UserPrices:
    """Prices from the link's capacity, before any plan exists."""
    found = _first_prices(solver.arrays, solver.screened, solver.gains, solver.output_w)
    return UserPrices(*found)


def prices_at(solver: OffloadSetSolver, best: Candidate) -> UserPrices:
    """Prices for one user joining or leaving the senders of `best`."""
    radio = best.outcome.power_w, best.outcome.upload_s, best.weights
    arrays, loss, output_w = solver.arrays, best.rank[1], solver.output_w
    return UserPrices(*_prices_at(arrays, solver.screened, best.offload, radio, loss, output_w))


def with_faster_uploads(solver: OffloadSetSolver, prices: UserPrices) -> UserPrices:
    """The prices if every upload got halfway to its fastest, and so needed less of its pool."""
    users, least_s = solver.arrays.users, solver.screened["least_upload_s"]
    least_slack_s = users["cycles"] / prices.needed_hz
    most_slack_s = np.maximum(users["deadline_s"] - least_s, least_slack_s)
    slack_s = least_slack_s + 0.5 * (most_slack_s - least_slack_s)
    return prices._replace(needed_hz=users["cycles"] / slack_s)


def best_set(solver: OffloadSetSolver, prices: UserPrices) -> np.ndarray:
    """The users of most gain that the pools hold."""
    if not prices.crowded:
        return prices.gain > 0
    pool_hz, task = solver.arrays.site.pool_hz, solver.arrays.users["task"]
    cpu, gpu = (pack(prices.gain * (task == t), prices.needed_hz, pool_hz[t]) for t in (0, 1))
    return cpu | gpu
