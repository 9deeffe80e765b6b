"""Judged claims as rows: their counts, their tables, and those of the project's long runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from offloom.core.errors import prefix_errors
from offloom.core.io.files import read_json
from offloom.core.schema import Name, Schema, Version
from offloom.papers.claims import VERDICTS
from offloom.papers.evidence import Evidence
from offloom.papers.experiment import Experiment
from offloom.study.output.content import Sheet

Row = dict[str, Any]

COLUMNS = ("claim", "paper", "ours", "verdict", "note")
LONG_RUN = "long_run"
NONE_YET = "no long run yet"
SMALL_PRESETS = ("tiny", "quick")


class LongRun(Schema):
    """A paper's `long-run.json`, which `python -m benchmarks.papers` writes."""

    version: Version
    paper: Name
    preset: Name
    claims: list[Row]


def long_run_path(paper: str) -> Path:
    """Where the package keeps the verdicts of a paper's long run."""
    return Path(__file__).parent / paper.replace("-", "_") / "long-run.json"


def read_long_run(path: Path) -> list[Row]:
    """The claims in such a file. There are none until the paper has had its long run."""
    if not path.exists():
        return []
    document = read_json(path)
    with prefix_errors(path):
        return LongRun.parse(document).claims


def judged(experiment: Experiment, evidence: Evidence) -> list[Row]:
    """A row for each of the experiment's claims."""
    rows = []
    for claim in experiment.claims:
        found = claim.judge(evidence)
        cells = claim.text, claim.paper, found.ours, found.verdict, found.note
        own = dict(zip(COLUMNS, cells, strict=True))
        rows.append({"experiment": experiment.name, **own, "variant": claim.variant})
    return rows


def beside_long_run(rows: Sequence[Row], long_run: Sequence[Row]) -> list[Row]:
    """`rows`, each with the verdict that its claim got in `long_run`."""
    known = {(row["experiment"], row["claim"]): row["verdict"] for row in long_run}
    return [
        row | {LONG_RUN: known.get((row["experiment"], row["claim"]), NONE_YET)} for row in rows
    ]


def counts(rows: Sequence[Mapping[Any, Any]]) -> dict[str, dict[str, int]]:
    """How many claims got each verdict: the paper's, and those about our variants."""
    found = Counter((row["variant"], row["verdict"]) for row in rows)
    return {
        name: {verdict: found[variant, verdict] for verdict in VERDICTS}
        for name, variant in (("paper", False), ("variants", True))
    }


def count_sentences(rows: Sequence[Row]) -> str:
    """`counts` in words."""
    subjects = {"paper": "The paper's claims", "variants": "Claims about our own variants"}
    return " ".join(
        f"{subjects[name]}, {sum(count.values())} in all: "
        + "{} hold, {} fail, {} are not settled at this budget and {} cannot be compared.".format(
            *count.values()
        )
        for name, count in counts(rows).items()
        if any(count.values())
    )


def sheets(name: str, rows: Sequence[Row], columns: Sequence[str] = COLUMNS) -> Iterator[Sheet]:
    """A table of the paper's claims, and one of those about our variants, where there are any."""
    kinds = (
        (False, "claims", "The paper's claims."),
        (True, "variant-claims", "The same tests of our own variants, which the paper never ran."),
    )
    for variant, suffix, caption in kinds:
        if own := [row for row in rows if row["variant"] == variant]:
            shown = [key for key in (*columns, LONG_RUN) if any(row.get(key) for row in own)]
            head = [key.replace("_", " ") for key in shown]
            yield Sheet(f"{name}-{suffix}", caption, head, [[x[k] for k in shown] for x in own])
