"""Scenarios with fewer antennas and cells and other loads, in observations of one size."""

import numpy as np

from offloom.core.schema import read_only
from offloom.ris.arrays import Arrays
from offloom.ris.scenarios.generator import Sampler, Scenario, draw_tasks

_FEWEST_ANTENNAS, _FEWEST_CELLS = 3 / 8, 1 / 8
"""As shares of the scenario's."""
_GAIN_FACTOR = 4.0
"""The power gain from the surface to the station is up to so many times higher or lower."""
_KAPPA_FACTOR = 10.0
"""Computing locally takes up to so many times the energy, which leaves more choices in doubt."""
_FEWEST_GPU_TASKS = 0.2


def _fewer(scenario: Scenario, antennas: float, cells: float) -> tuple[int, int]:
    """The antennas and cells that are kept, from all at 0 to the fewest at 1."""
    kept = scenario.antennas * _FEWEST_ANTENNAS**antennas, scenario.cells * _FEWEST_CELLS**cells
    return max(round(kept[0]), 1), max(round(kept[1]), 1)


def extremes(scenario: Scenario) -> list[Scenario]:
    """Scenarios whose sizes, gains and constants span those that `VariedSampler` draws."""
    antennas, cells = _fewer(scenario, 1, 1)
    least = {"antennas": antennas, "cells": cells, "kappa": scenario.kappa * _KAPPA_FACTOR}
    scales = (scenario.surface_to_bs_scale * _GAIN_FACTOR**sign for sign in (-1, 1))
    varied = [scenario.model_copy(update=least | {"surface_to_bs_scale": x}) for x in scales]
    return [scenario, *varied]


class VariedSampler(Sampler):
    """Varies a share of the scenarios. An antenna or a cell that is left out has a zero channel."""

    def __init__(self, scenario: Scenario, share: float) -> None:
        super().__init__(scenario)
        self.share = share
        self._of_one_kind = [scenario.model_copy(update={"gpu_share": x}) for x in (0.0, 1.0)]

    def draw(self, rng: np.random.Generator, count: int) -> Arrays:
        batch = Arrays._make([*map(np.array, super().draw(rng, count)[:4]), self.site])
        rows = np.flatnonzero(rng.random(count) < self.share)
        cpu, gpu = batch.users[rows], batch.users[rows]
        for workload, users in zip(self._of_one_kind, (cpu, gpu), strict=True):
            draw_tasks(rng, workload, users)
        is_gpu = rng.random(gpu.shape) < rng.uniform(_FEWEST_GPU_TASKS, 1, (len(rows), 1))
        batch.users[rows] = np.where(is_gpu, gpu, cpu)
        for row, (first, second, third, fourth) in zip(
            rows, rng.random((len(rows), 4)), strict=True
        ):
            antennas, cells = _fewer(self.scenario, first, second)
            batch.direct[row, ..., antennas:] = batch.surface_to_bs[row, antennas:] = 0
            batch.to_surface[row, ..., cells:] = batch.surface_to_bs[row, ..., cells:] = 0
            batch.surface_to_bs[row] *= _GAIN_FACTOR ** (third - 0.5)
            batch.users["kappa"][row] *= _KAPPA_FACTOR**fourth
        return read_only(batch)
