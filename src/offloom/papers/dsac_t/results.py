"""DSAC-T against other learners and solvers, and as the surface grows."""

import itertools

import numpy as np

from offloom.papers.claims import Claim, above, ahead, every, fact, incomparable, of_our_variant
from offloom.papers.dsac_t.budgets import MAIN, Budget
from offloom.papers.dsac_t.published import TABLE_1
from offloom.papers.evidence import Evidence, Logged, Score
from offloom.papers.experiment import Arm, Experiment, Trained
from offloom.papers.views import by_x, chart, curves, means


def _of(network: str) -> str:
    """What a claim's text ends with."""
    return "" if network == MAIN else f" ({network})"


def table_1(budget: Budget) -> Experiment:
    """Each method's reward, feasibility and decision time, with each network."""
    learners = budget.learner_arms()
    ao_sca = Arm("ao-sca", "ao-sca", budget.slow_cases)
    fixed = [Arm(name, name, budget.cases) for name in ("full-offload", "fast", "planner")]
    main, *others = ([*own.values()] for own in learners.values())
    arms = [*main, budget.untrained_arm(), *itertools.chain(*others), ao_sca, *fixed]
    paper = {arm: TABLE_1[arm.name] for arm in (*main, ao_sca)}

    def leads(network: str) -> list[Claim]:
        ours, *rivals = (*learners[network].values(), ao_sca)
        reward, feasible, _ = TABLE_1["dsac-t"]
        claims = [
            claim
            for other in rivals
            for claim in (
                above(
                    f"DSAC-T earns more than {other.name}{_of(network)}",
                    Score(ours, "reward"),
                    Score(other, "reward"),
                    round(1 - reward / TABLE_1[other.name][0], 3),
                ),
                ahead(
                    f"DSAC-T is feasible more often than {other.name}{_of(network)}",
                    Score(ours, "feasible"),
                    Score(other, "feasible"),
                    round(feasible - TABLE_1[other.name][1], 4),
                ),
            )
        ]
        return of_our_variant(claims, network != MAIN)

    def quicker(evidence: Evidence) -> tuple[bool, str]:
        slow, quick = (
            np.median(Score(arm, "decision_ms").values(evidence))
            for arm in (ao_sca, learners[MAIN]["dsac-t"])
        )
        return slow / quick > 1568 / 2, f"{slow / quick:,.0f} times"

    caption = (
        "The equivariant actor has physics built in, so its untrained score stands beside it. The "
        "paper's rewards rest on other constants, and its times on another machine."
    )
    return Experiment(
        "Table I: reward, feasibility and time",
        arms,
        [means(caption, arms, ["reward", "feasible", "decision_ms"], paper, "network")],
        [
            *itertools.chain(*map(leads, learners)),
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
    learners = {network: [*own.values()] for network, own in budget.learner_arms().items()}
    planner = Arm("planner", "planner", budget.cases)
    panels = [
        curves(arms, "evaluation/reward", "reward", "steps", Score(planner, "reward"), title=name)
        for name, arms in learners.items()
    ]

    def final(arm: Arm) -> Logged:
        return Logged(arm, ["evaluation/reward"])

    def order(network: str) -> list[Claim]:
        parts = [
            above(f"{a.name} over {b.name}", final(a), final(b))
            for a, b in itertools.pairwise(learners[network])
        ]
        text = f"The curves end in the order DSAC-T, SAC, TD3, DDPG{_of(network)}"
        return of_our_variant([every(text, "in a figure", parts)], network != MAIN)

    caption = (
        "By network, on 256 validation scenarios, with intervals over seeds. The equivariant actor "
        "starts high because it has physics built in. The planner's level is on the evaluation "
        "scenarios."
    )
    return Experiment(
        "Figure 3: training curves",
        [*itertools.chain(*learners.values()), planner],
        [chart(caption, panels)],
        [*itertools.chain(*map(order, learners))],
    )


def figure_4(budget: Budget) -> Experiment:
    """Reward and feasibility by the number of cells, with a learned and a random surface."""

    def over_cells(name: str, method: str | Trained) -> list[Arm]:
        return [Arm(name, method, budget.cases, {"cells": m}, x=m) for m in budget.cells]

    own = over_cells("dsac-t, learned surface", budget.learner("dsac-t"))
    random = over_cells("dsac-t, random surface", budget.on_a_random_surface())
    ours = [over_cells(name, name) for name in ("planner", "random-surface")]
    arms = [*itertools.chain(own, random, *ours)]
    steered = [
        above(f"{a.x} cells", Score(a, "reward"), Score(b, "reward"))
        for a, b in zip(own, random, strict=True)
    ]
    most, fewest = own[-1], own[0]
    panels = [by_x("lines", arms, metric, "cells", log_x=True) for metric in ("reward", "feasible")]
    caption = (
        "Each DSAC-T policy is trained on 16 to 128 cells, and has physics built into its actor. "
        "Both surfaces are scaled to the budget. random-surface is the planner on a random one."
    )
    return Experiment(
        "Figure 4: the number of cells",
        arms,
        [
            chart(caption, panels),
            means("The same, as figures.", arms, ["reward", "feasible"], x="cells", name="-table"),
        ],
        [
            above("More cells raise the reward", Score(most, "reward"), Score(fewest, "reward")),
            ahead(
                "More cells raise feasibility", Score(most, "feasible"), Score(fewest, "feasible")
            ),
            every("A learned surface beats a random one", "at every size", steered),
        ],
    )
