"""A time limit that kernels can see, since they cannot read the clock.

An alarm is a small array. A timer thread rings it, and a kernel that reports its work to `spend`
is told to stop. The first `_ALLOWANCE` of work is always granted, so a small round gets its whole
first plan however short the limit is, and however long its kernels took to load.
"""

import math
import threading
from typing import Any, Self

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from offloom.core.jit.kernel import kernel
from offloom.core.search.clock import Clock

_RUNG, _SPENT = range(2)
_ALLOWANCE = 60_000_000  # A unit of work takes about a nanosecond.


class Deadline:
    """The `clock` of one call of a method, and its `alarm`, which is set inside `with`."""

    def __init__(self, time_limit_s: float | None) -> None:
        self.limit_s, self.clock = time_limit_s, Clock(time_limit_s)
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
    def left_s(self) -> float:
        """The time that remains, which is infinite without a limit."""
        return self.limit_s * (1 - self.clock.used) if self.limit_s else math.inf

    @property
    def stopped(self) -> bool:
        """Whether kernels now cut their work short."""
        return bool(self.limit_s) and spend(self.alarm, 0)


@kernel
def silent_alarm() -> np.ndarray:
    """An alarm that never rings."""
    return np.zeros(2, np.int64)


@kernel
def spend(alarm: np.ndarray, work: int) -> bool:
    """Count work done, and say whether to stop."""
    alarm[_SPENT] += work
    return alarm[_SPENT] > _ALLOWANCE and _has_rung(alarm)


def _has_rung(alarm: np.ndarray) -> bool:
    return bool(alarm[_RUNG])


@overload(_has_rung)
def _compiled_has_rung(alarm):  # type: ignore[no-untyped-def]
    return lambda alarm: _load_first(alarm) != 0


@intrinsic
def _load_first(typing_context: Any, array: Any) -> Any:
    """An atomic load, which the compiler may not move out of a loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load_atomic(data, "monotonic", 8)

    return types.int64(array), generate
