"""Playing methods on cases, wherever the work runs."""

import functools
import numbers
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
from offloom.core.schema import Instance
from offloom.core.sources import source_digests
from offloom.study.cases import InstanceCase, Point
from offloom.study.methods import Entrant

MetricFunction = Callable[[Any, Plan], float]

OWN_COLUMNS = ("method", "run", "case", "seed", "decision_ms", "error", "cases", "runs", "failed")

_NO_DECISION = 2**31
_MOST_NOTICES = 5
"""For one method. A notice may hold a case's own numbers, so there could be one for each."""
_MORE_NOTICES = "Its plans carried other notices too; `offloom plan` shows all of one instance's."


class Trial(NamedTuple):
    """One method on one case."""

    point: int
    case: int
    entrant: int


class Outcome(NamedTuple):
    labels: Mapping[str, Any]
    scores: Mapping[str, Any]
    decision_ms: float | None = None
    error: str | None = None
    notices: Sequence[str] = ()


class Batch(NamedTuple):
    trials: Sequence[Trial]
    given: Mapping[int, InstanceCase]
    """The user's own cases among them, by number."""


class Played(NamedTuple):
    outcomes: list[Outcome]
    seconds: list[float]


def scoring_digest(problem: str, verbatim: bool = False) -> str:
    """A digest of the source that draws, decides and scores a problem's cases."""
    module = catalog.location(problem).partition(":")[0]
    unused = "importers", "training"
    return digest(source_digests(__name__, module, verbatim=verbatim, skipping=unused))


@functools.cache
def _require_same_code(problem: str, expected: str) -> None:
    if scoring_digest(problem, verbatim=True) != expected:
        raise InputError(
            "a worker runs other offloom code than this process; install one version on "
            "every node, and restart after editing it"
        )


@dataclass(frozen=True)
class Arena:
    """All that a worker needs to play any trial of a comparison."""

    problem: str
    points: Sequence[Point]
    entrants: Sequence[Entrant]
    metrics: Mapping[str, MetricFunction]
    seed: int
    warm_up: bool
    """Whether there are so few cases that a process's first call would move the median time."""
    digest: str
    """The verbatim `scoring_digest`, which every worker must share."""

    @functools.cached_property
    def users_code(self) -> list[object]:
        methods = [x.method for x in self.entrants if not isinstance(x.method, str)]
        drawn = [x.generator.scenario for x in self.points[:1] if x.generator]
        own = [*(x for x in methods if not x.learned), *filter(callable, drawn)]
        return [*own, *self.metrics.values()]

    def __call__(self, batch: Batch) -> Played:
        _require_same_code(self.problem, self.digest)
        if self.warm_up:
            for entrant in self.entrants:
                if isinstance(entrant.method, str):
                    _load_kernels(self.problem, entrant.method)

        @functools.lru_cache(maxsize=1)
        def case_at(point: int, number: int) -> Case:
            generator = self.points[point].generator
            return generator(self.seed + number) if generator else batch.given[number]

        outcomes, seconds = [], []
        with _borrowing_global_generators():
            for point, number, entrant_index in batch.trials:
                if self.users_code:
                    _reseed(self.seed + number)
                start, case = time.perf_counter(), case_at(point, number)
                if self.users_code:  # Again, since only the first method draws the case.
                    _reseed(_decision_seed(self.seed + number, _NO_DECISION))
                outcomes.append(self._play(self.entrants[entrant_index], case, self.seed + number))
                seconds.append(time.perf_counter() - start)
        return Played(outcomes, seconds)

    def _play(self, entrant: Entrant, case: Case, seed: int) -> Outcome:
        problem, method = catalog.find(self.problem), entrant.method
        found = problem.methods[method] if isinstance(method, str) else method
        plans: list[Plan] = []
        seconds: list[float] = []

        def decide(instance: Instance) -> Plan:
            instance.arrays  # noqa: B018 (packed first, so that no one method pays for it)
            own_seed = _decision_seed(entrant.options.seed + seed, len(plans))
            options = entrant.options.model_copy(update={"seed": own_seed})
            start = time.perf_counter()
            plans.append(api.run_method(problem, entrant.name, found, instance, options))
            seconds.append(time.perf_counter() - start)
            return plans[-1]

        try:
            earned = case.play(decide)
        except MissingExtraError:
            raise
        except (Exception, SystemExit) as error:  # A user's function may raise anything.
            kind = "" if isinstance(error, OffloomError) else f"{type(error).__name__}: "
            return Outcome(case.labels, {}, error=f"{kind}{error}", notices=_notices_of(plans))
        scores = {name: _plain(x) for name, x in earned.items() if isinstance(x, numbers.Real)}
        for name, measure in self.metrics.items():
            if name in (*earned, *case.labels, *OWN_COLUMNS) or name.endswith("_ci95"):
                raise InputError(
                    f"metrics: {short_repr(name)} is a column already; give it another name"
                )
            with prefix_errors(f"metric {short_repr(name)}, for {entrant.name} at seed {seed}"):
                scores[name] = statistics.fmean(_measured(measure, plan) for plan in plans)
        return Outcome(
            case.labels, scores, 1e3 * statistics.median(seconds), None, _notices_of(plans)
        )


def bounded(notices: Iterable[str]) -> list[str]:
    """The first few notices, each once, with a last one that says if there were more."""
    distinct: dict[str, None] = {}
    for notice in notices:
        distinct[notice] = None
        if len(distinct) > _MOST_NOTICES:
            return [*list(distinct)[:_MOST_NOTICES], _MORE_NOTICES]
    return list(distinct)


def _notices_of(plans: Sequence[Plan]) -> Sequence[str]:
    return tuple(bounded(notice for plan in plans for notice in plan.notices))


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
def _borrowing_global_generators() -> Iterator[None]:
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


@functools.cache
def _load_kernels(problem: str, method: str) -> None:
    found = catalog.find(problem)
    if method in ("planner", *found.baselines):
        api.run_method(
            found, method, found.methods[method], found.example(), found.methods[method].options()
        )
