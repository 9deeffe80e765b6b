"""RMAPPO, MAPPO and MADDPG: `python -m benchmarks.workflow_learners [SECTION...]`.

Runs are kept under `runs/`. `speed` and `public` use the shipped policies and train nothing.
"""

import logging

import numpy as np

import offloom
from benchmarks.harness import duration, median_seconds, print_table, run_sections
from benchmarks.trained import SEEDS, trained
from benchmarks.workflow import PUBLIC_WORKFLOWS, generated
from offloom.study.analysis.statistics import Estimate
from offloom.workflow.methods.learned.policies import POLICIES
from tests.workflow.cases import machines

METHODS = tuple(POLICIES.learned)
NAMES = [f"`{method}`" for method in METHODS]
METRICS = ("loss", "miss_rate", "mean_latency_s", "mean_energy_j", "cost_std")
CASES = 300
TUNING_SEED, TUNING_CASES = 100, 100


def scores(method, instances):
    """Each metric, over the instances."""
    metrics = [offloom.plan(instance, method).metrics for instance in instances]
    return {name: np.array([one[name] for one in metrics]) for name in METRICS}


def runs(method, variant="", **settings):
    return [trained("workflow", method, seed, variant, **settings) for seed in SEEDS]


def beside_greedy(title, groups, cases=CASES, **scenario):
    """A row for each name in `groups`, as the mean of its methods."""
    instances = generated(cases, **scenario)
    greedy, rows = scores("greedy", instances)["loss"], []
    for name, methods in groups.items():
        each = [scores(method, instances) for method in methods]
        mean = {key: np.mean([one[key] for one in each], axis=0) for key in METRICS}
        share = mean["loss"].mean() / greedy.mean()
        margin = Estimate.of(mean["loss"], share * greedy).half_width / greedy.mean()
        by_seed = [f"{one['loss'].mean() / greedy.mean():.3f}" for one in each]
        rows.append(
            [
                name,
                f"{mean['loss'].mean():.2f}",
                f"{share:.3f} ± {margin:.3f}",
                ", ".join(by_seed) if len(each) > 1 else "",
                f"{mean['miss_rate'].mean():.1%}",
                f"{mean['mean_latency_s'].mean():.2f} s",
                f"{mean['mean_energy_j'].mean():.2f} J",
                f"{mean['cost_std'].mean():.2f}",
            ]
        )
    columns = ["Loss", "Of greedy's", "By training seed", "Late", "Latency", "Energy", "`cost_std`"]
    print_table(f"{title}, {cases} instances", ["Method", *columns], rows)


def quality():
    groups = {f"`{method}`": [method] for method in ("heft", "greedy")}
    beside_greedy("The quick preset", groups | dict(zip(NAMES, map(runs, METHODS), strict=True)))


def options():
    groups = {
        "`fairness=alpha`": runs("mappo"),
        "`fairness=running-average`": runs("mappo", "average", fairness="running-average"),
        "`fairness=none`": runs("mappo", "unfair", fairness="none"),
        "`priority=0.6`": runs("mappo", "priority", priority=0.6),
    }
    beside_greedy("MAPPO's options", groups)


def sizes():
    rows = []
    for robots, tasks, cases in [(2, 10, 50), (5, 5, 50), (10, 30, 20), (20, 10, 20), (50, 10, 10)]:
        instances = generated(cases, robots=robots, tasks=tasks)
        greedy = scores("greedy", instances)["loss"].mean()
        shares = (
            np.mean([scores(run, instances)["loss"] for run in runs(method)]) / greedy
            for method in METHODS
        )
        rows.append([f"{robots} x {tasks}", cases, *(f"{share:.3f}" for share in shares)])
    print_table("Loss over greedy's at other sizes", ["Robots x tasks", "Instances", *NAMES], rows)


def crowded():
    groups = {
        "`mappo`, trained on 10": runs("mappo"),
        "`mappo`, trained on 20": runs("mappo", "crowded", scenario={"robots": 20}),
    }
    beside_greedy("20 robots with 10 tasks each", groups, 100, robots=20)


def public():
    if not PUBLIC_WORKFLOWS.is_dir():
        print("\nThe public workflows are not beside the checkout, in ../shared/data/workflows.")
        return
    logging.disable(logging.WARNING)
    site = machines(4, rate_bps=1e9, cpu_hz=[1e9, 1.5e9, 2.2e9, 3.1e9])
    site["workflows"] = [{"id": "none", "tasks": [{"id": "none", "cycles": 0}]}]
    paths = sorted(PUBLIC_WORKFLOWS.iterdir())
    instances = [offloom.workflow.import_files(path, onto=site, replace=True) for path in paths]
    heft, rows = scores("heft", instances)["loss"], []
    for name, method in zip(NAMES, METHODS, strict=True):
        shares = np.percentile(scores(method, instances)["loss"] / heft, [0, 50, 100])
        rows.append([name, *(f"{share:.3f}" for share in shares)])
    title = f"Makespan over HEFT's, {len(paths)} public files on four unequal machines"
    print_table(title, ["Method", "Best", "Median", "Worst"], rows)


def speed():
    rows = []
    for robots, tasks in [(2, 5), (10, 10), (100, 50)]:
        [instance] = generated(1, robots=robots, tasks=tasks)
        seconds = (
            median_seconds(lambda x=instance, m=method: offloom.plan(x, m))
            for method in (*METHODS, "greedy")
        )
        rows.append([f"{robots} x {tasks}", *map(duration, seconds)])
    print_table("A whole plan, on a loaded instance", ["Robots x tasks", *NAMES, "`greedy`"], rows)


def tuning():
    """Five tries for each learner, on a seed and on instances that nothing else reports."""
    from offloom.learn.recipe import Job
    from offloom.workflow.training.environments import BatchTeams
    from offloom.workflow.training.recipes import RECIPES

    greedy = scores("greedy", [offloom.generate("workflow", n) for n in range(TUNING_CASES)])

    def share(method, settings):
        recipe = RECIPES[method]
        job = Job("workflow", method, recipe.configure("quick", settings), TUNING_SEED)
        teams = BatchTeams(offloom.workflow.Batch(), TUNING_CASES)
        recipe.build(job).learn().evaluate(teams, 0)
        loss = np.mean([episode.loss for episode in teams.batch.episodes])
        return f"{loss / greedy['loss'].mean():.3f}"

    def row(name, shared, ppo, ddpg):
        return [name, *(share(m, shared | (ddpg if m == "maddpg" else ppo)) for m in METHODS)]

    fast = {"learning_rate": 3e-3, "anneal": True}
    tries = [
        ("The defaults", {}, {}, {}),
        ("Faster", fast, {}, {}),
        ("Faster, no discount", fast | {"discount": 1.0}, {}, {}),
        ("Faster, other targets", fast, {"gae_lambda": 0.5}, {"target_rate": 0.03}),
        ("Faster, other exploration", fast, {"entropy_weight": 0.05}, {"logit_weight": 1e-5}),
    ]
    print_table("Loss over greedy's in tuning", ["Settings", *NAMES], (row(*one) for one in tries))


if __name__ == "__main__":
    run_sections(speed, quality, options, sizes, crowded, public, tuning)
