"""The search over offload sets."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offloom.ris.descent import Schedule
from offloom.ris.pricing import best_set, first_quote, fits, quote
from offloom.ris.trials import Bench, Trial

_THOROUGH = Schedule(8, 25, 2.0, 12.0, 0.3, 0.3)
_MOST_MOVES = 30
_REPAIRS = 3


class Effort(NamedTuple):
    first: Schedule
    move: Schedule
    polish: Schedule | None
    restarts: int
    failures: int
    """The moves that may fail before the search ends."""
    doubt: float
    """A move is tried if it would pay at a price wrong by this fraction."""


def better(first: Trial, second: Trial) -> Trial:
    return second if second.rank < first.rank else first


class Search:
    def __init__(self, bench: Bench, effort: Effort, stop_at: float = math.inf) -> None:
        self.bench, self.effort, self.stop_at = bench, effort, stop_at
        self.tried: set[bytes] = set()

    def has_time(self) -> bool:
        return time.perf_counter() < self.stop_at

    def run(self, seed: int, start: Trial | None = None) -> Trial:
        bench, effort = self.bench, self.effort
        if start is None:
            best = bench.cold(best_set(bench, first_quote(bench)), effort.first)
        else:
            best = better(start, bench.warm(start, start.offload, effort.first))
        self.tried.add(best.offload.tobytes())
        if self._late_senders(best).any():
            best = better(self._repair(best), self._rescue(best))
        best = self._move(best)
        if effort.restarts and best.offload.any():
            rng = np.random.default_rng(seed)
            for _ in range(effort.restarts):
                if self.has_time():
                    best = better(best, bench.cold(best.offload, effort.first, rng))
        if best.rank[0]:
            best = self._offload_the_late(best)
        if effort.polish and self.has_time():
            best = better(best, bench.warm(best, best.offload, effort.polish))
        return best

    def _late_senders(self, trial: Trial) -> np.ndarray:
        deadline_s = self.bench.arrays.users["deadline_s"]
        late = trial.outcome.latency_s > deadline_s * (1 + 1e-6)
        return late & trial.offload & ~trial.excused

    def _try(self, start: Trial, offload: np.ndarray) -> Trial:
        self.tried.add(offload.tobytes())
        return self.bench.warm(start, offload, self.effort.move)

    def _repair(self, trial: Trial) -> Trial:
        """Choose again while senders are late, now that their uploads are known."""
        best = trial
        for _ in range(_REPAIRS):
            if not self._late_senders(trial).any() or not self.has_time():
                break
            offload = best_set(self.bench, quote(self.bench, trial))
            if offload.tobytes() in self.tried:
                break
            trial = self._try(trial, offload)
            best = better(best, trial)
        return best

    def _rescue(self, failed: Trial) -> Trial:
        """Silence all who can run locally in time; then give up the neediest until the rest fit."""
        bench = self.bench
        trial = bench.cold(failed.offload & bench.prospects["must_offload"], _THOROUGH)
        best = trial
        while (late := self._late_senders(trial)).any() and self.has_time():
            needed_hz, offload = quote(bench, trial).needed_hz, trial.offload.copy()
            # Of users whose uploads alone are too long, the slowest goes first.
            slowness = trial.outcome.upload_s / bench.arrays.users["deadline_s"]
            order = np.lexsort((needed_hz * (slowness < 1), slowness * (slowness >= 1), late))
            offload[order[-1 - np.count_nonzero(late) // 4 :]] = False
            trial = bench.warm(trial, offload, _THOROUGH)
            best = better(best, trial)
        return best

    def _move(self, best: Trial) -> Trial:
        failures = self.effort.failures
        for _ in range(_MOST_MOVES):
            for offload in self._proposals(best):
                if not self.has_time():
                    return best
                if offload.tobytes() in self.tried:
                    continue
                trial = self._repair(self._try(best, offload))
                if trial.rank < best.rank:
                    best = trial
                    break
                failures -= 1
                if not failures:
                    return best
            else:
                break
        return best

    def _proposals(self, best: Trial) -> Iterator[np.ndarray]:
        """The set that the prices favour, and then single flips, the most promising first."""
        bench, offload = self.bench, best.offload
        quoted = quote(bench, best)
        promise = np.where(offload, -quoted.gain, quoted.gain)
        hope = promise + self.effort.doubt * quoted.price
        if hope.max() > 0 or not fits(bench, quoted, quoted.gain > 0):
            yield best_set(bench, quoted)
        for k in (-hope).argsort().tolist():
            if hope[k] <= 0:
                return
            flipped = offload.copy()
            flipped[k] = not offload[k]
            if offload[k] or (bench.prospects["can_offload"][k] and self._may_fit(best, k)):
                yield flipped

    def _may_fit(self, best: Trial, k: int) -> bool:
        """Whether the pool could take one more, if all uploads got faster."""
        arrays = self.bench.arrays
        users, task = arrays.users, arrays.users["task"][k]
        pooled = best.offload & (users["task"] == task)
        pooled[k] = True
        slack_s = (users["deadline_s"] - self.bench.prospects["least_upload_s"])[pooled]
        least_hz = (users["cycles"][pooled] / slack_s).sum()
        return not arrays.site.hard_deadlines or least_hz <= arrays.site.pool_hz[task]

    def _offload_the_late(self, best: Trial) -> Trial:
        """A user who is late anyway may be less so, and cheaper, in what is left of its pool."""
        bench = self.bench
        late = bench.prospects["must_offload"] & bench.prospects["reachable"] & ~best.offload
        failures = self.effort.failures
        for k in late.nonzero()[0][bench.prospects["least_upload_s"][late].argsort()]:
            if not failures or not self.has_time():
                break
            offload, excused = best.offload.copy(), best.excused.copy()
            offload[k] = excused[k] = True
            trial = bench.warm(best, offload, self.effort.first, excused)
            failures -= not trial.rank < best.rank
            best = better(best, trial)
        return best
