"""Noticing that a running stream's tasks or transfers no longer take the time that was assumed."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from offloom.core.errors import short_repr
from offloom.execution.report.airtime import Network
from offloom.execution.report.measured import SLOWDOWNS
from offloom.execution.report.trace import Trace
from offloom.workflow.checks.names import node_name, task_name
from offloom.workflow.schema import WorkflowInstance

_TESTS = (2, 2.5), (4, 1.5), (30, 1.15)
"""A time has drifted if three quarters of so many samples are off by this factor, to one side."""
_NOTICEABLE_S = 3e-3
_STALLED_S, _STALLED = 0.3, 3
"""A transfer counts before it has arrived, once it is this far over this multiple of its time."""
_FIRST_RETRY_S, _LAST_RETRY_S = 20.0, 600.0
_NEIGHBOURS = 500
"""So many earlier transfers are kept in view, to know which shared the air with a new one."""
_LEAST_S = 1e-4


@dataclass
class _Watched:
    """A task on a node, a link or a medium."""

    factor: float = 1.0
    """How many times as long as the instance says it is assumed to take."""
    samples: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_TESTS[-1][0]))
    """Seconds by the instance, and seconds measured."""
    seen_s: float = 0.0
    retry_s: float = _FIRST_RETRY_S

    def drifted(self) -> bool:
        """Whether the samples call for another factor, which is then taken."""
        for count, by in _TESTS:
            if len(self.samples) < count:
                break
            stated_s, measured_s = np.array([*self.samples][-count:]).T
            assumed_s = self.factor * stated_s
            slower = measured_s > np.maximum(by * assumed_s, assumed_s + _NOTICEABLE_S)
            faster = assumed_s > np.maximum(by * measured_s, measured_s + _NOTICEABLE_S)
            if (off := max(slower, faster, key=np.mean)).mean() >= 0.75:
                self.factor = float(
                    np.clip(measured_s[off].sum() / stated_s[off].sum(), *SLOWDOWNS)
                )
                self.samples.clear()
                return True
        return False

    def retried(self, now_s: float) -> bool:
        """A plan avoids what is slow, and so would never see it recover. Assume that it has."""
        if self.factor <= _TESTS[-1][1] or now_s < self.seen_s + self.retry_s:
            return False
        self.factor, self.retry_s = 1.0, min(2 * self.retry_s, _LAST_RETRY_S)
        return True


class Drift:
    """What the trace says that tasks and resources now take, beside the instance's figures."""

    def __init__(self, instance: WorkflowInstance, trace: Trace) -> None:
        self._instance, self._trace, self._network = instance, trace, Network(instance)
        self._run_s = instance.arrays.run_s.clip(min=_LEAST_S)
        self._jobs: dict[tuple[int, int], _Watched] = defaultdict(_Watched)
        self._resources: dict[int, _Watched] = defaultdict(_Watched)
        self._jobs_read, self._read_until_s = 0, -np.inf

    @property
    def slowdowns(self) -> dict[int, float]:
        """By resource."""
        return {key: x.factor for key, x in self._resources.items() if x.factor != 1}

    @property
    def run_s(self) -> np.ndarray:
        """[task, node]. A task that is new to a node is as much slower as the others there."""
        stated_s, assumed_s = np.full((2, self._run_s.shape[1]), _NOTICEABLE_S)
        for (task, node), watched in self._jobs.items():
            stated_s[node] += self._run_s[task, node]
            assumed_s[node] += self._run_s[task, node] * watched.factor
        run_s = self._instance.arrays.run_s * (assumed_s / stated_s)
        for key, watched in self._jobs.items():
            run_s[key] = self._run_s[key] * watched.factor
        return run_s

    def changes(self, known_until_s: float) -> list[str]:
        """Read the trace, which is complete up to this time. Gives a phrase for each new factor."""
        self._read_jobs()
        self._read_transfers(known_until_s)
        phrases = []
        everything: list[tuple[Any, _Watched]] = [*self._jobs.items(), *self._resources.items()]
        for key, watched in everything:
            if watched.drifted():
                phrases.append(
                    f"{self._name(key)} takes {watched.factor:.2g} times its stated time"
                )
            elif watched.retried(known_until_s):
                phrases.append(f"{self._name(key)} may have recovered")
        return phrases

    def _name(self, key: tuple[int, int] | int) -> str:
        if isinstance(key, tuple):
            return f"{task_name(self._instance, key[0])} on {node_name(self._instance, key[1])}"
        return f"sending over {short_repr(self._network.resources.name(key, self._instance))}"

    def _read_jobs(self) -> None:
        jobs, self._jobs_read = self._trace.jobs.since(self._jobs_read), self._trace.jobs.added
        for task, _, node, start_s, finish_s in jobs.tolist():
            watched = self._jobs[task, node]
            watched.samples.append((self._run_s[task, node], finish_s - start_s))
            watched.seen_s = finish_s

    def _read_transfers(self, until_s: float) -> None:
        """One sample for each resource, from the transfers that have arrived or stalled since."""
        transfers = self._trace.transfers
        sent = np.concatenate(
            [transfers.since(transfers.added - _NEIGHBOURS), *self._trace.underway.values()]
        )
        sent = sent[sent["start_s"] < until_s]
        new, under_way = sent["finish_s"] > self._read_until_s, sent["finish_s"] > until_s
        self._read_until_s = max(self._read_until_s, until_s)
        if not new.any():
            return
        sent["finish_s"][under_way] = until_s
        found = self._network.airtimes(sent)
        for resource in np.unique(found.resource[new]).tolist():
            watched = self._resources[resource]
            stalled = found.taken_s > _STALLED_S + _STALLED * watched.factor * found.expected_s
            own = new & (found.resource == resource) & (stalled | ~under_way)
            if resource >= 0 and (own & (found.telling | stalled)).any():
                stated_s = max(found.expected_s[own].sum(), _LEAST_S)
                watched.samples.append((stated_s, found.taken_s[own].sum()))
                watched.seen_s = until_s
