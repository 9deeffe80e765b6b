"""Seeded episodes: the paper's Tables 4 and 5, and our values for what it leaves open."""

from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from offloom.core.errors import InputError
from offloom.core.schema import Count, Flag, NonNegative, Positive, Probability, Schema, Span, whole
from offloom.dispatch import schema
from offloom.dispatch.arrays import Round
from offloom.dispatch.scenarios.episodes import Episodes, Fleets, Pools, Rules, begin

MAX_ROUNDS = 200
HIGH_PRIORITY_CLASSES = 2

_TABLE_4: dict[str, dict[str, tuple[Any, Any]]] = {
    "link_scale": {"HD": (0.7, 1.0), "RC": (0.7, 1.0), "BL": (0.75, 1.0)},
    "density": {"HD": (0.4, 0.7), "RC": (0.4, 0.7), "BL": (0.5, 0.8)},
    "stock_ratio": {"HD": (0.7, 1.0), "RC": (0.1, 0.35), "BL": (0.7, 1.0)},
    "high_priority_share": {"HD": (0.65, 1.0), "RC": (0.2, 0.5), "BL": (0.2, 0.5)},
    "pool_size": {"HD": (36, 45), "RC": (24, 45), "BL": (18, 36)},
}


def _for_each_type(given: Any) -> Any:
    """One number or one span stands for all three types of executor."""
    return given if isinstance(given, list | tuple) and len(given) != 2 else (given,) * 3


_Names = Annotated[
    tuple[Annotated[Literal["HD", "RC", "BL"], BeforeValidator(lambda x: str(x).upper())], ...],
    Field(min_length=1, max_length=100),
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
]
_TaskCount = Annotated[int, *whole(1, schema.MAX_TASKS)]
_Scale = Annotated[Probability, Field(gt=0)]
_ItemT = TypeVar("_ItemT")
_ByType = Annotated[tuple[_ItemT, _ItemT, _ItemT], BeforeValidator(_for_each_type)]
_ByClass = tuple[_ItemT, _ItemT, _ItemT, _ItemT, _ItemT]


class Scenario(Schema):
    """Every constant of the generator. A span is drawn uniformly; one number fixes it."""

    scenario: _Names = ("HD", "RC", "BL")
    # None takes the scenario's span from Table 4.
    link_scale: Span[_Scale] | None = None
    density: Span[Probability] | None = None
    stock_ratio: Span[Probability] | None = None
    high_priority_share: Span[Probability] | None = None
    pool_size: Span[_TaskCount] | None = None

    sensors: Annotated[int, *whole(0, schema.MAX_SENSORS)] = 8
    executors: Annotated[int, *whole(1, schema.MAX_EXECUTORS)] = 12
    tasks: Span[_TaskCount] = (5, 8)
    """How many are active at first, and after each refill."""
    coordinators: Count = 5
    field_m: Positive = 100.0
    rounds: Annotated[int, *whole(1, MAX_ROUNDS)] = 8
    round_s: Positive = 1.25

    # By executor type: heavy, light, intercept.
    speed_mps: _ByType[Span[Positive]] = ((15, 25), (25, 40), (40, 60))
    capacity: _ByType[Span[Count]] = ((6, 12), (6, 9), (3, 6))
    success: tuple[_ByClass[Probability], _ByClass[Probability], _ByClass[Probability]] = (
        (0.72, 0.35, 0.65, 0.88, 0.50),
        (0.95, 0.65, 0.72, 0.94, 0.77),
        (0.93, 0.91, 0.49, 0.75, 0.44),
    )

    class_weight: _ByClass[Positive] = (0.7, 0.65, 0.45, 0.45, 0.45)
    tolerance_s: Span[Positive] = (3, 6)
    max_executors: Span[Count] = (1, 3)
    lifetime_s: Span[Positive] = (12, 30)
    high_priority_lifetime_s: Span[Positive] = (4, 12)
    task_speed_mps: Span[NonNegative] = (0.5, 2.0)
    high_priority_speed_mps: Span[NonNegative] = (1.5, 3.5)

    two_hop_quality: Probability = 0.37
    least_quality: _Scale = 0.05
    quality_noise: NonNegative = 0.03
    hop_delay_s: NonNegative = 0.01
    mu_per_m: NonNegative = 0.1
    nu_per_m: NonNegative = 0.005
    levels_m: schema.Levels = (0.5, 2.0, 4.0, 6.0, 8.0)
    lossy_links: Flag = False

    expiry_penalty: NonNegative = 0.3
    depletion_penalty: NonNegative = 0.3

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        schema.check_pairs(self.executors, self.tasks[1], self.sensors)
        if self.sensors * self.executors > schema.MAX_LINKS * self.coordinators // 2:
            raise InputError("coordinators: so few make too many links; use more")
        return self

    @property
    def slots(self) -> int:
        """The largest pool that any episode can have."""
        return max((self.pool_size or _TABLE_4["pool_size"]["HD"])[1], self.tasks[1])


