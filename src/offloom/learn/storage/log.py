"""A run's figures: averaged into rows, and written as CSV and as a curve."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from offloom.core.io.figures import BLUE, render
from offloom.core.io.files import write_csv
from offloom.learn.common.learner import RETURN, Learner, Report

_COUNTS = ("steps", "episodes", "updates")
_MOST_PANELS = 4


class Log:
    """The rows so far, each the mean of every figure since the row before."""

    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []
        self.totals: dict[str, list[float]] = {}
        """The sum and the count of each figure since the last row."""

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "totals": self.totals}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.rows, self.totals = list(state["rows"]), dict(state["totals"])

    def include(self, report: Report) -> None:
        for name, values in report.items():
            total, count = self.totals.get(name, (0.0, 0))
            self.totals[name] = [total + sum(values), count + len(values)]

    def end_row(self, learner: Learner, scores: Mapping[str, float]) -> dict[str, float]:
        """Add a row with these evaluation scores, and return its figures."""
        figures = {name: total / count for name, (total, count) in self.totals.items() if count}
        figures |= {f"evaluation/{name}": float(score) for name, score in scores.items()}
        self.rows.append(learner.counts | figures)
        self.totals = {}
        return figures

    def latest(self, name: str) -> float | None:
        return next((row[name] for row in reversed(self.rows) if name in row), None)

    def write(self, folder: Path) -> None:
        names = sorted({RETURN}.union(*self.rows).difference(_COUNTS))
        columns = [*_COUNTS, *names]
        write_csv(folder / "log.csv", columns, ([*map(row.get, columns)] for row in self.rows))
        drawn = [name for name in names if not name.startswith("losses/")][:_MOST_PANELS]
        render(lambda figure: self._draw(figure, drawn), folder / "curve.png")

    def _draw(self, figure: Figure, names: list[str]) -> None:
        figure.set_size_inches(6, 1 + 2 * len(names))
        panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for name, panel in zip(names, panels, strict=True):
            rows = [row for row in self.rows if name in row]
            panel.plot([row["steps"] for row in rows], [row[name] for row in rows], color=BLUE)
            panel.set_ylabel("training return" if name == RETURN else name.replace("/", ": "))
        panels[-1].set_xlabel("environment steps")
