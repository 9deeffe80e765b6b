"""The most recent transitions, in columns allocated once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from offloom.core.errors import InputError


class Replay:
    """A ring buffer of `capacity` transitions, with the columns and types of `example`."""

    def __init__(self, capacity: int, example: Mapping[str, np.ndarray]) -> None:
        self.capacity, self.added = capacity, 0
        self.columns: dict[str, np.ndarray] = {}
        try:
            for name, rows in example.items():
                self.columns[name] = np.zeros((capacity, *rows.shape[1:]), rows.dtype)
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

    def state_dict(self) -> dict[str, Any]:
        return {"added": self.added, "filled": self.filled}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.added = state["added"]
        for name, rows in self.filled.items():
            np.copyto(rows, state["filled"][name].reshape(rows.shape), "no")

    def add(self, transitions: Mapping[str, np.ndarray], keep: np.ndarray) -> None:
        kept = np.flatnonzero(keep)
        places = (self.added + np.arange(len(kept))) % self.capacity
        for name, column in self.columns.items():
            column[places] = transitions[name][kept]
        self.added += len(kept)

    def sample(self, size: int, rng: np.random.Generator, device: torch.device) -> dict[str, Any]:
        rows = torch.from_numpy(rng.integers(len(self), size=size))
        return {name: all_.index_select(0, rows).to(device) for name, all_ in self._tensors.items()}
