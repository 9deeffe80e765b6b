"""`python -m benchmarks.execution [SECTION]...`, as root.

Section `network` reads runs/resnet18.onnx, which docs/tutorial-resnet.md makes. Workloads are drawn
from seed 10,000 up, and offloom was tried on seeds below 1,000.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import offloom
from benchmarks.execution import testbed, workloads
from benchmarks.execution.baselines import dask_latencies_s, install_for_dask, single_cuts
from benchmarks.harness import duration, print_table, run_cli, run_sections, timed
from offloom.core.policy import onnxruntime
from offloom.workflow import profile, run

FIRST_SEED = int(os.environ.get("FIRST_SEED", 10_000))
MODEL = Path("runs/resnet18.onnx")
RATES_MBPS, REPEATS = (100, 50, 20), 3
STREAM_S = 600
SIMPLE = "local", "edge", "cloud"


def _plans(instance):
    blind = offloom.load(instance.to_dict() | {"network": "independent"})
    plans = {"planner": offloom.plan(instance), "independent": offloom.plan(blind)}
    return (
        plans
        | {x: offloom.plan(instance, x) for x in SIMPLE}
        | {"single cut": single_cuts(instance)}
    )


def _require_followed(plan, result):
    """Each task ran on its node and in its turn, and each output crossed once to each node."""
    planned = plan.decisions()["schedule"]
    for node in plan.instance.node_ids():
        orders = (
            [(x["workflow"], x["task"]) for x in y if x["node"] == node]
            for y in (planned, result.tasks)
        )
        assert next(orders) == next(orders)
    ends = ("workflow", "task", "data", "from", "to")
    sent = (sorted([x[key] for key in ends] for x in y.transfers) for y in (plan, result))
    assert next(sent) == next(sent)


def _compare(cluster, instance, code, inputs, expected=None):
    """By method: the predicted mean latency, and the median of the measured ones."""
    found = {}
    for name, plan in _plans(instance).items():
        own = plan.instance if name == "independent" else instance
        results = [run(own, plan, code, inputs, cluster.client) for _ in range(REPEATS)]
        for result in results:
            _require_followed(plan, result)
            for flow, outputs in result.outputs.items() if expected else ():
                np.testing.assert_allclose(*outputs.values(), expected[flow], rtol=0, atol=1e-5)
        measured_s = statistics.median(x.metrics["mean_latency_s"] for x in results)
        found[name] = plan.metrics["mean_latency_s"], measured_s
    times_s = dask_latencies_s(cluster.client, instance, REPEATS)
    print(".", end="", file=sys.stderr, flush=True)
    return found | {"Dask": (np.nan, statistics.median(times_s))}


def _print(title, cases):
    """`cases` are `_compare`'s answers, by the channel's rate and the number of robots."""
    methods = [*next(iter(cases.values()))]
    predicted_s, measured_s = np.array([[*x.values()] for x in cases.values()]).T
    rows = [
        (rate, robots, *(f"{1e3 * x:.0f}" for x in (*predicted_s[:2, k], *measured_s[:, k])))
        for k, (rate, robots) in enumerate(cases)
    ]
    columns = "Mbit/s", "Robots", "Promised by the planner", "Promised by `independent`", *methods
    print_table(f"{title}: mean latency in ms", columns, rows)
    errors = abs(predicted_s / measured_s - 1)
    groups = {
        "the planner's plans": [0],
        "all plans on shared links": [0, 2, 3, 4, 5],
        "`independent`": [1],
    }
    rows = [(x, f"{np.median(errors[y]):.1%}", f"{errors[y].max():.1%}") for x, y in groups.items()]
    print_table(f"{title}: error of the prediction", ("Of", "Median", "Worst"), rows)
    three = np.array([robots == 3 for _, robots in cases])
    ratios = {
        "`independent`, at three robots": (measured_s[0] / measured_s[1])[three],
        "the best of local, edge and cloud": measured_s[0] / measured_s[2:5].min(axis=0),
        "the single cut": measured_s[0] / measured_s[5],
        "Dask": measured_s[0] / measured_s[6],
    }
    rows = [(x, *(f"{f(y):.2f}" for f in (np.mean, np.min, np.max))) for x, y in ratios.items()]
    print_table(f"{title}: the planner's latency", ("Over that of", "Mean", "Least", "Most"), rows)


def sleeping():
    cases, rates = {}, []
    with testbed.cluster() as cluster:
        for rate in RATES_MBPS:
            testbed.shape(rate)
            for robots in (1, 2, 3):
                draft, code, inputs = workloads.sleeping(FIRST_SEED + len(cases), robots)
                instance, taken_s = timed(
                    lambda x=draft, y=code: profile(x, y, None, cluster.client)
                )
                install_for_dask(cluster.client, instance, code, inputs)
                cases[rate, robots] = _compare(cluster, instance, code, inputs)
            air = [x for x in instance.links if "cloud" not in (x.source, x.target)]
            media = {x.medium for x in air}
            right = len(media) == 1 and None not in media
            right &= all(x.medium is None for x in instance.links if x not in air)
            low, high = (f(x.rate_bps for x in air) / 1e6 for f in (min, max))
            rates.append(
                (rate, f"{low:.1f} to {high:.1f}", "yes" if right else "no", duration(taken_s))
            )
    _print("Tasks that sleep", cases)
    print_table("Profiling three robots", ("Mbit/s", "Measured", "Medium found", "Time"), rates)


def network():
    cases, whole = {}, onnxruntime.InferenceSession(MODEL, providers=["CPUExecutionProvider"])
    with testbed.cluster() as cluster:
        draft, code, inputs = workloads.network(MODEL, 3)
        expected = {flow: whole.run(None, given)[0] for flow, given in inputs.items()}
        del whole
        testbed.shape(1000, 1000)  # The weights cross once, and are then kept on the workers.
        profile(draft, code, inputs, cluster.client, repeats=1)
        install_for_dask(cluster.client, draft, code, inputs)
        for rate in RATES_MBPS:
            testbed.shape(rate)
            document = profile(draft, code, inputs, cluster.client).to_dict()
            for robots in (1, 2, 3):
                instance = offloom.load(document | {"workflows": document["workflows"][:robots]})
                own = {flow.id: inputs[flow.id] for flow in instance.workflows}
                cases[rate, robots] = _compare(cluster, instance, code, own, expected)
    _print("ResNet-18", cases)


def picture():
    """The tutorial's run, for docs/run.png."""
    with testbed.cluster() as cluster:
        draft, code, inputs = workloads.network(MODEL, 3, period_s=0.5)
        testbed.shape(1000, 1000)
        profile(draft, code, inputs, cluster.client, repeats=1)
        testbed.shape(50)
        instance = profile(draft, code, inputs, cluster.client)
        result = run(instance, offloom.plan(instance), code, inputs, cluster.client, frames=20)
    result.plot("docs/run.png")