def draw_episodes(
    rng: np.random.Generator, kinds: np.ndarray, scenario: Scenario, fleet: Round | None = None
) -> Episodes:
    """One episode for each of `kinds`, an index into `scenario.scenario`, with all random draws.

    `fleet` is a user's round, whose executors, sensors, links and tasks replace generated ones.
    """
    count, names = len(kinds), scenario.scenario
    table = [[getattr(scenario, k) or v[name] for k, v in _TABLE_4.items()] for name in names]
    spans = np.array(table, float)[kinds]
    link_scale, density, stock_ratio, share = _uniform(rng, spans[:, :4], (count, 4)).T
    sizes = _integers(rng, scenario.tasks, (count, scenario.rounds))
    pool_size = _integers(rng, spans[:, 4], (count,))
    if scenario.pool_size is None:
        pool_size = np.maximum(pool_size, sizes[:, 0])
    if fleet is None:
        fleets = _draw_fleets(rng, scenario, link_scale, density, stock_ratio)
    else:
        arrays = (getattr(fleet, name) for name in Fleets._fields)
        fleets = Fleets(*(np.repeat(array[None], count, axis=0) for array in arrays))
    rules = rules_of(scenario, fleet)
    if fleet is not None and len(fleet.weight):
        pools = _sample_pools(rng, fleet, count, scenario.slots)
        pool_size = np.minimum(pool_size, len(fleet.weight))
    else:
        pools = _draw_pools(rng, scenario, share, rules.field_m, fleets.success.shape[2])
    random_draws = rng.random((count, scenario.rounds, scenario.slots))
    return begin(rules, fleets, pools, pool_size, sizes, random_draws)


def rules_of(scenario: Scenario, fleet: Round | None) -> Rules:
    """The constants that a batch of episodes shares. A user's `fleet` brings its own physics."""
    physics = scenario if fleet is None else fleet
    if fleet is None:
        field_m = np.array([[0.0, 0.0], [scenario.field_m] * 2])
    else:
        points = np.concatenate([fleet.executor_m, fleet.sensor_m, fleet.task_m])
        low, high = points.min(axis=0), points.max(axis=0)
        margin = np.maximum(scenario.field_m - (high - low), 0) / 2
        field_m = np.array([low - margin, high + margin])
    return Rules(
        field_m,
        np.array(physics.levels_m, float),
        float(physics.mu_per_m),
        float(physics.nu_per_m),
        physics.lossy_links,
        float(scenario.round_s),
        scenario.tasks[0],
        float(scenario.expiry_penalty),
        float(scenario.depletion_penalty),
    )


