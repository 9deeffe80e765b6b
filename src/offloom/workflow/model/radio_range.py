"""Radio links on a shared network, which exist only while the forecast keeps them in range."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.workflow.arrays import EDGE, NOBODY, ROBOT
from offloom.workflow.model.forecast import states_now
from offloom.workflow.model.network import (
    Channel,
    channel_of,
    mean_rate_bps,
    radio_users,
    rate_link,
)

if TYPE_CHECKING:
    from offloom.workflow.schema import WorkflowInstance

_LEAST_WAIT_S = 10.0
"""A link is made if it opens within the horizon, or within this time."""
_INSIDE = 1 - 1e-9


class _Motion(NamedTuple):
    states: np.ndarray
    """[node, 2, 2]: the forecast, which says when a link exists. Times count from now."""
    path_m: np.ndarray
    """[node, step, 2]: where it is taken to be. It goes on straight after the last step."""
    step_s: float
    horizon_s: float
    samples_m: np.ndarray
    """[node, sample, 2]: room for two nodes' positions."""


def _motion(instance: WorkflowInstance, path_m: np.ndarray | None = None) -> _Motion:
    states, samples, horizon_s = states_now(instance), instance.radio.samples, instance.horizon_s
    step_s = horizon_s / samples
    if path_m is None:
        path_m, step_s = (
            np.stack([states[:, 0], states[:, 0] + horizon_s * states[:, 1]], 1),
            horizon_s,
        )
    return _Motion(
        states, path_m, float(step_s), float(horizon_s), np.empty((len(states), samples, 2))
    )


def add_links_in_range(
    instance: WorkflowInstance, nodes: np.ndarray, links: np.ndarray, workflows: np.ndarray
) -> None:
    """Add the radio links to the listed ones, and set each robot's home edge."""
    nodes["home"], users = NOBODY, np.array(radio_users(instance))
    if (users & (nodes["kind"] == ROBOT)).any():
        first_s, owned = np.full(len(nodes), np.inf), workflows[workflows["owner"] != NOBODY]
        np.minimum.at(first_s, owned["owner"], np.maximum(owned["release_s"] - instance.now_s, 0))
        first_s[first_s == np.inf] = 0
        _add_links(nodes, links, users, first_s, _motion(instance), channel_of(instance.radio))


def rated_for(instance: WorkflowInstance, links: np.ndarray, path_m: np.ndarray) -> np.ndarray:
    """A copy of the links, for nodes that are now and at the sample times where `path_m` says."""
    links = links.copy()
    _rate_again(links, _motion(instance, path_m), channel_of(instance.radio))
    return links


def limit_to_range(instance: WorkflowInstance, links: np.ndarray, hops: np.ndarray) -> None:
    """Set in `hops` when each radio link opens and closes."""
    if links["radio"].any():
        _set_windows(links, states_now(instance), instance.radio.range_m, instance.now_s, hops)


@kernel(allocates=False, internal=True)
def _window_s(states: np.ndarray, range_m: float, a: int, b: int) -> tuple[float, float]:
    """From when to when two nodes are in range; the first is infinite if they never will be."""
    x, y = states[a, 0, 0] - states[b, 0, 0], states[a, 0, 1] - states[b, 0, 1]
    vx, vy = states[a, 1, 0] - states[b, 1, 0], states[a, 1, 1] - states[b, 1, 1]
    squared_speed = vx * vx + vy * vy
    nearest_s = -(x * vx + y * vy) / squared_speed if squared_speed > 0 else 0.0
    spare = range_m**2 - (x + nearest_s * vx) ** 2 - (y + nearest_s * vy) ** 2
    half_s = math.sqrt(max(spare, 0.0) / squared_speed) if squared_speed > 0 else np.inf
    if spare < 0 or nearest_s + half_s <= 0:
        return np.inf, np.inf
    return max(nearest_s - half_s, 0.0), nearest_s + half_s


@kernel(allocates=False)
def _set_windows(
    links: np.ndarray, states: np.ndarray, range_m: float, now_s: float, hops: np.ndarray
) -> None:
    for a in range(len(links)):
        for b in range(len(links)):
            if links[a, b].radio:
                opens_s, closes_s = _window_s(states, range_m, a, b)
                hops[a, b].opens_s, hops[a, b].closes_s = now_s + opens_s, now_s + closes_s


@kernel(allocates=False, internal=True)
def _sample(motion: _Motion, range_m: float, a: int, b: int) -> tuple[float, float]:
    """Fill in both nodes' positions over at most a horizon of the link's window; give that."""
    opens_s, closes_s = _window_s(motion.states, range_m, a, b)
    if opens_s > max(motion.horizon_s, _LEAST_WAIT_S):
        return np.inf, np.inf
    samples = motion.samples_m.shape[1]
    span_s = min((closes_s - opens_s) * _INSIDE, motion.horizon_s)
    for sample in range(samples):
        steps = (opens_s + (sample + 1) * span_s / samples) / motion.step_s
        leg = int(min(steps, motion.path_m.shape[1] - 2))
        for node in (a, b):
            for axis in range(2):
                here, there = motion.path_m[node, leg, axis], motion.path_m[node, leg + 1, axis]
                motion.samples_m[node, sample, axis] = here + (steps - leg) * (there - here)
    return opens_s, closes_s


@kernel(allocates=False)
def _add_links(
    nodes: np.ndarray,
    links: np.ndarray,
    users: np.ndarray,
    first_s: np.ndarray,
    motion: _Motion,
    channel: Channel,
) -> None:
    """A home edge is the first to be in range once the robot has work, and then the fastest."""
    for robot in range(len(nodes)):
        if nodes[robot].kind != ROBOT or not users[robot]:
            continue
        best = np.inf, np.inf
        for other in range(len(nodes)):
            peer = nodes[other].kind == ROBOT and other < robot
            if not users[other] or not (peer or nodes[other].kind == EDGE):
                continue
            opens_s, closes_s = _sample(motion, channel.range_m, robot, other)
            if opens_s < np.inf and peer:
                rate_link(links, motion.samples_m, channel, robot, other)
            elif opens_s < np.inf:
                wait_s = max(opens_s, first_s[robot]) if closes_s > first_s[robot] else np.inf
                found = wait_s, -mean_rate_bps(channel, motion.samples_m, robot, other)
                if found < best:
                    best, nodes[robot].home = found, other
        if nodes[robot].home != NOBODY:
            _sample(motion, channel.range_m, robot, nodes[robot].home)
            rate_link(links, motion.samples_m, channel, robot, nodes[robot].home)


@kernel(allocates=False)
def _rate_again(links: np.ndarray, motion: _Motion, channel: Channel) -> None:
    for a in range(len(links)):
        for b in range(a):
            if links[a, b].radio:
                _sample(motion, channel.range_m, a, b)
                rate_link(links, motion.samples_m, channel, a, b)
