"""How long a search may go on: a count of steps, a time limit, or both."""

import math
import time


class Budget:
    def __init__(self, steps: int | None, time_limit_s: float | None, default_steps: int) -> None:
        """The default applies only if neither is given."""
        self.steps = steps or (math.inf if time_limit_s else default_steps)
        self.taken = 0
        self._time_limit_s = time_limit_s or math.inf
        self._began_s = time.perf_counter()

    @property
    def used(self) -> float:
        """The share that is spent."""
        elapsed_s = time.perf_counter() - self._began_s
        return max(self.taken / self.steps, elapsed_s / self._time_limit_s)
