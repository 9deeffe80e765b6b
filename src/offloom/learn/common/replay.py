"""The most recent transitions, in columns allocated once."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from offloom.core.errors import InputError


class Replay:
    stored = ("added", "filled")

    def __init__(self, capacity: int, example: Mapping[str, np.ndarray]) -> None:
        self.capacity = capacity
        self.added = 0
        try:
            self.columns = {
                name: np.zeros((capacity, *rows.shape[1:]), rows.dtype)
                for name, rows in example.items()
            }
        except MemoryError:
            raise InputError(
                f"replay: {capacity:,} transitions do not fit in memory; keep fewer"
            ) from None
        self._tensors = {name: torch.from_numpy(column) for name, column in self.columns.items()}

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    @property
    def filled(self) -> dict[str, np.ndarray]:
        return {name: column[: len(self)] for name, column in self.columns.items()}

    def add(self, transitions: Mapping[str, np.ndarray], keep: np.ndarray) -> None:
        kept = np.flatnonzero(keep)
        places = (self.added + np.arange(len(kept))) % self.capacity
        for name, column in self.columns.items():
            column[places] = transitions[name][kept]
        self.added += len(kept)

    def sample(
        self, size: int, rng: np.random.Generator, device: torch.device
    ) -> dict[str, Tensor]:
        rows = torch.from_numpy(rng.integers(len(self), size=size))
        return {name: all_.index_select(0, rows).to(device) for name, all_ in self._tensors.items()}
