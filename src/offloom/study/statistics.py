"""Intervals around means."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit


def half_width(values: Sequence[float] | np.ndarray) -> float:
    """Half of the Student t 95% interval of the mean; NaN for fewer than two values."""
    count = len(values)
    if count < 2:
        return math.nan
    return float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count))
