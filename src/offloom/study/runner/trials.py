"""Running methods on cases and scoring their plans, in whichever process has the work."""

import functools
import numbers
import random
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from offloom import api, catalog
from offloom.core.digests import digest
from offloom.core.errors import (
    InputError,
    MissingExtraError,
    OffloomError,
    prefix_errors,
    short_repr,
)
from offloom.core.plan import Plan
from offloom.core.problem import Case
from offloom.core.schema import Instance, Schema
from offloom.core.sources import source_digests
from offloom.study.analysis.columns import INTERVAL_SUFFIX, OWN_COLUMNS
from offloom.study.analysis.notices import first_notices
from offloom.study.cases import InstanceCase, Point
from offloom.study.methods import ComparedMethod

MetricFunction = Callable[[Any, Plan], float]

_NO_DECISION = 2**31
_WARM: set[tuple[str, str]] = set()
"""The problems and methods whose kernels this process has loaded."""


class Trial(NamedTuple):
    """One method on one case at one point of a sweep, each by its number."""

    point: int
    case: int
    method: int


class TrialResult(NamedTuple):
    """A trial's scores, or the error that stopped it. The result cache stores these fields."""

    labels: Mapping[str, Any]
    scores: Mapping[str, Any]
    decision_ms: float | None = None
    error: str | None = None
    notices: Sequence[str] = ()


class TrialBatch(NamedTuple):
    """Trials that are sent to a worker together."""

    trials: Sequence[Trial]
    given: Mapping[int, InstanceCase]
    """The user's own cases among them, by number."""


def scoring_digest(problem: str, verbatim: bool = False) -> str:
    """A digest of the source that draws, decides and scores a problem's cases."""
    module = catalog.location(problem).partition(":")[0]
    return digest(source_digests(__name__, module, verbatim=verbatim))


@functools.cache
def _require_same_code(problem: str, expected: str) -> None:
    if scoring_digest(problem, verbatim=True) != expected:
        raise InputError(
            "a worker runs other offloom code than this process; install one version on "
            "every node, and restart after editing it"
        )


@dataclass(frozen=True)
class ComparisonSpec:
    """All that a worker needs to play any trial of a comparison."""

    problem: str
    points: Sequence[Point]
    methods: Sequence[ComparedMethod]
    metrics: Mapping[str, MetricFunction]
    seed: int
    warm_up: bool
    """Whether there are so few cases that a process's first call would move the median time."""
    digest: str
    """The verbatim `scoring_digest`, which every worker must share."""

    @functools.cached_property
    def user_functions(self) -> list[object]:
        methods = [x.method for x in self.methods if not isinstance(x.method, str)]
        drawn = [x.generator.scenario for x in self.points[:1] if x.generator]
        own = [*(x for x in methods if not x.learned), *filter(callable, drawn)]
        return [*own, *self.metrics.values()]

    def __call__(self, batch: TrialBatch) -> list[tuple[TrialResult, float]]:
        """Run a batch. Returns each trial's result, with the seconds that it took."""
        _require_same_code(self.problem, self.digest)
        if self.warm_up:
            self._load_kernels(batch)

        @functools.lru_cache(maxsize=1)
        def case_at(point: int, number: int) -> Case:
            generator = self.points[point].generator
            return generator(self.seed + number) if generator else batch.given[number]

        played = []
        with _restoring_global_generators():
            for point, number, method_index in batch.trials:
                if self.user_functions:
                    _reseed(self.seed + number)
                start, case = time.perf_counter(), case_at(point, number)
                if self.user_functions:  # Again, since only the first method draws the case.
                    _reseed(_decision_seed(self.seed + number, _NO_DECISION))
                result = self._play(self.methods[method_index], case, self.seed + number)
                played.append((result, time.perf_counter() - start))
        return played

    def _load_kernels(self, batch: TrialBatch) -> None:
        """Decide once on an instance like the cases, since the kernels needed depend on that."""
        found, generator = catalog.find(self.problem), self.points[0].generator
        quick = ("planner", *found.baselines)
        for name in (x.method for x in self.methods if isinstance(x.method, str)):
            if name in quick and (self.problem, name) not in _WARM:
                _WARM.add((self.problem, name))
                if generator and isinstance(generator.scenario, Schema):
                    instance = found.generate(self.seed, generator.scenario)
                elif batch.given:
                    instance = next(iter(batch.given.values())).instance
                else:
                    instance = found.example()
                options = found.methods[name].options()
                with suppress(OffloomError):  # The trial itself will report it.
                    found.methods[name].solve(instance, options)

    def _play(self, compared: ComparedMethod, case: Case, seed: int) -> TrialResult:
        problem, method = catalog.find(self.problem), compared.method
        found = problem.methods[method] if isinstance(method, str) else method
        plans: list[Plan] = []
        seconds: list[float] = []

        def decide(instance: Instance) -> Plan:
            instance.arrays  # noqa: B018 (packed first, so that no one method pays for it)
            own_seed = _decision_seed(compared.options.seed + seed, len(plans))
            options = compared.options.model_copy(update={"seed": own_seed})
            start = time.perf_counter()
            plans.append(api.run_method(problem, compared.name, found, instance, options))
            seconds.append(time.perf_counter() - start)
            return plans[-1]

        try:
            earned = case.play(decide)
        except MissingExtraError:
            raise
        except (Exception, SystemExit) as error:  # A user's function may raise anything.
            kind = "" if isinstance(error, OffloomError) else f"{type(error).__name__}: "
            return TrialResult(case.labels, {}, error=f"{kind}{error}", notices=_notices_of(plans))
        scores = {name: _plain(x) for name, x in earned.items() if isinstance(x, numbers.Real)}
        for name, measure in self.metrics.items():
            if name in (*earned, *case.labels, *OWN_COLUMNS) or name.endswith(INTERVAL_SUFFIX):
                raise InputError(
                    f"metrics: {short_repr(name)} is a column already; give it another name"
                )
            with prefix_errors(f"metric {short_repr(name)}, for {compared.name} at seed {seed}"):
                scores[name] = statistics.fmean(_measured(measure, plan) for plan in plans)
        return TrialResult(
            case.labels, scores, 1e3 * statistics.median(seconds), None, _notices_of(plans)
        )


def _notices_of(plans: Sequence[Plan]) -> Sequence[str]:
    return tuple(first_notices(notice for plan in plans for notice in plan.notices))


def _plain(number: Any) -> Any:
    return number.item() if hasattr(number, "item") else number


def _decision_seed(seed: int, decision: int) -> int:
    """The case's own seed for its first decision, and a fresh one for each later one."""
    return int(np.random.SeedSequence([seed, decision]).generate_state(1)[0]) if decision else seed


def _reseed(seed: int) -> None:
    """A function that uses the global generators must not depend on the cases before it."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002


@contextmanager
def _restoring_global_generators() -> Iterator[None]:
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002


def _measured(measure: MetricFunction, plan: Plan) -> float:
    try:
        value = _plain(measure(plan.instance, plan))
    except Exception as error:
        raise InputError(
            f"raised {type(error).__name__}: {error}; return a number for every plan"
        ) from error
    if not isinstance(value, numbers.Number):
        raise InputError(f"returned {short_repr(value)}; return a number")
    return float(value)  # type: ignore[arg-type]
