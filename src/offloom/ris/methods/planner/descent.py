"""The best surface and powers for one offload set, by L-BFGS on the surrogate."""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import has_rung
from offloom.ris.arrays import Arrays
from offloom.ris.model.cost import amplifier_inputs, amplifier_output, list_senders
from offloom.ris.model.surrogate import OVERFULL, Goal, Radio, decode, power_span, surrogate

_MEMORY = 4
_SUFFICIENT_DECREASE = 1e-4
_LEAST_URGENCY = 1e-4
_FIRST_STIFFNESS, _LAST_STIFFNESS = 2e3, 2e5
_HOPE = 0.1
"""After n rounds, the rounds to come seldom gain more than this share of the cost over n²."""


class Schedule(NamedTuple):
    rounds: int
    """After each round, the urgencies follow the upload times and the sharpness grows."""
    evaluations: int
    """In a round."""
    first_sharpness: float
    last_sharpness: float
    first_step: float
    """The length of the first step. The pattern has length 1."""
    inset: float
    """How far the powers' angles and the level start from their bounds, where slopes vanish."""
    settled: float = 0.0
    """The descent ends when two rounds together gain less than this share of the cost."""


@kernel(vectorised=True, internal=True)
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel(vectorised=True, internal=True)
def _add(base: np.ndarray, factor: float, step: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = base[i] + factor * step[i]


@kernel(vectorised=True, internal=True)
def _accumulate(total: np.ndarray, factor: float, step: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += factor * step[i]


@kernel(vectorised=True, internal=True)
def _scale(values: np.ndarray, factor: float) -> None:
    for i in range(len(values)):
        values[i] *= factor


@kernel(vectorised=True, internal=True)
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@kernel(vectorised=True, internal=True)
def encode(arrays: Arrays, goal: Goal, radio: Radio, schedule: Schedule) -> np.ndarray:
    """The point for a surface and powers. Writes the goal's stretch."""
    cells, count = radio.theta.shape[2], len(goal.senders)
    point, inputs_w = np.empty(4 * cells + count + 1), amplifier_inputs(arrays, radio.power_w)
    output_w = amplifier_output(inputs_w, radio.theta)
    radius = 1.0 / math.sqrt(output_w) if output_w > 0.0 else 0.0
    for block in range(2):
        for m in range(cells):
            size = math.sqrt(inputs_w[block, m])
            goal.stretch[block, m] = 1.0 / size if size > 0.0 else 0.0
            for part in range(2):
                point[(2 * block + part) * cells + m] = radius * size * radio.theta[block, part, m]
    widest = math.cos(schedule.inset)
    for a in range(count):
        user, power_w = arrays.users[goal.senders[a]], radio.power_w[goal.senders[a]]
        sine = 1.0 + math.log(power_w / user.power_max_w) / max(power_span(user), 1e-12)
        point[4 * cells + a] = math.asin(min(max(sine, -widest), widest))
    unused = math.log(arrays.site.surface_power_max_w / output_w) if output_w > 0.0 else 0.0
    point[-1] = math.sqrt(max(unused, schedule.inset**2))
    return point


@kernel(vectorised=True, internal=True)
def _direction(
    gradient: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    curvatures: np.ndarray,
    pairs: int,
    first_step: float,
    out: np.ndarray,
) -> None:
    """The gradient times the inverse Hessian that the last pairs imply: the two-loop recursion."""
    _copy(gradient, out)
    if pairs == 0:
        _scale(out, first_step / math.sqrt(_dot(gradient, gradient)))
        return
    oldest, shares = max(pairs - _MEMORY, 0), np.empty(_MEMORY)
    for pair in range(pairs - 1, oldest - 1, -1):
        i = pair % _MEMORY
        shares[i] = _dot(steps[i], out) / curvatures[i]
        _accumulate(out, -shares[i], changes[i])
    newest = (pairs - 1) % _MEMORY
    _scale(out, curvatures[newest] / _dot(changes[newest], changes[newest]))
    for pair in range(oldest, pairs):
        i = pair % _MEMORY
        _accumulate(out, shares[i] - _dot(changes[i], out) / curvatures[i], steps[i])


@kernel(vectorised=True, internal=True)
def _shift_urgency(goal: Goal, upload_s: np.ndarray, sharpness: float) -> None:
    """μ ← μ (t / max t)^β, scaled to a sum of 1: the method of multipliers for max t."""
    longest = total = 0.0
    for k in goal.senders:
        longest = max(longest, upload_s[k])
    for k in goal.senders:
        goal.urgency[k] *= (upload_s[k] / longest) ** sharpness
        total += goal.urgency[k]
    for k in goal.senders:
        goal.urgency[k] = max(goal.urgency[k] / total, _LEAST_URGENCY)


@kernel(vectorised=True)
def descend(
    arrays: Arrays,
    offload: np.ndarray,
    excused: np.ndarray,
    pool_price: tuple[float, float],
    steer: bool,
    schedule: Schedule,
    allowance: float,
    radio: Radio,
    urgency: np.ndarray,
    alarm: np.ndarray,
) -> None:
    """Improve `radio` and `urgency` in place, ending on the best merit seen.

    It gives up once the senders' cost is further above `allowance` than later rounds tend to gain,
    or once the `Deadline`'s `alarm` rings.
    """
    stretch = np.empty((2, radio.theta.shape[2]))
    goal = Goal(
        list_senders(offload), excused, urgency, stretch, steer, _FIRST_STIFFNESS, pool_price
    )
    point = encode(arrays, goal, radio, schedule)
    size, pairs, best_merit = len(point), int(np.int64(0)), math.inf
    best, trial, direction = np.empty(size), np.empty(size), np.empty(size)
    gradient, trial_gradient = np.empty(size), np.empty(size)
    steps, changes = np.empty((_MEMORY, size)), np.empty((_MEMORY, size))
    curvatures, reached_s = np.empty(_MEMORY), np.zeros(len(offload))
    _copy(point, best)
    _shift_urgency(goal, reached_s, 0.0)  # At a sharpness of 0, this only normalises.
    last_merit = earlier_merit = math.inf
    rise = (schedule.last_sharpness - schedule.first_sharpness) / max(schedule.rounds - 1, 1)
    for finished in range(schedule.rounds):
        sharpness = schedule.first_sharpness + rise * finished
        value, length, slope = math.inf, 0.0, 0.0
        _copy(point, trial)
        for _ in range(schedule.evaluations):
            if has_rung(alarm):
                decode(arrays, goal, best, radio)
                return
            found, merit = surrogate(arrays, goal, sharpness, trial, radio, trial_gradient)
            if merit < best_merit:
                best_merit = merit
                _copy(trial, best)
            if length > 0.0 and not found <= value - _SUFFICIENT_DECREASE * length * slope:
                # The least of the parabola through what is known, kept within reason.
                shrink = 0.5 * length * slope / (found - value + length * slope)
                length *= min(shrink, 0.5) if shrink > 0.1 else 0.1
            else:
                curvature = length * (slope - _dot(direction, trial_gradient)) if length else 0.0
                if curvature > 0.0:
                    curvatures[pairs % _MEMORY] = curvature
                    _add(trial, -1.0, point, steps[pairs % _MEMORY])
                    _add(trial_gradient, -1.0, gradient, changes[pairs % _MEMORY])
                    pairs += 1
                point, trial, gradient, trial_gradient = trial, point, trial_gradient, gradient
                _copy(radio.upload_s, reached_s)
                _direction(
                    gradient, steps, changes, curvatures, pairs, schedule.first_step, direction
                )
                value, length, slope = found, 1.0, _dot(gradient, direction)
                if not slope > 1e-12:
                    break
            _add(point, -length, direction, trial)
        _shift_urgency(goal, reached_s, sharpness)
        if OVERFULL / 2 < best_merit < 1.01 * OVERFULL and goal.stiffness < _LAST_STIFFNESS:
            # A pool is still overfull by a hair, which a soft penalty would let it stay.
            goal = Goal(
                goal.senders, excused, urgency, stretch, steer, 4.0 * goal.stiffness, pool_price
            )
        within_reach = allowance * (1.0 + _HOPE / (finished + 1) ** 2)
        if best_merit < OVERFULL / 2 and math.exp(best_merit) > within_reach:
            break
        if earlier_merit - best_merit < schedule.settled:
            break
        earlier_merit, last_merit = last_merit, best_merit
    decode(arrays, goal, best, radio)
