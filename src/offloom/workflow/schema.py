"""A workflow instance and its plan, as users write them."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from offloom.core.limits import SMALLEST
from offloom.core.schema import (
    Count,
    Index,
    Instance,
    Name,
    NonNegative,
    PlanFile,
    Point,
    Positive,
    Probability,
    Real,
    Record,
    whole,
)
from offloom.workflow.arrays import Arrays, Conditions, Goal
from offloom.workflow.model import limits
from offloom.workflow.model.conditions import needs_simulator, pack_conditions
from offloom.workflow.model.packing import pack

Network = Literal["shared", "independent"]

_DEFAULT_HORIZON_S = 10.0
_MOST_STRETCH = 10
# Wider than `Real`, since a plan holds sums of quotients of an instance's numbers.
_Time = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e80, le=1e80)]


class Track(Record):
    """Sensor readings of a moving node. The last one is taken as now."""

    time_s: Annotated[list[Real], Field(min_length=1, max_length=limits.MAX_READINGS)]
    position_m: list[Point]
    velocity_mps: list[Point] | None = None
    acceleration_mps2: list[Point] | None = None
    position_noise_m: NonNegative = 2.0
    velocity_noise_mps: NonNegative = 0.5
    acceleration_noise_mps2: NonNegative = 0.2

    @model_validator(mode="after")
    def _in_step(self) -> Self:
        for field in ("position_m", "velocity_mps", "acceleration_mps2"):
            readings = getattr(self, field)
            if readings is not None and len(readings) != len(self.time_s):
                raise ValueError(
                    f"{field} has {len(readings)} readings and time_s has {len(self.time_s)}; "
                    "give one for each time"
                )
        for step in np.flatnonzero(np.diff(self.time_s) <= 0)[:1]:
            before, after = self.time_s[step : step + 2]
            fault = "stands still" if before == after else "runs backwards"
            raise ValueError(
                f"the clock {fault} at time_s[{step + 1}] ({before!r}, then {after!r}); "
                "give increasing times"
            )
        return self


class Node(Record):
    """A robot, an edge server or a cloud: a machine that can run tasks."""

    id: Name
    kind: Literal["robot", "edge", "cloud"] = "edge"
    cpu_hz: Positive | None = None
    cores: Count = 1
    memory_bytes: NonNegative | None = None
    available_s: NonNegative = 0.0
    power_w: NonNegative = 0.0
    battery: Annotated[Probability, Field(ge=SMALLEST)] = 1.0
    energy_weight: NonNegative | None = None
    position_m: Point | None = None
    velocity_mps: Point | None = None
    track: Track | None = None
    future_m: Annotated[list[Point], Field(max_length=limits.MAX_READINGS)] | None = None

    @property
    def positioned(self) -> bool:
        return self.position_m is not None or self.track is not None

    @property
    def joule_weight(self) -> float:
        """What a joule spent here counts in the cost: 0 on mains power, more on a low battery."""
        if self.energy_weight is not None:
            return self.energy_weight
        return 1 / self.battery if self.kind == "robot" else 0.0

    @model_validator(mode="after")
    def _one_location(self) -> Self:
        if self.track is not None and self.position_m is not None:
            raise ValueError("has both position_m and track; keep one")
        if self.velocity_mps is not None and self.position_m is None:
            raise ValueError("has velocity_mps without position_m; add that, or remove it")
        if self.future_m is not None and not self.positioned:
            raise ValueError("has future_m but no place now; add position_m or track")
        return self


class Link(Record):
    """A wired or fixed link. It serves both directions unless the reverse is listed too."""

    source: Name = Field(alias="from")
    target: Name = Field(alias="to")
    rate_bps: Positive
    latency_s: NonNegative = 0.0
    power_w: NonNegative = 0.0
    medium: Name | None = None


class Radio(Record):
    """The channel between robots and edge servers, and how far ahead it is forecast."""

    bandwidth_hz: Positive = 2e6
    tx_power_w: Positive = 0.5
    noise_w: Positive = 1e-13
    gain_at_1m: Positive = 1e-4
    path_loss_exponent: NonNegative = 3.5
    range_m: NonNegative = 120.0
    horizon_s: Positive | None = None
    samples: Annotated[int, *whole(1, limits.MAX_SAMPLES)] = 20


class Progress(Record):
    """How far a task has come by the instance's `now_s`, and on which node."""

    state: Literal["assigned", "running", "finished"]
    node: Name
    start_s: NonNegative | None = None
    finish_s: NonNegative | None = None
    delivered: Probability = 0.0
    """The share that has arrived of an assigned task's data, or of a finished task's result."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.state != "finished" and self.finish_s is not None:
            raise ValueError(f"is {self.state} but has a finish_s; remove that, or say finished")
        if self.state == "assigned" and self.start_s is not None:
            raise ValueError("is assigned but has a start_s; remove that, or say running")
        if self.finish_s is not None and self.finish_s < (self.start_s or 0):
            raise ValueError("has a finish_s before its start_s; swap them")
        return self


class Task(Record):
    """One unit of work, given as `cycles` or as a run time for each node or kind of node."""

    id: Name
    cycles: NonNegative | None = None
    runtime_s: dict[Name, NonNegative] = Field(default_factory=dict)
    input_bits: NonNegative = 0.0
    output_bits: NonNegative = 0.0
    pin: Annotated[list[Name], Field(min_length=1)] | None = None
    memory_bytes: NonNegative = 0.0
    runtime_spread: Annotated[NonNegative, Field(le=10)] = 0.0
    progress: Progress | None = None


class Dependency(Record):
    """An edge of a workflow. Without `data_bits` it carries the parent's `output_bits`."""

    source: Name = Field(alias="from")
    target: Name = Field(alias="to")
    data_bits: NonNegative | None = None


