"""What an experiment is made of, and a paper of its experiments."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from offloom.core.methods import UserFunction
from offloom.study.output.content import SheetOrChart
from offloom.study.runner.trials import MetricFunction

if TYPE_CHECKING:
    from offloom.papers.claims import Claim
    from offloom.papers.evidence import Evidence

Part = str | Callable[["Evidence"], str | SheetOrChart]


@dataclass(frozen=True)
class Trained:
    """Runs of `train`, with the seeds from 0. Equal runs are trained once."""

    method: str
    seeds: int
    preset: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    paper_schedule: bool = False
    """Whether they meet the schedule that the paper states, and so need not level off."""


@dataclass(frozen=True, eq=False)
class Arm:
    """A method in a scenario. Case n has one seed in all arms, so any two can be paired."""

    name: str
    method: str | Trained | UserFunction
    cases: int
    scenario: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    x: float | str | None = None
    """Its place along what the experiment varies."""

    @property
    def seeds(self) -> int | None:
        return self.method.seeds if isinstance(self.method, Trained) else None


@dataclass(frozen=True)
class Experiment:
    """One table or figure of a paper: what to run, what to show, and which claims to judge."""

    title: str
    arms: Sequence[Arm]
    show: Sequence[Part]
    """Paragraphs, and functions that make a table or a chart from the evidence."""
    claims: Sequence[Claim]
    metrics: Mapping[str, MetricFunction] = field(default_factory=dict)
    solver: str | None = None
    """A module of the `exact` extra that it needs."""
    name: str = ""
    """Filled in from its function's name, as `table-7` from `table_7`."""


@dataclass(frozen=True)
class LearningScore:
    """The column of the training logs that shows whether runs have levelled off."""

    column: str = "evaluation/reward"
    higher_is_better: bool = True


@dataclass(frozen=True)
class Paper:
    """A paper's experiments, with the problem that they run on and their budgets."""

    title: str
    problem: str
    budgets: Mapping[str, Any]
    """By preset. The text of each says how it stands to the paper's own."""
    experiments: Sequence[Callable[[Any], Experiment]]
    """Each takes a budget."""
    caveat: str
    score: LearningScore = field(default_factory=LearningScore)
