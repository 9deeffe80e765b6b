"""Training, comparing and judging a paper's experiments."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from offloom.core.errors import import_extra, prefix_errors
from offloom.core.io.files import PathLike, read_json, write_json
from offloom.core.io.result_folder import ResultFiles
from offloom.core.schema import FORMAT_VERSION, Name, Schema, Version
from offloom.papers import verdicts
from offloom.papers.claims import RULE
from offloom.papers.evidence import Evidence
from offloom.papers.experiment import Arm, Experiment, LearningScore, Trained
from offloom.papers.listing import experiments_of, find_paper
from offloom.papers.runs import Runs
from offloom.study.analysis.notices import announce, first_notices, plan_sentences, reuse_sentences
from offloom.study.comparison import compare, require_one_of
from offloom.study.methods import Entry
from offloom.study.output.content import Report, Section, SheetOrChart
from offloom.study.output.files import write_report
from offloom.study.runner.cache_keys import library_versions
from offloom.study.runner.execution import Workers
from offloom.study.storage import COMPARISON_FILES, Comparison, write_frame

FIRST_SEED = 1_000_002
"""Nothing was trained or tuned on cases from here up."""

_LONG_RUN_NOTE = (
    "A verdict at this preset may turn with more training, so the column long run gives the "
    "project's own at the long preset."
)


@dataclass(frozen=True, eq=False)
class Reproduction:
    """The result of `offloom.reproduce`: the verdicts, and the report that was written."""

    name: str
    """Its folder, inside `out`."""
    claims: pd.DataFrame
    """A row for each claim: `experiment`, `claim`, `paper`, `ours`, `verdict` and `note`.

    `variant` is true where it tests a variant of ours, and not the paper. At a small preset,
    `long_run` has the verdict of the project's long run.
    """
    report: Report

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """How many claims got each verdict, under `paper` and under `variants`."""
        return verdicts.counts(self.claims.to_dict("records"))


class _Stored(Schema):
    version: Version
    paper: Name
    preset: Name
    versions: dict[str, str]
    claims: list[dict[str, Any]]
    counts: Any = None
    reused: Any = None
    notices: Any = None


def _read(record: Path) -> _Stored:
    document = read_json(record)
    with prefix_errors(record):
        return _Stored.parse(document)


_FILES = ResultFiles("reproduction.json", ("report.html", "claims.csv"), _read)


@dataclass
class _ReuseAndNotices:
    """The reuse and the notices of one experiment's comparisons, by the names of its arms."""

    rows: int = 0
    reused: Counter[str] = field(default_factory=Counter)
    resumed: set[str] = field(default_factory=set)
    notices: dict[str, list[str]] = field(default_factory=dict)

    def include(self, played: Comparison, arms: Sequence[Arm]) -> None:
        self.rows += len(played.rows)
        self.resumed.update(arms[int(place)].name for place in played.resumed)
        for place, count in played.reused.items():
            self.reused[arms[int(place)].name] += count
        for place, notices in played.notices.items():
            name = arms[int(place)].name
            self.notices[name] = first_notices([*self.notices.get(name, ()), *notices])

    def sentences(self) -> list[str]:
        reuse = reuse_sentences(self.reused, self.rows, sorted(self.resumed))
        return [*reuse, *plan_sentences(self.notices)]


