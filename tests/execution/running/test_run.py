"""Plans on real workers. Nothing here asserts how long anything took."""

import collections
import functools
import json
import threading
import time

import numpy as np
import pytest

import offloom
from offloom import InputError
from offloom.workflow import RunError, run
from tests.execution import networks
from tests.execution.sites import NODES, chain, here, in_one_process, random_workflow, site


def planned(*workflows, method="heft", **more):
    instance = offloom.load(site(*workflows, **more))
    return instance, offloom.plan(instance, method)


def history(name, *given):
    return name, here(), given


def without_nodes(output):
    return output if isinstance(output, str) else (output[0], [*map(without_nodes, output[2])])


@pytest.mark.parametrize("seed", range(6))
def test_a_plan_is_followed_and_gives_the_outputs_of_one_process(cluster, seed):
    rng = np.random.default_rng(seed)
    flows = [
        random_workflow(f"w{k}", rng, owner) for k, owner in enumerate(["rover", "edge", None])
    ]
    instance, plan = planned(*flows, method=("random", "planner")[seed % 2])
    code = {f"t{k}": functools.partial(history, f"t{k}") for k in range(8)}
    result = run(instance, plan, code, {x["id"]: x["id"] for x in flows}, cluster)

    plain = {name: lambda *given, name=name: (name, None, given) for name in code}
    nodes = {(x["workflow"], x["task"]): x["node"] for x in plan.placement}
    for flow in flows:
        expected = in_one_process(flow, plain, [flow["id"]])
        assert result.outputs[flow["id"]].keys() == expected.keys()
        for task, output in result.outputs[flow["id"]].items():
            assert without_nodes(output) == without_nodes(expected[task])
            unseen = [output]
            while unseen:
                name, node, given = unseen.pop()
                assert node == nodes[flow["id"], name]
                unseen += [x for x in given if not isinstance(x, str)]
    for node in NODES:
        ran, meant = (
            [(x["workflow"], x["task"]) for x in rows if x["node"] == node]
            for rows in (result.tasks, plan.decisions()["schedule"])
        )
        assert ran == meant
    crossed, meant = (
        sorted(
            [x[key] for key in ("workflow", "task", "data", "from", "to")] for x in y if x["bits"]
        )
        for y in (result.transfers, plan.transfers)
    )
    assert crossed == meant
    assert result.metrics.keys() == plan.metrics.keys() - {"lower_bound", "optimal"}


def test_a_node_keeps_the_planned_order_though_a_later_task_is_ready_first(cluster):
    instance = site(chain("a", far="cloud", second="rover"), chain("b", third="rover"))
    order = [("a", "far", "cloud"), ("a", "second", "rover"), ("b", "third", "rover")]
    plan = {"schedule": [dict(zip(("workflow", "task", "node"), x, strict=True)) for x in order]}
    code = {
        "far": lambda: time.sleep(0.1),
        "second": lambda _: time.monotonic(),
        "third": time.monotonic,
    }
    outputs = run(instance, plan, code, cluster=cluster).outputs
    assert outputs["a"]["second"] < outputs["b"]["third"]


def test_releases_holds_and_busy_nodes_are_waited_for(cluster):
    flows = (
        chain("held", a="rover"),
        chain("later", b="edge", release_s=1e9 + 0.2),
        chain("busy", c="cloud"),
    )
    instance = site(*(x | {"release_s": x.get("release_s", 1e9)} for x in flows))
    instance["nodes"][2]["available_s"] = 1e9 + 0.3
    starts = {("held", "a", "rover"): 0.1, ("later", "b", "edge"): 0.2, ("busy", "c", "cloud"): 0.3}
    schedule = [
        {"workflow": w, "task": t, "node": n, "start_s": 1e9 + s} for (w, t, n), s in starts.items()
    ]
    result = run(
        instance, {"schedule": schedule}, dict.fromkeys("abc", lambda: None), cluster=cluster
    )
    for row in result.tasks:
        assert row["start_s"] - 1e9 >= starts[row["workflow"], row["task"], row["node"]] - 1e-6


def test_a_node_runs_as_many_tasks_at_once_as_it_has_cores(cluster):
    def meet():
        barrier = vars(threading).setdefault("meeting", threading.Barrier(2))
        return barrier.wait(20)

    instance, plan = planned(chain("a", meet="edge"), chain("b", meet="edge"))
    outputs = run(instance, plan, {"meet": meet}, cluster=cluster).outputs
    assert {x["meet"] for x in outputs.values()} == {0, 1}


