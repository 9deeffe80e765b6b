"""The workflow problem's quality and speed: `python -m benchmarks.workflow [SECTION...]`.

Seeds start at 10,000; the planner was tuned on seeds below 1,000. `real` reads the public
workflows in ../shared/data/workflows and needs the `bench` extra.
"""

from pathlib import Path

import numpy as np

import offloom
from benchmarks.harness import (
    duration,
    median_seconds,
    peak_memory_mb,
    print_table,
    run_sections,
    timed,
)
from offloom.core.errors import import_extra
from tests.workflow.cases import CLASSIC, assorted, layered, machines

FIRST_SEED = 10_000
PUBLIC_WORKFLOWS = Path(__file__).parents[2] / "shared" / "data" / "workflows"
SAME = 1 + 1e-6


def generated(count, **scenario):
    return [offloom.generate("workflow", FIRST_SEED + case, **scenario) for case in range(count)]


def mean(metrics, name):
    return np.mean([one[name] for one in metrics])


def beside_greedy(title, instances, methods):
    offloom.plan(CLASSIC)  # Loads the kernels.
    greedy = np.array([offloom.plan(x, "greedy").metrics["loss"] for x in instances])
    resamples = np.random.default_rng(0).integers(len(greedy), size=(2000, len(greedy)))
    rows = []
    for method in methods:
        runs = [timed(lambda x=x, m=method: offloom.plan(x, m).metrics) for x in instances]
        metrics, seconds = zip(*runs, strict=True)
        loss = np.array([one["loss"] for one in metrics])
        low, high = np.percentile(loss[resamples].sum(1) / greedy[resamples].sum(1), [2.5, 97.5])
        interval = f" ({low:.3f} to {high:.3f})" if len(loss) > 9 and high > low else ""
        rows.append(
            [
                f"`{method}`",
                f"{loss.mean():.2f}",
                f"{loss.mean() / greedy.mean():.3f}{interval}",
                f"{mean(metrics, 'miss_rate'):.1%}",
                f"{mean(metrics, 'mean_latency_s'):.2f} s",
                f"{mean(metrics, 'mean_energy_j'):.1f} J",
                duration(np.median(seconds)),
                duration(max(seconds)),
            ]
        )
    columns = ["method", "loss", "of greedy's", "late", "latency", "energy", "time", "slowest"]
    print_table(f"{title}, {len(instances)} instances", columns, rows)
    print(f"\nThe planner's mean lower bound is {mean(metrics, 'lower_bound'):.2f}.")


def large():
    """First, so that the peak of memory is its own."""
    beside_greedy(
        "100 robots with 50 tasks each",
        generated(3, robots=100, tasks=50),
        ["heft", "greedy", "planner"],
    )
    print(f"The process peaked at {peak_memory_mb():.0f} MB.")


def factory():
    methods = ["random", "cloud", "local", "edge", "heft", "greedy", "planner"]
    beside_greedy("10 robots with 10 tasks each", generated(100), methods)


def optimality():
    def standing(plan):
        return len(plan.missed_deadlines()), plan.metrics["loss"]

    shapes = [(1, 6), (2, 3), (1, 7), (1, 8), (2, 4), (1, 9), (3, 3)]
    families = {
        "generated, 6 to 9 tasks on 6 to 8 nodes": [
            offloom.generate("workflow", FIRST_SEED + case, robots=robots, tasks=tasks)
            for case, (robots, tasks) in enumerate(shapes * 8)
        ],
        "every feature at random, 6 to 9 tasks on 3 to 5 nodes": [
            offloom.load(assorted(FIRST_SEED + case, 6 + case % 4, 3 + case % 3))
            for case in range(300)
        ],
    }
    rows = []
    for name, instances in families.items():
        outcomes = []
        for instance in instances:
            try:
                best, exact_s = timed(lambda x=instance: offloom.plan(x, "exact", seed=1))
            except offloom.NoPlanError:
                continue
            plan, planner_s = timed(lambda x=instance: offloom.plan(x))
            late, loss = standing(best)
            optimal = best.metrics["optimal"] and standing(plan) <= (late, loss * SAME)
            outcomes.append((best.metrics["optimal"], optimal, planner_s, exact_s))
        proven, optimal, planner_s, exact_s = np.array(outcomes).T
        times = [duration(x) for x in (np.median(planner_s), np.median(exact_s), exact_s.max())]
        share = f"{optimal.sum():.0f} ({optimal.mean():.1%})"
        rows.append([name, len(outcomes), int(proven.sum()), share, *times])
    columns = ["cases", "count", "proven", "planner optimal", "planner", "exact", "slowest exact"]
    print_table("Small cases against `exact`", columns, rows)
    found = (
        f"{offloom.plan(CLASSIC, m).metrics['loss']:g} by `{m}`"
        for m in ("heft", "planner", "exact")
    )
    print(f"\nThe classic ten-task example takes {', '.join(found)}.")


