"""Run methods on identical cases."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import pandas as pd

from offloom import api, catalog
from offloom.core.errors import InputError
from offloom.core.io.files import PathLike
from offloom.core.limits import MAX_CASES, MAX_SEED
from offloom.core.problem import Method
from offloom.core.schema import Name, Schema, whole
from offloom.study.analysis.notices import announce, plan_sentences, reuse_sentences
from offloom.study.analysis.results import COMPARISON_FILES, Comparison
from offloom.study.cases import Point, described, given_cases, sweep_points
from offloom.study.methods import Entrant, Methods, entrants_of, listed
from offloom.study.runner.cache_keys import library_versions
from offloom.study.runner.execution import Workers
from offloom.study.runner.schedule import Schedule
from offloom.study.runner.trials import OWN_COLUMNS, Arena, MetricFunction, bounded, scoring_digest

FINISHED = "finished"
"""The folder of finished cases, inside a study's own."""
MAX_TRIALS = 10_000_000

_DEFAULT_CASES = 60


class _Request(Schema):
    cases: Annotated[int, *whole(1, MAX_CASES)]
    seed: Annotated[int, *whole(0, MAX_SEED - MAX_CASES)]
    method_options: dict[Name, Any]
    metrics: dict[Name, MetricFunction]
    sweep: dict[Name, Any]


def compare(
    source: api.InstanceLike | Sequence[api.InstanceLike],
    /,
    methods: Methods | None = None,
    *,
    cases: int | None = None,
    seed: int = 0,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    method_options: Mapping[str, Any] | None = None,
    metrics: Mapping[str, MetricFunction] | None = None,
    keep: PathLike | None = None,
    fresh: bool = False,
    resume: bool = False,
    workers: int | Workers | None = None,
    ray: str | None = None,
    progress: bool | str = False,
    quiet: bool = False,
    **scenario: Any,
) -> Comparison:
    """Run `methods`, by default the planner and the baselines, on identical cases.

    `source` is a problem's name, or your own instances. Generated case `n` has the seed
    `seed + n`; further keywords are options of the generator, or `scenario=f(seed)` replaces it.
    `sweep` gives lists of such options, and every combination is run.

    `methods` is a list, or a dict of your own names. There a list stands for the training runs of
    one method, and an `Entry` adds options. `method_options` go to every method. `metrics` adds
    columns, each `f(instance, plan)`, averaged over a case's decisions. A method that raises, or
    returns an invalid plan, is recorded as failed on that case.

    Finished cases are kept in the folder `keep`, and taken from there unless `fresh`. Those that
    a function of yours or a time limit had a part in are taken only if you ask to `resume`. Reuse
    and the plans' notices are logged, unless `quiet`, and the result holds them too.

    Work spreads over `workers` processes, by default one a core, here or on the running Ray
    cluster at `ray`.
    """
    generated = isinstance(source, str) and source in catalog.names()
    given = [] if generated else given_cases(listed(source))
    unused = [*scenario, *["cases"] * (cases is not None), *["sweep"] * bool(sweep)]
    if given and unused:
        raise InputError(f"{unused[0]}: is for generated cases; leave it out with instances")
    request = _Request.parse(
        {
            "cases": len(given) or (_DEFAULT_CASES if cases is None else cases),
            "seed": seed,
            "method_options": method_options or {},
            "metrics": metrics or {},
            "sweep": sweep or {},
        }
    )
    name = given[0].instance.problem if given else str(source)
    points = [Point({}, None)] if given else sweep_points(name, scenario, request.sweep)
    entrants = entrants_of(catalog.find(name), methods, request.method_options)
    if len(points) * request.cases * len(entrants) > MAX_TRIALS:
        raise InputError(
            f"cases: these make more than {MAX_TRIALS:,} rows; give fewer cases, methods or "
            "swept values"
        )
    require_one_of(fresh, resume)
    if resume and keep is None:
        raise InputError("resume: needs the folder of the earlier comparison; give --out (keep=)")
    if keep is not None:
        COMPARISON_FILES.require_room(keep)
    with nullcontext(workers) if isinstance(workers, Workers) else Workers(workers, ray) as pool:
        arena = Arena(
            name,
            points,
            entrants,
            request.metrics,
            request.seed,
            warm_up=request.cases <= 2 * pool.count,
            digest=scoring_digest(name, verbatim=True),
        )
        kept = None if keep is None else Path(keep, FINISHED)
        schedule = Schedule(arena, request.cases, given, kept)
        schedule.recall(fresh, resume)
        if not quiet:
            announce(reuse_sentences(schedule.reused, len(schedule.trials), schedule.resumed))
        schedule.finish(pool, "Comparing" if progress is True else progress or None)
    settings = {
        **request.model_dump(include={"cases", "seed"}),
        "scenario": described(scenario),
        "sweep": {key: [*dict.fromkeys(x.labels[key] for x in points)] for key in request.sweep},
        "method_options": described(request.method_options),
        "methods": _sources(catalog.find(name).methods, entrants),
        "versions": {"offloom": arena.digest, **library_versions()},
    }
    comparison = _gathered(schedule, settings)
    if not quiet:
        announce(plan_sentences(comparison.notices))
    return comparison