def _uniform(rng: np.random.Generator, spans: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Draws between the two ends that the last axis of `spans` holds."""
    spans = np.asarray(spans)
    return spans[..., 0] + (spans[..., 1] - spans[..., 0]) * rng.random(shape)


def _integers(rng: np.random.Generator, spans: Any, shape: tuple[int, ...]) -> np.ndarray:
    """As `_uniform`, for whole numbers with both ends included."""
    return _uniform(rng, np.add(spans, (0, 1)), shape).astype(np.int64)


def _draw_fleets(
    rng: np.random.Generator,
    scenario: Scenario,
    link_scale: np.ndarray,
    density: np.ndarray,
    stock_ratio: np.ndarray,
) -> Fleets:
    shape = count, executors = len(link_scale), scenario.executors
    kind = _integers(rng, (0, 2), shape)
    capacity = _integers(rng, np.array(scenario.capacity)[kind], shape).astype(float)
    quality, delay_s = _draw_links(rng, scenario, link_scale, density)
    return Fleets(
        executor_m=scenario.field_m * rng.random((count, executors, 2)),
        speed_mps=_uniform(rng, np.array(scenario.speed_mps)[kind], shape),
        stock=stock_ratio[:, None] * capacity,
        capacity=capacity,
        range_m=np.full(shape, np.inf),
        success=np.array(scenario.success, float)[kind],
        executor_type=kind,
        sensor_m=scenario.field_m * rng.random((count, scenario.sensors, 2)),
        link_quality=quality,
        link_delay_s=delay_s,
    )


def _draw_links(
    rng: np.random.Generator, scenario: Scenario, link_scale: np.ndarray, density: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    shape = _, executors, sensors = len(link_scale), scenario.executors, scenario.sensors
    if not sensors:
        return np.ones((*shape[:2], 1)), np.zeros((*shape[:2], 1))
    linked = (np.arange(executors)[:, None] - np.arange(sensors)) % scenario.coordinators == 0
    one_hop = rng.random(shape) < density[:, None, None]
    quality = np.where(one_hop, 1.0, scenario.two_hop_quality)
    quality += scenario.quality_noise * rng.standard_normal(shape)
    quality = link_scale[:, None, None] * quality.clip(scenario.least_quality, 1.0)
    return quality * linked, scenario.hop_delay_s * (2.0 - one_hop) * linked


def _draw_pools(
    rng: np.random.Generator,
    scenario: Scenario,
    share: np.ndarray,
    field_m: np.ndarray,
    fleet_classes: int,
) -> Pools:
    shape = len(share), scenario.slots
    high = (rng.random(shape) < share[:, None]).astype(np.intp)
    classes = [(HIGH_PRIORITY_CLASSES, 4), (0, HIGH_PRIORITY_CLASSES - 1)]
    lifetimes_s = [scenario.lifetime_s, scenario.high_priority_lifetime_s]
    speeds_mps = [scenario.task_speed_mps, scenario.high_priority_speed_mps]
    task_class = _integers(rng, np.array(classes)[high], shape)
    heading = np.exp(2j * np.pi * rng.random(shape))
    velocity = _uniform(rng, np.array(speeds_mps)[high], shape) * heading
    return Pools(
        task_m=_uniform(rng, field_m.T, (*shape, 2)),
        velocity_mps=velocity.view(float).reshape(*shape, 2),
        weight=np.array(scenario.class_weight, float)[task_class],
        task_class=task_class % fleet_classes,
        tolerance_s=_uniform(rng, scenario.tolerance_s, shape),
        lifetime_s=_uniform(rng, np.array(lifetimes_s)[high], shape),
        max_executors=_integers(rng, scenario.max_executors, shape),
    )


def _sample_pools(rng: np.random.Generator, fleet: Round, count: int, slots: int) -> Pools:
    """A user's tasks in random order. They keep their deadlines, stand still and never expire."""
    tasks = len(fleet.weight)
    drawn = [rng.choice(tasks, min(tasks, slots), replace=False) for _ in range(count)]
    chosen = np.array([np.resize(order, slots) for order in drawn])
    return Pools(
        task_m=fleet.task_m[chosen],
        velocity_mps=np.zeros((count, slots, 2)),
        weight=fleet.weight[chosen],
        task_class=fleet.task_class[chosen],
        tolerance_s=fleet.deadline_s[chosen],
        lifetime_s=np.full((count, slots), np.inf),
        max_executors=fleet.max_executors[chosen],
    )
