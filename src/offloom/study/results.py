"""What a comparison found."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from offloom.core.files import PathLike, write_csv, write_json
from offloom.core.plan import Table
from offloom.core.schema import FORMAT_VERSION
from offloom.study.statistics import half_width


@dataclass(frozen=True, eq=False)
class Comparison:
    problem: str
    rows: pd.DataFrame
    """A row for each `method` and `case`. `error` says why a method failed on a case."""
    metrics: list[str]
    headline: list[str]
    settings: dict[str, Any]

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """A row for each method: each metric's mean, and its 95% half-width as `NAME_ci95`.

        A method that failed on any case has no means, as they would cover easier cases than the
        others' do.
        """
        summary = []
        for method, rows in self.rows.groupby("method", sort=False):
            failed = int(rows["error"].notna().sum())
            line: dict[str, Any] = {"method": method, "cases": len(rows), "failed": failed}
            for metric in self.metrics:
                values = rows[metric].astype(float).to_numpy()
                line[metric], line[f"{metric}_ci95"] = values.mean(), half_width(values)
            summary.append(line | {"decision_ms": rows["decision_ms"].median()})
        return pd.DataFrame(summary)

    def headline_table(self) -> Table:
        rows = [
            (
                line["method"],
                *(_interval(line[name], line[f"{name}_ci95"]) for name in self.headline),
                float(f"{line['decision_ms']:.3g}"),
            )
            for line in self.table.to_dict("records")
        ]
        return Table(("method", *self.headline, "decision_ms"), rows)

    def remarks(self) -> list[str]:
        count = self.rows["case"].nunique()
        sentences = [f"Means ± 95% intervals over {count:,} cases; median time of one decision."]
        for method, rows in self.rows.dropna(subset="error").groupby("method", sort=False):
            case, error = rows.iloc[0][["case", "error"]]
            sentences.append(f"{method} failed on {len(rows):,} of them. Case {case}: {error}")
        return sentences if count > 1 else sentences[1:]

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "problem": self.problem,
            "settings": self.settings,
            "table": _plain(self.table).to_dict("records"),
            "rows": _plain(self.rows).to_dict("records"),
        }

    def save(self, folder: PathLike) -> None:
        """Write `comparison.json`, which holds everything, `cases.csv` and `summary.csv`."""
        write_json(Path(folder, "comparison.json"), self.to_dict())
        for name, frame in (("cases.csv", self.rows), ("summary.csv", self.table)):
            write_csv(Path(folder, name), list(frame.columns), _plain(frame).to_numpy().tolist())


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Python values, with None for what is missing."""
    return frame.astype(object).where(frame.notna() & ~frame.isin([math.inf, -math.inf]), None)


def _interval(mean: float, half: float) -> str | float:
    """Both numbers to the second digit of the half-width."""
    if not half > 1e-9 * abs(mean):
        return mean
    decimals = max(0, 1 - math.floor(math.log10(half)))
    return f"{mean:,.{decimals}f} ± {half:,.{decimals}f}"