def require_one_of(fresh: bool, resume: bool) -> None:
    """Refuse a request both to play everything again and to resume."""
    if fresh and resume:
        raise InputError("resume: is the opposite of fresh; keep one of the two")


def _sources(methods: Mapping[str, Method], entrants: Sequence[Entrant]) -> dict[str, Any]:
    sources: dict[str, Any] = {}
    for entrant in entrants:
        options = described(entrant.options.model_dump(exclude_unset=True, exclude_none=True))
        found = methods[entrant.method] if isinstance(entrant.method, str) else entrant.method
        blank = {"runs": [], "options": options, "learned": found.learned}
        entry = sources.setdefault(entrant.name, blank)
        entry["runs"].append(entrant.source)
    return sources


def _gathered(schedule: Schedule, settings: dict[str, Any]) -> Comparison:
    arena, problem = schedule.arena, catalog.find(schedule.arena.problem)
    outcomes = [schedule.outcomes[trial] for trial in schedule.trials]
    measured = list({name: None for outcome in outcomes for name in outcome.scores})
    swept = {name: _column(name, measured) for name in arena.points[0].labels}
    several_runs = any(entrant.run for entrant in arena.entrants)
    labels = {
        trial[:2]: x.labels for trial, x in zip(schedule.trials, outcomes, strict=True) if x.labels
    }
    rows = []
    notices: dict[str, list[str]] = {}
    for (point, case, place), outcome in zip(schedule.trials, outcomes, strict=True):
        entrant = arena.entrants[place]
        if outcome.notices:
            notices[entrant.name] = bounded([*notices.get(entrant.name, ()), *outcome.notices])
        rows.append(
            {
                "method": entrant.name,
                **({"run": entrant.run} if several_runs else {}),
                "case": case,
                "seed": arena.seed + case,
                **labels.get((point, case), {}),
                **{swept[name]: value for name, value in arena.points[point].labels.items()},
                **outcome.scores,
                "decision_ms": outcome.decision_ms,
                "error": outcome.error,
            }
        )
    frame = pd.DataFrame(rows).astype({"decision_ms": float})
    last = [*measured, "decision_ms", "error"]
    return Comparison(
        arena.problem,
        frame[[*(column for column in frame if column not in last), *last]],
        measured,
        [metric for metric in (*problem.headline, *arena.metrics) if metric in measured],
        settings,
        list(swept.values()),
        dict(schedule.reused),
        schedule.resumed,
        notices,
    )


def _column(option: str, metrics: Sequence[str]) -> str:
    return f"swept_{option}" if option in (*metrics, *OWN_COLUMNS) else option