def hops():
    rows = []
    with testbed.cluster() as cluster:
        testbed.shape(1000, 1000)
        for size in (8, 100_000):
            for title, nodes in (("one node", ["edge"]), ("two nodes", ["edge", "cloud"])):
                tasks = [
                    {"id": str(k), "cycles": 1e4, "pin": [nodes[k % len(nodes)]]}
                    for k in range(300)
                ]
                arcs = [{"from": str(k), "to": str(k + 1)} for k in range(len(tasks) - 1)]
                flows = [{"id": "relay", "owner": "edge", "tasks": tasks, "dependencies": arcs}]
                instance = workloads.site(1) | {"workflows": flows}
                code = dict.fromkeys((x["id"] for x in tasks), lambda given: given)
                plan = offloom.plan(instance, "heft")
                ran = run(instance, plan, code, {"relay": bytes(size)}, cluster.client).tasks
                apart_s = np.diff([x["start_s"] for x in ran])
                rows.append((title, f"{size:,}", *map(duration, np.quantile(apart_s, [0.5, 0.99]))))
    print_table("From one empty task's start to the next's", ("On", "Bytes", "Median", "99%"), rows)


def _cameras(cluster):
    code = {
        "capture": workloads.Sleeping([0.003] * 3, 100e3),
        "detect": workloads.Sleeping([0.08, 0.012, 0.008], 2e3),
        "steer": workloads.Sleeping([0.001] * 3, 8),
    }
    testbed.shape(50)
    instance = profile(workloads.chain(3, code, period_s=0.1), code, None, cluster.client)
    return instance, offloom.plan(instance), code, None, cluster.client


def change():
    rows = []
    with testbed.cluster() as cluster:
        arguments = _cameras(cluster)
        events = {
            "The edge server is killed": (
                lambda: cluster.processes["edge"].kill(),
                lambda: cluster.start_workers("edge"),
            ),
            "The channel drops to a fifth": (lambda: testbed.shape(10), lambda: testbed.shape(50)),
        }
        for title, (happen, mend) in events.items():
            found = []
            for trial in range(5):
                happened = []
                timer = threading.Timer(
                    2.5 + trial / 37, lambda x=happen, y=happened: (y.append(time.monotonic()), x())
                )
                timer.start()
                result = run(*arguments, frames=60)
                mend()
                found.append(_recovery(result, happened[0]))
            moved_s, flowing_s, dropped = np.transpose(found)
            spans = (f"{duration(np.median(x))}; {duration(x.max())}" for x in (moved_s, flowing_s))
            rows.append((title, *spans, f"{dropped.min():.0f} to {dropped.max():.0f}"))
    columns = (
        "Event",
        "First new plan: median; worst",
        "Every stream flows",
        "Frames dropped of 180",
    )
    print_table("Three streams of 10 Hz, five trials", columns, rows)


