"""Which trials are still to run, in what batches, and keeping each as it finishes."""

import functools
import itertools
import logging
import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from pathlib import Path

from offloom.study.cases import InstanceCase
from offloom.study.runner.cache_keys import cache_keys_of, case_key
from offloom.study.runner.execution import WorkerLostError, Workers
from offloom.study.runner.pickling import pack
from offloom.study.runner.progress import progress_bar
from offloom.study.runner.result_cache import ResultCache
from offloom.study.runner.trials import ComparisonSpec, Trial, TrialBatch, TrialResult

_BATCH_SECONDS = 0.2
"""Long enough to hide the cost of sending a batch, and short enough to lose."""

_log = logging.getLogger(__name__)


class TrialQueue:
    """A comparison's trials: it hands out those still to run, and collects their results."""

    def __init__(
        self, spec: ComparisonSpec, cases: int, given: Sequence[InstanceCase], kept: Path | None
    ) -> None:
        self.spec, self.given = spec, given
        self.results: dict[Trial, TrialResult] = {}
        self.reused: Counter[str] = Counter()
        """How many results of each method were taken from the folder `kept`."""
        self.resumed: list[str] = []
        """The methods among those whose results may depend on what offloom cannot see."""
        self._keys = dict(cache_keys_of(spec)) if kept else {}
        self._caches = {
            group: ResultCache(Path(kept or "", f"{key.digest}.jsonl"))
            for group, key in self._keys.items()
        }
        self._case_keys = [
            case_key(spec.seed + number, given[number] if given else None)
            for number in range(cases if kept else 0)
        ]
        counts = len(spec.points), cases, len(spec.methods)
        self.trials = [*itertools.starmap(Trial, itertools.product(*map(range, counts)))]
        self._waiting: deque[Trial] = deque()
        self._retry_alone: deque[Trial] = deque()
        self._seconds: dict[tuple[int, int], float] = {}

    def reuse_cached(self, fresh: bool, resume: bool) -> None:
        """Take the finished cases that may be reused, and forget the others."""
        for (point, method), cache in self._caches.items():
            complete, name = self._keys[point, method].complete, self.spec.methods[method].name
            if fresh or not (complete or resume):
                cache.clear()  # Or a later resume would mix them with the new ones.
                continue
            kept = cache.read()
            for case, key in enumerate(self._case_keys):
                if key in kept:
                    self.results[Trial(point, case, method)] = TrialResult(*kept[key])
                    self.reused[name] += 1
                    if not complete and name not in self.resumed:
                        self.resumed.append(name)

    def finish(self, workers: Workers, progress: str | None) -> None:
        """Play what is left. `progress` is the title of the bar."""
        self._waiting.extend(trial for trial in self.trials if trial not in self.results)
        if not self._waiting:
            return
        may_spread = self._spreading_test()
        with progress_bar(progress, len(self.trials), len(self.results)) as advance:
            for batch, played in workers.run(self.spec, self._next_batch, may_spread=may_spread):
                before = len(self.results)
                if isinstance(played, WorkerLostError):
                    self._record_loss(batch.trials, played)
                else:
                    self._record(batch.trials, played)
                advance(len(self.results) - before)

    def _spreading_test(self) -> Callable[[], bool]:
        """A test that the user's functions have each run, and left their variables as they were."""
        own = self.spec.user_functions
        before, untried = pack(own) if own else None, {trial.method for trial in self._waiting}

        @functools.cache
        def stateless() -> bool:
            if before and before == pack(own):
                return True
            _log.info(
                "A function keeps state or cannot be sent, so all cases run in this process. To "
                "spread one that keeps state, give a number of workers."
            )
            return False

        return lambda: not own or (untried <= {group[1] for group in self._seconds} and stateless())

    def _next_batch(self) -> TrialBatch | None:
        trials = [self._retry_alone.popleft()] if self._retry_alone else []
        seconds = math.inf if trials else 0.0
        while self._waiting:
            point, _, method = self._waiting[0]
            seconds += self._seconds.get((point, method), _BATCH_SECONDS)
            if trials and seconds > _BATCH_SECONDS:
                break
            trials.append(self._waiting.popleft())
        given = {trial.case: self.given[trial.case] for trial in trials if self.given}
        return TrialBatch(trials, given) if trials else None

    def _record_loss(self, trials: Sequence[Trial], loss: WorkerLostError) -> None:
        if len(trials) > 1:
            self._retry_alone.extend(trials)
        else:
            self.results[trials[0]] = TrialResult({}, {}, error=str(loss))

    def _record(self, trials: Sequence[Trial], played: list[tuple[TrialResult, float]]) -> None:
        finished: dict[tuple[int, int], dict[str, TrialResult]] = defaultdict(dict)
        for trial, (result, seconds) in zip(trials, played, strict=True):
            group = trial.point, trial.method
            self.results[trial] = result
            # Quick to rise and slow to fall, but a first call that loads kernels is soon forgotten.
            self._seconds[group] = max(
                seconds, min(self._seconds.get(group, 0) / 2, _BATCH_SECONDS / 2)
            )
            if group in self._caches and not result.error:  # A failure's cause may pass.
                finished[group][self._case_keys[trial.case]] = result
        for group, results in finished.items():
            self._caches[group].add(results)
