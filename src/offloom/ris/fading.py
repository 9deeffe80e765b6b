"""Rician fading between half-wavelength linear arrays."""

import math

import numpy as np

from offloom.ris.linalg import vector_kernel, vector_part

# One 64-bit word gives a complex normal: 52 bits its power, and 12 its phase from this table.
# That is far quicker than two real normals, and every moment below order 4,096 is the same.
_PHASES = np.exp(2j * np.pi * np.arange(4096) / 4096)
_ONE = int(np.float64(1.0).view(np.int64))
_ROOT_HALF = int(np.sqrt(0.5).view(np.int64))
_FRACTION = 2**52 - 1


@vector_part
def _exponential(word: int) -> float:
    """-ln u, to 1e-13, for the u in (0, 1) that a word's top 52 bits give.

    Unlike `math.log`, this vectorises; the draws are half of an environment's step.
    """
    u = np.int64((word >> 12) & _FRACTION | _ONE).view(np.float64) - (1.0 - 2.0**-53)
    bits = np.float64(u).view(np.int64) - _ROOT_HALF
    mantissa = np.int64((bits & _FRACTION) + _ROOT_HALF).view(np.float64)  # From √½ to √2.
    ratio, series = (mantissa - 1.0) / (mantissa + 1.0), 0.0
    for n in range(15, 0, -2):
        series = series * ratio * ratio + 2.0 / n
    return -math.log(2.0) * np.int32(bits >> 52) - ratio * series


@vector_part
def _steer(turn: float, bearing: float, out: np.ndarray) -> None:
    """An array's response to a plane wave. `turn` and `bearing` are draws from [0, 1)."""
    step = math.pi * math.sin(math.pi * (bearing - 0.5))
    out[0] = complex(math.cos(math.tau * turn), math.sin(math.tau * turn))
    shift, filled = complex(math.cos(step), math.sin(step)), 1
    while filled < len(out):  # Doubling, unlike a running product, does not wait on itself.
        for m in range(min(filled, len(out) - filled)):
            out[filled + m] = out[m] * shift
        shift, filled = shift * shift, 2 * filled


@vector_kernel
def _fade(
    gain: np.ndarray, rician: float, angles: np.ndarray, words: np.ndarray, phases: np.ndarray
) -> np.ndarray:
    links, rows, columns = words.shape
    out = np.empty((links, rows, 2, columns))
    across, along = np.empty(rows, np.complex128), np.empty(columns, np.complex128)
    size = np.empty(columns)
    for link in range(links):
        scattered = gain[link] / (1.0 + rician)
        _steer(0.0, angles[link, 0], across)
        _steer(angles[link, 1], angles[link, 2], along)
        for n in range(rows):
            sight = across[n] * math.sqrt(scattered * rician)
            for m in range(columns):
                size[m] = math.sqrt(scattered * _exponential(words[link, n, m]))
            for m in range(columns):
                phase = phases[np.uint64(words[link, n, m] & 4095)]
                direct = sight * along[m]
                out[link, n, 0, m] = direct.real + size[m] * phase.real
                out[link, n, 1, m] = direct.imag + size[m] * phase.imag
    return out


def draw_links(
    rng: np.random.Generator, gain: np.ndarray, rician_db: float, rows: int, columns: int
) -> np.ndarray:
    """A rows x columns link for each mean power gain, as planes stacked by scenario.

    The line of sight has rank one, a uniform phase, and angles uniform in ±90°.
    """
    angles = rng.random((gain.size, 3))
    words = rng.integers(-(2**63), 2**63, (gain.size, rows, columns))
    planes = _fade(gain.ravel(), 10 ** (rician_db / 10), angles, words, _PHASES)
    return planes.reshape(len(gain), -1, 2, columns)
