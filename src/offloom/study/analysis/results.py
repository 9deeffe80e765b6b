"""The scores of a comparison, with their means, intervals and paired tests."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from offloom.core.errors import InputError, require_known, short_repr
from offloom.study.analysis.columns import INTERVAL_SUFFIX
from offloom.study.analysis.statistics import Estimate, holm


@dataclass(frozen=True, eq=False)
class Results:
    """What each method scored on each case, and the statistics that follow from it."""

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
        """The names of the methods, in the order given. The first is the reference of the tests."""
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
        """The mean of a metric for one method, with its 95% interval.

        Parameters
        ----------
        method
            A name in `methods`.
        metric
            A name in `metrics`, or "decision_ms". The result has that metric's unit.
        **where
            Values of columns of `rows`, which pick the cases. Each swept option needs one.

        Returns
        -------
        Estimate
            With `mean`, `half_width`, `low`, `high` and `p`. The mean is NaN if a case failed.

        Raises
        ------
        InputError
            If a name is unknown, no row matches, or a swept option has no value.

        Examples
        --------
        >>> import offloom
        >>> result = offloom.compare("dispatch", ["ao"], cases=5, workers=1)
        >>> reward = result.estimate("ao", "reward")
        >>> reward.low < reward.mean < reward.high
        True
        """
        return Estimate.of(self.scores(method, metric, **where))

    def difference(self, method: str, other: str, metric: str, /, **where: Any) -> Estimate:
        """The mean of `method` minus `other` on a metric, paired by case.

        Parameters
        ----------
        method, other
            Names in `methods`.
        metric, **where
            As in `estimate`.

        Returns
        -------
        Estimate
            Its `p` is the two-sided p-value for no difference, without Holm's correction.

        Raises
        ------
        InputError
            As `estimate` does.

        Examples
        --------
        >>> import offloom
        >>> result = offloom.compare("dispatch", ["ao"], cases=5, workers=1)
        >>> result.difference("ao", "ao", "reward").mean
        0.0
        """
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
                    line[metric], line[metric + INTERVAL_SUFFIX] = found.mean, found.half_width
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
        found_columns = ("metric", "difference", "difference" + INTERVAL_SUFFIX, "p", "p_holm")
        return pd.DataFrame(lines, columns=["method", "reference", *self.swept, *found_columns])


def scores_in(rows: pd.DataFrame, metric: str) -> np.ndarray:
    """A metric's scores as [runs, cases], from one method's rows at one point of a sweep."""
    runs = rows["run"].nunique() if "run" in rows else 1
    order = np.lexsort([rows[column].to_numpy() for column in ("case", "run") if column in rows])
    return rows[metric].astype(float).to_numpy()[order].reshape(runs, -1)
