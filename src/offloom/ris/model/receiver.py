"""The station's MMSE receiver, which gives each sender its signal quality."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import Arrays
from offloom.ris.model import linalg
from offloom.ris.model.channels import cell_gains, effective_channels

_LEAST_ERROR = 1e-15


@kernel(vectorised=True, internal=True)
def list_senders(offload: np.ndarray) -> np.ndarray:
    """The indices of the users who offload."""
    senders = np.empty(len(offload), np.int64)
    count = 0
    for k in range(len(offload)):
        senders[count] = k
        count += offload[k]
    return senders[:count]


@kernel(vectorised=True)
def receive(
    arrays: Arrays, senders: np.ndarray, power_w: np.ndarray, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sender's channel h, MMSE combiner R⁻¹h and q = p hᴴR⁻¹h = SINR / (1 + SINR).

    R = noise I + surface noise H diag(|θ11|² + |θ12|²) Hᴴ + Σ p h hᴴ.
    """
    channels = effective_channels(arrays, senders, theta)
    gains = cell_gains(theta)
    radiated_noise_w = np.empty(theta.shape[2])
    for m in range(theta.shape[2]):
        radiated_noise_w[m] = arrays.site.surface_noise_w * (gains[0, m] + gains[1, m])
    covariance = linalg.weighted_gram(arrays.surface_to_bs, radiated_noise_w)
    for n in range(len(covariance)):
        covariance[n, n] += arrays.site.noise_w
    q = np.empty(len(senders))
    for a in range(len(senders)):
        q[a] = power_w[senders[a]]
    linalg.add_outer_products(covariance, channels, q)
    combiners = linalg.solve_hermitian(covariance, channels, arrays.site.noise_w)
    for a in range(len(senders)):
        q[a] = min(max(q[a] * linalg.real_product(channels, combiners, a), 0.0), 1.0 - _LEAST_ERROR)
    return channels, combiners, q
