"""RMAPPO, MAPPO and MADDPG: `python -m benchmarks.workflow_learners [SECTION...]`.

Runs are kept under `runs/`. A stopped command resumes. `speed` trains nothing.
"""

import itertools
import time
from functools import cache, partial

import numpy as np

import offloom
from benchmarks.harness import duration, print_table, run_sections
from benchmarks.trained import SEEDS, trained, untrained
from benchmarks.workflow import PUBLIC_WORKFLOWS, generated
from offloom.study.analysis.statistics import Estimate
from offloom.workflow.methods.learned.policies import POLICIES
from offloom.workflow.scenarios.mixed import cluster
from tests.workflow.cases import machines

METHODS = tuple(POLICIES.learned)
NAMES = [f"`{method}`" for method in METHODS]
METRICS = ("loss", "miss_rate", "mean_latency_s", "mean_energy_j", "cost_std")
CASES = {10: 300, 20: 200, 50: 100}
"""By the number of robots."""
TUNING_SEED, TUNING_EPISODES = 100, 6_400
GRID = list(itertools.product((2e-3, 1e-2), (0.9, 0.99)))


def scores(method, instances):
    """Each metric, over the instances."""
    metrics = [offloom.plan(instance, method).metrics for instance in instances]
    return {name: np.array([one[name] for one in metrics]) for name in METRICS}


def mean_loss(methods, instances):
    return np.mean([scores(method, instances)["loss"] for method in methods], axis=0)


def runs(method):
    return [trained("workflow", method, seed) for seed in SEEDS]


def beside_greedy(title, groups, instances):
    """A row for each name in `groups`, as the mean of its methods."""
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
    print_table(f"{title}, {len(instances)} instances", ["Method", *columns], rows)


@cache
def learners():
    """Each learner's runs, and the networks that they start from."""
    groups = {}
    for name, method in zip(NAMES, METHODS, strict=True):
        groups[name] = runs(method)
        groups[f"{name}, untrained"] = [untrained("workflow", method, SEEDS[0])]
    return groups


def quality():
    groups = {f"`{method}`": [method] for method in ("heft", "greedy")} | learners()
    for robots, cases in CASES.items():
        beside_greedy(f"{robots} robots", groups, generated(cases, robots=robots))


def sizes():
    groups, rows = learners(), []
    for robots, tasks, cases in [(2, 10, 100), (5, 5, 100), (10, 30, 30), (100, 10, 10)]:
        instances = generated(cases, robots=robots, tasks=tasks)
        greedy = scores("greedy", instances)["loss"].mean()
        shares = (mean_loss(methods, instances).mean() / greedy for methods in groups.values())
        rows.append([f"{robots} x {tasks}", cases, *(f"{share:.3f}" for share in shares)])
    print_table("Loss over greedy's at other sizes", ["Robots x tasks", "Instances", *groups], rows)


def beside_heft(title, instances, groups):
    """Each figure is the mean over training seeds of that seed's own."""
    heft, rows = scores("heft", instances)["loss"], []
    for name, methods in groups.items():
        shares = np.array([scores(method, instances)["loss"] / heft for method in methods])
        figures = *np.percentile(shares, [0, 50, 100], axis=1), shares.mean(axis=1)
        worst = ", ".join(f"{share:.3f}" for share in figures[2]) if len(methods) > 1 else ""
        rows.append([name, *(f"{figure.mean():.4f}" for figure in figures), worst])
    print_table(title, ["Method", "Best", "Median", "Worst", "Mean", "Worst, by seed"], rows)


def public():
    if not PUBLIC_WORKFLOWS.is_dir():
        print("\nThe public workflows are not beside the checkout, in ../shared/data/workflows.")
        return
    site = machines(4, rate_bps=1e9, cpu_hz=[1e9, 1.5e9, 2.2e9, 3.1e9])
    paths = sorted(PUBLIC_WORKFLOWS.iterdir())
    shipped = {name: [method] for name, method in zip(NAMES, METHODS, strict=True)}
    for name, where, groups in (
        ("unequal machines", {"onto": site, "network": "independent"}, learners()),
        ("equal machines", {"nodes": 4, "network": "independent"}, learners()),
        ("equal machines with shared links, as shipped", {"nodes": 4}, shipped),
    ):
        instances = [offloom.workflow.import_files(path, **where) for path in paths]
        title = f"Makespan over HEFT's, {len(paths)} public files on four {name}"
        beside_heft(title, instances, groups)


def cpu_seconds(call, least=5):
    """The median CPU time of warm calls, which other work disturbs less than the clock's."""
    call()
    times = []
    while len(times) < least or sum(times) < 0.3:
        start = time.thread_time()
        call()
        times.append(time.thread_time() - start)
    return np.median(times)


def speed():
    rows = []
    for robots, tasks in [(2, 5), (10, 10), (100, 50)]:
        [instance] = generated(1, robots=robots, tasks=tasks)
        seconds = (cpu_seconds(partial(offloom.plan, instance, x)) for x in (*METHODS, "greedy"))
        rows.append([f"{robots} x {tasks}", *map(duration, seconds)])
    print_table("A whole plan, in CPU time", ["Robots x tasks", *NAMES, "`greedy`"], rows)


def tuning():
    """One grid for all learners, on a seed and on instances that nothing else reports."""
    rng = np.random.default_rng(TUNING_SEED)
    sets = [
        [offloom.generate("workflow", TUNING_SEED + n, robots=robots) for n in range(cases // 3)]
        for robots, cases in CASES.items()
    ]
    sets.append(
        [offloom.load({"problem": "workflow"} | cluster(rng, 40, True)) for _ in range(100)]
    )
    greedy = [scores("greedy", instances)["loss"] for instances in sets]

    def share(method, rate, trace):
        settings = {"episodes": TUNING_EPISODES, "actor_learning_rate": rate}
        settings["return_lambda" if method == "maddpg" else "gae_lambda"] = trace
        run = trained("workflow", method, TUNING_SEED, f"{rate:g}-{trace:g}", **settings)
        pairs = zip(sets, greedy, strict=True)
        return f"{np.mean([scores(run, x)['loss'].mean() / base.mean() for x, base in pairs]):.4f}"

    rows = ([*point, *(share(method, *point) for method in METHODS)] for point in GRID)
    print_table("Loss over greedy's in tuning", ["Actor's rate", "Lambda", *NAMES], rows)


if __name__ == "__main__":
    run_sections(speed, quality, sizes, public, tuning)
