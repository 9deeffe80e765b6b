"""Planning on shared links: `python -m benchmarks.workflow_network [SECTION...]`.

Seeds start at 10,000; the planner was tuned on seeds below 1,000.
"""

import copy
import http.client
import json
import time
from pathlib import Path

import numpy as np

import offloom
from benchmarks.harness import duration, median_seconds, peak_memory_mb, print_table, run_sections
from benchmarks.service_process import serving
from benchmarks.workflow_annealing import STEPS, annealed_loss, enumerated
from offloom.workflow.model.ordering import order_by
from tests.workflow.cases import assorted, handwritten
from tests.workflow.networks import crowded, warehouse

FIRST_SEED = 10_000
CASES = Path(__file__).parents[1] / "tests" / "cases" / "network"
BASELINES = ("local", "edge", "cloud", "heft", "greedy", "heft-shared", "greedy-shared")
SAME = 1 + 1e-6


def cpu_timed(call, *arguments, **options):
    start = time.process_time()
    return call(*arguments, **options), time.process_time() - start


def blind_plan_loss(instance):
    """The planner's plan for independent links, with its nodes and order timed on shared ones."""
    document = instance.to_dict() | {"network": "independent"}
    schedule, tasks = offloom.plan(document).schedule, len(instance.arrays.tasks)
    order = order_by(instance.arrays, schedule.start_s[:tasks])
    return offloom.workflow.evaluate(instance, schedule.node[:tasks], order).loss


def quality():
    seeds = range(FIRST_SEED, FIRST_SEED + 20)
    families = {
        "6 or 8 robots with 2 frames each": [warehouse(s, 6 + 2 * (s % 2)) for s in seeds],
        "5 or 6 streams": [warehouse(s, 5 + s % 2, 1, period_s=0.1) for s in seeds],
    }
    for title, documents in families.items():
        instances = [offloom.load(document) for document in documents]
        annealed_loss(instances[0], steps=1), offloom.plan(instances[0])
        found = {}
        for method in (*BASELINES, "planner"):
            timed = [cpu_timed(offloom.plan, instance, method) for instance in instances]
            found[f"`{method}`"] = [(plan.metrics["loss"], seconds) for plan, seconds in timed]
        found["`planner` for independent links"] = [
            cpu_timed(blind_plan_loss, x) for x in instances
        ]
        found[f"plain annealing, {STEPS:,} steps"] = [
            cpu_timed(annealed_loss, x) for x in instances
        ]
        ours, rows = np.array(found["`planner`"])[:, 0], []
        for name, pairs in found.items():
            losses, seconds = np.array(pairs).T
            ratios = losses / ours
            figures = (f"{x:.3f}" for x in (np.exp(np.log(ratios).mean()), ratios.min()))
            times = map(duration, (np.median(seconds), seconds.max()))
            rows.append([name, *figures, int((ratios * SAME < 1).sum()), *times])
        columns = ["method", "loss over the planner's", "least", "wins", "time", "slowest"]
        print_table(f"{title}, {len(instances)} instances", columns, rows)


def small():
    families = {
        "robots on one medium": lambda seed: crowded(seed, 2 + seed % 6),
        "constants that span decades": lambda seed: handwritten(seed, 2 + seed % 6),
        "every feature at random": lambda seed: assorted(seed, 2 + seed % 6, 3 + seed % 2),
    }
    rows = []
    for name, draw in families.items():
        matched, better, seconds, sevens = [], 0, [], 0
        for seed in range(FIRST_SEED, FIRST_SEED + 180):
            instance = offloom.load(draw(seed) | {"network": "shared"})
            best = enumerated(instance, most=2e6)
            if best is None or best[1] == np.inf:
                continue
            plan, took = cpu_timed(offloom.plan, instance)
            late = int(plan.totals.accounts["late"].sum()) * instance.arrays.goal.hard_deadlines
            matched.append((late, plan.metrics["loss"]) <= (best[0], best[1] * SAME))
            better += (late, plan.metrics["loss"] * SAME) < best
            sevens += len(instance.arrays.tasks) == 7
            seconds.append(took)
        share = f"{sum(matched)} ({np.mean(matched):.1%})"
        rows.append([name, len(matched), sevens, share, better, duration(np.median(seconds))])
    columns = ["cases", "enumerated", "of 7 tasks", "planner as good", "better", "time"]
    print_table("Two to seven tasks against enumeration", columns, rows)


