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
from offloom.study.analysis.columns import OWN_COLUMNS
from offloom.study.analysis.notices import announce, first_notices, plan_sentences, reuse_sentences
from offloom.study.cases import Point, described, given_cases, sweep_points
from offloom.study.methods import ComparedMethod, Methods, listed, resolve_methods
from offloom.study.runner.cache_keys import library_versions
from offloom.study.runner.execution import Workers
from offloom.study.runner.trial_queue import TrialQueue
from offloom.study.runner.trials import ComparisonSpec, MetricFunction, scoring_digest
from offloom.study.storage import COMPARISON_FILES, Comparison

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
    """Run methods on identical cases, and score every plan by the problem's model.

    A method that raises, or returns an invalid plan, is recorded as failed on that case.

    Parameters
    ----------
    source
        A problem's name, for generated cases, or your own instances.
    methods
        A list of built-in names, training runs' folders and functions, or a dict that names them.
        In a dict, a list stands for the training runs of one method, and an `Entry` adds options.
        By default the planner and the baselines. The others are tested against the first.
    cases
        How many cases to generate; 60 by default.
    seed
        Case `n` has the seed `seed + n`; 0 by default.
    sweep
        Lists of values for options of the generator. Every combination is run.
    method_options
        Options for every method.
    metrics
        More columns by name, each `f(instance, plan)`, averaged over a case's decisions.
    keep
        A folder in which finished cases are kept, and from which they are reused.
    fresh
        Reuse no finished case.
    resume
        Also reuse the cases that a function of yours or a time limit had a part in.
    workers
        How many processes share the work; by default one a core.
    ray
        The `HOST:PORT` of a running Ray cluster, to use in place of this machine.
    progress
        Show a progress bar. Text is its title.
    quiet
        Log neither reuse nor the plans' notices. The result still holds them.
    **scenario
        Options of the generator; or `scenario=f`, where `f(seed)` gives each instance.

    Returns
    -------
    Comparison
        Every case's scores, with means, intervals and paired tests.

    Raises
    ------
    InputError
        If a name, an option, an instance or the folder is refused, or a metric fails.

    Examples
    --------
    >>> import offloom
    >>> result = offloom.compare("dispatch", ["ao", "co"], cases=3, workers=1)
    >>> result.table[["method", "cases", "failed"]].values.tolist()
    [['ao', 3, 0], ['co', 3, 0]]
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
    resolved = resolve_methods(catalog.find(name), methods, request.method_options)
    if len(points) * request.cases * len(resolved) > MAX_TRIALS:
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
        spec = ComparisonSpec(
            name,
            points,
            resolved,
            request.metrics,
            request.seed,
            warm_up=request.cases <= 2 * pool.count,
            digest=scoring_digest(name, verbatim=True),
        )
        kept = None if keep is None else Path(keep, FINISHED)
        queue = TrialQueue(spec, request.cases, given, kept)
        queue.reuse_cached(fresh, resume)
        if not quiet:
            announce(reuse_sentences(queue.reused, len(queue.trials), queue.resumed))
        queue.finish(pool, "Comparing" if progress is True else progress or None)
    settings = {
        **request.model_dump(include={"cases", "seed"}),
        "scenario": described(scenario),
        "sweep": {key: [*dict.fromkeys(x.labels[key] for x in points)] for key in request.sweep},
        "method_options": described(request.method_options),
        "methods": _sources(catalog.find(name).methods, resolved),
        "versions": {"offloom": spec.digest, **library_versions()},
    }
    comparison = _collect(queue, settings)
    if not quiet:
        announce(plan_sentences(comparison.notices))
    return comparison


def require_one_of(fresh: bool, resume: bool) -> None:
    """Refuse a request both to play everything again and to resume."""
    if fresh and resume:
        raise InputError("resume: is the opposite of fresh; keep one of the two")


def _sources(methods: Mapping[str, Method], resolved: Sequence[ComparedMethod]) -> dict[str, Any]:
    sources: dict[str, Any] = {}
    for compared in resolved:
        options = described(compared.options.model_dump(exclude_unset=True, exclude_none=True))
        found = methods[compared.method] if isinstance(compared.method, str) else compared.method
        blank = {"runs": [], "options": options, "learned": found.learned}
        entry = sources.setdefault(compared.name, blank)
        entry["runs"].append(compared.source)
    return sources


def _collect(queue: TrialQueue, settings: dict[str, Any]) -> Comparison:
    spec, problem = queue.spec, catalog.find(queue.spec.problem)
    results = [queue.results[trial] for trial in queue.trials]
    measured = list({name: None for result in results for name in result.scores})
    swept = {name: _column(name, measured) for name in spec.points[0].labels}
    several_runs = any(compared.run for compared in spec.methods)
    labels = {
        trial[:2]: x.labels for trial, x in zip(queue.trials, results, strict=True) if x.labels
    }
    rows = []
    notices: dict[str, list[str]] = {}
    for (point, case, place), result in zip(queue.trials, results, strict=True):
        compared = spec.methods[place]
        if result.notices:
            notices[compared.name] = first_notices(
                [*notices.get(compared.name, ()), *result.notices]
            )
        rows.append(
            {
                "method": compared.name,
                **({"run": compared.run} if several_runs else {}),
                "case": case,
                "seed": spec.seed + case,
                **labels.get((point, case), {}),
                **{swept[name]: value for name, value in spec.points[point].labels.items()},
                **result.scores,
                "decision_ms": result.decision_ms,
                "error": result.error,
            }
        )
    frame = pd.DataFrame(rows).astype({"decision_ms": float})
    last = [*measured, "decision_ms", "error"]
    return Comparison(
        spec.problem,
        frame[[*(column for column in frame if column not in last), *last]],
        measured,
        [metric for metric in (*problem.headline, *spec.metrics) if metric in measured],
        settings,
        list(swept.values()),
        dict(queue.reused),
        queue.resumed,
        notices,
    )


def _column(option: str, metrics: Sequence[str]) -> str:
    return f"swept_{option}" if option in (*metrics, *OWN_COLUMNS) else option
