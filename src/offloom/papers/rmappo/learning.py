"""How RMAPPO learns, and how it stands to other learners and to fixed placements."""

from offloom.papers.claims import Claim, above, below, every, near
from offloom.papers.evidence import Logged, Score
from offloom.papers.experiment import Arm, Experiment, Trained
from offloom.papers.rmappo.budgets import Budget
from offloom.papers.views import by_x, chart, curves, means

_CURVES = {"loss": "loss", "mean_latency_s": "latency (s)", "mean_energy_j": "energy (J)"}
_COLUMNS = (*_CURVES, "miss_rate")
_LOG_CAPTION = (
    "On 16 validation instances, with intervals over seeds. The planner's level is on the "
    "evaluation instances."
)
# How much lower RMAPPO's loss, latency and energy are in the paper.
_LEADS = {"mappo": (0.0575, 0.0815, 0.0286), "maddpg": (0.0948, 0.0354, 0.0402)}


def _three_curves(arms: list[Arm], planner: Arm) -> list:
    return [
        curves(arms, f"evaluation/{metric}", title, level=Score(planner, metric))
        for metric, title in _CURVES.items()
    ]


def figure_5(budget: Budget) -> Experiment:
    arm, planner = budget.learner("rmappo", "none"), budget.fixed("planner")

    def since(metric: str, stage: float) -> tuple[Logged, Logged]:
        columns = [f"evaluation/{metric}"]
        return Logged(arm, columns, 1, 1), Logged(arm, columns, stage, stage)

    last, fourth_fifth = since("loss", 0.8)
    return Experiment(
        "figure-5",
        "Figure 5: RMAPPO's training, without fairness",
        [arm, planner],
        [chart(_LOG_CAPTION, _three_curves([arm], planner))],
        [
            below("Training lowers the loss", *since("loss", 0)),
            below("Training lowers the latency", *since("mean_latency_s", 0)),
            above("Training raises the energy", *since("mean_energy_j", 0)),
            near("The loss moves under 1% in the last fifth", last, fourth_fifth, 0.01, "flat"),
        ],
    )


def figure_6(budget: Budget) -> Experiment:
    arms = [budget.learner("rmappo", "none", name=f"rate {x:.0e}", rate=x) for x in budget.rates]
    planner = budget.fixed("planner")
    fastest, slowest = Score(arms[-1], "loss"), Score(arms[0], "loss")
    return Experiment(
        "figure-6",
        "Figure 6: learning rates",
        [*arms, planner],
        [
            chart(_LOG_CAPTION, _three_curves(arms, planner)[:1]),
            means("After training.", [*arms, planner], _COLUMNS, name="-table"),
        ],
        [below("The highest rate ends with less loss than the lowest", fastest, slowest, 0.123)],
    )


def figure_7(budget: Budget) -> Experiment:
    arms = {x: budget.learner(x, "running-average", seeds=budget.seeds) for x in budget.learners}
    longer = {
        x: Arm(f"longer {x}", Trained(x, budget.other_seeds, "quick"), budget.cases)
        for x in budget.learners
        if budget.longer
    }
    fixed = [*map(budget.fixed, ("heft", "greedy", "planner"))]
    everyone = [*arms.values(), *longer.values(), *fixed]

    def leads(field: dict[str, Arm], metrics: int) -> list[Claim]:
        return [
            below(
                f"{field['rmappo'].name} has less {title.split()[0]} than {field[other].name}",
                Score(field["rmappo"], metric),
                Score(field[other], metric),
                size,
            )
            for other in _LEADS
            if other in field
            for (metric, title), size in [*zip(_CURVES.items(), _LEADS[other], strict=True)][
                :metrics
            ]
        ]

    caption = "After training with the paper's fairness." + budget.longer * (
        " The longer runs take 2,000 episodes at ten times the rate, with the alpha reward."
    )
    return Experiment(
        "figure-7",
        "Figure 7: RMAPPO, MAPPO and MADDPG",
        everyone,
        [
            chart(_LOG_CAPTION, _three_curves([*arms.values()], fixed[-1])),
            means(caption, everyone, [*_COLUMNS, "decision_ms"], name="-table"),
        ],
        [*leads(arms, 3), *leads(longer, 1)],
    )


def figure_8(budget: Budget) -> Experiment:
    ours = [budget.learner("rmappo", "running-average", x=n, robots=n) for n in budget.robots]
    fixed = {
        name: [budget.fixed(name, n, robots=n) for n in budget.robots]
        for name in ("local", "edge", "greedy", "planner")
    }
    arms = sorted(sum(fixed.values(), ours), key=lambda arm: arm.x or 0)

    def beats(name: str) -> Claim:
        parts = [
            below(f"{own.x} robots", Score(own, "loss"), Score(other, "loss"))
            for own, other in zip(ours, fixed[name], strict=True)
        ]
        return every(f"RMAPPO has less loss than all-{name} at every size", "in a figure", parts)

    return Experiment(
        "figure-8",
        "Figure 8: the number of robots",
        arms,
        [
            chart("RMAPPO is trained at each size.", [by_x("lines", arms, "loss", "robots")]),
            means("The same, as figures.", arms, ["loss", "miss_rate"], x="robots", name="-table"),
        ],
        [beats("local"), beats("edge")],
    )
