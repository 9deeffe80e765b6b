"""Where nodes will be: a Kalman filter on their readings, then straight ahead (Eq. 5-7)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from offloom.core.jit.kernel import kernel

if TYPE_CHECKING:
    from offloom.workflow.schema import Node, Track, WorkflowInstance

# The deviation of a velocity that no sensor reports, before any reading: road traffic's.
_UNKNOWN_SPEED_MPS = 30.0


def kalman_filter(
    time_s: ArrayLike,
    position_m: ArrayLike,
    velocity_mps: ArrayLike | None = None,
    acceleration_mps2: ArrayLike | None = None,
    position_noise_m: float = 2.0,
    velocity_noise_mps: float = 0.5,
    acceleration_noise_mps2: float = 0.2,
) -> tuple[np.ndarray, np.ndarray]:
    """The estimated position and velocity after each reading, shaped like the readings.

    Readings are [times, ...]. Axes are independent, so tracks on one clock may be filtered at once.
    """
    shape = np.shape(position_m)
    position, velocity, acceleration = (
        np.array(np.zeros(shape) if given is None else given, float, order="C").reshape(
            shape[0], -1
        )
        for given in (position_m, velocity_mps, acceleration_mps2)
    )
    _filter(
        np.array(time_s, float).reshape(shape[0]),
        position,
        velocity.reshape(position.shape),
        acceleration.reshape(position.shape),
        float(position_noise_m) ** 2,
        np.inf if velocity_mps is None else float(velocity_noise_mps) ** 2,
        float(acceleration_noise_mps2) ** 2,
    )
    return position.reshape(shape), velocity.reshape(shape)


def filter_track(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """The estimated position and velocity after each reading of a node's track."""
    return kalman_filter(**{field: value for field, value in track if field != "extra"})


def state_now(node: Node) -> tuple[np.ndarray, np.ndarray]:
    """A node's position and velocity at time 0; zeros if it has no position."""
    if node.track is None:
        return np.array(node.position_m or (0.0, 0.0)), np.array(node.velocity_mps or (0.0, 0.0))
    position_m, velocity_mps = filter_track(node.track)
    return position_m[-1], velocity_mps[-1]


def extrapolate_m(
    position_m: np.ndarray, velocity_mps: np.ndarray, horizon_s: float, samples: int
) -> np.ndarray:
    """Positions [..., samples, 2] at the sample times, from states [..., 2]."""
    time_s = np.arange(1, samples + 1)[:, None] * (horizon_s / samples)
    return position_m[..., None, :] + time_s * velocity_mps[..., None, :]


def states_now(instance: WorkflowInstance) -> np.ndarray:
    """[node, 2, 2]: each one's position and velocity."""
    return np.array([state_now(node) for node in instance.nodes])


def forecast_m(instance: WorkflowInstance, with_now: bool = False) -> np.ndarray:
    """Every node's positions [nodes, samples, 2] at the sample times; zeros without a position."""
    now_m, velocity_mps = states_now(instance).transpose(1, 0, 2)
    path_m = extrapolate_m(now_m, velocity_mps, instance.horizon_s, instance.radio.samples)
    return np.concatenate([now_m[:, None], path_m], axis=1) if with_now else path_m


@kernel(allocates=False)
def _filter(
    time_s: np.ndarray,
    position: np.ndarray,
    velocity: np.ndarray,
    acceleration: np.ndarray,
    position_variance: float,
    velocity_variance: float,
    acceleration_variance: float,
) -> None:
    """Overwrite readings with estimates. All axes share the covariance [[pp, pv], [pv, vv]].

    The sensors' errors are independent, so updating on one after the other is the joint update.
    """
    pp, pv = position_variance, 0.0
    vv = velocity_variance if velocity_variance < np.inf else _UNKNOWN_SPEED_MPS**2
    for k in range(1, len(time_s)):
        dt = time_s[k] - time_s[k - 1]
        half = dt * dt / 2
        pp += 2 * dt * pv + dt * dt * vv + half * half * acceleration_variance
        pv += dt * vv + half * dt * acceleration_variance
        vv += dt * dt * acceleration_variance

        spread = pp + position_variance
        p_from_p, v_from_p = (pp / spread, pv / spread) if spread > 0 else (1.0, 1 / dt)
        pp, pv, vv = pp - p_from_p * pp, pv - p_from_p * pv, max(vv - v_from_p * pv, 0.0)
        spread = vv + velocity_variance
        p_from_v, v_from_v = (pv / spread, vv / spread) if spread > 0 else (0.0, 1.0)
        pp, pv, vv = max(pp - p_from_v * pv, 0.0), pv - v_from_v * pv, vv - v_from_v * vv

        for axis in range(position.shape[1]):
            p = position[k - 1, axis] + dt * velocity[k - 1, axis] + half * acceleration[k, axis]
            v = velocity[k - 1, axis] + dt * acceleration[k, axis]
            surprise = position[k, axis] - p
            p, v = p + p_from_p * surprise, v + v_from_p * surprise
            surprise = velocity[k, axis] - v
            position[k, axis], velocity[k, axis] = p + p_from_v * surprise, v + v_from_v * surprise
