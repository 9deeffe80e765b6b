"""Running the whole model on one set of decisions, and comparing the results."""

import math
from typing import NamedTuple

import numpy as np

from offloom.ris.arrays import Arrays
from offloom.ris.model import cost
from offloom.ris.model.compute_rates import best_rates

Rank = tuple[int, float]
"""Lower is better: the users who miss a hard deadline, and then the loss, which is -reward."""


class Evaluation(NamedTuple):
    """Decisions, with the times and totals that the model gives them. `theta` is in planes."""

    offload: np.ndarray
    power_w: np.ndarray
    theta: np.ndarray
    compute_hz: np.ndarray
    upload_s: np.ndarray
    latency_s: np.ndarray
    score: cost.Score


def run_model(
    arrays: Arrays,
    offload: np.ndarray,
    power_w: np.ndarray,
    theta: np.ndarray,
    compute_hz: np.ndarray | None = None,
) -> Evaluation:
    """Score decisions. Without `compute_hz`, each user gets its best rate."""
    upload_s = cost.upload_times(arrays, offload, power_w, theta)
    if compute_hz is None:
        compute_hz = best_rates(arrays, offload, upload_s)
    score, latency_s = cost.total_cost(arrays, offload, power_w, compute_hz, theta, upload_s)
    return Evaluation(offload, power_w, theta, compute_hz, upload_s, latency_s, score)


def rank(arrays: Arrays, outcome: Evaluation) -> Rank:
    """The `Rank` of scored decisions. Those with an endless upload come last."""
    if not max(outcome.upload_s.tolist()) < cost.NEVER_S or not outcome.score.reward > -math.inf:
        return len(arrays.users) + 1, math.inf
    return outcome.score.late_users * arrays.site.hard_deadlines, -outcome.score.reward


def user_energies(arrays: Arrays, outcome: Evaluation) -> np.ndarray:
    """(3, K): each user's joules for computing locally, uploading, and computing at the edge."""
    users, offload = arrays.users, outcome.offload
    kappa = np.where(offload, arrays.site.edge_kappa, users["kappa"])
    computing_j = cost.computing_energy(kappa, users["cycles"], outcome.compute_hz)
    sending_j = cost.sender_draw(outcome.power_w) * outcome.upload_s
    return np.array([computing_j * ~offload, sending_j, computing_j * offload])


def pool_loads(arrays: Arrays, outcome: Evaluation) -> np.ndarray:
    """The hertz that the senders take of the CPU pool and of the GPU pool."""
    return np.bincount(arrays.users["task"], outcome.compute_hz * outcome.offload, 2)
