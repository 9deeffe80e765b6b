"""The local search over offload sets, guided by prices."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from offloom.ris.methods.planner import pricing
from offloom.ris.methods.planner.candidates import Candidate, OffloadSetSolver, better
from offloom.ris.methods.planner.descent import DescentSettings
from offloom.ris.model.compute_rates import best_rates
from offloom.ris.model.cost import is_late, timely_rate, total_cost
from offloom.ris.model.evaluation import Rank
from offloom.ris.model.screening import small_sets

_THOROUGH = DescentSettings(8, 25, 2.0, 12.0, 0.3, 0.3, settled=1e-3)
_NEAR_MISS = 0.01
"""Of a deadline, summed over the late users."""
_MOST_MOVES = 30
_REPAIRS = 3
_FEW_FLIPS = 3
_MOST_LATE_MOVES = 300
_MOST_SENDERS_RESTARTED = 12
"""With more, the local minima are so alike that a new start does not repay its time."""


class SearchSettings(NamedTuple):
    """How much work one stage does: its first descent, that of each move, and a last polish."""

    first: DescentSettings
    move: DescentSettings
    polish: DescentSettings | None
    restarts: int
    failures: int
    """The moves that may fail before the search ends."""
    small_sets: int
    """How many of the smallest offload sets may be tried afresh, whatever the prices say."""
    price_margin: float
    """A flip is tried if it would pay at a price wrong by this fraction."""


class OffloadSearch:
    """One stage of the search: it flips and swaps users, and tries no offload set twice."""

    def __init__(self, solver: OffloadSetSolver, settings: SearchSettings) -> None:
        self.solver, self.settings = solver, settings
        self.tried: set[bytes] = set()

    def run(self, seed: int, start: Candidate | None = None) -> Candidate:
        """Descend on the set that the first prices favour, or from `start`, and then improve."""
        solver, settings = self.solver, self.settings
        if start is None:
            best = solver.cold_start(
                pricing.best_set(solver, pricing.first_prices(solver)), settings.first
            )
        else:
            best = solver.improve(start, settings.first)
        return self.improve(best, seed)

    def improve(self, best: Candidate, seed: int) -> Candidate:
        """A plan that ranks no worse than `best`, which has had its descent."""
        solver, settings = self.solver, self.settings
        self.tried.add(best.offload.tobytes())
        # Before any flip, since a poor descent makes every other set look better than it is.
        best = self._restart(best, seed)
        if best.rank[0] and self._late_senders(best).any() and self._has_time():
            failed, best = best, self._repair(best)
            if best.rank[0] and self._has_time():
                best = better(best, self._drop_senders(failed))
        best = self._move(self._try_small_sets(best) if settings.small_sets else best)
        if best.outcome.score.late_users:
            best = self._move_late_users(best)
        if settings.polish and self._late_senders(best).any() and self._has_time():
            # They cannot be saved, so stop straining for them and pay the price of lateness.
            late_ok = best.late_ok | self._late_senders(best)
            found = solver.warm_start(best, best.offload, settings.first, late_ok=late_ok)
            best = better(best, found)
        if settings.polish and self._has_time():
            best = solver.improve(best, settings.polish)
        return best

    def _restart(self, best: Candidate, seed: int) -> Candidate:
        if self.settings.restarts and np.count_nonzero(best.offload) <= _MOST_SENDERS_RESTARTED:
            rng, first = np.random.default_rng(seed), self.settings.first
            for _ in range(self.settings.restarts):
                if self._has_time():
                    best = better(best, self.solver.cold_start(best.offload, first, rng))
        return best

    def _has_time(self) -> bool:
        return not self.solver.time_limit.expired

    def _late(self, latency_s: np.ndarray) -> np.ndarray:
        return is_late(latency_s, self.solver.arrays.users["deadline_s"])

    def _late_senders(self, found: Candidate) -> np.ndarray:
        return self._late(found.outcome.latency_s) & found.offload & ~found.late_ok

    def _try(self, start: Candidate, offload: np.ndarray) -> Candidate:
        self.tried.add(offload.tobytes())
        to_beat = math.inf if start.rank[0] else start.rank[1]
        found = self.solver.warm_start(start, offload, self.settings.move, to_beat)
        if self.settings.polish and self._nearly_beats(found, start) and self._has_time():
            return self.solver.improve(found, _THOROUGH)
        return found

    def _nearly_beats(self, found: Candidate, best: Candidate) -> bool:
        """Whether it costs less, and is late by so little that a longer descent may mend that."""
        near_miss = found.outcome.score.violation * self.solver.users < _NEAR_MISS
        return near_miss and found.rank[0] > best.rank[0] and found.rank[1] < best.rank[1]

    def _repair(self, found: Candidate) -> Candidate:
        """Choose again while senders are late, now that their uploads are known."""
        best = found
        for _ in range(_REPAIRS):
            if not found.rank[0] or not self._late_senders(found).any() or not self._has_time():
                break
            offload = pricing.best_set(self.solver, pricing.prices_at(self.solver, found))
            if offload.tobytes() in self.tried:
                break
            found = self._try(found, offload)
            best = better(best, found)
        return best

    def _drop_senders(self, failed: Candidate) -> Candidate:
        """Silence all who can run locally in time; then give up the neediest until the rest fit."""
        solver = self.solver
        best = found = solver.cold_start(
            failed.offload & solver.screened["must_offload"], _THOROUGH
        )
        while (late := self._late_senders(found)).any() and self._has_time():
            needed_hz, offload = pricing.prices_at(solver, found).needed_hz, found.offload.copy()
            # Of users whose uploads alone are too long, the slowest goes first.
            slowness = found.outcome.upload_s / solver.arrays.users["deadline_s"]
            order = np.lexsort((needed_hz * (slowness < 1), slowness * (slowness >= 1), late))
            offload[order[-1 - np.count_nonzero(late) // 4 :]] = False
            found = solver.warm_start(found, offload, _THOROUGH)
            best = better(best, found)
        return best

    def _try_small_sets(self, best: Candidate) -> Candidate:
        """Prices hold at the margin, and miss a plan whose few senders are all different."""
        solver = self.solver
        sets, late, loss = small_sets(solver.arrays, solver.screened)
        tries = self.settings.small_sets
        for at in np.lexsort((loss, late)).tolist():
            if not tries or (late[at], loss[at]) >= best.rank or not self._has_time():
                break
            if sets[at].tobytes() not in self.tried:
                self.tried.add(sets[at].tobytes())
                best = better(best, solver.cold_start(sets[at], self.settings.move))
                tries -= 1
        return best

    def _move(self, best: Candidate) -> Candidate:
        failures = self.settings.failures
        for _ in range(_MOST_MOVES):
            if not self._has_time():
                break
            for offload in self._proposals(best):
                if not self._has_time():
                    return best
                if offload.tobytes() in self.tried:
                    continue
                found = self._repair(self._try(best, offload))
                if found.rank < best.rank:
                    best = found
                    break
                failures -= 1
                if not failures:
                    return best
            else:
                break
        return best

    def _proposals(self, best: Candidate) -> Iterator[np.ndarray]:
        """The set that the prices favour, if it is far off; then the most promising flips."""
        solver, offload = self.solver, best.offload
        prices = pricing.prices_at(solver, best)
        if prices.crowded or np.count_nonzero((prices.gain > 0) != offload) > _FEW_FLIPS:
            yield pricing.best_set(solver, prices)
        if prices.crowded and self.settings.polish:
            # A descent shortens the uploads when a pool presses, so a fuller one may yet fit.
            yield pricing.best_set(solver, pricing.with_faster_uploads(solver, prices))
        margin = self.settings.price_margin * prices.price
        promise = np.where(offload, -prices.gain, prices.gain) + margin
        promising = [k for k in (-promise).argsort(kind="stable").tolist() if promise[k] > 0]
        joining = [k for k in promising if not offload[k]][:1]
        leaving = [k for k in promising if offload[k]][:1]
        moves = [[k] for k in promising]
        if joining and leaving:  # The wrong prices of a swap's two sides tend to cancel.
            moves.insert(2, joining + leaving)
        for move in moves:
            moved = offload.copy()
            moved[move] ^= True
            if offload[move[0]] or self._may_fit(moved, move[0]):
                yield moved

    def _may_fit(self, offload: np.ndarray, newcomer: int) -> bool:
        """Whether the newcomer's pool could hold everyone, if all uploads got faster."""
        arrays, screened = self.solver.arrays, self.solver.screened
        if not arrays.site.hard_deadlines or not screened["can_offload"][newcomer]:
            return screened["can_offload"][newcomer]
        users, task = arrays.users, arrays.users["task"][newcomer]
        pooled = offload & (users["task"] == task)
        least_hz = timely_rate(users["cycles"], users["deadline_s"], screened["least_upload_s"])
        return least_hz[pooled].sum() <= arrays.site.pool_hz[task]

    def _move_late_users(self, best: Candidate) -> Candidate:
        """A user who is late anyway may be less so, and cheaper, in a share of its pool."""
        failures, refused = self.settings.failures, {best.offload.tobytes()}
        estimates = list(self._estimates(best))
        for _ in range(_MOST_MOVES):
            untried = [each for each in estimates if each[2].tobytes() not in refused]
            if not untried or not failures or not self._has_time():
                break
            estimate, latency_s, offload = min(untried, key=lambda each: each[0])
            if estimate >= best.rank:
                break
            refused.add(offload.tobytes())
            late_ok = self._late(latency_s) | self.solver.late_ok
            found = self.solver.warm_start(best, offload, self.settings.first, late_ok=late_ok)
            if found.rank < best.rank:
                best, estimates = found, list(self._estimates(found))
            else:
                failures -= 1
        return best

    def _estimates(self, best: Candidate) -> Iterator[tuple[Rank, np.ndarray, np.ndarray]]:
        """Each trade's rank, latencies and set, if no upload got slower and newcomers kept pace."""
        arrays, outcome = self.solver.arrays, best.outcome
        expected_s = np.maximum(self.solver.screened["least_upload_s"], outcome.upload_s.max())
        expected_s = np.where(outcome.offload, outcome.upload_s, expected_s)
        expected_w = np.where(outcome.offload, outcome.power_w, arrays.users["power_min_w"])
        for offload in islice(self._late_moves(best), _MOST_LATE_MOVES):
            if not self._has_time():
                return
            upload_s, power_w = expected_s * offload, expected_w * offload
            rates = best_rates(arrays, offload, upload_s)
            score, latency_s = total_cost(arrays, offload, power_w, rates, outcome.theta, upload_s)
            yield (score.late_users * arrays.site.hard_deadlines, -score.reward), latency_s, offload

    def _late_moves(self, best: Candidate) -> Iterator[np.ndarray]:
        """Each set that differs by one user; then those where a late one takes another's place."""
        reachable, task = self.solver.screened["reachable"], self.solver.arrays.users["task"]
        flips = np.eye(len(task), dtype=bool)
        yield from best.offload ^ flips[reachable]
        for k in (self._late(best.outcome.latency_s) & reachable).nonzero()[0]:
            others = reachable & (task == task[k]) & (best.offload != best.offload[k])
            yield from best.offload ^ flips[k] ^ flips[others]
