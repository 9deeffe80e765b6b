"""Seeded scenarios: Rician channels and a mix of CPU and GPU tasks."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from offloom.core.schema import NonNegative, Positive, Probability, Real, Span, read_only, whole
from offloom.ris.arrays import SECTORS, TASKS, USER, Arrays
from offloom.ris.scenarios.constants import Constants
from offloom.ris.scenarios.fading import draw_links
from offloom.ris.schema import MAX_ANTENNAS, MAX_CELLS, MAX_USERS, RisInstance, require_size

Range = Span[Positive]
Distances = Span[Annotated[Positive, Field(ge=0.01)]]
Exponent = Annotated[NonNegative, Field(le=10)]
Decibels = Annotated[Real, Field(ge=-300, le=300)]


class Workload(Constants):
    """The constants, and the ranges that tasks are drawn from."""

    gpu_share: Probability = 0.5
    cpu_data_bits: Range = (8e4, 1.8e5)
    cpu_cycles_per_bit: Range = (400.0, 650.0)
    cpu_deadline_s: Range = (0.35, 0.8)
    gpu_data_bits: Range = (1.98e5, 4.5e5)
    gpu_cycles_per_bit: Range = (900.0, 1300.0)
    gpu_deadline_s: Range = (0.198, 0.462)
    deadline_scale: Positive = 1.0

    @staticmethod
    def task_options() -> set[str]:
        return Workload.model_fields.keys() - Constants.model_fields.keys()


class Scenario(Workload):
    """Every constant of the generator. A link's power gain is gain x scale x distance^-exponent."""

    users: Annotated[int, *whole(1, MAX_USERS)] = 10
    antennas: Annotated[int, *whole(1, MAX_ANTENNAS)] = 8
    cells: Annotated[int, *whole(1, MAX_CELLS)] = 128
    blocked_share: Probability = 0.4
    blocked_amplitude: NonNegative = 0.05
    gain_at_1m: NonNegative = 1e-4
    direct_distance_m: Distances = (20.0, 120.0)
    direct_exponent: Exponent = 3.5
    direct_scale: NonNegative = 0.8
    direct_rician_db: Decibels = 2.0
    to_surface_distance_m: Distances = (5.0, 20.0)
    blocked_to_surface_distance_m: Distances = (5.0, 15.0)
    to_surface_exponent: Exponent = 2.2
    to_surface_scale: NonNegative = 1.0
    to_surface_rician_db: Decibels = 6.0
    surface_to_bs_distance_m: Distances = (5.0, 20.0)
    surface_to_bs_exponent: Exponent = 2.2
    surface_to_bs_scale: NonNegative = 1.1
    surface_to_bs_rician_db: Decibels = 10.0

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        require_size(self.users, self.antennas, self.cells)
        return self


def _choose(rng: np.random.Generator, shape: tuple[int, int], count: int) -> np.ndarray:
    """In each row, `count` ones at random places."""
    return (rng.random(shape).argsort() < count).astype(np.int64)


def _uniform(rng: np.random.Generator, ranges: Any, kind: np.ndarray) -> np.ndarray:
    """For each entry of `kind`, a draw from the range that it indexes."""
    bounds = np.array(ranges).take(kind, axis=0)
    low = bounds[..., 0]
    return low + (bounds[..., 1] - low) * rng.random(low.shape)


def draw_tasks(rng: np.random.Generator, workload: Workload, users: np.ndarray) -> None:
    """Give new tasks to a batch of users, in place."""
    w = workload
    task = _choose(rng, users.shape, math.floor(w.gpu_share * users.shape[1] + 1e-9))
    cpu = (w.cpu_data_bits, w.cpu_cycles_per_bit, w.cpu_deadline_s)
    gpu = (w.gpu_data_bits, w.gpu_cycles_per_bit, w.gpu_deadline_s)
    drawn = _uniform(rng, (cpu, gpu), task)
    users["task"], users["data_bits"] = task, drawn[..., 0]
    users["cycles"] = drawn[..., 0] * drawn[..., 1]
    users["deadline_s"] = drawn[..., 2] * w.deadline_scale


def task_rows(users: np.ndarray) -> list[dict[str, Any]]:
    """Drawn tasks as a file holds them."""
    return [
        {
            "id": f"u{place}",
            "sector": SECTORS[sector],
            "task": TASKS[task],
            "data_bits": data_bits,
            "cycles_per_bit": cycles / data_bits,
            "deadline_s": deadline_s,
        }
        for place, (sector, task, data_bits, cycles, deadline_s, *_) in enumerate(users.tolist(), 1)
    ]


class Sampler:
    """Draws batches of scenarios, as arrays."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.site = scenario, scenario.site()
        self.sizes = scenario.users, scenario.antennas, scenario.cells
        self._users = np.zeros((1, scenario.users), USER)
        for name, value in scenario.device().items():
            self._users[name] = value

    def draw(self, rng: np.random.Generator, count: int) -> Arrays:
        """A read-only batch of `count` scenarios."""
        s = self.scenario
        users = self._users.repeat(count, axis=0)
        draw_tasks(rng, s, users)
        blocked = users["sector"] = _choose(rng, users.shape, round(s.blocked_share * s.users))
        direct_m = rng.uniform(*s.direct_distance_m, users.shape)
        near_m = _uniform(rng, (s.to_surface_distance_m, s.blocked_to_surface_distance_m), blocked)
        onward_m = rng.uniform(*s.surface_to_bs_distance_m, count)
        direct = s.gain_at_1m * s.direct_scale * direct_m**-s.direct_exponent
        direct *= s.blocked_amplitude ** (2 * blocked)
        near = s.gain_at_1m * s.to_surface_scale * near_m**-s.to_surface_exponent
        onward = s.gain_at_1m * s.surface_to_bs_scale * onward_m**-s.surface_to_bs_exponent
        direct = draw_links(rng, direct, s.direct_rician_db, 1, s.antennas)
        near = draw_links(rng, near, s.to_surface_rician_db, 1, s.cells)
        onward = draw_links(rng, onward, s.surface_to_bs_rician_db, s.antennas, s.cells)
        return read_only(Arrays(users, direct, near, onward, self.site))


def generate(seed: int, scenario: Scenario) -> RisInstance:
    """The instance that this seed draws from the scenario."""
    drawn = Sampler(scenario).draw(np.random.default_rng(seed), 1).pick(0)
    tasks = task_rows(drawn.users)
    return scenario.instance(tasks, drawn.direct, drawn.to_surface, drawn.surface_to_bs)
