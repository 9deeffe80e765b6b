"""SAGE against its baselines, and the strategies that it learns to pick."""

from functools import partial

from offloom.core.io.labels import label
from offloom.dispatch.methods.strategies import STRATEGIES
from offloom.papers.claims import Claim, above, ahead, below, every, incomparable
from offloom.papers.evidence import Evidence, Logged, Score, estimate
from offloom.papers.experiment import Arm, Experiment
from offloom.papers.sage import published
from offloom.papers.sage.budgets import Budget
from offloom.papers.sage.published import METRICS, SCENARIOS
from offloom.papers.views import chart, means, series
from offloom.study.analysis.statistics import Estimate, holm, p_text
from offloom.study.output.content import Cell, Panel, Sheet

_FIXED = (*STRATEGIES, "greedy")
_STAGES = (0.1, 0.4, 0.65, 1.0)  # The log scores the policy at each twentieth.


def _all_methods(budget: Budget) -> dict[str, Arm]:
    arms = [budget.sage(), *map(budget.fixed, _FIXED), budget.mappo(), budget.fixed("planner")]
    return {arm.name: arm for arm in arms}


def table_7(budget: Budget) -> Experiment:
    """SAGE, the baselines and the planner, over all scenarios."""
    arms = _all_methods(budget)
    reward = {name: Score(arm, "reward") for name, arm in arms.items()}
    depleted = {name: Score(arm, "depleted") for name, arm in arms.items()}
    paper = {arms[name]: row for name, row in published.TABLE_7.items()}
    least_depleted = [below(x, depleted["sage"], depleted[x]) for x in (*_FIXED, "mappo")]
    return Experiment(
        "Table 7: overall performance",
        [*arms.values()],
        [
            means("All scenarios.", [*arms.values()], [*METRICS, "completed_weight"], paper),
            "Holding one unit back avoids the depletion penalty and serves nobody, so read "
            "completed weight beside reward. The paper's row for SAGE is the best of its three "
            "seeds, whose mean is 2.709, and it cautions that its MAPPO is a single run.",
        ],
        [
            above("SAGE earns more than AO", reward["sage"], reward["ao"], 0.159),
            above("SAGE earns more than Greedy", reward["sage"], reward["greedy"], 0.541),
            every("SAGE is depleted least often", "16.7%, then CO's 18.3%", least_depleted),
            below(
                "MAPPO earns less than CO, the weakest strategy",
                reward["mappo"],
                reward["co"],
                0.146,
            ),
        ],
    )


def table_8(budget: Budget) -> Experiment:
    """SAGE's paired lead in reward over each other method."""
    arms = _all_methods(budget)
    sage, others = Score(arms["sage"], "reward"), [*arms.values()][1:]

    def leads(evidence: Evidence) -> Sheet:
        gaps = [estimate(evidence, sage, Score(arm, "reward")) for arm in others]
        rows: list[list[Cell]] = []
        for arm, gap, p in zip(others, gaps, holm([gap.p for gap in gaps]), strict=True):
            theirs = published.TABLE_8.get(arm.name)
            paper = theirs and Estimate.around(theirs[0], (theirs[2] - theirs[1]) / 2)
            rows.append([arm.name, gap, p_text(p), paper])
        caption = (
            "SAGE's reward minus each method's. The paper averages its three seeds first, so its "
            "intervals leave out their spread; ours include it."
        )
        return Sheet(evidence.name, caption, ["method", "ours", "p (Holm)", "paper"], rows)

    claims = [
        ahead(f"SAGE leads {name}", sage, Score(arms[name], "reward"), lead)
        for name, (lead, *_) in published.TABLE_8.items()
    ]
    return Experiment("Table 8: repeated runs", [*arms.values()], [leads], claims)


def table_9(budget: Budget) -> Experiment:
    """Each method's reward in each scenario."""
    arms = _all_methods(budget)
    paper = {arms[name]: row for name, row in published.TABLE_9.items()}
    columns = [("reward", scenario) for scenario in SCENARIOS]

    def lead(scenario: str, over: str, size: float) -> Claim:
        sage, best = (Score(arms[name], "reward", scenario) for name in ("sage", over))
        return above(f"In {scenario}, SAGE earns more than {over}", sage, best, size)

    return Experiment(
        "Table 9: reward in each scenario",
        [*arms.values()],
        [
            means(
                "High demand, constrained resources and balanced.", [*arms.values()], columns, paper
            )
        ],
        [lead("HD", "maxo", 0.078), lead("RC", "eo", 0.723), lead("BL", "maxo", 0.023)],
    )


