"""Days unlike the paper's episodes, for training a policy that is to serve users' files.

A day at a *site* has a fleet as users describe one, with their defaults and costs. Each round
brings new tasks, and those that are not served lapse. Other days are the paper's episodes at
other sizes.
"""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.schema import read_only
from offloom.dispatch.arrays import Round, default_decays, executor_costs
from offloom.dispatch.scenarios.generator import Scenario
from offloom.dispatch.schema import Executor, Params

EXECUTORS = 1, 200
TASKS = 1, 1_000
ROUNDS = 2, 12
FIELD_M = 30.0, 50_000.0
SPEED_MPS = 0.5, 60.0
CAPACITY = 1, 30
WEIGHT = 0.05, 1_000.0
LAUNCH_COST = 0.0, 0.5
CROSSING_COST = 0.0, 4.0
"""The stated costs of a launch and of a flight across the field, in mean weights."""

_DEFAULT = Executor(id="any", position_m=(0, 0))
_LEVELS_M = np.array(Params().levels_m)
_CLASSES = 3


class Site(NamedTuple):
    """A fleet with the tasks of all its rounds, of which each round has an equal part."""

    whole_day: Round

    @property
    def rounds(self) -> int:
        return self.whole_day.rounds_left

    def round(self, played: int, stock: np.ndarray) -> Round:
        """The round that follows so many, for a fleet that has this stock left."""
        now = self.whole_day._replace(stock=stock.copy(), rounds_left=self.rounds - played)
        return now.of_tasks(np.arange(len(now.weight)).reshape(self.rounds, -1)[played])

    def worth(self) -> float:
        """The mean weight that a round offers, if each executor served one task for certain."""
        weights = np.sort(self.whole_day.weight.reshape(self.rounds, -1))
        return float(weights[:, -len(self.whole_day.stock) :].sum() / self.rounds)


def draw_site(rng: np.random.Generator) -> Site:
    """Sizes and scales are even on a log scale. Each field has the users' default at times."""
    executors, field_m = _count(rng, EXECUTORS), _scale(rng, FIELD_M)
    rounds = 1 if rng.random() < 0.7 else _count(rng, ROUNDS)
    tasks = rounds * _count(rng, TASKS)
    at_depot, sensors = rng.random() < 0.25, int(rng.integers(1, 9)) * (rng.random() < 0.25)
    executor_m = field_m * rng.random((1 if at_depot else executors, 2))
    executor_m = np.resize(executor_m, (executors, 2))
    task_m, sensor_m = (field_m * rng.random((count, 2)) for count in (tasks, sensors))

    def either(share: float, default: float, other: np.ndarray) -> np.ndarray:
        return np.full(other.shape, default, other.dtype) if rng.random() < share else other

    def around(middle: float, *shape: int) -> np.ndarray:
        return middle * (1 + rng.choice((0, 0.4)) * rng.uniform(-1, 1, shape))

    speed_mps = either(0.4, 30, around(_scale(rng, SPEED_MPS), executors).clip(*SPEED_MPS))
    capacity = either(0.3, 1, np.ceil(around(_count(rng, CAPACITY), executors)).clip(*CAPACITY))
    weight = _scale(rng, (0.3, 100)) * rng.lognormal(0, rng.uniform(0, 1.2), tasks)
    weight = either(0.35, 1, weight.clip(*WEIGHT))
    crossing_s = field_m / speed_mps.mean()
    quality = either(0.5 if sensors else 1, 1, rng.uniform(0.3, 1, (executors, max(sensors, 1))))
    teams = rng.integers(1, 4, tasks if rng.random() < 0.5 else 1)
    mu_per_m, nu_per_m = default_decays(_LEVELS_M, sensor_m, task_m)
    whole_day = Round(
        executor_m=executor_m,
        speed_mps=speed_mps,
        stock=np.ceil(capacity * either(0.7, 1, rng.uniform(-0.1, 1, executors))).clip(0),
        capacity=capacity,
        range_m=either(0.75, np.inf, around(field_m * _scale(rng, (0.05, 1)), executors)),
        costs=_costs(rng, executor_m, task_m, weight.mean(), field_m),
        success=either(0.5, 0.9, around(rng.uniform(0.25, 1), executors, _CLASSES).clip(0, 1)),
        executor_type=np.full(executors, -1),
        task_m=task_m,
        weight=weight,
        task_class=rng.integers(rng.choice((1, _CLASSES)), size=tasks),
        deadline_s=either(0.55, np.inf, around(crossing_s * _scale(rng, (0.1, 3)), tasks)),
        max_executors=either(0.55, 3, np.resize(teams, tasks)),
        slot=np.arange(tasks),
        sensor_m=sensor_m,
        link_quality=quality,
        link_delay_s=np.zeros_like(quality),
        levels_m=_LEVELS_M,
        mu_per_m=mu_per_m,
        nu_per_m=nu_per_m,
        lossy_links=True,
        rounds_left=rounds,
        pool_used=1.0,
    )
    return Site(read_only(whole_day))


def resized(rng: np.random.Generator, scenario: Scenario) -> Scenario:
    """The paper's kind of episode, with another fleet size, task count and field."""
    most = _count(rng, (2, 48))
    sizes = {"executors": _count(rng, (3, 64)), "tasks": (math.ceil(most * 5 / 8), most)}
    return scenario.model_copy(update=sizes | {"field_m": _scale(rng, (50, 300))})


def _costs(
    rng: np.random.Generator,
    executor_m: np.ndarray,
    task_m: np.ndarray,
    weight: float,
    field_m: float,
) -> np.ndarray:
    """The defaults, or costs that the user states, which may be none."""
    drawn = np.array([LAUNCH_COST[1] * rng.random(), CROSSING_COST[1] * rng.random() ** 2])
    launch, crossing = weight * drawn * (rng.random() < 0.75)
    stated = Params(launch_cost=float(launch), cost_per_m=float(crossing / field_m))
    params = Params() if rng.random() < 0.5 else stated
    return executor_costs([_DEFAULT], params, executor_m, task_m).repeat(len(executor_m), axis=0)


def _scale(rng: np.random.Generator, span: tuple[float, float]) -> float:
    return span[0] * (span[1] / span[0]) ** rng.random()


def _count(rng: np.random.Generator, span: tuple[int, int]) -> int:
    return int(_scale(rng, (span[0], span[1] + 1)))
