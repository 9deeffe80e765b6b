"""An observation as the real matrices that the equivariant networks take. Nothing here is learned.

ONNX has no complex numbers. So a complex row is its real parts and then its imaginary parts, and
each user has two rows: its own, and the same times i. Real products then do the work of complex
ones. The station's signals pass a filter that evens out the modes of H, which MMSE ignores.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from offloom.core.errors import InputError
from offloom.core.jit.kernel import kernel
from offloom.ris.interfaces.observations import USER_FEATURES
from offloom.ris.interfaces.resources import COLUMNS, TYPICAL_ANTENNAS
from offloom.ris.model.linalg import solve_hermitian, weighted_gram

FEATURES = COLUMNS[: COLUMNS.index("surface_noise")]
RADIO_FEATURES = FEATURES[FEATURES.index("sector") :]
"""An upload's price rests on these alone. The others would mix it up with the saving."""
USER_PARTS = {
    "features": len(FEATURES),
    "radio_features": len(RADIO_FEATURES),
    "worth": 1,  # Far from zero where the choice is forced.
    "bits": 1,
    "antennas": 1,
    "least_power": 1,
    "block": 2,  # 1 for the block that carries the user's signal, θ11 or θ12.
    "enters": 2,  # 1 for each block that the signal loads.
    "beam_block": 2,  # `block` over the user's gain to the surface.
}
"""The widths of the parts of a row of `RealForm.users`."""

_COUNT, _WIDTH = len(COLUMNS), sum(USER_PARTS.values())
_FEATURES, _RADIO = len(FEATURES), len(RADIO_FEATURES)
_WORTH, _URGENCY, _SECTOR, _BITS, _NEAR, _DIRECT, _, _ANTENNAS, _ = range(_FEATURES)
_NOISE, _LEAST_POWER, _PLACE, _FORCED, _COSTS = range(_FEATURES, _FEATURES + 5)
_FEATURE_LIMIT, _FORCE = 4.0, 20.0
_GOLDEN_ANGLE = 2.39996


class RealForm(NamedTuple):
    """Matrices for K users, N antennas and M cells, after any batch axis."""

    users: Any
    """(2K, parts): see `USER_PARTS`."""
    costs: Any
    """(K, 4), for the critics: the local, edge and upload costs, and the upload's urgency."""
    earlier: Any
    """(2K, 2K): a half where the column's user comes before the row's."""
    swap: Any
    """(2K, 2K): with `times_i`, it gives each row its share of the other row of its user."""
    near: Any
    """(2K, 2M): Re g in a user's first row and -Im g in its second, each twice over."""
    half_direct: Any
    """(2K, 2N): d / 2."""
    sight: Any
    """(2K, 2N): the strongest mode of H, at another phase for each user."""
    phases: Any
    """(2K, 2N): with `turns`, cos(x turns + phases) is the wave of x turns an antenna."""
    turns: Any
    """(1, 2N)."""
    link: Any
    """(2N, 2M): H."""
    filter: Any
    """(2N, 2N): the filter, with zeros for an antenna that H does not reach."""
    noise: Any
    """(2N, 2N): the covariance of the station's noise."""
    times_i: Any
    """(2N, 2N): it multiplies a row by i."""
    idle: Any
    """(2, 1): the noise that enters θ11 and θ12."""


@kernel(vectorised=True, internal=True)
def _write_user(row: np.ndarray, out: np.ndarray) -> None:
    for at in range(_FEATURES):
        out[at] = min(max(row[at], -_FEATURE_LIMIT), _FEATURE_LIMIT)
    for at in range(_RADIO):
        out[_FEATURES + at] = out[_FEATURES - _RADIO + at]
    at, behind, gain = _FEATURES + _RADIO, row[_SECTOR], math.exp(row[_NEAR])
    out[at], out[at + 1] = out[_WORTH] + _FORCE * row[_FORCED], row[_BITS]
    out[at + 2] = TYPICAL_ANTENNAS * math.exp(row[_ANTENNAS])
    out[at + 3] = math.exp(row[_LEAST_POWER])
    out[at + 4], out[at + 5], out[at + 6], out[at + 7] = 1 - behind, behind, 1 - behind, 1
    out[at + 8], out[at + 9] = (1 - behind) / gain, behind / gain


