"""Random numbers for searches in kernels: Marsaglia's xorshift64, with its state in an array.

A `numpy.random.Generator` takes longer to seed and pass in than a small search takes to run.
"""

import hashlib

import numpy as np

from offloom.core.jit.kernel import kernel


def new_rng(seed: int) -> np.ndarray:
    """The state of a generator, for `uniform` and `below`."""
    digest = hashlib.blake2b(seed.to_bytes(8, "little"), digest_size=8).digest()
    return np.array([int.from_bytes(digest, "little") | 1], np.uint64)


@kernel
def uniform(rng: np.ndarray) -> float:
    """A draw from [0, 1)."""
    state = rng[0]
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    state ^= state << np.uint64(17)
    rng[0] = state
    return np.int64(state >> np.uint64(11)) * 2.0**-53


@kernel
def below(rng: np.ndarray, count: int) -> int:
    """A draw from 0 to `count` - 1."""
    return int(uniform(rng) * count)
