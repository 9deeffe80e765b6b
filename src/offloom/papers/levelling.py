"""Whether training runs have levelled off, judged by the evaluation score in their logs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

FEWEST_UPDATES = 1_000
"""In fewer, a policy can jump once and stand still without having begun to learn."""
LEAST_GAIN = 0.01
"""Over the untrained score, as a share of the final one."""
SHARE_OF_GAIN = 0.1
SHARE_OF_SCORE = 0.03
"""A wild untrained score makes any later climb look small beside the gain, so both bound it."""
_FEWEST_SCORES = 3


class Curve(NamedTuple):
    """One run's evaluations."""

    progress: np.ndarray
    """The share of the run that was spent at each, from 0 to 1."""
    score: np.ndarray
    """Higher is better."""
    updates: int
    annealed: bool = False

    def between(self, start: float, end: float) -> np.ndarray:
        """The scores in a stretch of the run, measured by the learning rate spent.

        An annealed run stands still at its end by force, and this clock stands still with it.
        """
        spent = 1 - (1 - self.progress) ** 2 if self.annealed else self.progress
        return self.score[(start < spent) & (spent <= end)]


def why_not_level(curves: Sequence[Curve]) -> str | None:
    """Why the runs of one arm have not levelled off, in words; None if they have."""
    if (updates := min(curve.updates for curve in curves)) < FEWEST_UPDATES:
        return f"made only {updates:,} of the {FEWEST_UPDATES:,} updates that show a level"
    third = [curve.between(0.5, 0.75) for curve in curves]
    last = [curve.between(0.75, 1) for curve in curves]
    if min(map(len, third + last)) < _FEWEST_SCORES or any(x.progress[0] for x in curves):
        return "logged too few scores to show a level"
    before, final = (np.mean([scores.mean() for scores in part]) for part in (third, last))
    gain = final - np.mean([curve.score[0] for curve in curves])
    if not gain > LEAST_GAIN * abs(final):
        return "has not improved on its untrained score"
    allowed = min(SHARE_OF_GAIN * gain, SHARE_OF_SCORE * abs(final))
    error = np.sqrt(sum(scores.var(ddof=1) / len(scores) for scores in third + last)) / len(curves)
    if abs(final - before) + error <= allowed:
        return None
    if abs(final - before) <= 2 * error:
        return "swings too much to show a level"
    return "is still improving" if final > before else "is getting worse"
