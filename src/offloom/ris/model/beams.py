"""Patterns for the surface: matched beams and random phases, and the output to scale them to."""

import math

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.ris.arrays import Arrays, Site
from offloom.ris.model.cost import surface_draw
from offloom.ris.model.linalg import matched_beam, squared_norm, weighted_gram

_LEAST_SNR = 4.0


@kernel(vectorised=True)
def _grams(links: np.ndarray) -> np.ndarray:
    antennas, ones = links.shape[1], np.zeros(links.shape[3])
    for m in range(len(ones)):
        ones[m] = 1.0
    grams = np.empty((len(links), antennas, antennas), np.complex128)
    for b in range(len(links)):
        gram = weighted_gram(links[b], ones)
        for i in range(antennas):
            for j in range(antennas):
                grams[b, i, j] = gram[i, j]
    return grams


def eigenmodes(links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of H Hᴴ, largest first, and its eigenvectors as rows, for a batch of H."""
    values, vectors = np.linalg.eigh(_grams(links))
    return np.maximum(values[:, ::-1], 0.0), vectors[:, :, ::-1].swapaxes(1, 2).copy()


def modes_of(arrays: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of one instance's H Hᴴ, as `eigenmodes` gives them."""
    values, vectors = eigenmodes(arrays.surface_to_bs[None])
    return values[0], vectors[0]


@kernel(vectorised=True, internal=True)
def add_beam(
    arrays: Arrays, user: int, direction: np.ndarray, weight: float, theta: np.ndarray
) -> None:
    """Add the user's unit-norm beam towards `direction`, weighted, to its sector's block."""
    beam = np.empty((2, theta.shape[2]))
    matched_beam(arrays.surface_to_bs, direction, arrays.to_surface[user], beam)
    scale, block = weight / math.sqrt(squared_norm(beam)), arrays.users[user].sector
    if scale < math.inf:
        for part in range(2):
            for m in range(theta.shape[2]):
                theta[block, part, m] += scale * beam[part, m]


@kernel(vectorised=True)
def efficient_output(site: Site, strongest: float) -> float:
    """The output at which the surface spends least on a bit, to within a factor of 2.

    A budget is only a cap: far above the static power, each doubling of the output doubles the
    draw and adds one bit to the rate.
    """
    output_w, snr = site.surface_power_max_w, strongest * site.surface_power_max_w / site.noise_w
    while site.surface_price and snr > _LEAST_SNR:
        now = surface_draw(site, output_w) / math.log1p(snr)
        if surface_draw(site, output_w / 2) / math.log1p(snr / 2) >= now:
            break
        output_w, snr = output_w / 2, snr / 2
    return output_w


def random_patterns(rng: np.random.Generator, count: int, cells: int) -> np.ndarray:
    """Uniform phases, and one amplitude for θ11 and θ12."""
    phase = rng.uniform(0, math.tau, (count, 2, cells))
    theta = np.zeros((count, 3, 2, cells))
    theta[:, :2, 0], theta[:, :2, 1] = np.cos(phase), np.sin(phase)
    return theta
