"""The instance and the plan as users write them."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from offloom.core.errors import InputError, index_ids
from offloom.core.limits import SMALLEST
from offloom.core.schema import Flag, Instance, Name, NonNegative, PlanFile, Positive, Real, Record
from offloom.ris.arrays import SECTORS, TASKS, USER, Arrays, Site

MAX_USERS = 256
MAX_ANTENNAS = 128
MAX_CELLS = 4096
MAX_PRODUCTS = 20_000_000
"""Of (users + antennas) x antennas x cells, which one evaluation of the model costs."""
MAX_SNR_DB = 130
"""Beyond this, the noise drowns in the rounding of the signal."""

Efficiency = Annotated[Positive, Field(le=1)]
Row = Annotated[tuple[Real, ...], Field(min_length=1, max_length=MAX_CELLS, fail_fast=True)]
Rows = Annotated[tuple[Row, ...], Field(min_length=1, max_length=MAX_ANTENNAS, fail_fast=True)]


def require_size(users: int, antennas: int, cells: int) -> None:
    """Refuse sizes that are too large to plan."""
    limits = {"users": MAX_USERS, "antennas": MAX_ANTENNAS, "cells": MAX_CELLS}
    for (name, most), size in zip(limits.items(), (users, antennas, cells), strict=True):
        if not 1 <= size <= most:
            raise InputError(f"there are {size:,} {name}; give 1 to {most:,}")
    if (users + antennas) * antennas * cells > MAX_PRODUCTS:
        raise InputError(
            f"{users} users, {antennas} antennas and {cells} cells are too many together; keep "
            f"(users + antennas) x antennas x cells to {MAX_PRODUCTS:,}"
        )


def _empty_or_usable(rate_hz: float) -> float:
    if 0 < rate_hz < SMALLEST:
        raise ValueError(f"{rate_hz:g} is too small; use 0 for no pool, or {SMALLEST:g} or more")
    return rate_hz


PoolRate = Annotated[NonNegative, AfterValidator(_empty_or_usable)]


class Vector(Record):
    """A complex vector, as its real and imaginary parts."""

    re: Row
    im: Row

    @model_validator(mode="after")
    def _parts_match(self) -> Self:
        if len(self.re) != len(self.im):
            raise ValueError(f"re has {len(self.re)} values and im {len(self.im)}; make them equal")
        return self


class Matrix(Record):
    """A complex matrix, as its real and imaginary parts, row by row."""

    re: Rows
    im: Rows

    @model_validator(mode="after")
    def _parts_match(self) -> Self:
        if len(self.re) != len(self.im):
            raise ValueError(f"re has {len(self.re)} rows and im {len(self.im)}; make them equal")
        for part, rows in (("re", self.re), ("im", self.im)):
            for place, row in enumerate(rows):
                if len(row) != len(self.re[0]):
                    raise ValueError(
                        f"{part}[{place}] has {len(row)} values and re[0] {len(self.re[0])}; "
                        "give every row one value for each cell"
                    )
        return self


def to_parts(planes: np.ndarray) -> dict[str, list]:
    """A `Vector` or a `Matrix` as a file holds it."""
    return {"re": planes[..., 0, :].tolist(), "im": planes[..., 1, :].tolist()}


class Radio(Record):
    """The shared band, and the noise at each of the station's antennas."""

    bandwidth_hz: Positive = 16e6
    noise_w: Positive = 1e-9


class Edge(Record):
    """The server's CPU and GPU pools, and its energy coefficient κ."""

    cpu_hz: PoolRate = 24e9
    gpu_hz: PoolRate = 48e9
    kappa: NonNegative = 1e-29


class Amplifiers(Record):
    """The surface's noise at each cell, its budget of output, and the power that it draws."""

    noise_w: NonNegative = 1.5e-9
    power_max_w: NonNegative = 0.01
    static_power_w: NonNegative = 0.5
    efficiency: Efficiency = 0.4


class Surface(Amplifiers):
    """The amplifiers, and the channel H from the cells to the antennas."""

    to_bs: Matrix


class Objective(Record):
    """Whether deadlines are hard, and the weight and reference of each term of the cost."""

    kind: Literal["deadline", "paper"] = "deadline"
    local_weight: NonNegative = 0.5
    offload_weight: NonNegative = 2.0
    surface_weight: NonNegative = 0.5
    latency_weight: NonNegative = 1.0
    local_ref_j: Positive = 0.25
    offload_ref_j: Positive = 1.0
    surface_ref_j: Positive = 0.02


class Device(Record):
    """A user's limits, and its energy coefficient κ."""

    local_max_hz: Positive = 1.3e9
    power_min_w: Positive = 0.01
    power_max_w: Positive = 0.1
    kappa: NonNegative = 1e-27
    local_energy_max_j: Positive = 1.0

    @model_validator(mode="after")
    def _powers_in_order(self) -> Self:
        if self.power_min_w > self.power_max_w:
            raise ValueError(
                f"power_min_w, {self.power_min_w:g}, is above power_max_w, {self.power_max_w:g}; "
                "lower it"
            )
        return self


