"""The quantities by which an instance is like or unlike those that a policy was trained on."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.learned import Scope
from offloom.core.ranges import Ranges, hull
from offloom.ris.arrays import TASKS, Site
from offloom.ris.model.linalg import squared_norm
from offloom.ris.scenarios.generator import Scenario
from offloom.ris.scenarios.variety import extremes
from offloom.ris.schema import RisInstance

_TASK_FIELDS = ("data_bits", "cycles", "deadline_s")
_DRAWN = ("data_bits", "cycles_per_bit", "deadline_s")
_DEVICE_FIELDS = ("local_max_hz", "power_max_w", "kappa")
_DIRECT, _NEAR, _ONWARD = (
    f"the mean power gain of {link} over the noise"
    for link in ("to_bs", "to_surface", "surface.to_bs")
)
_MEASURED = (*_TASK_FIELDS, *_DEVICE_FIELDS, _DIRECT, _NEAR, _ONWARD)
_MEASURED_COUNT = len(_MEASURED)
_RARITY = math.log(1e7)
"""Fading leaves its range in about one draw of e to this power."""
_QUICK_ENVS_VALUES = 2**19
"""Of (users + antennas) x (cells + antennas): past this, `quick` plays too many side by side."""


@kernel(vectorised=True)
def _extremes(users: np.ndarray, links: tuple[np.ndarray, ...], noise_w: float) -> np.ndarray:
    """The least and greatest of each of `_MEASURED`."""
    ends = np.empty((_MEASURED_COUNT, 2))
    for k in range(len(users)):
        u = users[k]
        values = u.data_bits, u.cycles, u.deadline_s, u.local_max_hz, u.power_max_w, u.kappa
        for at in range(len(values)):
            ends[at, 0] = min(ends[at, 0], values[at]) if k else values[at]
            ends[at, 1] = max(ends[at, 1], values[at]) if k else values[at]
    for at in range(len(links)):
        total, row = 0.0, len(ends) - len(links) + at
        for planes in range(len(links[at])):
            total += squared_norm(links[at][planes])
        ends[row, 0] = ends[row, 1] = 2 * total / (links[at].size * noise_w)
    return ends


def measure(instance: RisInstance) -> Ranges:
    """The instance's sizes, constants, tasks and channel gains."""
    arrays = instance.arrays
    ends = _extremes(arrays.users, arrays[1:4], arrays.site.noise_w).tolist()
    return _fixed(arrays.sizes, arrays.site) | dict(zip(_MEASURED, map(tuple, ends), strict=True))


def trained_on(settings: Mapping[str, Any], instances: Sequence[RisInstance]) -> Ranges:
    """All that the generator can draw, or else all that the instances hold."""
    s = Scenario.parse(settings.get("scenario", {}))
    tasks = hull(_tasks(s, kind) for kind in TASKS)
    if instances:
        return hull(map(measure, instances)) | (tasks if settings.get("fresh_tasks") else {})
    if not settings.get("variety"):
        return _drawn(s, tasks)
    return hull(_drawn(extreme, tasks) for extreme in extremes(s))


def _drawn(s: Scenario, tasks: Ranges) -> Ranges:
    near_m = s.to_surface_distance_m + s.blocked_to_surface_distance_m
    direct = _gains(s, "direct", s.direct_distance_m, s.antennas)
    return {
        **_fixed((s.users, s.antennas, s.cells), s.site()),
        **tasks,
        **{name: (float(getattr(s, name)),) * 2 for name in _DEVICE_FIELDS},
        _DIRECT: (0.0, direct[1] * max(1.0, s.blocked_amplitude**2)),
        _NEAR: _gains(s, "to_surface", near_m, s.cells),
        _ONWARD: _gains(s, "surface_to_bs", s.surface_to_bs_distance_m, s.antennas * s.cells),
    }


def _fixed(sizes: tuple[int, int, int], site: Site) -> dict[str, tuple[Any, ...]]:
    values = {
        "users": sizes[0],
        "antennas": sizes[1],
        "cells": sizes[2],
        "radio.bandwidth_hz": site.bandwidth_hz,
        "edge.cpu_hz": site.pool_hz[0],
        "edge.gpu_hz": site.pool_hz[1],
        "edge.kappa": site.edge_kappa,
        "surface.power_max_w": site.surface_power_max_w,
        "surface.static_power_w": site.static_power_w,
        "local_weight / local_ref_j": site.local_price,
        "offload_weight / offload_ref_j": site.offload_price,
        "surface_weight / surface_ref_j": site.surface_price,
        "latency_weight": site.latency_weight,
    }
    kind = "deadline" if site.hard_deadlines else "paper"
    return {"objective.kind": (kind,), **{name: (x, x) for name, x in values.items()}}


def _tasks(s: Scenario, kind: str) -> Ranges:
    bits, per_bit, deadline_s = (getattr(s, f"{kind}_{name}") for name in _DRAWN)
    return {
        "data_bits": bits,
        "cycles": (bits[0] * per_bit[0], bits[1] * per_bit[1]),
        "deadline_s": (deadline_s[0] * s.deadline_scale, deadline_s[1] * s.deadline_scale),
    }


def _gains(s: Scenario, link: str, distances_m: tuple, coefficients: int) -> tuple[float, float]:
    """The path loss at both extremes, with the tails of a mean of Rayleigh-faded coefficients."""
    gain = s.gain_at_1m * getattr(s, f"{link}_scale") / s.noise_w
    exponent, tail = getattr(s, f"{link}_exponent"), _RARITY / coefficients
    spread = math.sqrt(2 * tail)
    least, most = max(1 - spread, math.exp(-1 - tail)), 1 + spread + tail
    return gain * least * max(distances_m) ** -exponent, gain * most * min(distances_m) ** -exponent


def _settings_for(method: str, instance: RisInstance) -> dict[str, object]:
    users, antennas, cells = instance.arrays.sizes
    return {"envs": 32} if (users + antennas) * (cells + antennas) > _QUICK_ENVS_VALUES else {}


SCOPE = Scope(measure, trained_on, _settings_for)