def test_a_child_that_changes_its_argument_does_not_change_what_was_sent(cluster):
    flow = chain(make="rover", spoil="rover")
    flow["tasks"].append({"id": "read", "runtime_s": {"cloud": 0.001}})
    flow["dependencies"].append({"from": "make", "to": "read"})
    code = {"make": lambda: np.ones(10**6), "spoil": lambda x: x.fill(0), "read": lambda x: x.sum()}
    assert run(*planned(flow), code, cluster=cluster).outputs["job"]["read"] == 10**6


def test_a_stream_keeps_its_frames_in_order_and_reads_its_input_for_each(cluster):
    seen, camera = [], iter(range(100))
    code = {"track": lambda x: (seen.append(x), [*seen])[1], "steer": lambda x: x}
    instance, plan = planned(chain(track="edge", steer="rover", period_s=0.02))
    result = run(
        instance, plan, code, {"job": lambda: next(camera)}, cluster, frames=12, replan=False
    )
    tracked, stream = result.outputs["job"]["steer"], result.metrics["streams"]["job"]
    assert tracked == sorted(set(tracked))
    assert len(tracked) == len(result.frames) == 12 - stream["dropped_frames"]
    assert (stream["frames"], result.frames[-1]["frame"]) == (12, 11)


@pytest.mark.parametrize("stated_s", [0.001, 0.1])
def test_under_overload_the_latest_frame_is_kept_and_the_others_are_counted(cluster, stated_s):
    instance, plan = planned(chain(slow="cloud", run_s=stated_s, period_s=0.01, deadline_s=5.0))
    result = run(
        instance, plan, {"slow": lambda: time.sleep(0.1)}, None, cluster, frames=40, replan=False
    )
    numbers = [x["frame"] for x in result.frames]
    assert numbers[-1] == 39
    assert len(numbers) == len(result.tasks) <= 6  # Each takes ten periods or more.
    assert result.metrics["dropped_frames"] == 40 - len(numbers)
    assert not result.metrics["sustainable"]
    assert f"{40 - len(numbers)} were dropped" in result.missed_deadlines()[0]


def test_a_stream_moves_off_a_node_that_is_slower_than_stated(cluster):
    instance, plan = planned(chain(detect={"edge": 0.001, "cloud": 0.01}, period_s=0.05))
    code = {"detect": lambda: (time.sleep(0.2 * (here() == "edge")), here())[1]}
    result = run(instance, plan, code, cluster=cluster, frames=40)
    assert result.changes[0].moves == [("job", "detect", "edge", "cloud")]
    assert "task 'detect' of 'job' on 'edge' takes" in str(result.changes[0])
    assert result.outputs["job"]["detect"] == "cloud"
    assert result.measured.workflows[0].tasks[0].runtime_s["edge"] >= 0.2


def test_a_model_that_is_split_over_three_nodes_gives_the_unsplit_outputs(cluster, tmp_path):
    model, onto = networks.residual(tmp_path / "net.onnx"), site()
    for node in onto["nodes"]:
        node["cpu_hz"] = 1e9
    instance = offloom.workflow.import_files(model, onto=onto, stages=3)
    plan = {
        "schedule": [
            {"workflow": "net", "task": f"stage-{k}", "node": x} for k, x in enumerate(NODES, 1)
        ]
    }
    picture = np.random.default_rng(0).random((1, 4, 16, 16))
    result = run(instance, plan, model, {"net": picture}, cluster)
    expected = networks.unsplit(model, {"x0": picture.astype(np.float32)})["scores"]
    np.testing.assert_allclose(result.outputs["net"]["stage-3"], expected, rtol=1e-5)


def failing(_):
    return 1 / 0


def test_a_function_that_raises_is_reported_with_its_task_node_and_traceback(cluster, tmp_path):
    with pytest.raises(RunError) as raised:
        run(
            *planned(chain(a="rover", b="cloud", c="edge")),
            {"a": int, "b": failing, "c": int},
            None,
            cluster,
        )
    assert str(raised.value).startswith("task 'b' of 'job' on 'cloud' raised ZeroDivisionError:")
    assert "in failing\n    return 1 / 0" in str(raised.value)
    raised.value.result.save(tmp_path)
    stored = json.loads((tmp_path / "trace.json").read_text())
    assert ([x["task"] for x in stored["tasks"]], stored["failures"]) == (
        ["a"],
        [str(raised.value)],
    )


class Unloadable:
    def __reduce__(self):
        return failing, (0,)