@kernel(vectorised=True, internal=True)
def _write_pair(value: complex, out: np.ndarray, first: int, second: int, n: int) -> None:
    """Write entry `n` of the row `first`, and i times it in the row `second`."""
    size = out.shape[1] // 2
    out[first, n], out[first, size + n] = value.real, value.imag
    out[second, n], out[second, size + n] = -value.imag, value.real


@kernel(vectorised=True, internal=True)
def _filter_and_sight(link: np.ndarray, antennas: float) -> tuple[np.ndarray, np.ndarray]:
    """Tᵀ for T = (G + I)⁻¹, where G is H Hᴴ with a mean eigenvalue of 1; and G²1 at unit norm."""
    size, trace = len(link), 1e-300
    gram, identity = (
        weighted_gram(link, np.ones(link.shape[2])),
        np.zeros((size, size), np.complex128),
    )
    sight, last = np.ones(size, np.complex128), np.empty(size, np.complex128)
    for n in range(size):
        trace += gram[n, n].real
    for _ in range(2):
        total = 1e-300
        for n in range(size):
            last[n], sight[n] = sight[n], 0.0
        for n in range(size):
            for j in range(size):
                sight[n] += gram[n, j] * (last[j] * (1.0 / trace))
            total += sight[n].real ** 2 + sight[n].imag ** 2
        for n in range(size):
            sight[n] *= 1.0 / math.sqrt(total)
    for n in range(size):
        for j in range(size):
            gram[n, j] *= antennas / trace
        gram[n, n] += 1.0
        identity[n, n] = 1.0
    return solve_hermitian(gram, identity, 1.0), sight


@kernel(vectorised=True, internal=True)
def _write_station(link: np.ndarray, filtered: np.ndarray, b: int, out: RealForm) -> None:
    antennas, _, cells = link.shape
    for n in range(antennas):
        upper, lower, reached = out.link[b, n], out.link[b, antennas + n], 0.0
        for m in range(cells):
            reached += link[n, 0, m] ** 2 + link[n, 1, m] ** 2
        for j in range(antennas):
            entry, square = filtered[j, n], 0j
            for m in range(cells):
                upper[m] += entry.real * link[j, 0, m] - entry.imag * link[j, 1, m]
                lower[m] += entry.real * link[j, 1, m] + entry.imag * link[j, 0, m]
            for i in range(antennas):
                square += filtered[n, i] * filtered[i, j]
            _write_pair(filtered[n, j] * (reached > 0.0), out.filter[b], n, antennas + n, j)
            _write_pair(square, out.noise[b], n, antennas + n, j)
        for m in range(cells):
            upper[cells + m], lower[cells + m] = -lower[m], upper[m]
        _write_pair(1j, out.times_i[b], n, antennas + n, n)
        out.turns[b, 0, n] = out.turns[b, 0, antennas + n] = math.tau * n


