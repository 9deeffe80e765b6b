"""Checking the actions that a caller gives an environment."""

from typing import Any

import numpy as np

from offloom.core.errors import InputError


def checked_actions(actions: Any, shape: tuple[int, ...], count: int) -> np.ndarray:
    """`actions` as an int64 array. Raises `InputError` unless each is from 0 to `count` - 1."""
    array = np.asarray(actions)
    if array.dtype.kind in "iu" and array.shape == shape:
        values = array.reshape(-1).tolist()
        if min(values) >= 0 and max(values) < count:
            return np.array(array, np.int64, order="C")
    raise InputError(f"action: give whole numbers from 0 to {count - 1}, of shape {shape}")