@pytest.mark.parametrize(
    ("code", "inputs", "message"),
    [
        (
            {"a": threading.Lock},
            None,
            "'a' of 'job' on 'rover' returned a lock that cannot be sent",
        ),
        (
            {"b": lambda _: (x for x in "a")},
            None,
            "'b' of 'job' on 'edge' returned a generator that",
        ),
        ({"a": Unloadable}, None, "'a' of 'job' on 'edge' has data that cannot be loaded"),
        ({"b": lambda _: exit(3)}, None, "'b' of 'job' on 'edge' raised SystemExit"),
        ({}, {"job": lambda: 1 / 0}, "'a' of 'job' on 'rover' has an input function that raised"),
    ],
)
def test_other_faults_are_named_as_they_happen(cluster, code, inputs, message):
    with pytest.raises(RunError, match=message):
        run(*planned(chain(a="rover", b="edge")), {"a": int, "b": int} | code, inputs, cluster)


def test_a_run_leaves_the_workers_as_it_found_them(cluster):
    def state(dask_worker):
        import sys

        return sorted(dask_worker.handlers), sys.getswitchinterval()

    before = cluster.run(state)
    run(*planned(chain(a="rover", b="edge", c="cloud")), dict.fromkeys("abc", int), None, cluster)
    assert cluster.run(state) == before


def test_every_frame_of_a_fork_and_join_meets_only_its_own_data(cluster):
    flow = chain(left="edge", join="rover", period_s=0.01)
    flow["tasks"].append({"id": "right", "runtime_s": {"cloud": 0.001}})
    flow["dependencies"].append({"from": "right", "to": "join"})
    pairs, camera = collections.Counter(), iter(range(100))
    code = {
        "left": lambda x: (time.sleep(0.015 * (x % 3)), x)[1],
        "right": lambda x: x,
        "join": lambda *both: (pairs.update([both]), dict(pairs))[1],
    }
    result = run(
        *planned(flow), code, {"job": lambda: next(camera)}, cluster, frames=25, replan=False
    )
    joined = result.outputs["job"]["join"]
    assert len(joined) == len(result.frames)
    assert all(left == right and count == 1 for (left, right), count in joined.items())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"code": {"a": int}}, "code: has no function for task 'b' of 'job'"),
        (
            {"code": {"a": lambda x: x, "b": int}},
            "'a' of 'job' does not fit .* nothing, without inputs",
        ),
        ({"code": {"a": int, "b": lambda: 0}}, "each of its 1 parent"),
        ({"code": [int, int]}, "is not a dict of functions"),
        ({"code": "nowhere:TASKS"}, "cannot be imported"),
        ({"inputs": {"jbo": 1}}, "inputs: 'jbo' is unknown; did you mean 'job'"),
        ({"inputs": {"job": threading.Lock()}}, "inputs: cannot be sent"),
        ({"frames": 3}, "frames: no workflow has a period_s"),
        ({"timeout_s": 0}, "timeout_s"),
        ({"plan": planned(chain(a="rover", c="edge"))[1]}, "plan: is not one for this instance"),
        (
            {"plan": planned(chain(a="rover"))[1]},
            "is not one for this instance .* 'b' .* not in the",
        ),
        ({"plan": planned(chain(a="rover", b="edge", run_s=1))[1]}, "is not one for this instance"),
        ({"plan": planned(chain(a="edge", b="edge"))[1]}, "is not one for this instance"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(cluster, changes, message):
    instance, plan = planned(chain(a="rover", b="edge"))
    arguments = {"plan": plan, "code": {"a": int, "b": int}, "cluster": cluster} | changes
    with pytest.raises(InputError, match=message):
        run(instance, **arguments)


def test_a_frame_is_released_when_its_camera_returns(cluster):
    instance, plan = planned(chain(use="rover", period_s=0.01))
    result = run(
        instance, plan, {"use": int}, {"job": lambda: time.sleep(0.025) or 0}, cluster, frames=12
    )
    assert np.diff([x["release_s"] for x in result.frames]).min() >= 0.025
    assert "a plan by heft" in repr(result)


def test_a_new_host_does_not_release_a_frame_again(cluster):
    instance, plan = planned(chain(owner=None, work={"edge": 0.001, "cloud": 0.01}, period_s=0.4))
    code = {"work": lambda: time.sleep(0.05 * (here() == "edge"))}
    result = run(instance, plan, code, cluster=cluster, frames=4)
    numbers = [x["frame"] for x in result.frames]
    assert numbers == sorted(set(numbers))
    assert result.changes
