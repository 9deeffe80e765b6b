"""An instance as kernels see it.

A complex matrix is stored as planes, of shape (rows, 2, columns): each row's real parts, then its
imaginary parts. Loops over the cells then compile to vector instructions.
"""

from typing import Any, NamedTuple

import numpy as np

from offloom.core.jit.records import record

SECTORS = ("reflect", "transmit")
TASKS = ("cpu", "gpu")
REFLECT = 0
TOLERANCE = 1e-6
"""The relative slack on every limit and deadline."""


_KINDS = record(ints="sector task").descr
_TASK = record("data_bits cycles deadline_s").descr
_DEVICE = record("local_max_hz power_min_w power_max_w kappa local_energy_max_j").descr
USER = np.dtype((np.record, np.dtype(_KINDS + _TASK + _DEVICE, align=True)), align=True)
"""A user's row. Checkpoints hold the fields in this order, with the integers first."""


class Site(NamedTuple):
    """What all users share. A price is an energy's weight over its reference, per joule."""

    bandwidth_hz: float
    noise_w: float
    surface_noise_w: float
    surface_power_max_w: float
    static_power_w: float
    efficiency: float
    pool_hz: tuple[float, float]
    edge_kappa: float
    local_price: float
    offload_price: float
    surface_price: float
    latency_weight: float
    hard_deadlines: bool


class Arrays(NamedTuple):
    """K users, N antennas and M cells. In a batch, every array has one more axis in front."""

    users: np.ndarray
    """(K,) records of type `USER`; `sector` indexes `SECTORS`, and `task` indexes `TASKS`."""
    direct: np.ndarray
    """(K, 2, N): d, from each user to the station."""
    to_surface: np.ndarray
    """(K, 2, M): g, from each user to the surface."""
    surface_to_bs: np.ndarray
    """(N, 2, M): H, from the surface to the station."""
    site: Site

    @property
    def sizes(self) -> tuple[int, int, int]:
        """Users, antennas and cells."""
        return self.users.shape[-1], self.direct.shape[-1], self.to_surface.shape[-1]

    def channels(self) -> tuple[np.ndarray, ...]:
        """d (K, N), g (K, M) and H (N, M) as complex arrays."""
        return tuple(map(from_planes, (self.direct, self.to_surface, self.surface_to_bs)))

    def without_surface(self) -> "Arrays":
        """The same users with no cells, so that a search spends nothing on them."""
        near, onward = self.to_surface[..., :0], self.surface_to_bs[..., :0]
        return self._replace(to_surface=near, surface_to_bs=onward)

    def pick(self, index: Any) -> "Arrays":
        """Index every array at once: a number takes from a batch, and None makes a batch of one."""
        users, direct, near, onward = (array[index] for array in self[:4])
        return Arrays(users, direct, near, onward, self.site)


def to_planes(values: np.ndarray) -> np.ndarray:
    """A complex array as planes: (..., n) becomes (..., 2, n)."""
    planes = np.empty((*values.shape[:-1], 2, values.shape[-1]))
    planes[..., 0, :], planes[..., 1, :] = values.real, values.imag
    return planes


def from_planes(planes: np.ndarray) -> np.ndarray:
    """The complex array that planes hold."""
    return planes[..., 0, :] + 1j * planes[..., 1, :]


def surface_off(cells: int) -> np.ndarray:
    """The planes of θ11, θ12 and θ22, all zero. A user's sector indexes its own block."""
    return np.zeros((3, 2, cells))
