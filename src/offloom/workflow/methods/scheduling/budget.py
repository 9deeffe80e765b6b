"""How long a method may go on: a count of steps, a time limit, or both."""

import math
from collections.abc import Iterator

import numpy as np

from offloom.core.limits import SMALLEST
from offloom.core.search.deadline import Deadline
from offloom.workflow.arrays import Arrays

# The baselines may go on this long after the limit, so that a short limit seldom costs them.
_GRACE_S = 0.1
# Between two looks at the clock, a pass over the tasks makes about this many sums: some 20 ms.
_PORTION = 4_000_000
_TABLES_S_A_PAIR = 1e-7


class Budget:
    """Counts a search's steps, and watches its time limit."""

    def __init__(self, steps: int | None, time_limit_s: float | None, default_steps: int) -> None:
        """The default applies only if neither is given."""
        self.steps: float = steps or (math.inf if time_limit_s else default_steps)
        self.taken = 0
        self.default = not steps and not time_limit_s
        """Whether the user set neither, so that a search may stop once it has converged."""
        self.timed = time_limit_s is not None
        self.deadline, self._limit_s = Deadline(time_limit_s), time_limit_s

    @property
    def used(self) -> float:
        """The share that is spent."""
        return max(self.taken / self.steps, self.deadline.used)

    def keep_in_hand(self, seconds: float) -> None:
        """End the search this long before the time limit, for work that cannot be cut short."""
        if self._limit_s:
            self.deadline.limit_s = max(self._limit_s - seconds, SMALLEST)

    def part(self, steps: float, share_of_time: float) -> "Budget":
        """A budget of its own for so many steps, and for this share of the time that is left."""
        limit_s = max(share_of_time * self.deadline.left_s, SMALLEST) if self.timed else None
        part = Budget(None, limit_s, 1)
        part.steps, part.default = max(steps, 1), self.default
        return part

    def allows(self, seconds: float) -> bool:
        """Whether work that takes this long would end within the time limit and its grace."""
        return seconds < self.deadline.left_s + _GRACE_S

    def allows_pass(self, arrays: Arrays) -> bool:
        """Whether to begin a pass over the tasks. A pass of one portion is always allowed."""
        return self.allows(0) or _work(arrays).sum() <= _PORTION

    def allows_tables(self, arrays: Arrays) -> bool:
        """Whether there is time to sum or sort tables of every task and node, in one go."""
        seconds = _TABLES_S_A_PAIR * arrays.run_s.size
        return seconds < _GRACE_S or self.allows(seconds)

    def portions(self, arrays: Arrays, order: np.ndarray) -> Iterator[tuple[int, int]]:
        """The first and end places of runs of `order`, until time is up. One always comes."""
        ends = []
        if self.timed:
            ends = (np.flatnonzero(np.diff(_work(arrays)[order].cumsum() // _PORTION)) + 1).tolist()
        for first, end in zip([0, *ends], [*ends, len(order)], strict=True):
            yield first, end
            if not self.allows(0):
                return


def _work(arrays: Arrays) -> np.ndarray:
    """[task]: the most sums that placing it takes, over nodes, parents and others' gaps."""
    tasks, nodes = arrays.run_s.shape
    return nodes * (1 + arrays.tasks["end_in"] - arrays.tasks["first_in"]) + tasks
