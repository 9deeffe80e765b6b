"""SAGE with one part changed: its action set, its encoder, its cap or its penalty."""

from collections.abc import Mapping, Sequence
from typing import Any

from offloom.core.policy import read_policy
from offloom.dispatch.methods.strategies import STRATEGIES
from offloom.papers.claims import Claim, above, below, every, incomparable
from offloom.papers.evidence import Evidence, Logged, Score
from offloom.papers.experiment import Arm, Experiment, Part
from offloom.papers.sage import published
from offloom.papers.sage.budgets import Budget
from offloom.papers.views import chart, curves, means
from offloom.study.output.content import Cell, Sheet

_COLUMNS = (*published.METRICS, "completed_weight")
_ENCODERS = {
    "mlp": "an MLP for the graph",
    "untyped": "no type projection",
    "ungated": "no edge features",
    "homogeneous": "no types or edge features",
}
_FULL = published.TABLE_7["sage"]

Rows = Mapping[Arm, Sequence[Any]]


def _some(budget: Budget, table: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    return [*table.items()][: budget.variants]


def _table(caption: str, paper: Rows, others: Sequence[Arm]) -> tuple[list[Arm], list[Part]]:
    arms = [*paper, *others]
    return arms, [means(caption, arms, _COLUMNS, paper)]


def _losses(full: Arm, variants: Rows) -> list[Claim]:
    return [
        below(
            f"SAGE earns less with {arm.name}",
            Score(arm, "reward"),
            Score(full, "reward"),
            round(1 - row[0].mean / _FULL[0].mean, 3),
        )
        for arm, row in variants.items()
    ]


def _encoders(budget: Budget) -> dict[Arm, Any]:
    return {
        budget.encoder(_ENCODERS[kind], kind): row
        for kind, row in _some(budget, published.TABLE_10)
    }


def table_10(budget: Budget) -> Experiment:
    """SAGE's scores with each simpler graph encoder."""
    full, variants = budget.encoder("sage", "full"), _encoders(budget)
    caption = "The paper gives one figure for each encoder, and no spread over training seeds."
    table = _table(caption, {full: _FULL} | variants, [budget.fixed("planner")])
    return Experiment("Table 10: the graph encoder", *table, _losses(full, variants))


def figure_5(budget: Budget) -> Experiment:
    """The training curves of those encoders."""
    full, variants, planner = (
        budget.encoder("sage", "full"),
        [*_encoders(budget)],
        budget.fixed("planner"),
    )
    arms = [full, *variants]
    panels = [
        curves(arms, "evaluation/reward", "validation reward", level=Score(planner, "reward")),
        curves(arms, "losses/q", "TD loss"),
    ]

    def ends(column: str, arm: Arm) -> tuple[Logged, Logged]:
        return Logged(full, [column]), Logged(arm, [column])

    higher = [above(f"over {x.name}", *ends("evaluation/reward", x)) for x in variants]
    lower = [below(f"against {x.name}", *ends("losses/q", x)) for x in variants]
    caption = "Means with intervals over seeds. The planner's level is on other episodes."
    return Experiment(
        "Figure 5: training with each encoder",
        [*arms, planner],
        [chart(caption, panels)],
        [
            every("The other encoders level off at a lower reward", "in a figure", higher),
            every("SAGE ends with the lowest TD loss", "in a figure", lower),
        ],
    )


def table_11(budget: Budget) -> Experiment:
    """SAGE with a fixed limit on a task's executors, in place of the dynamic cap."""
    full = budget.variant("sage")
    variants = {
        budget.variant(f"M = {cap}", {"max_executors": cap}, fixed_cap=cap): row
        for cap, row in _some(budget, published.TABLE_11)
    }
    caption = "A fixed M replaces both a task's own limit and the dynamic cap."
    table = _table(caption, {full: _FULL} | variants, [budget.fixed("planner")])
    return Experiment("Table 11: the executor limit", *table, _losses(full, variants))


def table_12(budget: Budget) -> Experiment:
    """SAGE trained and judged under other depletion penalties."""
    rows = dict(sorted([(0.3, _FULL), *_some(budget, published.TABLE_12)]))
    arms = {x: budget.variant(f"δ = {x}", {"depletion_penalty": x}) for x in rows}
    planners = [
        Arm(f"planner, {arm.name}", "planner", budget.cases, arm.scenario) for arm in arms.values()
    ]
    chosen, others = arms[0.3], [arm for x, arm in arms.items() if x != 0.3]

    def both(metric: str, other: Arm) -> tuple[Score, Score]:
        return Score(chosen, metric), Score(other, metric)

    caption = "Rewards under different penalties cannot be compared with each other."
    rarest = [below(f"against {x.name}", *both("depleted", x)) for x in others]
    fullest = [above(f"over {x.name}", *both("completion_rate", x)) for x in others]
    return Experiment(
        "Table 12: the depletion penalty",
        *_table(caption, {arms[x]: row for x, row in rows.items()}, planners),
        [
            below("δ = 0.3 is depleted less often than 0.1", *both("depleted", arms[0.1]), 0.332),
            every("δ = 0.3 is depleted least often", "16.7%, then 18.3%", rarest),
            every("δ = 0.3 completes most", "76.3%, then 75.8%", fullest),
        ],
    )


def _scanned(budget: Budget, count: int) -> Arm:
    return budget.variant(f"K = {count}", scan_actions=count)


def table_13(budget: Budget) -> Experiment:
    """SAGE choosing among fewer or more strategies than five."""
    five = _scanned(budget, 5)
    variants = {_scanned(budget, k): row for k, row in _some(budget, published.TABLE_13)}
    rows = dict(sorted(({five: _FULL} | variants).items(), key=lambda item: item[0].name))
    caption = (
        "Each run scans for its own K strategies, at K = 5 too, so the intervals include the "
        "spread of the scan. The paper's K = 5 is the set of its Table 2."
    )
    table = _table(caption, rows, [budget.fixed("planner")])
    return Experiment("Table 13: how many strategies", *table, _losses(five, variants))


def table_2(budget: Budget) -> Experiment:
    """Whether a grid scan and K-means find the paper's five strategies."""
    theirs, ours = (
        budget.variant("sage with Table 2"),
        budget.variant("sage with a scan", scan_actions=5),
    )
    arms = [theirs, ours, budget.fixed("planner")]

    def scans(evidence: Evidence) -> list[list[tuple]]:
        policies = (read_policy(run, "dispatch") for run in evidence.runs[ours])
        return [[*map(tuple, policy.details["strategies"])] for policy in policies]

    def sets(evidence: Evidence) -> Sheet:
        found = {f"seed {n}": scan for n, scan in enumerate(scans(evidence))}
        rows: list[list[Cell]] = [
            [source, *(", ".join(f"{x:g}" for x in point) for point in points)]
            for source, points in ({"the paper": [*STRATEGIES.values()]} | found).items()
        ]
        caption = "Budget, p_min and λ of the five strategies that a grid scan and K-means find."
        return Sheet(evidence.name, caption, ["source", *"12345"], rows)

    return Experiment(
        "Table 2: the action set",
        arms,
        [sets, means("SAGE with each set.", arms, ["reward", "completed_weight"], name="-rewards")],
        [
            incomparable(
                "The scan and K-means give these five strategies",
                "Table 2",
                "which points win depends on constants that the paper leaves open; the table "
                "shows ours",
            )
        ],
    )
