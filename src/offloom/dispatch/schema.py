"""One round, and a plan for it, as users write them."""

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from offloom.core.errors import InputError, index_ids, require_known, short_repr
from offloom.core.schema import (
    Count,
    Flag,
    Index,
    Instance,
    Name,
    NonNegative,
    PlanFile,
    Point,
    Positive,
    Probability,
    Record,
    Schema,
)
from offloom.dispatch.arrays import Round, class_numbers, pack

MAX_EXECUTORS = 5_000
MAX_TASKS = 50_000
MAX_SENSORS = 5_000
MAX_LINKS = 1_000_000
MAX_CLASSES = 1_000
MAX_LEVELS = 32
MAX_PAIRS = 10_000_000
"""Executors times tasks, sensors times tasks, and sensors times executors."""
MAX_CHAINS = 10_000_000_000
"""Links times tasks times levels."""

PAPER_COSTS = {"launch_cost": 0.0, "cost_per_m": 0.0, "price_factor": 0.8}
"""The `params` of generated episodes: flying is free, and stock is priced by its scarcity."""

_MOST_PACKED_LATE = 100_000


def _ascending(levels: tuple[float, ...]) -> tuple[float, ...]:
    if any(near >= far for near, far in itertools.pairwise(levels)):
        raise ValueError(f"{list(levels)} is out of order; list the radii once each, ascending")
    return levels


Levels = Annotated[
    tuple[NonNegative, ...], Field(min_length=1, max_length=MAX_LEVELS), AfterValidator(_ascending)
]
Success = Annotated[
    Annotated[Probability, Tag("(number)")] | Annotated[dict[Name, Probability], Tag("(map)")],
    Discriminator(lambda value: "(map)" if isinstance(value, dict) else "(number)"),
]


class Params(Record):
    """What holds for the whole round. An executor may have costs of its own."""

    mu_per_m: NonNegative | None = None
    """How success fades with the radius. By default it suits `levels_m`."""
    nu_per_m: NonNegative | None = None
    """How success fades with the sensor's distance. By default it suits the size of the site."""
    levels_m: Levels = (0.5, 2.0, 4.0, 6.0, 8.0)
    lossy_links: Flag = True
    launch_cost: NonNegative | None = None
    """What sending an executor costs, in units of weight. By default it suits the tasks."""
    cost_per_m: NonNegative | None = None
    """What each metre between an executor and its task costs, likewise."""
    later_weight: Positive | None = None
    """The mean weight of later rounds' tasks. By default, that of the present ones."""
    later_tasks: NonNegative | None = None
    """How many tasks each later round brings. By default, as many as there are now."""
    price_factor: NonNegative | None = None
    """Prices stock by its scarcity alone, in place of what it is expected to earn later."""


class Executor(Record):
    """A drone or other vehicle. Each task that it is sent to takes one unit of its `stock`."""

    id: Name
    position_m: Point
    speed_mps: Positive = 30.0
    capacity: Positive | None = None
    stock: NonNegative | None = None
    success: Success = 0.9
    range_m: NonNegative | None = None
    launch_cost: NonNegative | None = None
    cost_per_m: NonNegative | None = None
    coordinator: Name | None = None
    type: Name | None = None

    @field_validator("stock")
    @classmethod
    def _within_capacity(cls, stock: float | None, info: ValidationInfo) -> float | None:
        capacity = info.data.get("capacity")
        if stock and capacity and stock > capacity:
            raise ValueError(f"{stock:g} is more than the capacity of {capacity:g}; lower it")
        return stock


class Task(Record):
    """A job at a fixed place, which earns its `weight` if it is completed."""

    id: Name
    position_m: Point
    weight: Positive = 1.0
    class_: Name | None = Field(None, alias="class")
    deadline_s: Positive | None = None
    max_executors: Count = 3
    slot: Index | None = None


class Sensor(Record):
    """A fixed sensor, which tells the executors linked to it about the tasks."""

    id: Name
    position_m: Point
    coordinator: Name | None = None


class Link(Record):
    """The link from a sensor to an executor. `quality` is the chance that it delivers."""

    sensor: Name
    executor: Name
    quality: Annotated[Probability, Field(gt=0)] = 1.0
    delay_s: NonNegative = 0.0


