"""Who should offload: each user's saving in computing against its price in airtime."""

from typing import NamedTuple

import numpy as np

from offloom.ris.knapsack import pack
from offloom.ris.trials import Bench, Trial

_PRICE_OF_SHARE = 0.85
"""A user's price over its share of the bits times the cost of all uploads."""
_FIRST_PRICE = 1.2
"""Likewise before any descent, when the cost comes from the optimistic capacity of the link."""


class Quote(NamedTuple):
    price: np.ndarray
    gain: np.ndarray
    """Of offloading over running locally; huge for a user who must offload."""
    needed_hz: np.ndarray


def first_quote(bench: Bench) -> Quote:
    site, least_s = bench.arrays.site, bench.prospects["least_upload_s"]
    snr = bench.gains[: (bench.users + 1) // 2] * (site.surface_power_max_w / site.noise_w)
    if not snr[0] > 0:
        return _quote(bench, np.zeros(bench.users), least_s)
    # The capacity of the best number of eigenmodes, with the budget split evenly between them.
    modes = np.arange(1, len(snr) + 1)[:, None]
    bits_per_hz = (np.log1p(snr / modes) * (modes >= modes.T)).sum(axis=1).max() / np.log(2)
    share_s = bench.bits * (_FIRST_PRICE / (site.bandwidth_hz * bits_per_hz))
    return _quote(bench, _price_per_s(bench) * share_s, least_s)


def quote(bench: Bench, trial: Trial) -> Quote:
    """Prices at the margin of a trial."""
    outcome, prospects, offload = trial.outcome, bench.prospects, trial.offload
    airtime_s, sent_bits = outcome.upload_s.max(), bench.bits @ offload
    # Whatever the trial loses beyond what it would if uploads took no time.
    unavoidable = prospects["local_loss"].sum() - prospects["saving"] @ offload
    upload_loss = max(trial.rank[1] - unavoidable, 0.0)
    share = bench.bits / (sent_bits + bench.bits * ~offload)
    share = np.maximum(share, trial.urgency * offload)
    least_s = prospects["least_upload_s"]
    alone = _price_per_s(bench) * np.maximum(least_s - airtime_s, 0.0)
    price = np.maximum(_PRICE_OF_SHARE * upload_loss * share, alone)
    expected_s = np.maximum(least_s, airtime_s) if bench.cells else least_s
    return _quote(bench, price, np.where(offload, outcome.upload_s, expected_s))


def best_set(bench: Bench, quoted: Quote) -> np.ndarray:
    """The users of most gain that the pools hold."""
    site, task = bench.arrays.site, bench.arrays.users["task"]
    wanted = quoted.gain > 0
    if not site.hard_deadlines or fits(bench, quoted, wanted):
        return wanted
    cpu, gpu = (pack(quoted.gain * (task == t), quoted.needed_hz, site.pool_hz[t]) for t in (0, 1))
    return cpu | gpu


def fits(bench: Bench, quoted: Quote, offload: np.ndarray) -> bool:
    cpu_hz, gpu_hz = np.bincount(bench.arrays.users["task"], quoted.needed_hz * offload, 2).tolist()
    return cpu_hz <= bench.arrays.site.pool_hz[0] and gpu_hz <= bench.arrays.site.pool_hz[1]


def _price_per_s(bench: Bench) -> float:
    site = bench.arrays.site
    draw_w = site.static_power_w + site.surface_power_max_w / site.efficiency
    return site.surface_price * draw_w if bench.cells else 0.0


def _quote(bench: Bench, price: np.ndarray, upload_s: np.ndarray) -> Quote:
    prospects, users = bench.prospects, bench.arrays.users
    can, must = prospects["can_offload"], prospects["must_offload"]
    gain = np.minimum(
        prospects["saving"] - price, prospects["local_loss"] - prospects["least_edge_loss"]
    )
    gain = np.where(can, gain, -1.0)
    gain += (must & can) * (2 * np.abs(gain).sum() + 1)
    needed_hz = users["cycles"] / np.maximum(users["deadline_s"] - upload_s, 1e-100)
    return Quote(price, gain, needed_hz)
