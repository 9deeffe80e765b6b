"""What the surface does to the users' signals: their channels, and the power that it radiates.

`theta` holds the planes of θ11, θ12 and θ22, of shape (3, 2, M). `senders` lists the offloading
users, and what belongs to them alone is in its order; all else has an entry for each user.
"""

import math

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import REFLECT, Arrays
from offloom.ris.model.linalg import row_products


@kernel(vectorised=True, internal=True)
def effective_channels(arrays: Arrays, senders: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Each sender's channel h = d + H(θ ∘ g), with the block θ of its sector."""
    g = arrays.to_surface
    radiated = np.empty((len(senders), 2, g.shape[2]))
    for a in range(len(senders)):
        k = senders[a]
        block = arrays.users[k].sector
        for m in range(g.shape[2]):
            re, im, g_re, g_im = theta[block, 0, m], theta[block, 1, m], g[k, 0, m], g[k, 1, m]
            radiated[a, 0, m], radiated[a, 1, m] = re * g_re - im * g_im, re * g_im + im * g_re
    channels = row_products(radiated, arrays.surface_to_bs)
    for a in range(len(senders)):
        for n in range(channels.shape[1]):
            k = senders[a]
            channels[a, n] += complex(arrays.direct[k, 0, n], arrays.direct[k, 1, n])
    return channels


@kernel(vectorised=True, internal=True)
def cell_gains(theta: np.ndarray) -> np.ndarray:
    """|θ|² for each block and cell."""
    gains = np.empty((3, theta.shape[2]))
    for block in range(3):
        for m in range(theta.shape[2]):
            gains[block, m] = theta[block, 0, m] ** 2 + theta[block, 1, m] ** 2
    return gains


@kernel(vectorised=True)
def amplifier_inputs(arrays: Arrays, power_w: np.ndarray) -> np.ndarray:
    """The power that enters each block of each cell. θ12 gets that of both sectors."""
    g = arrays.to_surface
    inputs_w = np.empty((3, g.shape[2]))
    for m in range(g.shape[2]):
        inputs_w[0, m] = inputs_w[2, m] = arrays.site.surface_noise_w
    for k in range(len(g)):
        if power_w[k] != 0.0:
            power, block = power_w[k], 0 if arrays.users[k].sector == REFLECT else 2
            for m in range(g.shape[2]):
                inputs_w[block, m] += power * (g[k, 0, m] ** 2 + g[k, 1, m] ** 2)
    for m in range(g.shape[2]):
        inputs_w[1, m] = inputs_w[0, m] + inputs_w[2, m]
    return inputs_w


@kernel(vectorised=True)
def amplifier_output(inputs_w: np.ndarray, theta: np.ndarray) -> float:
    """The watts that the surface radiates, P = Σ input x |θ|²."""
    total = 0.0
    for block in range(3):
        for m in range(theta.shape[2]):
            total += inputs_w[block, m] * (theta[block, 0, m] ** 2 + theta[block, 1, m] ** 2)
    return total


@kernel(vectorised=True)
def rescale(inputs_w: np.ndarray, theta: np.ndarray, output_w: float) -> float:
    """Scale `theta` in place to radiate `output_w`, or to zero if it cannot; returns the factor."""
    factor = math.sqrt(output_w / amplifier_output(inputs_w, theta))
    if not factor < math.inf:
        factor = 0.0
    for block in range(3):
        for part in range(2):
            for m in range(theta.shape[2]):
                theta[block, part, m] *= factor
    return factor


@kernel(vectorised=True, internal=True)
def is_on(theta: np.ndarray) -> bool:
    """Whether any coefficient of the surface is not zero."""
    for value in theta.flat:  # noqa: SIM110 (Numba has no generators)
        if value != 0.0:
            return True
    return False
