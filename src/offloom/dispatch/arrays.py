"""A round as arrays, which is all that kernels see."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offloom.core.schema import read_only

if TYPE_CHECKING:
    from collections.abc import Sequence

    from offloom.dispatch.schema import DispatchInstance, Executor, Params, Sensor, Task

EXECUTOR_TYPES = ("heavy", "light", "intercept")

# The columns of `Round.costs`. The first two are weights, and the others shares of a task's worth.
LAUNCH, PER_M, LAUNCH_SHARE, SHARE_PER_M = range(4)

_DEFAULT_LAUNCH_SHARE = 0.1
_DEFAULT_CROSSING_SHARE = 0.2  # For a flight across the whole site.
_LEAST_CROSSING_M = 10_000.0  # Crossing a yard is not a long flight.
_PAPER_MU_PER_M, _PAPER_WIDEST_M = 0.1, 8.0
_PAPER_NU_PER_M, _PAPER_FIELD_M = 0.005, 100.0


class Round(NamedTuple):
    """A round as read-only arrays: `instance.arrays`.

    There are I executors, J tasks, S sensors, C classes and K levels, in the order of the file.
    The comment beside each field gives its shape, and its name ends in its unit.

    Examples
    --------
    >>> import offloom
    >>> offloom.load("examples/dispatch/round.json").arrays.weight.tolist()
    [0.9, 0.5]
    """

    executor_m: np.ndarray  # (I, 2)
    speed_mps: np.ndarray  # (I,)
    stock: np.ndarray  # (I,)
    capacity: np.ndarray  # (I,)
    range_m: np.ndarray  # (I,), infinite where absent
    costs: np.ndarray  # (I, 4), the rates of `model.cost.chain_cost`
    success: np.ndarray  # (I, C)
    executor_type: np.ndarray  # (I,), an index into EXECUTOR_TYPES, or -1
    task_m: np.ndarray  # (J, 2)
    weight: np.ndarray  # (J,)
    task_class: np.ndarray  # (J,), a column of `success`
    deadline_s: np.ndarray  # (J,), infinite where absent
    max_executors: np.ndarray  # (J,)
    slot: np.ndarray  # (J,)
    sensor_m: np.ndarray  # (S, 2)
    link_quality: np.ndarray  # (I, max(S, 1)), 0 without a link; all 1 when S is 0
    link_delay_s: np.ndarray  # (I, max(S, 1))
    levels_m: np.ndarray  # (K,)
    mu_per_m: float
    nu_per_m: float
    lossy_links: bool
    rounds_left: int
    pool_used: float

    def of_tasks(self, tasks: np.ndarray) -> Round:
        """The round with these tasks alone, read-only."""
        return read_only(self._replace(**{name: getattr(self, name)[tasks] for name in _OF_TASKS}))


_OF_TASKS = ("task_m", "weight", "task_class", "deadline_s", "max_executors", "slot")


def class_numbers(instance: DispatchInstance) -> dict[str | None, int]:
    """Classes by first appearance: in the executors' `success` maps, then among the tasks."""
    maps = (e.success for e in instance.executors if isinstance(e.success, dict))
    names = [*(name for success in maps for name in success), *(t.class_ for t in instance.tasks)]
    return {name: number for number, name in enumerate(dict.fromkeys(names or [None]))}