def reproduce(
    paper: str,
    experiment: str | None = None,
    *,
    out: PathLike,
    preset: str = "quick",
    fresh: bool = False,
    resume: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Reproduction:
    """Run one of a paper's experiments, or all, and judge its claims. The same call resumes.

    Parameters
    ----------
    paper
        "sage", "rmappo" or "dsac-t".
    experiment
        Such as "table-7" or "figure-4"; all of the paper's by default.
    out
        The folder for the report, and for training runs and finished cases, which all papers and
        presets can share.
    preset
        The budget: "tiny", "quick" (the default), "long" or "paper".
    fresh, workers, ray
        As in `compare`.
    resume
        Also take runs that other code trained, such as an earlier release.
    progress
        Show progress bars.

    Returns
    -------
    Reproduction
        Its `claims` has a row for each claim, with the paper's figure, ours and the verdict.

    Raises
    ------
    InputError
        If a name or the folder is refused, or an extra that the experiments need is missing.

    Examples
    --------
    >>> import tempfile, offloom
    >>> with tempfile.TemporaryDirectory() as out:
    ...     found = offloom.reproduce("sage", "table-3", out=out, preset="tiny", workers=1)
    >>> found.name, len(found.claims)
    ('sage-table-3-tiny', 3)
    """
    found, experiments = find_paper(paper), experiments_of(paper, experiment, preset)
    require_one_of(fresh, resume)
    COMPARISON_FILES.require_room(out)
    for each in experiments:
        if each.solver:
            import_extra(each.solver, "exact")
    name = "-".join([paper.lower(), *[experiments[0].name] * bool(experiment), preset])
    runs, folder = Runs(found.problem, Path(out), resume), Path(out, name)
    _FILES.require_room(folder)
    sections, claims, cases = [], [], {}
    notes = {each.name: _ReuseAndNotices() for each in experiments}
    small = preset in verdicts.SMALL_PRESETS
    long_run = verdicts.read_long_run(verdicts.long_run_path(paper.lower()))
    with Workers(workers, ray) as pool:
        methods = (arm.method for each in experiments for arm in each.arms)
        runs.train((method for method in methods if isinstance(method, Trained)), pool, progress)
        for each in experiments:
            how = {"fresh": fresh, "progress": progress and each.name}
            evidence = _gather(
                each, runs, found.score, notes[each.name], keep=out, workers=pool, **how
            )
            sentences = notes[each.name].sentences()
            announce(f"{each.name}: {sentence}" for sentence in sentences)
            judged = verdicts.judged(each, evidence)
            judged = verdicts.beside_long_run(judged, long_run) if small else judged
            claims += judged
            sections.append(Section(each.title, [*_parts(each, evidence, judged), *sentences]))
            cases[each.name] = _cases(evidence)
    frame = pd.DataFrame(claims)
    overview = [
        verdicts.count_sentences(claims),
        RULE,
        *[_LONG_RUN_NOTE] * small,
        f"Budget ({preset}): {found.budgets[preset]}",
        found.caveat,
        "A ± is a 95% interval over cases and training seeds; a time is a median with its own.",
        *runs.reuse_sentences(),
    ]
    report = Report(found.title, [Section("Overview", overview), *sections])
    head = {"version": FORMAT_VERSION, "paper": paper.lower(), "preset": preset}
    stored = {"versions": library_versions(), "claims": claims, "counts": verdicts.counts(claims)}
    reused = {"runs": runs.reused, "cases": {key: x.reused for key, x in notes.items() if x.reused}}
    notices = {key: x.notices for key, x in notes.items() if x.notices}
    with _FILES.writing(folder) as scratch:
        write_json(scratch / _FILES.record, head | stored | {"reused": reused, "notices": notices})
        for stem, rows in (cases | {"claims": frame}).items():
            write_frame(scratch / f"{stem}.csv", rows)
        write_report(report, scratch)
    return Reproduction(name, frame, report)


def _gather(
    experiment: Experiment,
    runs: Runs,
    score: LearningScore,
    notes: _ReuseAndNotices,
    **execution: Any,
) -> Evidence:
    """One comparison for all the arms that meet the same cases."""
    arms = list(dict.fromkeys(experiment.arms))
    folders = {arm: runs.folders(arm.method) for arm in arms if isinstance(arm.method, Trained)}
    rows: dict[Arm, pd.DataFrame] = {}
    for first in arms:
        if first not in rows:
            met = [x for x in arms if (x.cases, x.scenario) == (first.cases, first.scenario)]
            entries = {
                str(place): Entry(folders.get(arm, arm.method), arm.options)  # type: ignore[arg-type]
                for place, arm in enumerate(met)
            }
            comparison = compare(
                runs.problem,
                entries,
                cases=first.cases,
                seed=FIRST_SEED,
                metrics=experiment.metrics,
                quiet=True,
                **execution,
                **first.scenario,
            )
            notes.include(comparison, met)
            played = comparison.rows
            rows |= {arm: played[played["method"] == str(n)] for n, arm in enumerate(met)}
    return Evidence(experiment.name, {arm: rows[arm] for arm in arms}, folders, score)


def _parts(
    experiment: Experiment, evidence: Evidence, judged: Sequence[verdicts.Row]
) -> Iterator[str | SheetOrChart]:
    for part in experiment.show:
        yield part if isinstance(part, str) else part(evidence)
    for arm, rows in evidence.rows.items():
        if len(errors := rows["error"].dropna()):
            yield f"{arm.name} failed {len(errors):,} times, and has no means: {errors.iloc[0]}"
    yield from verdicts.sheets(experiment.name, judged)


def _cases(evidence: Evidence) -> pd.DataFrame:
    return pd.concat(rows.assign(method=arm.name, x=arm.x) for arm, rows in evidence.rows.items())
