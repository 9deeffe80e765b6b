"""The best surface and powers for one offload set, by L-BFGS on the surrogate."""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import has_rung
from offloom.ris.arrays import Arrays
from offloom.ris.model.receiver import list_senders
from offloom.ris.model.surrogate import OVERFULL, RadioState, Subproblem, decode, encode, surrogate

_MEMORY = 4
_SUFFICIENT_DECREASE = 1e-4
_LEAST_WEIGHT = 1e-4
_FIRST_STIFFNESS, _LAST_STIFFNESS = 2e3, 2e5
_LIKELY_GAIN = 0.1
"""After n rounds, the rounds to come seldom gain more than this share of the cost over n²."""


class DescentSettings(NamedTuple):
    """How long a descent runs, and how sharply it approximates the longest upload."""

    rounds: int
    """After each round, the senders' weights follow the upload times and the sharpness grows."""
    evaluations: int
    """Of the surrogate, in each round."""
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
def _update_weights(sub: Subproblem, upload_s: np.ndarray, sharpness: float) -> None:
    """μ ← μ (t / max t)^β, scaled to a sum of 1: the method of multipliers for max t."""
    longest = total = 0.0
    for k in sub.senders:
        longest = max(longest, upload_s[k])
    for k in sub.senders:
        sub.weights[k] *= (upload_s[k] / longest) ** sharpness
        total += sub.weights[k]
    for k in sub.senders:
        sub.weights[k] = max(sub.weights[k] / total, _LEAST_WEIGHT)


@kernel(vectorised=True)
def descend(
    arrays: Arrays,
    offload: np.ndarray,
    late_ok: np.ndarray,
    pool_price: tuple[float, float],
    steer: bool,
    settings: DescentSettings,
    to_beat: float,
    radio: RadioState,
    weights: np.ndarray,
    alarm: np.ndarray,
) -> None:
    """Improve `radio` and `weights` in place, ending on the point of least true cost.

    It gives up once the senders' cost is further above `to_beat` than later rounds tend to gain,
    or once the `Deadline`'s `alarm` rings.
    """
    scaling = np.empty((2, radio.theta.shape[2]))
    senders = list_senders(offload)
    sub = Subproblem(senders, late_ok, weights, scaling, steer, _FIRST_STIFFNESS, pool_price)
    point = encode(arrays, sub, radio, settings.inset)
    size, pairs, best_merit = len(point), int(np.int64(0)), math.inf
    best, trial, direction = np.empty(size), np.empty(size), np.empty(size)
    gradient, trial_gradient = np.empty(size), np.empty(size)
    steps, changes = np.empty((_MEMORY, size)), np.empty((_MEMORY, size))
    curvatures, reached_s = np.empty(_MEMORY), np.zeros(len(offload))
    _copy(point, best)
    _update_weights(sub, reached_s, 0.0)  # At a sharpness of 0, this only normalises.
    last_merit = earlier_merit = math.inf
    rise = (settings.last_sharpness - settings.first_sharpness) / max(settings.rounds - 1, 1)
    for finished in range(settings.rounds):
        sharpness = settings.first_sharpness + rise * finished
        value, length, slope = math.inf, 0.0, 0.0
        _copy(point, trial)
        for _ in range(settings.evaluations):
            if has_rung(alarm):
                decode(arrays, sub, best, radio)
                return
            found, merit = surrogate(arrays, sub, sharpness, trial, radio, trial_gradient)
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
                    gradient, steps, changes, curvatures, pairs, settings.first_step, direction
                )
                value, length, slope = found, 1.0, _dot(gradient, direction)
                if not slope > 1e-12:
                    break
            _add(point, -length, direction, trial)
        _update_weights(sub, reached_s, sharpness)
        if OVERFULL / 2 < best_merit < 1.01 * OVERFULL and sub.stiffness < _LAST_STIFFNESS:
            # A pool is still overfull by a hair, which a soft penalty would let it stay.
            stiffness = 4.0 * sub.stiffness
            sub = Subproblem(senders, late_ok, weights, scaling, steer, stiffness, pool_price)
        within_reach = to_beat * (1.0 + _LIKELY_GAIN / (finished + 1) ** 2)
        if best_merit < OVERFULL / 2 and math.exp(best_merit) > within_reach:
            break
        if earlier_merit - best_merit < settings.settled:
            break
        earlier_merit, last_merit = last_merit, best_merit
    decode(arrays, sub, best, radio)