def replanning():
    site = json.loads((CASES / "cameras.json").read_text())
    earlier, rows = offloom.plan(site).to_dict(), []
    with serving("--workers", 1) as server:
        server.until_ready()
        connection = http.client.HTTPConnection("127.0.0.1", server.port)

        def post(body):
            connection.request("POST", "/v1/plan", body)
            return json.load(connection.getresponse())["metrics"]

        for rate_mbps in (60, 50, 40, 90):
            document = copy.deepcopy(site)
            for link in document["links"][3:]:
                link["rate_bps"] = rate_mbps * 1e6
            instance = offloom.load(document)
            body = json.dumps({"instance": document, "start": earlier}).encode()
            calls = (
                lambda instance=instance: offloom.plan(instance, start=earlier).metrics,
                lambda body=body: post(body),
                lambda instance=instance: offloom.plan(instance).metrics,
            )
            times = [duration(median_seconds(call, 1)) for call in calls]
            losses = [f"{calls[place]()['loss']:.4f}" for place in (1, 2)]
            rows.append([f"{rate_mbps} Mbit/s", *times[:2], losses[0], times[2], losses[1]])
    columns = ["channel now", "Python", "HTTP", "loss", "from nothing", "its loss"]
    print_table("Six streams, from a plan for 60 Mbit/s", columns, rows)


def large():
    offloom.plan(warehouse(FIRST_SEED))
    rows = []
    for robots in (10, 30, 100, 300):
        instance = offloom.load(warehouse(FIRST_SEED, robots, 10, robots // 10))
        timed = {method: cpu_timed(offloom.plan, instance, method) for method in BASELINES[-2:]}
        plan, seconds = cpu_timed(offloom.plan, instance)
        flows = len(plan.transfers)
        simulated = median_seconds(lambda plan=plan: plan.simulation.play_schedule(plan.schedule))
        baseline = min(found.metrics["loss"] for found, _ in timed.values())
        rows.append(
            [
                f"{robots} on {robots // 10}",
                f"{len(instance.arrays.tasks):,}",
                f"{flows:,}",
                duration(simulated / flows),
                duration(timed["greedy-shared"][1]),
                duration(seconds),
                f"{plan.metrics['loss'] / baseline:.3f}",
                f"{peak_memory_mb():.0f} MB",
            ]
        )
    columns = [
        "robots and access points",
        "tasks",
        "flows",
        "simulation, a flow",
        "`greedy-shared`",
    ]
    print_table("Ten frames of each robot", [*columns, "planner", "its loss", "peak"], rows)


def arrivals():
    methods = ["planner", "rmappo", "mappo", "maddpg", "greedy-shared", "heft-shared", "greedy"]
    methods += ["heft", "edge", "local"]
    rates_hz, cases = [0.1, 0.2, 0.4, 0.6, 0.9], 5
    comparison = offloom.compare(
        "workflow",
        methods,
        cases=cases,
        seed=FIRST_SEED,
        sweep={"arrival_rate_hz": rates_hz},
        network="shared",
        runtime_spread=0.2,
        keep="runs/arrivals",
    )
    if len(errors := comparison.rows["error"].dropna()):
        raise RuntimeError(errors.iloc[0])
    means = comparison.rows.groupby(["method", "arrival_rate_hz"]).mean(numeric_only=True)
    rows = [
        [f"`{name}`", *(f"{x.loss:.3g} ({x.miss_rate:.0%})" for x in means.loc[name].itertuples())]
        for name in methods
    ]
    title = f"Loss and late share against arrivals a second, {cases} runs of 60 s each"
    print_table(title, ["method", *map(str, rates_hz)], rows)


if __name__ == "__main__":
    run_sections(large, quality, small, replanning, arrivals)
