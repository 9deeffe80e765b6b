"""A plan, and the model's verdict on one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from offloom.core.io.files import PathLike, plan_suffix, write_csv, write_json
from offloom.core.schema import FORMAT_VERSION, Instance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

InstanceT = TypeVar("InstanceT", bound=Instance)


class Table(NamedTuple):
    """Rows for people. A column's name ends in its unit, as in `travel_m`."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


class Plan(ABC, Generic[InstanceT]):
    """Decisions for an instance, with the metrics that the problem's model gives them.

    A subclass keeps its decisions as arrays and spells them out only when asked.
    """

    def __init__(self, instance: InstanceT, metrics: dict[str, Any]) -> None:
        self.instance = instance
        self.metrics = metrics
        self.method = "unknown"
        self.notices: list[str] = []
        """Reasons to doubt the plan. Every caller shows them, and the plan file keeps them."""

    @classmethod
    @abstractmethod
    def read(cls, instance: InstanceT, document: Mapping[str, Any]) -> Self:
        """Score anyone's plan afresh; `document` may hold the decisions alone.

        Raises `InputError` if it is malformed or names unknown ids, and `InvalidPlanError` if it
        is too broken to score.
        """

    @abstractmethod
    def decisions(self) -> dict[str, Any]:
        """The problem's own part of the plan file."""

    @abstractmethod
    def violations(self) -> list[str]:
        """One sentence for each hard constraint that is broken, deadlines aside."""

    def missed_deadlines(self) -> list[str]:
        """One sentence for each hard deadline missed: who, by how much and why."""
        return []

    def remarks(self) -> list[str]:
        """Anything else that a reader of the table should know."""
        return []

    def migration_notices(self) -> list[str]:
        """For an instance of version 1: each newer default that would judge this plan otherwise."""
        return []

    @abstractmethod
    def table(self) -> Table:
        """The decisions, for the terminal and for CSV."""

    @abstractmethod
    def draw(self, figure: Figure) -> None:
        """Size an empty figure and draw the plan on it."""

    def to_dict(self) -> dict[str, Any]:
        """The content of the plan file: the decisions, the metrics and any notices."""
        return {
            "problem": self.instance.problem,
            "version": FORMAT_VERSION,
            "method": self.method,
            **self.decisions(),
            "metrics": dict(self.metrics),
            **({"notices": list(self.notices)} if self.notices else {}),
        }

    def save(self, path: PathLike) -> None:
        """Write the plan file, or the plan's table if `path` ends in `.csv`."""
        if plan_suffix(path) == ".csv":
            write_csv(path, *self.table())
        else:
            write_json(path, self.to_dict())

    def plot(self, path: PathLike | None = None) -> Figure:
        """Draw the plan, and write the picture if given a `.png`, `.pdf` or `.svg` path."""
        from offloom.core.io.figures import render

        return render(self.draw, path)

    def __repr__(self) -> str:
        numbers = (f"{k}={v:.6g}" for k, v in self.metrics.items() if isinstance(v, int | float))
        return f"<{self.instance.problem} plan by {self.method}: {', '.join(numbers)}>"


@dataclass(frozen=True)
class Verdict:
    """What `check` finds. It is true when nothing is broken and no hard deadline is missed."""

    violations: list[str]
    missed_deadlines: list[str]
    metrics: dict[str, Any]
    """Recomputed by the model; empty when the plan is too broken to score."""
    notices: list[str] = field(default_factory=list)
    """Where the defaults of a newer format version would judge the plan otherwise."""

    @property
    def valid(self) -> bool:
        """Whether no constraint is broken, deadlines aside."""
        return not self.violations

    @property
    def ok(self) -> bool:
        """Whether the plan is valid and meets every hard deadline."""
        return self.valid and not self.missed_deadlines

    def __bool__(self) -> bool:
        return self.ok