def _by_scenario(evidence: Evidence, measures: dict[str, list], y: str, title: str = "") -> Panel:
    bars = [series(evidence, name, SCENARIOS, own) for name, own in measures.items()]
    return Panel("bars", "scenario", y, bars, title)


def figure_4(budget: Budget) -> Experiment:
    """The paper's six metrics in each scenario, for the main methods."""
    methods = _all_methods(budget)
    arms = [methods[name] for name in ("sage", "ao", "greedy", "mappo", "planner")]

    def panel(metric: str, evidence: Evidence) -> Panel:
        scores = {arm.name: [Score(arm, metric, x) for x in SCENARIOS] for arm in arms}
        return _by_scenario(evidence, scores, label(metric))

    sage, *others = (Score(arm, "depleted", "RC") for arm in arms[:4])
    done = {name: Score(arm, "completion_rate", "HD") for name, arm in methods.items()}
    return Experiment(
        "Figure 4: six metrics in each scenario",
        arms,
        [chart("AO is the paper's best fixed strategy.", (partial(panel, x) for x in METRICS))],
        [
            *(
                below(f"In RC, SAGE is depleted less often than {x.arm.name}", sage, x)
                for x in others
            ),
            above("In HD, SAGE completes more tasks than MAPPO", done["sage"], done["mappo"]),
        ],
    )


def _share(arm: Arm, scenario: str, *strategies: str, stage: float = 1.0) -> Logged:
    columns = [f"evaluation/share/{scenario}/{[*STRATEGIES].index(name)}" for name in strategies]
    return Logged(arm, columns, stage, stage)


def figure_6(budget: Budget) -> Experiment:
    """How often SAGE picks each strategy, as its training goes on."""
    sage = budget.sage()

    def panel(stage: float, evidence: Evidence) -> Panel:
        shares = {s: [_share(sage, x, s, stage=stage) for x in SCENARIOS] for s in STRATEGIES}
        return _by_scenario(evidence, shares, "share of rounds", f"{stage:.0%} of training")

    def leads(scenario: str, name: str) -> Claim:
        parts = [
            ahead(f"over {other}", _share(sage, scenario, name), _share(sage, scenario, other))
            for other in STRATEGIES
            if other != name
        ]
        said = f"{published.FINAL_SHARES[scenario, name]:.1%} of rounds"
        return every(f"In {scenario}, {name} ends as the commonest choice", said, parts)

    caption = (
        "The strategies that SAGE picks on 300 validation episodes, with intervals over seeds."
    )
    return Experiment(
        "Figure 6: strategies picked, at four stages of training",
        [sage],
        [chart(caption, (partial(panel, stage) for stage in _STAGES))],
        [leads("RC", "co"), leads("HD", "ao"), leads("BL", "ao")],
    )


def table_15(budget: Budget) -> Experiment:
    """How SAGE's choice of strategy depends on the scenario."""
    sage = budget.sage()
    sparing = {x: _share(sage, x, "co", "eo") for x in SCENARIOS}

    def shares(evidence: Evidence) -> Sheet:
        rows: list[list[Cell]] = []
        for x in SCENARIOS:
            rows.append([x, *(estimate(evidence, _share(sage, x, name)) for name in STRATEGIES)])
            theirs = (published.FINAL_SHARES.get((x, name)) for name in STRATEGIES)
            rows.append([f"{x} in the paper", *theirs])
        caption = "Each strategy's share of rounds after training. The planner picks none of them."
        return Sheet(evidence.name, caption, ["scenario", *STRATEGIES], rows)

    early = {x: _share(sage, x, "co", "eo", stage=_STAGES[0]) for x in SCENARIOS}
    bold = [_share(sage, "HD", "ao", "maxo", stage=stage) for stage in _STAGES]
    most = [_share(sage, x, "maxo") for x in ("HD", "BL")]
    return Experiment(
        "Table 15: what the choice of strategy follows",
        [sage],
        [shares],
        [
            ahead("CO and EO take more rounds in RC than in HD", sparing["RC"], sparing["HD"]),
            ahead("They do so from the first tenth of training", early["RC"], early["HD"]),
            ahead("In HD, training shifts the choice towards AO and MaxO", bold[-1], bold[0]),
            ahead("MaxO takes more rounds in HD than in BL", most[0], most[1], 0.05),
            incomparable(
                "The stock ratio is the most decisive cue",
                "an interpretation",
                "the paper measures no feature's effect",
            ),
        ],
    )
