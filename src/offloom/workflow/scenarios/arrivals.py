"""Poisson arrivals, and robots that roam the floor for as long as those last."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from offloom.workflow.scenarios.batch_generator import Motion

if TYPE_CHECKING:
    from offloom.workflow.scenarios.generator import Scenario

# Each has random numbers of its own, so a longer duration only adds to a shorter one's draws.
_GAPS, _OWNERS, _WORKFLOWS, _MOTION = range(2, 6)
_DRAINING = 3
"""Robots' paths go on for so many times the duration, since work queues under overload."""


def arrivals(seed: int, scenario: Scenario) -> tuple[list[float], list[int], list[int]]:
    """The release times and owners, and seeds of enough floors to take their workflows from.

    The first arrival is kept however late it comes, since an instance needs a workflow.
    """
    gaps, owners, floors = (np.random.default_rng([seed, x]) for x in (_GAPS, _OWNERS, _WORKFLOWS))
    mean_gap_s = 1 / (scenario.arrival_rate_hz or math.inf)
    release_s = [gaps.exponential(mean_gap_s)]
    while (time_s := release_s[-1] + gaps.exponential(mean_gap_s)) < scenario.duration_s:
        release_s.append(time_s)
    return (
        release_s,
        (owners.random(len(release_s)) * scenario.robots).astype(int).tolist(),
        floors.integers(2**63, size=math.ceil(len(release_s) / scenario.robots)).tolist(),
    )


def roam(seed: int, scenario: Scenario, motion: Motion) -> np.ndarray:
    """[robot, sample, 2]: each keeps its speed, turns at random, and turns back at the walls."""
    step_s = scenario.horizon_s / scenario.samples
    samples = scenario.samples + math.ceil(_DRAINING * scenario.duration_s / step_s)
    # The true state now is not kept, but one step ahead it is nearly the same.
    first_m, velocity_mps = motion.future_m[0, 0], motion.velocity_mps[-1, 0]
    speed_mps = np.clip(np.hypot(*velocity_mps.T), *scenario.speed_mps)
    turns = np.random.default_rng([seed, _MOTION]).standard_normal((samples, scenario.robots))
    turns *= scenario.acceleration_mps2 * step_s / np.maximum(speed_mps, 1e-9)
    heading = np.arctan2(*velocity_mps.T[::-1]) + turns.cumsum(axis=0)
    steps_m = (speed_mps * step_s)[:, None] * np.stack([np.cos(heading), np.sin(heading)], axis=-1)
    unfolded_m, side_m = first_m + steps_m.cumsum(axis=0) - steps_m[0], scenario.floor_m
    return (side_m - abs(unfolded_m % (2 * side_m) - side_m)).transpose(1, 0, 2)
