"""SAGE and MAPPO on unseen cases: `python -m benchmarks.dispatch_learners [SECTION]...`.

`sites` reads the public sites in ../shared/data/sites.
"""

import functools
import statistics
import timeit

import numpy as np

import offloom
from benchmarks import dispatch_sites
from benchmarks.dispatch import SEED, plan_seconds, rounds
from benchmarks.harness import duration, print_table, run_sections
from benchmarks.trained import SEEDS, trained, untrained
from offloom import catalog
from offloom.dispatch.methods.strategies import STRATEGIES
from offloom.learn.recipe import Job
from offloom.learn.storage.folder import recorded_precision
from offloom.study.analysis.statistics import Estimate

SCENARIOS = "HD", "RC", "BL"
METHODS = "sage", "mappo"
RATES = 1e-3, 3e-3, 1e-2
TUNING_SEED = 100
TUNING_BUDGET = {"episodes": None, "steps": 64_000}


def play(method, cases=6000, seed=SEED, **scenario):
    return offloom.compare("dispatch", [method], cases=cases, seed=seed, workers=1, **scenario).rows


@functools.cache
def runs_of(method, make=trained):
    return [make("dispatch", method, seed) for seed in SEEDS]


def policies(method):
    """The method's runs by row title, and beside them the networks that they started from."""
    return {f"`{method}`": runs_of(method), f"`{method}`, untrained": runs_of(method, untrained)}


def tuning():
    def reward(method, rate):
        settings = TUNING_BUDGET | {"learning_rate": rate}
        run = trained("dispatch", method, TUNING_SEED, f"rate-{rate:g}", **settings)
        return f"{play(run, 1500, TUNING_SEED)['reward'].mean():.3f}"

    rows = ((f"`{method}`", *(reward(method, rate) for rate in RATES)) for method in METHODS)
    print_table("Reward by learning rate", ("Method", *(f"{rate:g}" for rate in RATES)), rows)


def precision():
    """The preset's own choice, which is bfloat16 where the CPU has it, against float32."""
    in_float32 = [trained("dispatch", "sage", x, "float32", precision="float32") for x in SEEDS]

    def row(runs):
        used, rewards = recorded_precision(runs[0]), [play(run)["reward"].mean() for run in runs]
        by_seed = ", ".join(f"{x:.3f}" for x in rewards)
        return used, f"{statistics.fmean(rewards):.3f}", by_seed, duration(step_seconds(used))

    columns = "Precision", "Reward", "By training seed", "A step of the `paper` preset"
    print_table("SAGE's precision", columns, map(row, (in_float32, runs_of("sage"))))


def step_seconds(precision):
    recipe = catalog.find("dispatch").load_recipes()["sage"]
    settings = recipe.configure("paper", {"precision": precision})
    learner = recipe.build(Job("dispatch", "sage", settings, TUNING_SEED))
    while not learner.updates:
        learner.advance()
    return statistics.median(timeit.repeat(learner.advance, number=1, repeat=200))


def sites():
    if not dispatch_sites.PUBLIC_SITES.exists():
        print("\nThe public sites are not beside the checkout, in ../shared/data/sites.")
        return
    uses, cases = zip(*dispatch_sites.sites(), strict=True)
    methods = policies("sage") | {f"`{name}`": [name] for name in (*STRATEGIES, "planner")}
    nets = {
        title: np.array([[dispatch_sites.net_weight(case, run) for case in cases] for run in runs])
        for title, runs in methods.items()
    }
    best = np.max([nets[f"`{name}`"][0] for name in STRATEGIES], axis=0)
    shares, by_use = {title: net / best for title, net in nets.items()}, np.array(uses)
    rows = [
        (use, *(f"{share[:, by_use == use].mean():.3f}" for share in shares.values()))
        for use in dispatch_sites.USES
    ]
    for title, figure in {
        f"All {len(cases)} cases": lambda share: f"{share.mean():.3f}",
        "By training seed": lambda share: ", ".join(f"{x:.3f}" for x in share.mean(axis=1)),
        "Cases within 2%": lambda share: f"{(share >= 0.98).mean():.0%}",
        "The worst case": lambda share: f"{share.mean(axis=0).min():.3f}",
    }.items():
        rows.append((title, *map(figure, shares.values())))
    print_table("Net weight over that of each case's best fixed strategy", ("Use", *shares), rows)


def sizes():
    def row(executors, tasks, field_m):
        scenario = {"executors": executors, "tasks": tasks, "field_m": field_m}

        def reward(method):
            return play(method, 300, **scenario)["reward"].mean()

        learned = (statistics.fmean(map(reward, runs)) for runs in policies("sage").values())
        figures = (f"{x:.2f}" for x in (*learned, max(map(reward, STRATEGIES))))
        return f"{executors}; {tasks[0]} to {tasks[1]}; {field_m} m", *figures

    rows = (row(*size) for size in ((6, (3, 5), 100), (24, (10, 16), 100), (48, (5, 8), 250)))
    columns = "Executors; tasks; field", *policies("sage"), "The best fixed strategy"
    print_table("The paper's episodes at other sizes", columns, rows)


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


def best_fixed():
    fixed = {name: play(name) for name in STRATEGIES}
    oracle = fixed["co"].copy()
    for scenario in SCENARIOS:
        own = oracle["scenario"] == scenario
        oracle[own] = max((rows[own] for rows in fixed.values()), key=lambda r: r["reward"].mean())
    return oracle


def quality():
    def rows():  # Each is printed as soon as it is known, and the slowest to train comes last.
        for title, runs in policies("sage").items():
            yield summary(title, [*map(play, runs)])
        yield summary("`mappo`, untrained", [*map(play, runs_of("mappo", untrained))])
        yield summary("The best fixed strategy of each scenario", [best_fixed()])
        yield summary("`mappo`", [*map(play, runs_of("mappo"))])

    columns = "Method", "Reward", "By training seed", "HD / RC / BL", "Completed weight", "Depleted"
    print_table("6,000 unseen episodes", columns, rows())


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
    run_sections(speed, tuning, quality, sizes, sites, precision)
