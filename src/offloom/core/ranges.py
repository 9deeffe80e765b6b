"""What a policy was trained on, as ranges of a few plain quantities of instances."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

Ranges = Mapping[str, tuple[Any, ...]]
"""For each quantity, its least and greatest value, or else the words that it takes.

Counts are `int`. Other numbers are `float`, and never negative.
"""

_SLACK = 1.25
"""The factor by which a quantity that is not a count may pass its range unremarked."""
_FEW = 100


def span(values: np.ndarray) -> tuple[Any, Any]:
    """The least and greatest of one or more numbers."""
    if len(values) > _FEW:
        return values.min().item(), values.max().item()
    listed = values.tolist()  # Several times quicker, and this follows every decision.
    return min(listed), max(listed)


def hull(several: Iterable[Ranges]) -> dict[str, tuple[Any, ...]]:
    """The narrowest ranges that hold all of these."""
    seen: dict[str, list[Any]] = {}
    for ranges in several:
        for name, values in ranges.items():
            seen.setdefault(name, []).extend(values)
    return {
        name: tuple(sorted(set(given))) if isinstance(given[0], str) else (min(given), max(given))
        for name, given in seen.items()
    }


def outside(measured: Ranges, trained_on: Ranges) -> list[str]:
    """The quantities of an instance that training did not cover."""
    names = []
    for name, values in measured.items():
        known, least = trained_on.get(name), values[0]
        if known is None:
            continue
        if isinstance(least, str) or isinstance(known[0], str):
            covered = least in known
        elif isinstance(least, int):
            covered = known[0] <= least and values[1] <= known[1]
        else:
            covered = known[0] <= least * _SLACK and values[1] <= known[1] * _SLACK
        if not covered:
            names.append(name)
    return names


def spelled(values: tuple[Any, ...]) -> str:
    """One quantity's range, for people."""
    if isinstance(values[0], str):
        return " or ".join(values)
    least, most = (
        "none" if x == math.inf else f"{x:,}" if isinstance(x, int) else f"{x:.3g}" for x in values
    )
    return least if least == most else f"up to {most}" if not values[0] else f"{least} to {most}"
