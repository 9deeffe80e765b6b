"""A time limit that a running kernel can see."""

import math
import threading
import time
from typing import Self

import numpy as np


class Alarm:
    """Within `with`, a timer sets `flag[0]` when the limit has passed. Without one it never does.

    Kernels cannot read a clock, but they release the GIL, so the timer runs beside them.
    """

    def __init__(self, time_limit_s: float | None = None) -> None:
        self.flag = np.zeros(1, bool)
        self._ends_s = time.perf_counter() + (time_limit_s or math.inf)
        self._timer: threading.Timer | None = None
        if time_limit_s:
            wait_s = min(time_limit_s, threading.TIMEOUT_MAX)
            self._timer = threading.Timer(wait_s, self.flag.fill, [True])

    @property
    def rung(self) -> bool:
        """Whether the time is up."""
        return bool(self.flag[0])

    @property
    def left_s(self) -> float:
        """The time that remains; infinite without a limit."""
        return self._ends_s - time.perf_counter()

    def __enter__(self) -> Self:
        if self._timer:
            self._timer.start()
        return self

    def __exit__(self, *raised: object) -> None:
        if self._timer:
            self._timer.cancel()
