"""DSAC-T against other learners and solvers, and as the surface grows."""

import itertools
from typing import Any

import numpy as np

from offloom.papers.claims import Claim, above, ahead, every, fact, incomparable, of_our_variant
from offloom.papers.dsac_t.budgets import Budget
from offloom.papers.dsac_t.published import TABLE_1
from offloom.papers.evidence import Evidence, Logged, Score
from offloom.papers.experiment import Arm, Experiment
from offloom.papers.views import PanelMaker, by_x, chart, curves, means

_INTERFACES = ("paper", "compact")


def table_1(budget: Budget) -> Experiment:
    """Each method's reward, feasibility and decision time, on both interfaces."""
    learners = {interface: budget.learner_arms(interface) for interface in _INTERFACES}
    ao_sca = Arm("ao-sca", "ao-sca", budget.slow_cases)
    fixed = [Arm(name, name, budget.cases) for name in ("full-offload", "fast", "planner")]
    arms = [*(arm for own in learners.values() for arm in own.values()), ao_sca, *fixed]
    paper = {arm: TABLE_1[arm.name] for arm in (*learners["paper"].values(), ao_sca)}

    def leads(interface: str) -> list[Claim]:
        ours, *others = (*learners[interface].values(), ao_sca)
        reward, feasible, _ = TABLE_1["dsac-t"]
        return [
            claim
            for other in others
            for claim in (
                above(
                    f"DSAC-T earns more than {other.name} ({interface})",
                    Score(ours, "reward"),
                    Score(other, "reward"),
                    round(1 - reward / TABLE_1[other.name][0], 3),
                ),
                ahead(
                    f"DSAC-T is feasible more often than {other.name} ({interface})",
                    Score(ours, "feasible"),
                    Score(other, "feasible"),
                    round(feasible - TABLE_1[other.name][1], 4),
                ),
            )
        ]

    def quicker(evidence: Evidence) -> tuple[bool, str]:
        slow, quick = (
            np.median(Score(arm, "decision_ms").values(evidence))
            for arm in (ao_sca, learners["paper"]["dsac-t"])
        )
        return slow / quick > 1568 / 2, f"{slow / quick:,.0f} times"

    caption = "The paper's rewards rest on other constants, and its times on another machine."
    return Experiment(
        "Table I: reward, feasibility and time",
        arms,
        [means(caption, arms, ["reward", "feasible", "decision_ms"], paper, "interface")],
        [
            *leads("paper"),
            *of_our_variant(leads("compact")),
            fact("DSAC-T decides far quicker than AO-SCA", "1,568 times", quicker),
            incomparable(
                "DSAC-T decides in half the other learners' time",
                "27 ms against 49 to 53",
                "all four have one actor here, and the paper does not give its networks",
            ),
        ],
        solver="cvxpy",
    )


def figure_3(budget: Budget) -> Experiment:
    """The learners' validation reward as they train."""
    learners = {interface: [*budget.learner_arms(interface).values()] for interface in _INTERFACES}
    planner = Arm("planner", "planner", budget.cases)
    panels = [
        curves(arms, "evaluation/reward", "reward", "steps", Score(planner, "reward"), title=name)
        for name, arms in learners.items()
    ]

    def final(arm: Arm) -> Logged:
        return Logged(arm, ["evaluation/reward"])

    def order(interface: str) -> Claim:
        parts = [
            above(f"{a.name} over {b.name}", final(a), final(b))
            for a, b in itertools.pairwise(learners[interface])
        ]
        return every(
            f"The curves end in the order DSAC-T, SAC, TD3, DDPG ({interface})",
            "in a figure",
            parts,
        )

    caption = (
        "By interface, on 256 validation scenarios, with intervals over seeds. The planner's "
        "level is on the evaluation scenarios."
    )
    return Experiment(
        "Figure 3: training curves",
        [*itertools.chain(*learners.values()), planner],
        [chart(caption, panels)],
        [order("paper"), *of_our_variant([order("compact")])],
    )


def figure_4(budget: Budget) -> Experiment:
    """Reward and feasibility by the number of cells, with a learned and a random surface."""

    def over_cells(name: str, method: Any) -> list[Arm]:
        return [Arm(name, method(m), budget.cases, {"cells": m}, x=m) for m in budget.cells]

    def learned(interface: str, surface: str) -> list[Arm]:
        settings = {"surface": "random"} if surface == "random" else {}
        return over_cells(
            f"dsac-t, {interface}, {surface} surface",
            lambda m: budget.learner(
                "dsac-t", interface, budget.cell_seeds, scenario={"cells": m}, **settings
            ),
        )

    lines = {key: learned(*key) for key in itertools.product(_INTERFACES, ("learned", "random"))}
    ours = [over_cells(name, lambda _, name=name: name) for name in ("planner", "random-surface")]
    arms = [*itertools.chain(*lines.values(), *ours)]

    def claims(interface: str) -> list[Claim]:
        own, random = lines[interface, "learned"], lines[interface, "random"]
        steered = [
            above(f"{a.x} cells", Score(a, "reward"), Score(b, "reward"))
            for a, b in zip(own, random, strict=True)
        ]
        most, fewest = own[-1], own[0]
        return [
            above(
                f"More cells raise the reward ({interface})",
                Score(most, "reward"),
                Score(fewest, "reward"),
            ),
            ahead(
                f"More cells raise feasibility ({interface})",
                Score(most, "feasible"),
                Score(fewest, "feasible"),
            ),
            every(f"A learned surface beats a random one ({interface})", "at every size", steered),
        ]

    def panel(interface: str, metric: str) -> PanelMaker:
        shown = [*lines[interface, "learned"], *lines[interface, "random"], *itertools.chain(*ours)]
        return by_x("lines", shown, metric, "cells", title=interface, log_x=True)

    panels = [panel(x, metric) for x in _INTERFACES for metric in ("reward", "feasible")]
    return Experiment(
        "Figure 4: the number of cells",
        arms,
        [
            chart("DSAC-T is trained at each size. random-surface is the planner on one.", panels),
            means("The same, as figures.", arms, ["reward", "feasible"], x="cells", name="-table"),
        ],
        [*claims("paper"), *of_our_variant(claims("compact"))],
    )
