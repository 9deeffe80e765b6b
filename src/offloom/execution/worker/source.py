"""Releasing a workflow's frames on its host, and dropping those that it has no room for."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from offloom.execution.worker.messages import Frame, Route

_TIMER_S = 1.5e-3


@dataclass
class Underway:
    """A frame that has been sent off, and the results that have come back."""

    results: dict[int, bytes | None] = field(default_factory=dict)
    end_s: float = -math.inf


async def _sleep_up_to(seconds: float) -> None:
    """The event loop's timers are up to a millisecond late, so a thread sleeps the last part."""
    if seconds > _TIMER_S:
        await asyncio.sleep(seconds - _TIMER_S)
    else:
        await asyncio.to_thread(time.sleep, seconds)


class Source:
    """At most `route.window` frames are under way. Of the others only the latest is kept."""

    def __init__(
        self,
        workflow: int,
        route: Route,
        now_s: Callable[[], float],
        send_off: Callable[[Frame, bytes | None], None],
        taking_over: bool,
    ) -> None:
        self.workflow, self.route, self._taking_over = workflow, route, taking_over
        self._now_s, self._send_off = now_s, send_off
        self._underway: dict[int, Underway] = {}
        self._latest: tuple[int, float, bytes | None] | None = None
        self._turn, self._all_released = 0, False

    @property
    def finished(self) -> bool:
        return self._all_released and not self._underway and not self._latest

    async def release_all(self, given: Callable[[], Awaitable[bytes]] | bytes | None) -> None:
        """Release each frame at its time, or if its input must be read, once that is done."""
        release_s, period_s = self.route.release_s, self.route.period_s or math.inf

        def last_due() -> int:
            return math.floor((self._now_s() - release_s) / period_s)

        number = max(last_due() + 1, 0) if self._taking_over else 0
        while number < self.route.frames:
            number = max(number, min(last_due(), self.route.frames - 1))
            due_s = release_s + number * period_s if number else release_s
            while (wait_s := due_s - self._now_s()) > 0:
                await _sleep_up_to(wait_s)
            data = await given() if callable(given) else given
            self._latest = number, self._now_s() if callable(given) else due_s, data
            self._admit()
            number += 1
        self._all_released = True

    def follow(self, route: Route) -> None:
        """Go on under a newer plan."""
        if route.version != self.route.version:
            self._underway, self._turn = {}, 0
        self.route = route
        self._admit()

    def collect(self, frame: Frame, task: int, data: bytes | None, end_s: float) -> Underway | None:
        """Take a childless task's result. Gives the frame's, if it was the last."""
        underway = self._underway[frame.turn]
        underway.results[task], underway.end_s = data, max(underway.end_s, end_s)
        if len(underway.results) < sum(not step.children for step in self.route.steps.values()):
            return None
        del self._underway[frame.turn]
        self._admit()
        return underway

    def _admit(self) -> None:
        if self._latest and len(self._underway) < self.route.window:
            (number, release_s, data), self._latest = self._latest, None
            frame = Frame(self.workflow, self.route.version, self._turn, number, release_s)
            self._underway[frame.turn], self._turn = Underway(), self._turn + 1
            self._send_off(frame, data)
