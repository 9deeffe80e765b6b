"""What a comparison found."""

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from offloom.core.errors import InputError, prefix_errors, require_known, short_repr
from offloom.core.io.files import PathLike, read_json, write_csv, write_json
from offloom.core.schema import FORMAT_VERSION, Extra, Name, Schema, Version
from offloom.study.analysis.statistics import Estimate, holm
from offloom.study.output.folder import ResultFiles

STORED = "comparison.json"

_INTERVAL = "_ci95"
_MAX_STORED_BYTES = 8 * 2**30


class _Stored(Schema):
    version: Version
    problem: Name
    settings: dict[str, Extra]
    headline: list[str] | None = None
    swept: list[str] = []  # noqa: RUF012 (pydantic copies it)
    reused: dict[str, int] = {}  # noqa: RUF012
    resumed: list[str] = []  # noqa: RUF012
    notices: dict[str, list[str]] = {}  # noqa: RUF012
    table: list[dict[str, Any]]
    tests: Any = None
    rows: list[dict[str, float | int | bool | str | None]]


@dataclass(frozen=True, eq=False)
class Comparison:
    problem: str
    rows: pd.DataFrame
    """A row for each `method` and `case`, and for each `run` and swept value where there are
    several. `error` says why a method failed on a case."""
    metrics: list[str]
    headline: list[str]
    settings: dict[str, Any]
    swept: list[str] = field(default_factory=list)
    """The columns of the options that vary."""
    reused: dict[str, int] = field(default_factory=dict)
    """How many of each method's rows came from cases that were finished before."""
    resumed: list[str] = field(default_factory=list)
    """The methods among those that were reused only because the user asked to resume."""
    notices: dict[str, list[str]] = field(default_factory=dict)
    """What each method's plans warned of: the first few sentences, each once."""

    @property
    def methods(self) -> list[str]:
        return list(self.rows["method"].unique())

    def points(self) -> Iterator[tuple[dict[str, Any], dict[str, pd.DataFrame]]]:
        """Each combination of swept values, with each method's rows there."""
        parts = self.rows.groupby(self.swept, sort=False) if self.swept else [((), self.rows)]
        for values, rows in parts:
            at = dict(zip(self.swept, values, strict=True))
            yield at, dict(iter(rows.groupby("method", sort=False)))

    def scores(self, method: str, metric: str, /, **where: Any) -> np.ndarray:
        """[runs, cases], with NaN where the method failed. `where` picks by any column."""
        require_known(method, self.methods, "method")
        require_known(metric, [*self.metrics, "decision_ms"], "metric")
        rows = self.rows[self.rows["method"] == method]
        for column, value in where.items():
            require_known(column, list(rows), "column")
            rows = rows[rows[column] == value]
        if rows.empty:
            raise InputError(
                f"{short_repr(where)}: matches no row of {short_repr(method)}; see `rows`"
            )
        if rows.duplicated([column for column in ("run", "case") if column in rows]).any():
            raise InputError(f"{' and '.join(self.swept)}: is swept; give the value to look at")
        return scores_in(rows, metric)

    def estimate(self, method: str, metric: str, /, **where: Any) -> Estimate:
        return Estimate.of(self.scores(method, metric, **where))

    def difference(self, method: str, other: str, metric: str, /, **where: Any) -> Estimate:
        """`method` minus `other`, paired by case."""
        return Estimate.of(*(self.scores(name, metric, **where) for name in (method, other)))

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """A row for each method: each metric's mean, and its 95% half-width as `NAME_ci95`.

        A method that failed on any case has no means, as they would cover easier cases than the
        others' do.
        """
        summary = []
        for at, by_method in self.points():
            for method, rows in by_method.items():
                line = {"method": method, **at, "cases": rows["case"].nunique()}
                line |= {"runs": rows["run"].nunique()} if "run" in rows else {}
                line["failed"] = int(rows["error"].notna().sum())
                for metric in self.metrics:
                    found = Estimate.of(scores_in(rows, metric))
                    line[metric], line[metric + _INTERVAL] = found.mean, found.half_width
                summary.append(line | {"decision_ms": rows["decision_ms"].median()})
        return pd.DataFrame(summary)

    @functools.cached_property
    def tests(self) -> pd.DataFrame:
        """Each method minus the first, paired by case, on each headline metric.

        `p_holm` corrects for all the tests of that metric: every method at every swept value.
        """
        reference, lines = self.methods[0], []
        for metric in self.headline:
            family = [
                (method, at, Estimate.of(*(scores_in(x, metric) for x in (rows, met[reference]))))
                for at, met in self.points()
                for method, rows in met.items()
                if method != reference and reference in met
            ]
            p_values = [found.p for *_, found in family]
            lines += [
                (method, reference, *at.values(), metric, found.mean, found.half_width, p, adjusted)
                for (method, at, found), p, adjusted in zip(
                    family, p_values, holm(p_values), strict=True
                )
            ]
        found_columns = ("metric", "difference", "difference" + _INTERVAL, "p", "p_holm")
        return pd.DataFrame(lines, columns=["method", "reference", *self.swept, *found_columns])

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "problem": self.problem,
            "settings": self.settings,
            "headline": self.headline,
            "swept": self.swept,
            "reused": self.reused,
            "resumed": self.resumed,
            "notices": self.notices,
            **{name: _plain(getattr(self, name)).to_dict("records") for name in _FRAMES},
        }

    def save(self, folder: PathLike) -> None:
        """Write `comparison.json`, which holds everything, and the tables, figures and report.

        An earlier comparison in `folder` moves to `earlier/N` there.
        """
        from offloom.study.analysis.summary import report_of
        from offloom.study.output.files import write_report

        with COMPARISON_FILES.writing(folder) as scratch:
            write_json(scratch / STORED, self.to_dict())
            for name, file in _FRAMES.items():
                write_frame(scratch / file, getattr(self, name))
            write_report(report_of(self), scratch)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a saved comparison, by its folder or its `comparison.json`."""
        file = Path(path, STORED) if Path(path).is_dir() else path
        document = read_json(file, _MAX_STORED_BYTES)
        with prefix_errors(file):
            stored = _Stored.parse(document)
            columns = stored.table[0] if stored.table else {}
            metrics = [name for name in columns if name + _INTERVAL in columns]
            headline = metrics if stored.headline is None else stored.headline
            rows = pd.DataFrame(stored.rows)
            for column in (
                "method",
                "case",
                "decision_ms",
                "error",
                *stored.swept,
                *headline,
                *metrics,
            ):
                if column not in rows:
                    raise InputError(f"rows: have no {short_repr(column)}; restore the saved file")
        rows = rows.astype({"decision_ms": float})
        told = stored.reused, stored.resumed, stored.notices
        return cls(stored.problem, rows, metrics, headline, stored.settings, stored.swept, *told)


_FRAMES: Mapping[str, str] = {"table": "summary.csv", "tests": "tests.csv", "rows": "cases.csv"}


_EXHIBITS = (
    *("report.html", "summary.tex", "tests.tex", "settings.tex"),
    *("means.pdf", "means.png", "quality-time.pdf", "quality-time.png"),
)
COMPARISON_FILES = ResultFiles(STORED, (*_FRAMES.values(), *_EXHIBITS), Comparison.load)


def scores_in(rows: pd.DataFrame, metric: str) -> np.ndarray:
    """One method's rows at one point, as [runs, cases]."""
    runs = rows["run"].nunique() if "run" in rows else 1
    order = np.lexsort([rows[column].to_numpy() for column in ("case", "run") if column in rows])
    return rows[metric].astype(float).to_numpy()[order].reshape(runs, -1)


def write_frame(path: PathLike, frame: pd.DataFrame) -> None:
    write_csv(path, list(frame.columns), _plain(frame).to_numpy().tolist())


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Python values, with None for what is missing."""
    return frame.astype(object).where(frame.notna() & ~frame.isin([math.inf, -math.inf]), None)
