"""Intervals and paired tests, over cases and training runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, stdtr, stdtrit

LEVEL = 0.95

_ROUNDING = 1e-9
_SMALLEST_P = 1e-30


@dataclass(frozen=True)
class Estimate:
    """A mean, and the independent parts of its variance, each with its degrees of freedom.

    With one part this is Student's t. With several, the critical value is the mean of theirs,
    weighted by variance (Cochran and Cox). That keeps its level with as few as two training runs,
    where Satterthwaite's pooled degrees of freedom do not.
    """

    mean: float
    parts: tuple[tuple[float, int], ...] = ()
    """Empty when there are too few values for an interval."""

    @classmethod
    def of(cls, scores: ArrayLike, minus: ArrayLike | None = None) -> Self:
        """The mean of `scores`, or of their case-by-case difference from `minus`.

        Each has the shape [cases] or [runs, cases]. Runs of the two are independent.
        """
        sides = [
            sign * np.atleast_2d(np.asarray(side, float))
            for sign, side in ((1, scores), (-1, minus))
            if side is not None
        ]
        with np.errstate(invalid="ignore"):
            by_case = np.sum([side.mean(axis=0) for side in sides], axis=0)
            mean, cases = float(by_case.mean()), len(by_case)
        if cases < 2 or not math.isfinite(mean):
            return cls(mean)
        trained = [side for side in sides if len(side) > 1]
        # The spread of the runs' means holds the run-by-case noise already.
        of_cases = _variance_of_mean(by_case) - sum(map(_interaction, trained))
        of_runs = [(_variance_of_mean(side.mean(axis=1)), len(side) - 1) for side in trained]
        return cls(mean, ((max(of_cases, 0.0), cases - 1), *of_runs))

    @classmethod
    def around(cls, mean: float, half_width: float) -> Self:
        """For showing an interval whose parts are no longer at hand."""
        if math.isnan(half_width):
            return cls(mean)
        return cls(mean, (((half_width / stdtrit(1, (1 + LEVEL) / 2)) ** 2, 1),))

    @property
    def half_width(self) -> float:
        """Half of the 95% interval, or NaN."""
        return self._half_width(1 - LEVEL)

    @property
    def low(self) -> float:
        return self.mean - self.half_width

    @property
    def high(self) -> float:
        return self.mean + self.half_width

    @property
    def p(self) -> float:
        """The two-sided p-value for a true mean of 0: the level whose interval just reaches it."""
        if not self.parts:
            return math.nan
        size, error = abs(self.mean), math.sqrt(sum(variance for variance, _ in self.parts))
        if not size or not error:
            return float(not size)
        if len(self.parts) == 1:
            return float(2 * stdtr(self.parts[0][1], -size / error))
        if self._half_width(_SMALLEST_P) <= size:
            return _SMALLEST_P
        from scipy.optimize import brentq

        def excess(log_p: float) -> float:
            return self._half_width(math.exp(log_p)) - size

        return 1.0 if excess(0) >= 0 else math.exp(brentq(excess, math.log(_SMALLEST_P), 0))

    def scaled(self, factor: float) -> Self:
        parts = tuple((variance * factor**2, freedom) for variance, freedom in self.parts)
        return type(self)(self.mean * factor, parts)

    def _half_width(self, risk: float) -> float:
        if not self.parts:
            return math.nan
        total = sum(variance for variance, _ in self.parts)
        weighted = sum(-stdtrit(freedom, risk / 2) * part for part, freedom in self.parts)
        return float(weighted / math.sqrt(total)) if total else 0.0

    def __str__(self) -> str:
        """Both numbers to the second digit of the half-width."""
        half = self.half_width
        if not half > _ROUNDING * abs(self.mean):
            return number_text(self.mean)
        decimals = max(0, 1 - math.floor(math.log10(half)))
        return f"{self.mean:z,.{decimals}f} ± {half:,.{decimals}f}"


def number_text(value: float) -> str:
    """A number for a table, to four digits or whole, and "-" for NaN."""
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:z.4g}"


def p_text(p: float | None) -> str | None:
    """A p-value for a table, or None where no test could be made."""
    if p is None or math.isnan(p):
        return None
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def median_text(values: np.ndarray) -> str:
    """The median, with its 95% interval from the order of the values where there are enough."""
    ordered, count = np.sort(values, axis=None), values.size
    outside = np.count_nonzero(bdtr(np.arange(count), count, 0.5) <= (1 - LEVEL) / 2)
    median, low, high = (
        number_text(float(f"{x:.3g}"))
        for x in (np.median(ordered), ordered[outside - 1], ordered[-outside])
    )
    return f"{median} ({low} to {high})" if outside and median != "-" else median


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's adjustment. A test that could not be made stays NaN, and does not count."""
    given = np.asarray(p_values, float)
    order = np.argsort(given)[: np.count_nonzero(~np.isnan(given))]
    adjusted = np.full(len(given), math.nan)
    adjusted[order] = np.maximum.accumulate(given[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _variance_of_mean(values: np.ndarray) -> float:
    return float(values.var(ddof=1) / len(values))


def _interaction(scores: np.ndarray) -> float:
    """What run-by-case noise adds to the variance of the mean."""
    runs, cases = scores.shape
    residual = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    return float((residual**2).sum() / ((runs - 1) * (cases - 1)) / scores.size)
