"""The search over offload sets."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offloom.ris.arrays import TOLERANCE
from offloom.ris.methods.planner.candidates import Bench, Rank, Trial
from offloom.ris.methods.planner.descent import Schedule
from offloom.ris.methods.planner.pricing import best_set, first_quote, hastened, quote
from offloom.ris.model.compute_rates import best_rates
from offloom.ris.model.cost import account
from offloom.ris.model.screening import small_sets

_THOROUGH = Schedule(8, 25, 2.0, 12.0, 0.3, 0.3, settled=1e-3)
_NEAR_MISS = 0.01
"""Of a deadline, summed over the late users."""
_MOST_MOVES = 30
_REPAIRS = 3
_FEW_FLIPS = 3
_HASTES = (0.5,)
_MOST_TRADES = 300
_MOST_SENDERS_RESTARTED = 12
"""With more, the local minima are so alike that a new start does not repay its time."""


class Effort(NamedTuple):
    first: Schedule
    move: Schedule
    polish: Schedule | None
    restarts: int
    failures: int
    """The moves that may fail before the search ends."""
    small_sets: int
    """How many of the smallest offload sets may be tried afresh, whatever the prices say."""
    doubt: float
    """A flip is tried if it would pay at a price wrong by this fraction."""


def better(first: Trial, second: Trial) -> Trial:
    return second if second.rank < first.rank else first


class Search:
    def __init__(self, bench: Bench, effort: Effort) -> None:
        self.bench, self.effort = bench, effort
        self.tried: set[bytes] = set()

    def run(self, seed: int, start: Trial | None = None) -> Trial:
        bench, effort = self.bench, self.effort
        if start is None:
            best = bench.cold(best_set(bench, first_quote(bench)), effort.first)
        else:
            best = better(start, bench.warm(start, start.offload, effort.first))
        return self.improve(best, seed)

    def improve(self, best: Trial, seed: int) -> Trial:
        """A plan that ranks no worse than `best`, which has had its descent."""
        bench, effort = self.bench, self.effort
        self.tried.add(best.offload.tobytes())
        # Before any flip, since a poor descent makes every other set look better than it is.
        best = self._restart(best, seed)
        if best.rank[0] and self._late_senders(best).any() and self._has_time():
            failed, best = best, self._repair(best)
            if best.rank[0] and self._has_time():
                best = better(best, self._rescue(failed))
        best = self._move(self._try_small_sets(best) if effort.small_sets else best)
        if best.outcome.score.late_users:
            best = self._trade(best)
        if effort.polish and self._late_senders(best).any() and self._has_time():
            # They cannot be saved, so stop straining for them and pay the price of lateness.
            excused = best.excused | self._late_senders(best)
            best = better(best, bench.warm(best, best.offload, effort.first, excused=excused))
        if effort.polish and self._has_time():
            best = better(best, bench.warm(best, best.offload, effort.polish))
        return best

    def _restart(self, best: Trial, seed: int) -> Trial:
        if self.effort.restarts and np.count_nonzero(best.offload) <= _MOST_SENDERS_RESTARTED:
            rng = np.random.default_rng(seed)
            for _ in range(self.effort.restarts):
                if self._has_time():
                    best = better(best, self.bench.cold(best.offload, self.effort.first, rng))
        return best

    def _has_time(self) -> bool:
        return not self.bench.time_limit.expired

    def _late(self, latency_s: np.ndarray) -> np.ndarray:
        return latency_s > self.bench.arrays.users["deadline_s"] * (1 + TOLERANCE)

    def _late_senders(self, trial: Trial) -> np.ndarray:
        return self._late(trial.outcome.latency_s) & trial.offload & ~trial.excused

    def _try(self, start: Trial, offload: np.ndarray) -> Trial:
        self.tried.add(offload.tobytes())
        to_beat = math.inf if start.rank[0] else start.rank[1]
        trial = self.bench.warm(start, offload, self.effort.move, to_beat)
        if self.effort.polish and self._nearly_beats(trial, start) and self._has_time():
            return better(trial, self.bench.warm(trial, offload, _THOROUGH))
        return trial

    def _nearly_beats(self, trial: Trial, best: Trial) -> bool:
        """Whether it costs less, and is late by so little that a longer descent may mend that."""
        lateness = trial.outcome.score.violation * self.bench.users
        return (
            trial.rank[0] > best.rank[0] and trial.rank[1] < best.rank[1] and lateness < _NEAR_MISS
        )

    def _repair(self, trial: Trial) -> Trial:
        """Choose again while senders are late, now that their uploads are known."""
        best = trial
        for _ in range(_REPAIRS):
            if not trial.rank[0] or not self._late_senders(trial).any() or not self._has_time():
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
        best = trial = bench.cold(failed.offload & bench.prospects["must_offload"], _THOROUGH)
        while (late := self._late_senders(trial)).any() and self._has_time():
            needed_hz, offload = quote(bench, trial).needed_hz, trial.offload.copy()
            # Of users whose uploads alone are too long, the slowest goes first.
            slowness = trial.outcome.upload_s / bench.arrays.users["deadline_s"]
            order = np.lexsort((needed_hz * (slowness < 1), slowness * (slowness >= 1), late))
            offload[order[-1 - np.count_nonzero(late) // 4 :]] = False
            trial = bench.warm(trial, offload, _THOROUGH)
            best = better(best, trial)
        return best

    def _try_small_sets(self, best: Trial) -> Trial:
        """Prices hold at the margin, and miss a plan whose few senders are all different."""
        bench = self.bench
        sets, late, loss = small_sets(bench.arrays, bench.prospects)
        tries = self.effort.small_sets
        for at in np.lexsort((loss, late)).tolist():
            if not tries or (late[at], loss[at]) >= best.rank or not self._has_time():
                break
            if sets[at].tobytes() not in self.tried:
                self.tried.add(sets[at].tobytes())
                best, tries = better(best, bench.cold(sets[at], self.effort.move)), tries - 1
        return best

    def _move(self, best: Trial) -> Trial:
        failures = self.effort.failures
        for _ in range(_MOST_MOVES):
            if not self._has_time():
                break
            for offload in self._proposals(best):
                if not self._has_time():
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
        """The set that the prices favour, if it is far off; then the most hopeful flips."""
        bench, offload = self.bench, best.offload
        quoted = quote(bench, best)
        if quoted.crowded or np.count_nonzero((quoted.gain > 0) != offload) > _FEW_FLIPS:
            yield best_set(bench, quoted)
        if quoted.crowded and self.effort.polish:
            # A descent shortens the uploads when a pool presses, so a fuller one may yet fit.
            for haste in _HASTES:
                yield best_set(bench, hastened(bench, quoted, haste))
        hope = np.where(offload, -quoted.gain, quoted.gain) + self.effort.doubt * quoted.price
        hopeful = [k for k in (-hope).argsort(kind="stable").tolist() if hope[k] > 0]
        joining, leaving = (
            [k for k in hopeful if offload[k] == side][:1] for side in (False, True)
        )
        moves = [[k] for k in hopeful]
        if joining and leaving:  # The wrong prices of a swap's two sides tend to cancel.
            moves.insert(2, joining + leaving)
        for move in moves:
            moved = offload.copy()
            moved[move] ^= True
            if offload[move[0]] or self._may_fit(moved, move[0]):
                yield moved

    def _may_fit(self, offload: np.ndarray, newcomer: int) -> bool:
        """Whether the newcomer's pool could hold everyone, if all uploads got faster."""
        arrays, prospects = self.bench.arrays, self.bench.prospects
        if not arrays.site.hard_deadlines or not prospects["can_offload"][newcomer]:
            return prospects["can_offload"][newcomer]
        users, task = arrays.users, arrays.users["task"][newcomer]
        pooled = offload & (users["task"] == task)
        slack_s = (users["deadline_s"] - prospects["least_upload_s"])[pooled]
        return (users["cycles"][pooled] / slack_s).sum() <= arrays.site.pool_hz[task]

    def _trade(self, best: Trial) -> Trial:
        """A user who is late anyway may be less so, and cheaper, in a share of its pool."""
        failures, refused = self.effort.failures, {best.offload.tobytes()}
        for _ in range(_MOST_MOVES):
            guesses = [
                (*self._guess(best, offload), offload)
                for offload, _ in zip(self._trades(best), range(_MOST_TRADES), strict=False)
                if offload.tobytes() not in refused and self._has_time()
            ]
            if not guesses or not failures or not self._has_time():
                break
            guess, late, offload = min(guesses, key=lambda each: each[0])
            if guess >= best.rank:
                break
            refused.add(offload.tobytes())
            excused = late | self.bench.excused
            trial = self.bench.warm(best, offload, self.effort.first, excused=excused)
            failures -= not trial.rank < best.rank
            best = better(best, trial)
        return best

    def _trades(self, best: Trial) -> Iterator[np.ndarray]:
        """Each set that differs by one user; then those where a late one takes another's place."""
        reachable, task = self.bench.prospects["reachable"], self.bench.arrays.users["task"]
        flips = np.eye(len(task), dtype=bool)
        yield from best.offload ^ flips[reachable]
        for k in (self._late(best.outcome.latency_s) & reachable).nonzero()[0]:
            others = reachable & (task == task[k]) & (best.offload != best.offload[k])
            yield from best.offload ^ flips[k] ^ flips[others]

    def _guess(self, best: Trial, offload: np.ndarray) -> tuple[Rank, np.ndarray]:
        """A set's rank and late users, if no upload got slower and newcomers kept pace."""
        arrays, outcome = self.bench.arrays, best.outcome
        expected_s = np.maximum(self.bench.prospects["least_upload_s"], outcome.upload_s.max())
        upload_s = np.where(outcome.offload, outcome.upload_s, expected_s) * offload
        power_w = np.where(outcome.offload, outcome.power_w, arrays.users["power_min_w"]) * offload
        rates = best_rates(arrays, offload, upload_s)
        score, latency_s = account(arrays, offload, power_w, rates, outcome.theta, upload_s)
        return (score.late_users * arrays.site.hard_deadlines, -score.reward), self._late(latency_s)
