"""A lower bound on the cost of any feasible plan, over all offload sets."""

import numpy as np

from offloom.core.errors import InputError
from offloom.ris.arrays import TOLERANCE, Arrays
from offloom.ris.model.beams import modes_of
from offloom.ris.model.cost import largest_error, surface_draw
from offloom.ris.model.screening import all_sets, least_rates, screen

MAX_USERS = 14
_BISECTIONS = 40
_DIRECT_SHARES = (1e-4, 1e-2, 1.0, 1e2, 1e4)


def require_few_users(arrays: Arrays) -> None:
    """Refuse an instance whose offload sets are too many to list."""
    if (count := len(arrays.users)) > MAX_USERS:
        raise InputError(
            f"users: the reference and the bound try every offload set, for at most {MAX_USERS} "
            f"users, and there are {count}; use the planner"
        )


def set_bounds(arrays: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offload sets whose senders might all be on time, with their late users and least loss."""
    users, site = arrays.users, arrays.site
    count, _, cells = arrays.sizes
    require_few_users(arrays)
    screened = screen(arrays, modes_of(arrays)[0][0] if cells else 0.0)
    can, least_s = screened["can_offload"], screened["least_upload_s"]
    sets = all_sets(count)
    sets = sets[~(sets & ~can).any(axis=1)]
    if site.hard_deadlines:
        needed_hz = least_rates(arrays, screened)
        for task, pool_hz in enumerate(site.pool_hz):
            sets = sets[sets @ (needed_hz * (users["task"] == task)) <= pool_hz * (1 + TOLERANCE)]
    loss = np.where(sets, screened["least_edge_loss"], screened["local_loss"]).sum(axis=1)
    if cells:
        airtime_s = _least_airtime(arrays, sets, (sets * least_s).max(axis=1))
        loss += site.surface_price * surface_draw(site, 0.0) * airtime_s
    return sets, (~sets & screened["must_offload"]).sum(axis=1), loss


def _least_airtime(arrays: Arrays, sets: np.ndarray, low: np.ndarray) -> np.ndarray:
    """To finish in t, a sender's MMSE must be under 2^(-D / (B t)), and their sum has a floor."""
    floor = _least_errors(arrays)[sets.sum(axis=1)]
    data_bits, bandwidth_hz = arrays.users["data_bits"], arrays.site.bandwidth_hz
    low = np.maximum(low, 1e-200)
    high = low * 1e6
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low) * np.sqrt(high)
        errors = largest_error(data_bits, bandwidth_hz, np.maximum(middle, 1e-200)[:, None])
        too_short = (sets * errors).sum(axis=1) < floor
        low, high = np.where(too_short, middle, low), np.where(too_short, high, middle)
    return low


def _least_errors(arrays: Arrays) -> np.ndarray:
    """The least sum of MMSEs for each number of senders, with the surface as a free precoder.

    The direct paths are extra columns of the channel. Any split of power between them and the
    surface gives a bound, so several are tried.
    """
    site, (direct, _, link) = arrays.site, arrays.channels()
    direct = direct * np.sqrt(arrays.users["power_max_w"])[:, None]
    through_surface = site.surface_power_max_w * link @ link.conj().T
    directly = len(direct) * direct.T @ direct.conj()
    least = np.zeros(len(direct) + 1)
    for share in _DIRECT_SHARES:
        gram = (1 + share) * (through_surface + directly / share) / site.noise_w
        snr = np.linalg.eigvalsh(gram)[::-1]
        for senders in range(1, len(least)):
            least[senders] = max(least[senders], _water_fill(snr[:senders], senders))
    return least


def _water_fill(snr: np.ndarray, streams: int) -> float:
    """The least of Σ 1 / (1 + x snr) over Σ x = 1. A stream with no mode has an error of 1."""
    snr = snr[snr > 1e-12]
    for used in range(len(snr), 0, -1):
        roots = snr[:used] ** -0.5
        level = (1 + (roots**2).sum()) / roots.sum()
        if level >= roots[-1]:
            return roots.sum() / level + streams - used
    return streams
