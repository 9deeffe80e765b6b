"""The non-learning cells of the SAGE paper's Tables 7 and 9, beside ours."""

import math
from typing import NamedTuple

import pandas as pd
from scipy import stats

import offloom

METRICS = [
    "reward",
    "completion_rate",
    "high_priority_rate",
    "stock_used",
    "depleted",
    "mean_success",
]
SCENARIOS = "HD", "RC", "BL"
# Mean and deviation of Table 7's six columns (60 episodes), then of Table 9's three (20 each).
PAPER = {
    "co": ".845 1.894 .568 .104 .699 .211 .337 .184 .183 .390 .569 .049"
    " 1.599 .225 -.816 2.586 1.753 .188",
    "eo": "1.773 2.199 .675 .163 .799 .224 .495 .129 .217 .415 .533 .039"
    " 2.814 .291 -.531 2.542 3.036 .257",
    "mo": "2.165 3.101 .747 .211 .840 .213 .722 .141 .400 .494 .461 .052"
    " 3.899 1.158 -1.720 2.053 4.317 .610",
    "ao": "2.484 2.739 .748 .209 .823 .215 .666 .122 .250 .437 .488 .047"
    " 4.011 .510 -.822 2.321 4.262 .599",
    "maxo": "2.179 3.163 .749 .215 .834 .226 .757 .155 .433 .500 .443 .051"
    " 4.023 1.120 -1.829 2.000 4.344 .621",
    "greedy": "1.867 3.187 .722 .224 .813 .240 .769 .154 .500 .504 .385 .042"
    " 3.386 1.709 -2.017 1.969 4.232 .741",
}


class Cell(NamedTuple):
    method: str
    column: str
    paper: float
    half_width: float
    ours: float

    @property
    def inside(self) -> bool:
        return abs(self.ours - self.paper) <= self.half_width


def play_fixed_strategies(episodes: int) -> pd.DataFrame:
    return offloom.compare("dispatch", list(PAPER), cases=episodes).rows


def cells_inside(rows: pd.DataFrame) -> list[Cell]:
    cells = []
    for method, text in PAPER.items():
        own, figures = rows[rows["method"] == method], [float(x) for x in text.split()]
        ours = {metric: own[metric].mean() for metric in METRICS}
        ours |= {name: own[own["scenario"] == name]["reward"].mean() for name in SCENARIOS}
        for column, mean, deviation in zip(ours, figures[::2], figures[1::2], strict=True):
            count = 20 if column in SCENARIOS else 60
            half_width = stats.t.ppf(0.975, count - 1) * deviation / math.sqrt(count)
            cells.append(Cell(method, column, mean, half_width, ours[column]))
    return cells