def _recovery(result, at_s):
    """A stream flows once it ends a frame of a new plan, after which it drops none."""
    last = max((x for x in result.tasks if x["workflow"] == "r0"), key=lambda x: x["finish_s"])
    at_s -= result.outputs["r0"]["steer"][0] - last["finish_s"]
    moved_s, flowing_s = min(x.time_s for x in result.changes if x.time_s > at_s), []
    for robot in testbed.ROBOTS:
        frames = [x for x in result.frames if x["workflow"] == robot]
        unbroken = [
            x
            for k, x in enumerate(frames)
            if frames[-1]["frame"] - x["frame"] == len(frames) - 1 - k
        ]
        first = next(x for x in unbroken if x["release_s"] >= moved_s)
        flowing_s.append(first["release_s"] + first["latency_s"])
    return moved_s - at_s, max(flowing_s) - at_s, result.metrics["dropped_frames"]


def endurance():
    with testbed.cluster() as cluster:
        arguments, samples, done = _cameras(cluster), [], threading.Event()
        processes = [psutil.Process(), *(psutil.Process(x.pid) for x in cluster.processes.values())]

        def sample():
            while not done.wait((STREAM_S - 1) / 10):
                samples.append([x.memory_info().rss / 1e6 for x in processes])

        threading.Thread(target=sample, daemon=True).start()
        result = run(*arguments, frames=10 * STREAM_S)
        done.set()
    rows = [(k + 1, *(f"{x:.1f}" for x in samples[k])) for k in (0, 1, 4, 9)]
    print_table("Resident MB", ("Minute", "client", "scheduler", *testbed.HOSTS[1:]), rows)
    rows = [
        (
            title,
            *(duration(x[f"{kind}_latency_s"]) for kind in ("median", "worst")),
            x.get("dropped_frames", 0),
        )
        for title, x in (("Predicted", arguments[1].metrics), ("Measured", result.metrics))
    ]
    print_table("The frames", ("", "Median", "Worst", "Dropped"), rows)
    print(*result.changes, sep="\n")


def commands():
    """What a user waits for on one machine, the start of local workers included."""
    folder, code = Path("examples/workflow/run"), "examples.workflow.run.camera:TASKS"
    draft, site = folder / "camera.json", folder / "site.json"
    with tempfile.TemporaryDirectory() as scratch:
        measured, plan, net, cut = (Path(scratch, f"{x}.json") for x in ("a", "b", "c", "d"))
        profile(draft, code).save(measured)
        offloom.plan(measured).save(plan)
        offloom.workflow.import_files(MODEL, onto=site).save(net)
        offloom.plan(net).save(cut)
        out = "--out", Path(scratch, "out.json")
        jobs = {
            "Profile the README's example": (
                lambda: profile(draft, code),
                ("profile", draft, "--code", code, *out),
            ),
            "Run one frame of it": (
                lambda: run(measured, plan, code, frames=1),
                ("run", measured, plan, "--code", code, "--frames", 1),
            ),
            "Import ResNet-18": (
                lambda: offloom.workflow.import_files(MODEL, onto=site),
                ("import", "workflow", MODEL, "--onto", site, *out),
            ),
            "Profile it on five nodes": (
                lambda: profile(net, MODEL),
                ("profile", net, "--code", MODEL, *out),
            ),
            "Run it for three robots": (
                lambda: run(net, cut, MODEL),
                ("run", net, cut, "--code", MODEL),
            ),
        }
        rows = [
            (title, duration(timed(call)[1]), duration(timed(partial(run_cli, *arguments))[1]))
            for title, (call, arguments) in jobs.items()
        ]
    print_table("With local workers", ("Job", "Python", "Command"), rows)


if __name__ == "__main__":
    if "TESTBED_HOST" in os.environ:
        run_sections(sleeping, network, picture, hops, change, commands, endurance)
    else:
        with testbed.network():
            again = testbed.on("client", sys.executable, "-m", __package__, *sys.argv[1:])
            status = subprocess.run(again, env=os.environ | {"TESTBED_HOST": "client"}).returncode
        sys.exit(status)
