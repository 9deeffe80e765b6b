"""The users' features and the channels, as an observation holds them."""

import math

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import Arrays
from offloom.ris.model.linalg import squared_norm

USER_FEATURES = 7
LOG_LIMIT = 20.0
# Typical of the default scenario. Gains are over the noise, so a channel's scale does not matter.
_TYPICAL_BITS, _TYPICAL_DEADLINE_S, _TYPICAL_LOAD = 2e5, 0.4, 0.3
_TYPICAL_DIRECT_PER_W, _TYPICAL_NEAR_PER_W, _TYPICAL_ONWARD_PER_W = 3e-3, 500.0, 500.0


@kernel(vectorised=True, internal=True)
def centred_log(value: float, typical: float) -> float:
    """ln(value / typical), within `LOG_LIMIT` of zero."""
    return min(max(math.log(value / typical), -LOG_LIMIT), LOG_LIMIT)


@kernel(vectorised=True, internal=True)
def _write_features(arrays: Arrays, order: np.ndarray, out: np.ndarray) -> None:
    noise_w, (antennas, _, cells) = arrays.site.noise_w, arrays.surface_to_bs.shape
    for place in range(len(order)):
        k, at = order[place], USER_FEATURES * place
        user = arrays.users[k]
        load = user.cycles / (user.deadline_s * user.local_max_hz)
        direct = squared_norm(arrays.direct[k]) / (antennas * noise_w)
        near = squared_norm(arrays.to_surface[k]) / (cells * noise_w)
        out[at], out[at + 1] = user.task, user.sector
        out[at + 2] = centred_log(user.data_bits, _TYPICAL_BITS)
        out[at + 3] = centred_log(user.deadline_s, _TYPICAL_DEADLINE_S)
        out[at + 4] = centred_log(load, _TYPICAL_LOAD)
        out[at + 5] = centred_log(direct, _TYPICAL_DIRECT_PER_W) / 4  # It spans far more.
        out[at + 6] = centred_log(near, _TYPICAL_NEAR_PER_W)
    onward = 0.0
    for n in range(antennas):
        onward += squared_norm(arrays.surface_to_bs[n]) / (antennas * cells * noise_w)
    out[USER_FEATURES * len(order)] = centred_log(onward, _TYPICAL_ONWARD_PER_W)


@kernel(vectorised=True, internal=True)
def _write_row(planes: np.ndarray, out: np.ndarray) -> int:
    """Write a row's real parts and then its imaginary parts, at unit RMS. Returns their count."""
    size, total = planes.shape[1], squared_norm(planes)
    scale = math.sqrt(size) / math.sqrt(total) if total > 0.0 else 0.0
    for m in range(size):
        out[m], out[size + m] = scale * planes[0, m], scale * planes[1, m]
    return 2 * size


@kernel(vectorised=True, internal=True)
def pick(batch: Arrays, b: int) -> Arrays:
    """One scenario of a batch."""
    return Arrays(
        batch.users[b], batch.direct[b], batch.to_surface[b], batch.surface_to_bs[b], batch.site
    )


@kernel(vectorised=True)
def write_observations(
    batch: Arrays, orders: np.ndarray, with_channels: bool, out: np.ndarray
) -> None:
    """Write the features, and then any channels, at the start of each row of `out`."""
    for b in range(len(out)):
        arrays, order = pick(batch, b), orders[b]
        _write_features(arrays, order, out[b])
        if with_channels:
            at = USER_FEATURES * len(order) + 1
            for n in range(len(arrays.surface_to_bs)):
                at += _write_row(arrays.surface_to_bs[n], out[b, at:])
            for k in order:
                at += _write_row(arrays.to_surface[k], out[b, at:])
            for k in order:
                at += _write_row(arrays.direct[k], out[b, at:])