def check_pairs(executors: int, tasks: int, sensors: int = 0) -> None:
    """Raise `InputError` if any two of these counts make more than `MAX_PAIRS` pairs."""
    counts = {"sensors": sensors, "executors": executors, "tasks": tasks}
    for one, other in itertools.combinations(counts, 2):
        if counts[one] * counts[other] > MAX_PAIRS:
            raise InputError(
                f"{other}: {counts[one]:,} {one} and {counts[other]:,} {other} make more than "
                f"the limit of {MAX_PAIRS:,} pairs; plan smaller areas"
            )


def check_classes(count: int) -> None:
    """Raise `InputError` if there are more than `MAX_CLASSES` classes of task."""
    if count > MAX_CLASSES:
        raise InputError(f"tasks: there are more than {MAX_CLASSES:,} classes; merge some")


class DispatchInstance(Instance[Round]):
    """One round: a fleet, and the tasks that wait for it. `docs/dispatch.md` lists the fields."""

    VERSION_1_FIELDS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "params": {"mu_per_m": 0.1, "nu_per_m": 0.005, **PAPER_COSTS}
    }

    problem: Literal["dispatch"] = "dispatch"
    rounds_left: Count = 1
    pool_used: Probability = 1.0
    params: Params = Field(default_factory=Params)
    sensors: tuple[Sensor, ...] = Field((), max_length=MAX_SENSORS)
    executors: tuple[Executor, ...] = Field(max_length=MAX_EXECUTORS)
    tasks: tuple[Task, ...] = Field(max_length=MAX_TASKS)
    links: Annotated[tuple[Link, ...], Field(max_length=MAX_LINKS)] | None = None

    def pack(self) -> Round:
        return pack(self)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._check_size()
        index_ids((task.id for task in self.tasks), "tasks")
        self._check_links()
        # Packing cannot be cut short, so a long one belongs to loading and not to a time limit.
        entries = sum(len(e.success) for e in self.executors if isinstance(e.success, dict))
        if entries + len(self.executors) * len(self.sensors) > _MOST_PACKED_LATE:
            self.packed_as(self.pack())
        return self

    def _check_links(self) -> None:
        sensors = index_ids((sensor.id for sensor in self.sensors), "sensors")
        executors = index_ids((executor.id for executor in self.executors), "executors")
        pairs: dict[tuple[str, str], int] = {}
        for place, link in enumerate(self.links or ()):
            if link.sensor not in sensors or link.executor not in executors:
                require_known(link.sensor, sensors, f"links[{place}].sensor")
                require_known(link.executor, executors, f"links[{place}].executor")
            if (first := pairs.setdefault((link.sensor, link.executor), place)) != place:
                raise InputError(
                    f"links[{place}]: joins {short_repr(link.sensor)} and "
                    f"{short_repr(link.executor)}, as links[{first}] does; keep one"
                )

    def _check_size(self) -> None:
        check_pairs(len(self.executors), len(self.tasks), len(self.sensors))
        if self.links is None:
            group_size = Counter(sensor.coordinator for sensor in self.sensors)
            links = sum(group_size[executor.coordinator] for executor in self.executors)
        else:
            links = len(self.links)
        if links * len(self.tasks) * len(self.params.levels_m) > MAX_CHAINS:
            raise InputError(
                f"links: {links:,} links give more than the limit of {MAX_CHAINS:,} chains; "
                "list fewer, or group sensors and executors by coordinator"
            )
        check_classes(len(class_numbers(self)))


class Assignment(Record):
    """One chain of a stored plan, by ids. `level` is an index into `params.levels_m`."""

    executor: Name
    task: Name
    sensor: Name | None = None
    level: Index = 0
    # A distance over a speed can pass the bound on either.
    arrival_s: Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)] | None = None


class Strategy(Schema):
    """The strategy that a stored plan was made under."""

    budget: Index
    p_min: Probability
    lambda_: NonNegative = Field(alias="lambda")


class DispatchPlanFile(PlanFile):
    """A plan for one round, as it is stored."""

    strategy: Strategy | None = None
    assignments: tuple[Assignment, ...] = Field(max_length=MAX_TASKS)