class Workflow(Record):
    """A directed acyclic graph of tasks, with its owner, release time and deadline."""

    id: Name
    tasks: Annotated[list[Task], Field(min_length=1, max_length=limits.MAX_TASKS)]
    dependencies: list[Dependency] = Field(default_factory=list, max_length=limits.MAX_DEPENDENCIES)
    owner: Name | None = None
    release_s: NonNegative = 0.0
    deadline_s: Positive | None = None
    period_s: Positive | None = None
    time_weight: Probability = 0.5


class Objective(Record):
    """What a plan minimises, and the weights of the terms in the cost."""

    kind: Literal["fair_cost", "makespan"] = "fair_cost"
    deadlines: Literal["hard", "soft"] = "hard"
    alpha: NonNegative = 0.3
    late_weight: NonNegative = 20.0
    risk_weight: NonNegative = 5.0

    @property
    def goal(self) -> Goal:
        """The objective in the form that kernels take."""
        makespan, hard = self.kind == "makespan", self.deadlines == "hard"
        return Goal(makespan, hard, self.alpha, self.late_weight, self.risk_weight)


class WorkflowInstance(Instance[Arrays]):
    """A whole workflow problem: nodes, links, radio, objective and the workflows to schedule."""

    __slots__ = ("_conditions", "_on_shared_links")

    VERSION_1_FIELDS: ClassVar = {"network": "independent"}

    problem: Literal["workflow"] = "workflow"
    network: Network = "shared"
    now_s: NonNegative = 0.0
    nodes: Annotated[list[Node], Field(min_length=1, max_length=limits.MAX_NODES)]
    links: list[Link] = Field(default_factory=list, max_length=limits.MAX_NODES**2)
    radio: Radio = Field(default_factory=Radio)
    objective: Objective = Field(default_factory=Objective)
    workflows: Annotated[list[Workflow], Field(min_length=1, max_length=limits.MAX_TASKS)]

    @property
    def horizon_s(self) -> float:
        """How far ahead positions are forecast: to the last due time, within reason.

        Rates are averaged over this, so one relaxed job must not spoil the links of urgent ones.
        """
        timed = [
            (max(flow.release_s - self.now_s, 0.0), limit_s)
            for flow in self.workflows
            if (limit_s := _DEFAULT_HORIZON_S if flow.period_s else flow.deadline_s)
        ]
        if self.radio.horizon_s or not timed:
            return self.radio.horizon_s or _DEFAULT_HORIZON_S
        longest_s = max(_DEFAULT_HORIZON_S, _MOST_STRETCH * min(limit_s for _, limit_s in timed))
        return max(ahead_s + min(limit_s, longest_s) for ahead_s, limit_s in timed)

    @property
    def conditions(self) -> Conditions | None:
        """The simulator's tables, or `None` for the paper's model, which is timed without it."""
        try:
            return object.__getattribute__(self, "_conditions")
        except AttributeError:
            packed = pack_conditions(self) if needs_simulator(self) else None
            object.__setattr__(self, "_conditions", packed)
            return packed

    @property
    def on_shared_links(self) -> "WorkflowInstance":
        """The same instance with a shared `network`. It is packed, and so checked, on first use."""
        try:
            return object.__getattribute__(self, "_on_shared_links")
        except AttributeError:
            twin = self.model_copy(update={"network": "shared"})
            object.__setattr__(self, "_on_shared_links", twin)
            return twin

    def node_ids(self) -> list[str]:
        """In the order of `arrays`."""
        return [node.id for node in self.nodes]

    def task_ids(self) -> list[tuple[str, str]]:
        """The workflow's id and the task's own, for each task in the order of `arrays`."""
        return [(flow.id, task.id) for flow in self.workflows for task in flow.tasks]

    def pack(self) -> Arrays:
        """The instance as tables for kernels."""
        return pack(self)

    @model_validator(mode="after")
    def _packs(self) -> Self:
        # Packing resolves every id, and so finds dangling ones, cycles and tasks without a node.
        _ = self.packed_as(self.pack()).conditions
        return self


class Placement(Record):
    """One entry of a plan file: where a task runs, and optionally when."""

    workflow: Name
    task: Name
    node: Name
    frame: Index | None = None
    start_s: _Time | None = None
    finish_s: _Time | None = None


class WorkflowPlanFile(PlanFile):
    """A workflow plan as it is stored."""

    schedule: Annotated[list[Placement], Field(max_length=2 * limits.MAX_JOBS)] | None = None
    placement: Annotated[list[Placement], Field(max_length=2 * limits.MAX_TASKS)] | None = None
    transfers: Annotated[list[Any], Field(max_length=limits.MAX_TRANSFERS)] | None = None
    """Like the metrics, they follow from the schedule, and are never read back."""

    @model_validator(mode="after")
    def _decides(self) -> Self:
        if self.schedule is None and self.placement is None:
            raise ValueError("schedule: is missing; add it, or a placement")
        return self

    @property
    def entries(self) -> list[Placement]:
        """The schedule, or else the placement."""
        return self.schedule or self.placement or []
