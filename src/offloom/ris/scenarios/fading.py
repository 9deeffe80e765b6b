"""Rician fading between half-wavelength linear arrays."""

import math

import numpy as np

from offloom.core.jit.kernel import kernel

# One 64-bit word gives a complex normal: 31 bits its power, and 12 its phase from this table.
# That is far quicker than two real normals, and exact in every moment below order 4,096.
_PHASES = np.exp(2j * np.pi * np.arange(4096) / 4096)
_ROOT_HALF = int(np.float32(0.5**0.5).view(np.int32))
_FRACTION = 2**23 - 1


@kernel(vectorised=True, internal=True)
def _exponential(draw: np.int32) -> np.float32:
    """-ln u in single precision, for the u in (0, 1] that a draw of 31 bits gives.

    Unlike `math.log`, this vectorises, and the draws are a third of an environment's step.
    """
    single, one = np.float32, np.float32(1.0)
    u = (single(draw) + single(0.5)) * single(2.0**-31)
    bits = np.int32(single(u).view(np.int32) - _ROOT_HALF)
    mantissa = np.int32((bits & _FRACTION) + _ROOT_HALF).view(np.float32)  # From √½ to √2.
    ratio, series = (mantissa - one) / (mantissa + one), single(0.0)
    for n in range(9, 0, -2):  # ln mantissa = 2 atanh ratio.
        series = series * ratio * ratio + single(2.0 / n)
    return single(-math.log(2.0)) * single(np.int32(bits >> 23)) - ratio * series


@kernel(vectorised=True, internal=True)
def _steer(turn: float, bearing: float, out: np.ndarray) -> None:
    """An array's response to a plane wave. `turn` and `bearing` are draws from [0, 1)."""
    step = math.pi * math.sin(math.pi * (bearing - 0.5))
    out[0] = complex(math.cos(math.tau * turn), math.sin(math.tau * turn))
    shift, filled = complex(math.cos(step), math.sin(step)), 1
    while filled < len(out):  # Doubling, unlike a running product, does not wait on itself.
        for m in range(min(filled, len(out) - filled)):
            out[filled + m] = out[m] * shift
        shift, filled = shift * shift, 2 * filled


@kernel(vectorised=True, internal=True)
def _word(key: np.uint64, count: int) -> np.uint64:
    """The output of SplitMix64 after `count` steps from `key`. No word waits on another."""
    word = key + np.uint64(count) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel(vectorised=True)
def _fade(
    gain: np.ndarray,
    rician: float,
    angles: np.ndarray,
    keys: np.ndarray,
    phases: np.ndarray,
    out: np.ndarray,
) -> None:
    links, rows, _, columns = out.shape
    across, along = np.empty(rows, np.complex128), np.empty(columns, np.complex128)
    powers, turns = np.empty(columns, np.int32), np.empty(columns, np.uint32)
    size = np.empty(columns, np.float32)
    for link in range(links):
        spread, key = math.sqrt(gain[link] / (1.0 + rician)), keys[link]
        across[0] = 1.0
        if rows > 1:
            _steer(0.0, angles[link, 0], across)
        _steer(angles[link, 1], angles[link, 2], along)
        for n in range(rows):
            sight = across[n] * (spread * math.sqrt(rician))
            for m in range(columns):
                word = _word(key, n * columns + m + 1)
                powers[m], turns[m] = word >> np.uint64(33), word & np.uint64(4095)
            for m in range(columns):
                size[m] = math.sqrt(_exponential(powers[m]))
            for m in range(columns):
                phase, direct = phases[turns[m]], sight * along[m]
                out[link, n, 0, m] = direct.real + spread * size[m] * phase.real
                out[link, n, 1, m] = direct.imag + spread * size[m] * phase.imag


def draw_links(
    rng: np.random.Generator, gain: np.ndarray, rician_db: float, rows: int, columns: int
) -> np.ndarray:
    """A rows x columns link for each mean power gain, as planes stacked by scenario.

    The line of sight has rank one, a uniform phase, and angles uniform in ±90°.
    """
    angles = rng.random((gain.size, 3))
    keys = rng.bit_generator.random_raw(gain.size)
    planes = np.empty((gain.size, rows, 2, columns))
    _fade(gain.ravel(), 10 ** (rician_db / 10), angles, keys, _PHASES, planes)
    return planes.reshape(len(gain), -1, 2, columns)
