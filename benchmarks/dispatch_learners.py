"""SAGE and MAPPO on unseen episodes: `python -m benchmarks.dispatch_learners [SECTION]...`."""

import statistics

import offloom
from benchmarks.dispatch import SEED, plan_seconds, rounds
from benchmarks.harness import duration, print_table, run_sections
from benchmarks.trained import SEEDS, trained
from offloom.dispatch.methods.strategies import STRATEGIES
from offloom.study.analysis.statistics import Estimate

SCENARIOS = "HD", "RC", "BL"


def play(method):
    return offloom.compare("dispatch", [method], cases=6000, seed=SEED).rows


def summary(name, runs):
    """The mean over training seeds, with an interval over episodes."""
    reward = sum(rows["reward"] for rows in runs) / len(runs)
    by_scenario = reward.groupby(runs[0]["scenario"]).mean()
    return (
        name,
        f"{reward.mean():.3f} ± {Estimate.of(reward).half_width:.3f}",
        ", ".join(f"{rows['reward'].mean():.3f}" for rows in runs) if len(runs) > 1 else "",
        " / ".join(f"{by_scenario[name]:.2f}" for name in SCENARIOS),
        f"{statistics.fmean(rows['completed_weight'].mean() for rows in runs):.2f}",
        f"{statistics.fmean(rows['depleted'].mean() for rows in runs):.0%}",
    )


def quality():
    fixed = {name: play(name) for name in STRATEGIES}
    oracle = fixed["co"].copy()
    for scenario in SCENARIOS:
        own = oracle["scenario"] == scenario
        oracle[own] = max((rows[own] for rows in fixed.values()), key=lambda r: r["reward"].mean())
    rows = [
        summary(f"`{method}`", [play(trained("dispatch", method, seed)) for seed in SEEDS])
        for method in ("sage", "mappo")
    ]
    rows.append(summary("The best fixed strategy of each scenario", [oracle]))
    columns = "Method", "Reward", "By training seed", "HD / RC / BL", "Completed weight", "Depleted"
    print_table("6,000 unseen episodes", columns, rows)


def speed():
    rows = []
    for size in ((8, 12, 8), (16, 24, 16), (20, 120, 45)):
        cases = rounds(size, 15)
        means = (
            statistics.fmean(plan_seconds(c, name) for c in cases) for name in ("sage", "mappo")
        )
        rows.append((size, *map(duration, means)))
    print_table("A whole decision", ("Sensors, executors, tasks", "`sage`", "`mappo`"), rows)


if __name__ == "__main__":
    run_sections(speed, quality)
