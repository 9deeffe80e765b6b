"""The jobs that wait on one node, and the order in which the plan lets them start."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from offloom.execution.worker.messages import Frame, Route, Step

_ONCE = -1


@dataclass
class Job:
    """A task in one frame, with its parents' outputs, or else its workflow's input."""

    task: int
    step: Step
    frame: Frame
    given: dict[int, Any] = field(default_factory=dict)

    @property
    def planned_s(self) -> float:
        return self.frame.release_s + self.step.offset_s

    @property
    def arguments(self) -> list[Any]:
        return [self.given[parent] for parent in self.step.parents or self.given]


class Queue:
    """Jobs start in turn within a lane. Each stream's task has one, and all other tasks share one.

    So a late frame of one stream does not hold up another, as one fixed order would.
    """

    def __init__(self) -> None:
        self._lacking: dict[tuple[int, int], Job] = {}
        self._ready: dict[int, dict[int, Job]] = defaultdict(dict)
        self._turns: dict[int, int] = defaultdict(int)

    def give(self, route: Route, frame: Frame, task: int, given: dict[int, Any]) -> None:
        """Add to what the task has in this frame."""
        step = route.steps[task]
        job = self._lacking.setdefault((task, frame.turn), Job(task, step, frame))
        job.given |= given
        if len(job.given) >= len(step.parents):
            lane, turn = (task, frame.turn) if route.period_s else (_ONCE, step.turn)
            self._ready[lane][turn] = self._lacking.pop((task, frame.turn))

    def forget(self, route: Route) -> None:
        """Give up all frames of a stream."""
        self._lacking = {key: x for key, x in self._lacking.items() if x.task not in route.steps}
        for task in route.steps:
            self._ready.pop(task, None)
            self._turns.pop(task, None)

    def take(self, now_s: float) -> Job | float:
        """The job to start now, or else the time at which a held one may start."""
        first, held_until_s = None, math.inf
        for lane, jobs in self._ready.items():
            if not (job := jobs.get(self._turns[lane])):
                continue
            if job.step.held and job.planned_s > now_s:
                held_until_s = min(held_until_s, job.planned_s)
            elif first is None or job.planned_s < first[0]:
                first = job.planned_s, lane
        if first is None:
            return held_until_s
        self._turns[first[1]] += 1
        return self._ready[first[1]].pop(self._turns[first[1]] - 1)
