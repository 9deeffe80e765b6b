"""The time limit of a search, for Python code and for kernels, which cannot read the clock.

An alarm is a small array. A timer thread rings it, and a kernel that reports its work to `spend`
is told to stop. The first `_ALLOWANCE` of work is always granted, so a small round gets its whole
first plan however short the limit is, and however long its kernels took to load.
"""

import math
import threading
import time
from typing import Any, Self

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from offloom.core.jit.kernel import kernel

_RUNG, _SPENT = range(2)
_ALLOWANCE = 60_000_000  # A unit of work takes about a nanosecond.


class Deadline:
    """The time limit of one call of a method. Without a limit it never runs out.

    The clock starts when the object is made. Python code may read it at any time, through `used`,
    `expired` and `left_s`. Kernels are given `alarm`, which a timer rings only inside `with`.
    """

    def __init__(self, time_limit_s: float | None = None) -> None:
        self.limit_s, self._began_s = time_limit_s, time.perf_counter()
        self.alarm = np.zeros(2, np.int64)

    def __enter__(self) -> Self:
        if self.limit_s:
            wait_s = min(max(self.left_s, 0.0), threading.TIMEOUT_MAX)
            self._timer = threading.Timer(wait_s, self.alarm.__setitem__, (_RUNG, 1))
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.limit_s:
            self._timer.cancel()
            self._timer.join()

    @property
    def used(self) -> float:
        """The share of the limit that has passed."""
        return (time.perf_counter() - self._began_s) / (self.limit_s or math.inf)

    @property
    def expired(self) -> bool:
        """Whether the limit has passed."""
        return self.used >= 1

    @property
    def left_s(self) -> float:
        """The time that remains, which is infinite without a limit."""
        return self.limit_s * (1 - self.used) if self.limit_s else math.inf

    @property
    def stopped(self) -> bool:
        """Whether kernels that call `spend` now cut their work short."""
        return bool(self.limit_s) and spend(self.alarm, 0)


@kernel
def silent_alarm() -> np.ndarray:
    """An alarm that never rings."""
    return np.zeros(2, np.int64)


@kernel
def spend(alarm: np.ndarray, work: int) -> bool:
    """Count work done, and say whether to stop."""
    alarm[_SPENT] += work
    return alarm[_SPENT] > _ALLOWANCE and has_rung(alarm)


def has_rung(alarm: np.ndarray) -> bool:
    """Whether the limit has passed, for a kernel that needs no allowance of work."""
    return bool(alarm[_RUNG])


@overload(has_rung)
def _compiled_has_rung(alarm):  # type: ignore[no-untyped-def]
    return lambda alarm: _load_first(alarm) != 0


@intrinsic
def _load_first(typing_context: Any, array: Any) -> Any:
    """An atomic load, which the compiler may not move out of a loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load_atomic(data, "monotonic", 8)

    return types.int64(array), generate