def pack(instance: DispatchInstance) -> Round:
    """Turn an instance into arrays, filling in the defaults that depend on the whole site."""
    executors, tasks, params = instance.executors, instance.tasks, instance.params
    classes = class_numbers(instance)
    capacity = [e.capacity or max(1.0, e.stock or 0.0) for e in executors]
    stock = [c if e.stock is None else e.stock for e, c in zip(executors, capacity, strict=True)]
    numbers = {name: number for number, name in enumerate(EXECUTOR_TYPES)}
    types = [numbers.get((e.type or "").lower(), -1) for e in executors]
    link_quality, link_delay_s = _links(instance)
    executor_m, task_m = _positions(executors), _positions(tasks)
    sensor_m = _positions(instance.sensors)
    levels_m = np.array(params.levels_m, float)
    mu_per_m, nu_per_m = default_decays(levels_m, sensor_m, task_m)
    return Round(
        executor_m=executor_m,
        speed_mps=np.array([e.speed_mps for e in executors], float),
        stock=np.array(stock, float),
        capacity=np.array(capacity, float),
        range_m=np.array([math.inf if e.range_m is None else e.range_m for e in executors], float),
        costs=executor_costs(executors, params, executor_m, task_m),
        success=_success(executors, classes),
        executor_type=np.array(types, np.int64),
        task_m=task_m,
        weight=np.array([t.weight for t in tasks], float),
        task_class=np.array([classes[t.class_] for t in tasks], np.int64),
        deadline_s=np.array([t.deadline_s or math.inf for t in tasks], float),
        max_executors=np.array([t.max_executors for t in tasks], np.int64),
        slot=np.array([j if t.slot is None else t.slot for j, t in enumerate(tasks)], np.int64),
        sensor_m=sensor_m,
        link_quality=link_quality,
        link_delay_s=link_delay_s,
        levels_m=levels_m,
        mu_per_m=mu_per_m if params.mu_per_m is None else float(params.mu_per_m),
        nu_per_m=nu_per_m if params.nu_per_m is None else float(params.nu_per_m),
        lossy_links=params.lossy_links,
        rounds_left=instance.rounds_left,
        pool_used=float(instance.pool_used),
    )


def default_decays(
    levels_m: np.ndarray, sensor_m: np.ndarray, task_m: np.ndarray
) -> tuple[float, float]:
    """The paper's `mu_per_m` and `nu_per_m`, stretched to wider radii and to a larger site."""
    side_m = max(_extent_m(sensor_m, task_m)) if len(sensor_m) else 0.0
    return (
        _PAPER_MU_PER_M / max(1.0, float(levels_m[-1]) / _PAPER_WIDEST_M),
        _PAPER_NU_PER_M / max(1.0, side_m / _PAPER_FIELD_M),
    )


def executor_costs(
    executors: Sequence[Executor], params: Params, executor_m: np.ndarray, task_m: np.ndarray
) -> np.ndarray:
    """The rows of `Round.costs`. Each is the executor's own, else the fleet's, else the default."""
    crossing_m = max(_LEAST_CROSSING_M, math.hypot(*_extent_m(executor_m, task_m)))
    rows = []
    for executor in executors:
        launch = params.launch_cost if executor.launch_cost is None else executor.launch_cost
        per_m = params.cost_per_m if executor.cost_per_m is None else executor.cost_per_m
        launch_share = _DEFAULT_LAUNCH_SHARE if launch is None else 0.0
        share_per_m = _DEFAULT_CROSSING_SHARE / crossing_m if per_m is None else 0.0
        rows.append((launch or 0.0, per_m or 0.0, launch_share, share_per_m))
    return np.array(rows, float).reshape(-1, 4)


def _extent_m(some_m: np.ndarray, others_m: np.ndarray) -> list[float]:
    """The width and the height of the box around two sets of points."""
    points = np.concatenate([some_m, others_m])
    return (points.max(axis=0) - points.min(axis=0)).tolist() if len(points) else [0.0, 0.0]


def _positions(things: Sequence[Executor | Task | Sensor]) -> np.ndarray:
    return np.array([thing.position_m for thing in things], float).reshape(-1, 2)


def _success(executors: Sequence[Executor], classes: dict[str | None, int]) -> np.ndarray:
    table = np.zeros((len(executors), len(classes)))
    for i, executor in enumerate(executors):
        if isinstance(executor.success, dict):
            for name, probability in executor.success.items():
                table[i, classes[name]] = probability
        else:
            table[i] = executor.success
    return table


def _links(instance: DispatchInstance) -> tuple[np.ndarray, np.ndarray]:
    executors, sensors = instance.executors, instance.sensors
    quality = np.zeros((len(executors), max(len(sensors), 1)))
    delay_s = np.zeros_like(quality)
    if not sensors:
        quality[:] = 1
    elif instance.links is None:
        groups = {sensor.coordinator: s for s, sensor in enumerate(sensors)}
        of_executor = np.array([groups.get(executor.coordinator, -1) for executor in executors])
        quality[:] = of_executor[:, None] == [groups[sensor.coordinator] for sensor in sensors]
    else:
        row = {executor.id: i for i, executor in enumerate(executors)}
        column = {sensor.id: s for s, sensor in enumerate(sensors)}
        for link in instance.links:
            place = row[link.executor], column[link.sensor]
            quality[place], delay_s[place] = link.quality, link.delay_s
    return quality, delay_s