@kernel(vectorised=True, internal=True)
def _write_one(seen: np.ndarray, b: int, out: RealForm) -> None:
    users, antennas, cells = len(out.costs[b]), len(out.link[b]) // 2, out.link.shape[2] // 2
    link_at = USER_FEATURES * users + 1
    near_at = link_at + 2 * antennas * cells
    direct_at = near_at + 2 * users * cells
    users_at = direct_at + 2 * users * antennas
    link = np.empty((antennas, 2, cells))
    for n in range(antennas):
        gain = math.exp(seen[users_at + _COUNT * users + n])
        for part in range(2):
            values = seen[link_at + (2 * n + part) * cells :]
            for m in range(cells):
                link[n, part, m] = gain * values[m]
    used = TYPICAL_ANTENNAS * math.exp(seen[users_at + _ANTENNAS])
    filtered, sight = _filter_and_sight(link, used)
    _write_station(link, filtered, b, out)
    out.idle[b, 0, 0] = math.exp(seen[users_at + _NOISE])
    out.idle[b, 1, 0] = 2 * out.idle[b, 0, 0]
    for k in range(users):
        row, direct = seen[users_at + _COUNT * k :], seen[direct_at + 2 * antennas * k :]
        for at in range(4):
            out.costs[b, k, at] = math.exp(row[_COSTS + at if at < 3 else _URGENCY])
        rank = 0
        for j in range(2 * users):
            before = seen[users_at + _COUNT * (j // 2) + _PLACE] < row[_PLACE]
            out.earlier[b, 2 * k, j] = out.earlier[b, 2 * k + 1, j] = 0.5 * before
            rank += before
        out.swap[b, 2 * k, 2 * k + 1], out.swap[b, 2 * k + 1, 2 * k] = -1, 1
        for part in range(2):
            _write_user(row, out.users[b, 2 * k + part])
            gain, near = (1 - 2 * part) * math.exp(row[_NEAR]), out.near[b, 2 * k + part]
            values = seen[near_at + (2 * k + part) * cells :]
            for m in range(cells):
                near[m] = near[cells + m] = gain * values[m]
        angle, gain = _GOLDEN_ANGLE * rank / 2, math.exp(row[_DIRECT]) / 2
        turn = complex(math.cos(angle), math.sin(angle))
        for n in range(antennas):
            entry = 0j
            for j in range(antennas):
                entry += complex(direct[j], direct[antennas + j]) * filtered[j, n]
            _write_pair(gain * entry, out.half_direct[b], 2 * k, 2 * k + 1, n)
            _write_pair(turn * sight[n], out.sight[b], 2 * k, 2 * k + 1, n)
            out.phases[b, 2 * k, antennas + n] = -math.pi / 2
            out.phases[b, 2 * k + 1, n] = math.pi / 2


@kernel(vectorised=True)
def _real_form(observations: np.ndarray, users: int, antennas: int, cells: int) -> tuple:
    count, rows, size, single = len(observations), 2 * users, 2 * antennas, np.float32
    out = RealForm(
        np.zeros((count, rows, _WIDTH), single),
        np.zeros((count, users, 4), single),
        np.zeros((count, rows, rows), single),
        np.zeros((count, rows, rows), single),
        np.zeros((count, rows, 2 * cells), single),
        np.zeros((count, rows, size), single),
        np.zeros((count, rows, size), single),
        np.zeros((count, rows, size), single),
        np.zeros((count, 1, size), single),
        np.zeros((count, size, 2 * cells), single),
        np.zeros((count, size, size), single),
        np.zeros((count, size, size), single),
        np.zeros((count, size, size), single),
        np.zeros((count, 2, 1), single),
    )
    for b in range(count):
        _write_one(observations[b], b, out)
    return out[:]  # A named tuple is slow to hand back.


def real_form(observations: np.ndarray, sizes: tuple[int, int, int]) -> RealForm:
    """The matrices of a batch of `paper` observations with `resources`, at these `sizes`."""
    users, antennas, cells = sizes
    size = (
        (USER_FEATURES + _COUNT + 2 * (antennas + cells)) * users + (2 * cells + 1) * antennas + 1
    )
    if observations.shape[1:] != (size,):  # The kernel would read past them.
        raise InputError(f"observation: has shape {observations.shape[1:]}; give {size} values")
    return RealForm._make(_real_form(observations, *sizes))


def policy_inputs(observation: np.ndarray, sizes: tuple[int, int, int]) -> dict[str, np.ndarray]:
    """The inputs of an exported policy, by name, for one observation."""
    matrices = zip(RealForm._fields, _real_form(observation[None], *sizes), strict=True)
    return {name: batch[0] for name, batch in matrices if name != "costs"}