DEVICE_FIELDS = tuple(name for name in Device.model_fields if name != "extra")


class Task(Device):
    """A user without its channels."""

    id: Name
    sector: Literal["reflect", "transmit"]
    task: Literal["cpu", "gpu"]
    data_bits: Positive
    cycles_per_bit: Positive
    deadline_s: Positive


class User(Task):
    """A task, its device, and its channels d to the station and g to the surface."""

    to_bs: Vector
    to_surface: Vector


class RisInstance(Instance[Arrays]):
    """One slot: the users, the surface, the station and the objective. See `docs/ris.md`."""

    problem: Literal["ris"]
    radio: Radio = Field(default_factory=Radio)
    edge: Edge = Field(default_factory=Edge)
    objective: Objective = Field(default_factory=Objective)
    surface: Surface
    users: Annotated[tuple[User, ...], Field(min_length=1, max_length=MAX_USERS, fail_fast=True)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        index_ids(self.ids, "users")
        antennas, cells = len(self.surface.to_bs.re), len(self.surface.to_bs.re[0])
        require_size(len(self.users), antennas, cells)
        for place, user in enumerate(self.users):
            for name, vector, size, each in (
                ("to_bs", user.to_bs, antennas, "antenna"),
                ("to_surface", user.to_surface, cells, "cell"),
            ):
                if len(vector.re) != size:
                    raise ValueError(
                        f"users[{place}].{name}: has {len(vector.re)} values, but surface.to_bs "
                        f"is {antennas} x {cells} (antennas x cells); give one for each {each}"
                    )
        _require_plausible_noise(self.arrays)
        return self

    @property
    def ids(self) -> list[str]:
        """The users' ids, in order."""
        return [user.id for user in self.users]

    def pack(self) -> Arrays:
        users, link = self.users, self.surface.to_bs
        return Arrays(
            np.array([_pack_user(user) for user in users], USER),
            np.array([(user.to_bs.re, user.to_bs.im) for user in users], float),
            np.array([(user.to_surface.re, user.to_surface.im) for user in users], float),
            np.array(list(zip(link.re, link.im, strict=True)), float),
            pack_site(self.radio, self.edge, self.surface, self.objective),
        )

    def __repr__(self) -> str:
        return "<ris instance: {} users, {} antennas, {} cells>".format(*self.arrays.sizes)

    __str__ = __repr__


def _pack_user(user: User) -> tuple:
    kinds = SECTORS.index(user.sector), TASKS.index(user.task)
    task = user.data_bits, user.data_bits * user.cycles_per_bit, user.deadline_s
    return *kinds, *task, *(getattr(user, name) for name in DEVICE_FIELDS)


def pack_site(radio: Radio, edge: Edge, surface: Amplifiers, objective: Objective) -> Site:
    """The constants of an instance's sections, as kernels read them."""
    return Site(
        radio.bandwidth_hz,
        radio.noise_w,
        surface.noise_w,
        surface.power_max_w,
        surface.static_power_w,
        surface.efficiency,
        (edge.cpu_hz, edge.gpu_hz),
        edge.kappa,
        objective.local_weight / objective.local_ref_j,
        objective.offload_weight / objective.offload_ref_j,
        objective.surface_weight / objective.surface_ref_j,
        objective.latency_weight,
        objective.kind == "deadline",
    )


def _require_plausible_noise(arrays: Arrays) -> None:
    site = arrays.site
    direct_w = arrays.users["power_max_w"] * np.square(arrays.direct).sum(axis=(1, 2))
    surface_w = site.surface_power_max_w * np.square(arrays.surface_to_bs).sum()
    snr_db = 10 * math.log10(max(direct_w.max(), surface_w, SMALLEST**2) / site.noise_w)
    if snr_db > MAX_SNR_DB:
        raise ValueError(
            f"radio.noise_w: {site.noise_w:g} puts a link {snr_db:.0f} dB above the noise, and the "
            f"limit is {MAX_SNR_DB} dB; give the noise on the scale of the channels, which is 1 "
            "if they are divided by it"
        )


class Decision(Record):
    """Where one user runs, at what transmit power, and at what compute rate."""

    offload: Flag
    power_w: Real
    compute_hz: Real


class Coefficients(Record):
    """The diagonals of the surface's four blocks."""

    theta11: Vector
    theta12: Vector
    theta21: Vector | None = None
    theta22: Vector | None = None


class RisPlanFile(PlanFile):
    """A plan as it is stored: a decision for each id, and the surface unless it is off."""

    decisions: dict[str, Decision]
    surface: Coefficients | None = None
