"""DSAC-T's experiments, on `ris`."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from offloom.papers.claims import Claim, above, ahead, every, fact, incomparable
from offloom.papers.evidence import Evidence, Logged, Score
from offloom.papers.experiment import Arm, Experiment, Paper, Trained
from offloom.papers.views import PanelMaker, by_x, chart, curves, means

_INTERFACES = ("paper", "compact")
_PAPER_CELLS = 128
# Reward, share feasible and milliseconds for a decision.
_TABLE_1 = {
    "dsac-t": (-2.828, 0.8167, 26.7),
    "sac": (-4.068, 0.7133, 51.6),
    "td3": (-5.135, 0.7067, 53.3),
    "ddpg": (-5.899, 0.6433, 49.4),
    "ao-sca": (-8.393, 0.6667, 41_865.0),
}
_SHORT_RUN = {
    "envs": 16,
    "updates_per_step": 1 / 16,
    "batch": 64,
    "hidden": [128, 128],
    "learning_rate": 1e-3,  # Better than 1e-4 for both DSAC-T and TD3, on seed 100.
    "replay": 10_000,
}


@dataclass(frozen=True)
class Budget:
    paper_steps: int | None
    """On the paper's interface, with `_SHORT_RUN`. None takes the whole `paper` recipe."""
    compact_steps: int
    seeds: int
    cell_seeds: int
    cases: int
    slow_cases: int
    """For AO-SCA, which takes seconds."""
    cells: tuple[int, ...]
    learners: tuple[str, ...] = ("dsac-t", "sac", "td3", "ddpg")

    def __str__(self) -> str:
        run = (
            "50,000 updates, on batches of 256, of three layers of 256"
            if self.paper_steps is None
            else f"about {self.paper_steps // 16:,} updates, on batches of 64, of two layers of "
            "128. That is far below the 50,000 larger updates of the paper preset"
        )
        return (
            f"On the paper's interface, in episodes of 100 steps discounted by 0.99, learners make "
            f"{run}. On the compact one they take {self.compact_steps:,} steps. The paper states "
            f"no training budget. Training seeds: {self.seeds}, and {self.cell_seeds} for Figure "
            f"4. Methods meet {self.cases:,} scenarios and AO-SCA the first {self.slow_cases:,}, "
            "against the paper's 300."
        )

    def learner(self, method: str, interface: str, seeds: int, **settings: Any) -> Trained:
        steps = self.compact_steps if interface == "compact" else self.paper_steps
        if steps is None:
            return Trained(method, seeds, "paper", settings)
        settings |= {"steps": steps, "warm_up": min(2_000, steps // 4)}
        if interface == "compact":
            return Trained(method, seeds, "quick", settings)
        return Trained(method, seeds, "paper", _SHORT_RUN | settings)

    def field(self, interface: str) -> dict[str, Arm]:
        return {
            method: Arm(
                method, self.learner(method, interface, self.seeds), self.cases, x=interface
            )
            for method in self.learners
        }


def table_1(budget: Budget) -> Experiment:
    fields = {interface: budget.field(interface) for interface in _INTERFACES}
    ao_sca = Arm("ao-sca", "ao-sca", budget.slow_cases)
    fixed = [Arm(name, name, budget.cases) for name in ("full-offload", "fast", "planner")]
    arms = [*(arm for field in fields.values() for arm in field.values()), ao_sca, *fixed]
    paper = {arm: _TABLE_1[arm.name] for arm in (*fields["paper"].values(), ao_sca)}

    def leads(interface: str) -> list[Claim]:
        ours, *others = (*fields[interface].values(), ao_sca)
        reward, feasible, _ = _TABLE_1["dsac-t"]
        return [
            claim
            for other in others
            for claim in (
                above(
                    f"DSAC-T earns more than {other.name} ({interface})",
                    Score(ours, "reward"),
                    Score(other, "reward"),
                    round(1 - reward / _TABLE_1[other.name][0], 3),
                ),
                ahead(
                    f"DSAC-T is feasible more often than {other.name} ({interface})",
                    Score(ours, "feasible"),
                    Score(other, "feasible"),
                    round(feasible - _TABLE_1[other.name][1], 4),
                ),
            )
        ]

    def quicker(evidence: Evidence) -> tuple[bool, str]:
        slow, quick = (
            np.median(Score(arm, "decision_ms").values(evidence))
            for arm in (ao_sca, fields["paper"]["dsac-t"])
        )
        return slow / quick > 1568 / 2, f"{slow / quick:,.0f} times"

    caption = "The paper's rewards rest on other constants, and its times on another machine."
    return Experiment(
        "table-1",
        "Table I: reward, feasibility and time",
        arms,
        [means(caption, arms, ["reward", "feasible", "decision_ms"], paper, "interface")],
        [
            *leads("paper"),
            *leads("compact"),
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
    fields = {interface: [*budget.field(interface).values()] for interface in _INTERFACES}
    planner = Arm("planner", "planner", budget.cases)
    panels = [
        curves(arms, "evaluation/reward", "reward", "steps", Score(planner, "reward"), title=name)
        for name, arms in fields.items()
    ]

    def final(arm: Arm) -> Logged:
        return Logged(arm, ["evaluation/reward"])

    def order(interface: str) -> Claim:
        parts = [
            above(f"{a.name} over {b.name}", final(a), final(b))
            for a, b in itertools.pairwise(fields[interface])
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
        "figure-3",
        "Figure 3: training curves",
        [*itertools.chain(*fields.values()), planner],
        [chart(caption, panels)],
        [*map(order, _INTERFACES)],
    )


def figure_4(budget: Budget) -> Experiment:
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
        "figure-4",
        "Figure 4: the number of cells",
        arms,
        [
            chart("DSAC-T is trained at each size. random-surface is the planner on one.", panels),
            means("The same, as figures.", arms, ["reward", "feasible"], x="cells", name="-table"),
        ],
        [*claims("paper"), *claims("compact")],
    )


PAPER = Paper(
    "DSAC-T: Active Beyond-Diagonal RIS Empowered Heterogeneous Edge Computing: A Distributional "
    "Reinforcement Learning Approach",
    "ris",
    {
        "tiny": Budget(128, 512, 1, 1, 2, 1, (_PAPER_CELLS,), ("dsac-t", "td3")),
        "quick": Budget(6_400, 32_000, 3, 1, 300, 10, (16, 64, _PAPER_CELLS)),
        "long": Budget(64_000, 256_000, 3, 2, 300, 60, (16, 64, _PAPER_CELLS)),
        "paper": Budget(None, 1_024_000, 5, 3, 300, 300, (16, 32, 64, _PAPER_CELLS, 256)),
    },
    [table_1, figure_3, figure_4],
    "The paper leaves open constants that set the scale of the reward, so only orders and "
    "relative gains compare. The paper interface is its own: channels in, and every coefficient "
    "out. The compact one is ours: summaries in, and a weight for each user's beam out. "
    "Below the paper preset, learners on the paper's interface are far from converged, so its "
    "verdicts say little of longer training. On the compact one nearly every plan is feasible, "
    "which leaves no room for a gain there.",
)
