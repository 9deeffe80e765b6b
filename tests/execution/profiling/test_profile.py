import threading
import time

import numpy as np
import pytest

import offloom
from offloom import InputError
from offloom.workflow import RunError, profile, run
from tests.execution.sites import NODES, chain, here, site


def test_a_draft_without_times_or_links_becomes_an_instance_that_runs(cluster):
    tasks = [
        {"id": "scale", "pin": ["rover"]},
        {"id": "add"},
        {"id": "say", "runtime_s": {"edge": 99}},
    ]
    arcs = [{"from": "scale", "to": "add", "data_bits": 1}, {"from": "add", "to": "say"}]
    draft = site({"id": "job", "owner": "rover", "tasks": tasks, "dependencies": arcs}, links=[])
    draft["nodes"].append({"id": "ap"})
    draft["workflows"][0]["tasks"][1]["pin"] = [*NODES]
    draft["workflows"][0]["tasks"][2]["pin"] = ["edge"]
    code = {
        "scale": lambda x: np.multiply(x, 2, out=x),
        "add": lambda x: (time.sleep(0.02 * (here() == "cloud")), x.sum())[1],
        "say": str,
    }
    measured = profile(draft, code, {"job": np.ones(10_000)}, cluster, repeats=2)

    scale, add, say = measured.workflows[0].tasks
    assert [[*x.runtime_s] for x in (scale, add, say)] == [["rover"], [*NODES], ["edge"]]
    assert add.runtime_s["cloud"] >= 0.02
    assert say.runtime_s["edge"] != 99
    assert (scale.input_bits, scale.output_bits) == pytest.approx((640_000, 640_000), rel=0.01)
    assert measured.workflows[0].dependencies[0].data_bits is None
    assert np.isinf(measured.arrays.run_s[:, 3]).all()
    pairs = {("rover", "edge"), ("edge", "rover"), ("edge", "cloud"), ("cloud", "edge")}
    assert {(x.source, x.target) for x in measured.links} == pairs
    plan = offloom.plan(measured.to_dict())
    result = run(measured, plan, code, {"job": np.ones(10_000)}, cluster)
    assert result.outputs == {"job": {"say": "20000.0"}}


def test_an_unsteady_run_time_is_recorded_and_said(cluster, caplog):
    pauses = iter([0, 0, 0, 0, 0, 0.3])
    measured = profile(
        site(chain(a="rover")), {"a": lambda: time.sleep(next(pauses))}, None, cluster
    )
    assert measured.workflows[0].tasks[0].runtime_spread > 0.5
    assert "vary a lot, that of task 'a' of 'job' on 'rover'" in caplog.text


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda: {}["key"], "raised KeyError:\nTraceback"), (threading.Lock, "returned a lock that")],
)
def test_a_fault_names_the_task_and_the_node(cluster, function, message):
    with pytest.raises(RunError, match=f"task 'a' of 'job' on 'edge' {message}"):
        profile(site(chain(a="edge")), {"a": function}, None, cluster)


@pytest.mark.parametrize(
    ("instance", "message"),
    [
        ("examples/dispatch/round.json", "round.json: is not a workflow instance"),
        (site({"id": "job", "tasks": [7]}), r"workflows\[0\].tasks\[0\]"),
        (site({"id": "job", "tasks": [{"id": "a", "pin": ["egde"]}]}), "did you mean 'edge'"),
        (
            site(chain(a="gpu", owner=None), nodes=[{"id": "gpu"}], links=[]),
            "no worker named 'gpu'",
        ),
    ],
)
def test_bad_input_is_named(cluster, instance, message):
    with pytest.raises(InputError, match=message):
        profile(instance, {"a": int}, None, cluster)