def real():
    if not PUBLIC_WORKFLOWS.is_dir():
        print("\nThe public workflows are not beside the checkout, in ../shared/data/workflows.")
        return
    peer = import_extra("benchmarks.workflow_cpsat", "bench")
    offloom.plan(CLASSIC)
    site = machines(4, rate_bps=1e9, cpu_hz=[1e9, 1.5e9, 2.2e9, 3.1e9])
    site["workflows"] = [{"id": "none", "tasks": [{"id": "none", "cycles": 0}]}]
    rows, ratios = [], []
    for path in sorted(PUBLIC_WORKFLOWS.iterdir()):
        if path.name in ("srasearch-22.v1.0.json", "srasearch-22.v1.4.json"):
            continue  # The same run as version 1.5.
        instance = offloom.workflow.import_files(
            path, onto=site, replace=True, network="independent"
        )
        plan, seconds = timed(lambda x=instance: offloom.plan(x))
        allowed_s = max(10 * seconds, 2)
        theirs, proven = peer.solve(instance, allowed_s)
        ours, bound = plan.metrics["loss"], plan.metrics["lower_bound"]
        ratios.append(ours / theirs)
        heft = offloom.plan(instance, "heft").metrics["loss"]
        spans = [
            f"{heft:.6g}",
            f"{theirs:.6g}" + " (proven)" * proven,
            f"{ours:.6g}",
            f"{bound:.6g}",
        ]
        times = duration(seconds), duration(allowed_s)
        rows.append([path.name, len(instance.arrays.tasks), *spans, f"{ratios[-1]:.4f}", *times])
    columns = ["workflow", "tasks", "HEFT", "CP-SAT", "planner", "bound", "planner / CP-SAT"]
    title = "Makespans in seconds of public workflows on four unequal machines"
    print_table(title, [*columns, "planner's time", "CP-SAT's limit"], rows)
    matched, beaten = sum(x <= SAME for x in ratios), sum(x < 1 / SAME for x in ratios)
    print(f"\nThe planner is at least as good on {matched} of {len(rows)}, and better on {beaten}.")


def speed():
    offloom.plan(CLASSIC)
    rows = []
    for tasks, nodes in ((100, 10), (1000, 50)):
        document = layered(FIRST_SEED, tasks, nodes)
        instance = offloom.load(document)
        heft, (plan, planner_s) = (
            offloom.plan(instance, "heft"),
            timed(lambda x=instance: offloom.plan(x)),
        )
        calls = [
            lambda d=document: offloom.load(d),
            lambda x=instance: offloom.plan(x, "heft"),
            lambda x=instance, p=heft: offloom.workflow.evaluate(x, p.schedule.node),
            lambda x=instance, p=heft: offloom.check(x, p),
        ]
        times = [duration(median_seconds(call)) for call in calls]
        gain = f"{1 - plan.metrics['loss'] / heft.metrics['loss']:.1%}"
        rows.append([f"{tasks:,} tasks on {nodes} nodes", *times, duration(planner_s), gain])
    columns = ["layered graph", "load", "`heft`", "`evaluate`", "check", "`planner`", "under HEFT"]
    print_table("Calls from Python", columns, rows)


def environment():
    def play(batch, envs):
        view = batch.reset(range(FIRST_SEED, FIRST_SEED + envs))
        while view.active.any():
            view, _ = batch.step(np.where(view.mask, view.observation[..., 9], 9).argmin(axis=2))

    def play_single(env):
        seen, _ = env.reset(seed=FIRST_SEED)
        while env.agents:
            seen, *_ = env.step({agent: seen[agent]["action_mask"].argmax() for agent in seen})

    rows = []
    for source, given in (("generated at each reset", None), ("one's own", generated(1)[0])):
        batch, env = offloom.workflow.Batch(given), offloom.workflow.parallel_env(given)
        rates = [100 / median_seconds(lambda e=env: play_single(e))]
        rates += [
            100 * n / median_seconds(lambda b=batch, n=n: play(b, n), 1) for n in (8, 64, 256)
        ]
        rows.append([source, *(f"{round(rate, -3):,.0f}" for rate in rates)])
    columns = ["instances", "PettingZoo", "batch of 8", "batch of 64", "batch of 256"]
    print_table(
        "Placements a second at 10 x 10, resets and a simple policy included", columns, rows
    )


def engineer():
    instance = offloom.catalog.find("workflow").example()
    rows = []
    for method in ("local", "heft", "greedy", "greedy-shared", "heft-shared", "planner"):
        metrics = offloom.plan(instance, method).metrics
        latencies = [
            duration(metrics[f"{name}_latency_s"]) if metrics["sustainable"] else "grows"
            for name in ("median", "worst")
        ]
        shares = metrics["resource_utilisation"]["wifi"], metrics["miss_rate"]
        loss = f"{metrics['loss']:.3g}" if metrics["sustainable"] else ""
        energy = f"{metrics['node_energy_j']['lifter']:.2f} J"
        rows.append([f"`{method}`", *(f"{x:.0%}" for x in shares), *latencies, energy, loss])
    columns = ["method", "Wi-Fi load", "late streams", "median latency", "worst"]
    print_table("Four cameras on one access point", [*columns, "low robot, a frame", "loss"], rows)


if __name__ == "__main__":
    run_sections(large, factory, optimality, real, speed, environment, engineer)
