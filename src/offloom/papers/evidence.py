"""What an experiment's arms scored, and what their training runs logged."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from offloom.core.io.files import read_json
from offloom.papers.experiment import Arm, LearningScore, Trained
from offloom.papers.levelling import Curve, why_not_level
from offloom.study.analysis.results import scores_in
from offloom.study.analysis.statistics import Estimate

FEWEST_SEEDS = 3
_SHARES = ("feasible", "depleted", "_rate")


@dataclass(frozen=True)
class Evidence:
    """The results of one experiment: each arm's scores, and its training runs' folders."""

    name: str
    """The experiment's."""
    rows: Mapping[Arm, pd.DataFrame]
    runs: Mapping[Arm, Sequence[Path]]
    score: LearningScore = field(default_factory=LearningScore)

    def logs(self, arm: Arm, column: str) -> list[pd.DataFrame]:
        """For each run, the rows of its log that have `column`, with their `progress` to 1."""
        return [_log(run).dropna(subset=column) for run in self.runs[arm]]

    def doubt(self, arm: Arm) -> str | None:
        """Why the arm's training allows no verdict, in words; None if it allows one."""
        if not isinstance(trained := arm.method, Trained):
            return None
        name = arm.name if arm.x is None else f"{arm.name} ({arm.x})"
        if trained.seeds < FEWEST_SEEDS:
            return f"{name} has {trained.seeds} of the {FEWEST_SEEDS} training seeds needed"
        if trained.paper_schedule:
            return None
        why = why_not_level([learning_curve(run, self.score) for run in self.runs[arm]])
        return why and f"{name} {why}"


def learning_curve(run: Path, score: LearningScore) -> Curve:
    """The evaluations in a run's log."""
    log = _log(run).dropna(subset=score.column)
    scores = log[score.column].to_numpy() * (1 if score.higher_is_better else -1)
    annealed = read_json(run / "run.json")["settings"]["anneal"]
    return Curve(log["progress"].to_numpy(), scores, int(log["updates"].max()), annealed)


@functools.lru_cache(maxsize=256)
def _read_log(path: Path, changed: int) -> pd.DataFrame:
    log = pd.read_csv(path)
    return log.assign(progress=log["steps"] / log["steps"].max())


def _log(run: Path) -> pd.DataFrame:
    return _read_log(run / "log.csv", (run / "log.csv").stat().st_mtime_ns)


@dataclass(frozen=True)
class Measure:
    """A quantity of one arm that a claim or a chart can use."""

    arm: Arm

    def values(self, evidence: Evidence) -> np.ndarray:
        """Its values, as [runs, cases]."""
        raise NotImplementedError

    @property
    def is_share(self) -> bool:
        """Whether it lies between 0 and 1, and so can run out of room."""
        return False

    def doubt(self, evidence: Evidence) -> str | None:
        """Why the training that it rests on allows no verdict, if so."""
        return evidence.doubt(self.arm)


@dataclass(frozen=True)
class Score(Measure):
    """An arm's metric on the evaluation cases, or on those of one scenario."""

    metric: str
    scenario: str | None = None

    @property
    def is_share(self) -> bool:
        return self.metric.endswith(_SHARES)

    def values(self, evidence: Evidence) -> np.ndarray:
        rows = evidence.rows[self.arm]
        if self.metric not in rows:  # Every case failed.
            rows = rows.assign(**{self.metric: np.nan})
        chosen = rows if self.scenario is None else rows[rows["scenario"] == self.scenario]
        return scores_in(chosen, self.metric)


@dataclass(frozen=True)
class Logged(Measure):
    """The sum of some columns of the training log, averaged over a stretch of each run."""

    columns: Sequence[str]
    start: float = 0.9
    end: float = 1.0

    @property
    def is_share(self) -> bool:
        return self.columns[0].endswith(_SHARES) or "/share/" in self.columns[0]

    def values(self, evidence: Evidence) -> np.ndarray:
        """The seeds stand in for cases."""
        means = []
        for log in evidence.logs(self.arm, self.columns[0]):
            away = np.maximum(self.start - log["progress"], log["progress"] - self.end).clip(0)
            means.append(log[away == away.min()][[*self.columns]].sum(axis=1).mean())
        return np.array([means])


class LeastLogged(Logged):
    """The same, with every seed taken at the least of them."""

    def values(self, evidence: Evidence) -> np.ndarray:
        values = super().values(evidence)
        return np.full_like(values, values.min())


def estimate(evidence: Evidence, measure: Measure, minus: Measure | None = None) -> Estimate:
    """A mean, or a difference paired over the cases that both have.

    Runs pair by seed too, since two of one seed start from the same weights and episodes.
    """
    sides = [side.values(evidence) for side in (measure, minus) if side]
    shared = min(side.shape[1] for side in sides)
    first, *others = (side[:, :shared] for side in sides)
    if others and len(others[0]) == len(first):
        return Estimate.of(first - others[0])
    return Estimate.of(first, *others)
