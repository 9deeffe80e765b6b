"""Which trials are still to run, in what batches, and keeping each as it finishes."""

import functools
import itertools
import logging
import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from pathlib import Path

from offloom.study.cases import InstanceCase
from offloom.study.runner.cache_keys import case_key, keys_of
from offloom.study.runner.execution import WorkerLostError, Workers
from offloom.study.runner.pickling import pack
from offloom.study.runner.progress import progress_bar
from offloom.study.runner.result_cache import Journal
from offloom.study.runner.trials import Arena, Batch, Outcome, Played, Trial

_BATCH_SECONDS = 0.2
"""Long enough to hide the cost of sending a batch, and short enough to lose."""
_FIRST_GUESS_SECONDS = _BATCH_SECONDS

_notices = logging.getLogger(__name__)


class Schedule:
    def __init__(
        self, arena: Arena, cases: int, given: Sequence[InstanceCase], kept: Path | None
    ) -> None:
        self.arena, self.given = arena, given
        self.outcomes: dict[Trial, Outcome] = {}
        self.reused: Counter[str] = Counter()
        """How many outcomes of each method were taken from the folder `kept`."""
        self.resumed: list[str] = []
        """The methods among those whose outcomes may depend on what offloom cannot see."""
        self._keys = dict(keys_of(arena)) if kept else {}
        self._journals = {
            arm: Journal(Path(kept or "", f"{key.digest}.jsonl")) for arm, key in self._keys.items()
        }
        self._case_keys = [
            case_key(arena.seed + number, given[number] if given else None)
            for number in range(cases if kept else 0)
        ]
        self.trials = [
            Trial(*place)
            for place in itertools.product(
                *map(range, (len(arena.points), cases, len(arena.entrants)))
            )
        ]
        self._waiting: deque[Trial] = deque()
        self._suspects: deque[Trial] = deque()
        self._seconds: dict[tuple[int, int], float] = {}

    def recall(self, fresh: bool, resume: bool) -> None:
        """Take the finished cases that may be reused, and forget the others."""
        for (point, entrant), journal in self._journals.items():
            complete, name = self._keys[point, entrant].complete, self.arena.entrants[entrant].name
            if fresh or not (complete or resume):
                journal.clear()  # Or a later resume would mix them with the new ones.
                continue
            kept = journal.read()
            for case, key in enumerate(self._case_keys):
                if key in kept:
                    self.outcomes[Trial(point, case, entrant)] = Outcome(*kept[key])
                    self.reused[name] += 1
                    if not complete and name not in self.resumed:
                        self.resumed.append(name)

    def finish(self, workers: Workers, progress: str | None) -> None:
        """Play what is left. `progress` is the title of the bar."""
        self._waiting.extend(trial for trial in self.trials if trial not in self.outcomes)
        if not self._waiting:
            return
        may_spread = self._watch_for_state()
        with progress_bar(progress, len(self.trials), len(self.outcomes)) as advance:
            for batch, played in workers.run(self.arena, self._next_batch, may_spread=may_spread):
                before = len(self.outcomes)
                if isinstance(played, WorkerLostError):
                    self._lose(batch.trials, played)
                else:
                    self._keep(batch.trials, played)
                advance(len(self.outcomes) - before)

    def _watch_for_state(self) -> Callable[[], bool]:
        """Whether the user's functions have each run, and left their variables as they were."""
        own = self.arena.users_code
        before, untried = pack(own) if own else None, {trial.entrant for trial in self._waiting}

        @functools.cache
        def stateless() -> bool:
            if before and before == pack(own):
                return True
            _notices.info(
                "A function keeps state or cannot be sent, so all cases run in this process. To "
                "spread one that keeps state, give a number of workers."
            )
            return False

        return lambda: not own or (untried <= {arm[1] for arm in self._seconds} and stateless())

    def _next_batch(self) -> Batch | None:
        trials = [self._suspects.popleft()] if self._suspects else []
        seconds = math.inf if trials else 0.0
        while self._waiting:
            point, _, entrant = self._waiting[0]
            seconds += self._seconds.get((point, entrant), _FIRST_GUESS_SECONDS)
            if trials and seconds > _BATCH_SECONDS:
                break
            trials.append(self._waiting.popleft())
        given = {trial.case: self.given[trial.case] for trial in trials if self.given}
        return Batch(trials, given) if trials else None

    def _lose(self, trials: Sequence[Trial], loss: WorkerLostError) -> None:
        if len(trials) > 1:
            self._suspects.extend(trials)
        else:
            self.outcomes[trials[0]] = Outcome({}, {}, error=str(loss))

    def _keep(self, trials: Sequence[Trial], played: Played) -> None:
        finished: dict[tuple[int, int], dict[str, Outcome]] = defaultdict(dict)
        for trial, outcome, seconds in zip(trials, played.outcomes, played.seconds, strict=True):
            arm = trial.point, trial.entrant
            self.outcomes[trial] = outcome
            # Quick to rise and slow to fall, but a first call that loads kernels is soon forgotten.
            self._seconds[arm] = max(
                seconds, min(self._seconds.get(arm, 0) / 2, _BATCH_SECONDS / 2)
            )
            if arm in self._journals and not outcome.error:  # A failure's cause may pass.
                finished[arm][self._case_keys[trial.case]] = outcome
        for arm, outcomes in finished.items():
            self._journals[arm].add(outcomes)
