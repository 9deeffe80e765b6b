"""How RMAPPO learns, and how it stands to other learners and to fixed placements."""

from offloom.papers.claims import Claim, above, below, every, near, of_our_variant
from offloom.papers.evidence import LeastLogged, Logged, Score
from offloom.papers.experiment import Arm, Experiment
from offloom.papers.rmappo.budgets import Budget
from offloom.papers.rmappo.published import LEADS
from offloom.papers.views import by_x, chart, curves, means

_CURVES = {"loss": "loss", "mean_latency_s": "latency (s)", "mean_energy_j": "energy (J)"}
_COLUMNS = (*_CURVES, "miss_rate")
_LOG_CAPTION = (
    "From before the first update, on 16 validation instances, with intervals over seeds. The "
    "planner's level is on the evaluation instances."
)


def _three_curves(arms: list[Arm], planner: Arm) -> list:
    return [
        curves(arms, f"evaluation/{metric}", title, level=Score(planner, metric))
        for metric, title in _CURVES.items()
    ]


def figure_5(budget: Budget) -> Experiment:
    """How loss, latency and energy move as RMAPPO trains without fairness."""
    arm, planner = budget.learner("rmappo", "none"), budget.fixed("planner")

    def since(metric: str, stage: float) -> tuple[Logged, Logged]:
        columns = [f"evaluation/{metric}"]
        return Logged(arm, columns, 1, 1), Logged(arm, columns, stage, stage)

    def since_best_start(metric: str) -> tuple[Logged, Logged]:
        return since(metric, 0)[0], LeastLogged(arm, [f"evaluation/{metric}"], 0, 0)

    caption = (
        f"{_LOG_CAPTION} Untrained, some seeds are many times worse than others, so a fall is "
        "measured from the best of them."
    )
    last, fourth_fifth = since("loss", 0.8)
    return Experiment(
        "Figure 5: RMAPPO's training, without fairness",
        [arm, planner],
        [chart(caption, _three_curves([arm], planner))],
        [
            below("Training lowers the loss", *since_best_start("loss")),
            below("Training lowers the latency", *since_best_start("mean_latency_s")),
            above("Training raises the energy", *since("mean_energy_j", 0)),
            near("The loss moves under 1% in the last fifth", last, fourth_fifth, 0.01, "flat"),
        ],
    )


def figure_6(budget: Budget) -> Experiment:
    """RMAPPO's loss at each learning rate."""
    between = dict.fromkeys(budget.rates[1:-1], 1)  # The claim rests on the two ends.
    arms = [
        budget.learner(
            "rmappo", "none", name=f"rate {x:.0e}", seeds=between.get(x), rate=x, timed=True
        )
        for x in budget.rates
    ]
    planner = budget.fixed("planner")
    fastest, slowest = Score(arms[-1], "loss"), Score(arms[0], "loss")
    return Experiment(
        "Figure 6: learning rates",
        [*arms, planner],
        [
            chart(_LOG_CAPTION, _three_curves(arms, planner)[:1]),
            means("After training.", [*arms, planner], _COLUMNS, name="-table"),
        ],
        [below("The highest rate ends with less loss than the lowest", fastest, slowest, 0.123)],
    )


def figure_7(budget: Budget) -> Experiment:
    """RMAPPO against the other learners, the baselines and the planner."""
    arms = {x: budget.learner(x, "running-average", seeds=budget.seeds) for x in budget.learners}
    in_turns = {x: budget.in_turns(x) for x in budget.learners if budget.turn_episodes}
    fixed = [*map(budget.fixed, ("heft", "greedy", "planner"))]
    everyone = [*arms.values(), *in_turns.values(), *fixed]

    def leads(group: dict[str, Arm], metrics: int) -> list[Claim]:
        return [
            below(
                f"{group['rmappo'].name} has less {title.split()[0]} than {group[other].name}",
                Score(group["rmappo"], metric),
                Score(group[other], metric),
                size,
            )
            for other in LEADS
            if other in group
            for (metric, title), size in zip(_CURVES.items(), LEADS[other][:metrics], strict=False)
        ]

    caption, ours = "After training with the paper's fairness.", []
    if in_turns:
        caption += (
            " The rows in turns are our variant: whole workflows take turns, with our networks "
            f"and the alpha reward, for {budget.turn_episodes:,} episodes."
        )
        ours = leads(in_turns, 1) + [
            below(
                f"rmappo in turns has less loss than {other.name}",
                Score(in_turns["rmappo"], "loss"),
                Score(other, "loss"),
            )
            for other in (arms["rmappo"], fixed[1])
        ]
    return Experiment(
        "Figure 7: RMAPPO, MAPPO and MADDPG",
        everyone,
        [
            chart(_LOG_CAPTION, _three_curves([*arms.values()], fixed[-1])),
            means(caption, everyone, [*_COLUMNS, "decision_ms"], name="-table"),
        ],
        [*leads(arms, 3), *of_our_variant(ours)],
    )


def figure_8(budget: Budget) -> Experiment:
    """RMAPPO against fixed placements, as the number of robots grows."""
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
        "Figure 8: the number of robots",
        arms,
        [
            chart("RMAPPO is trained at each size.", [by_x("lines", arms, "loss", "robots")]),
            means("The same, as figures.", arms, ["loss", "miss_rate"], x="robots", name="-table"),
        ],
        [beats("local"), beats("edge")],
    )
