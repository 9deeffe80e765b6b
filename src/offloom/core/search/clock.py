"""The clock that a search with a time limit looks at."""

import math
import time


class Clock:
    """Starts when it is made. Without a limit it never runs out."""

    def __init__(self, time_limit_s: float | None) -> None:
        self._limit_s = time_limit_s or math.inf
        self._began_s = time.perf_counter()

    @property
    def used(self) -> float:
        """The share of the limit that has passed."""
        return (time.perf_counter() - self._began_s) / self._limit_s

    @property
    def expired(self) -> bool:
        return self.used >= 1
