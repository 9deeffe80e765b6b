"""The tables and charts that experiments have in common."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from offloom.core.io.labels import label
from offloom.papers.evidence import Evidence, Logged, Measure, Score, estimate
from offloom.papers.experiment import Arm, Part
from offloom.study.analysis.statistics import median_text
from offloom.study.output.content import Cell, Chart, Panel, Series, Sheet

PanelMaker = Callable[[Evidence], Panel]

_CURVE_POINTS = 40
_UNTRAINED = 0.13
"""The share of a run whose wild scores would flatten the rest of a curve."""


def means(
    caption: str,
    arms: Sequence[Arm],
    columns: Sequence[str | tuple[str, str]],
    paper: Mapping[Arm, Sequence[Cell]] | None = None,
    x: str | None = None,
    name: str = "",
    rows: str = "method",
) -> Part:
    """A row for each arm, and under it the paper's. A column is a metric, or one in a scenario."""

    def cell(evidence: Evidence, arm: Arm, column: str | tuple[str, str]) -> Cell:
        score = Score(arm, column) if isinstance(column, str) else Score(arm, *column)
        if column == "decision_ms":
            return median_text(score.values(evidence))
        return estimate(evidence, score)

    def sheet(evidence: Evidence) -> Sheet:
        lines: list[list[Cell]] = []
        for arm in arms:
            where: list[Cell] = [arm.x] if x else []
            ours = [cell(evidence, arm, column) for column in columns]
            lines.append([*where, arm.name, arm.seeds, arm.cases, *ours])
            if paper and arm in paper:
                theirs = [*paper[arm], *[None] * len(columns)][: len(columns)]
                lines.append([*where, f"{arm.name} in the paper", None, None, *theirs])
        titles = [label(c) if isinstance(c, str) else f"{c[1]}: {label(c[0])}" for c in columns]
        head = [*([x] if x else []), rows, "seeds", "cases", *titles]
        return Sheet(evidence.name + name, caption, head, lines)

    return sheet


def chart(caption: str, panels: Iterable[PanelMaker], name: str = "") -> Part:
    """A chart of these panels. `name` tells it from the experiment's other charts."""
    makers = list(panels)
    return lambda evidence: Chart(
        evidence.name + name, caption, [make(evidence) for make in makers]
    )


def by_x(
    kind: Literal["lines", "bars"], arms: Sequence[Arm], metric: str, x: str, **style: Any
) -> PanelMaker:
    """A series for each name among the arms, over their places."""

    def panel(evidence: Evidence) -> Panel:
        found = []
        for name in dict.fromkeys(arm.name for arm in arms):
            own = [arm for arm in arms if arm.name == name]
            places = ["" if arm.x is None else arm.x for arm in own]
            found.append(series(evidence, name, places, (Score(arm, metric) for arm in own)))
        return Panel(kind, x, label(metric), found, **style)

    return panel


def curves(
    arms: Sequence[Arm],
    column: str,
    y: str,
    x: str = "episodes",
    level: Score | None = None,
    **style: Any,
) -> PanelMaker:
    """A column of the training logs, with intervals over seeds. `level` adds a flat line."""

    def panel(evidence: Evidence) -> Panel:
        found = [_curve(evidence, arm, column, x) for arm in arms]
        end = max(float(curve.x[-1]) for curve in found)
        if level:
            found.append(series(evidence, level.arm.name, [0, end], [level, level]))
        return Panel("curves", f"training {x}", y, found, settles_by=_UNTRAINED * end, **style)

    return panel


def _curve(evidence: Evidence, arm: Arm, column: str, x: str) -> Series:
    log = evidence.logs(arm, column)[0]
    if len(log) <= _CURVE_POINTS:
        stretches = [(at, at) for at in log["progress"]]
    else:
        stretches = list(itertools.pairwise(np.linspace(0, 1, _CURVE_POINTS + 1)))
    places = np.interp([end for _, end in stretches], log["progress"], log[x]).tolist()
    return series(evidence, arm.name, places, (Logged(arm, [column], *x) for x in stretches))


def series(
    evidence: Evidence, name: str, x: Sequence[float | str], measures: Iterable[Measure]
) -> Series:
    """The mean of a measure at each `x`, with its interval."""
    scores = [estimate(evidence, measure) for measure in measures]
    return Series(name, x, [score.mean for score in scores], [score.half_width for score in scores])
