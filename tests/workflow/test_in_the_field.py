"""Radios that come and go, uneven starts, drifting streams and clocks that count from 1970."""

import pytest

import offloom
from offloom.cli.terminal import cell
from offloom.workflow import replay, simulate

EPOCH_S = 1.8e9


def instance(nodes, *workflows, **fields):
    return {"problem": "workflow", "nodes": nodes, "workflows": [*workflows]} | fields


def single(name, runtime_s, **fields):
    return {"id": name, "tasks": [{"id": "t", "runtime_s": runtime_s}]} | fields


def driving(x_m, speed_mps, **fields):
    """A robot on a line through a server, with a task that is 200 times quicker there."""
    robot = {"id": "r", "kind": "robot", "position_m": [x_m, 0], "velocity_mps": [speed_mps, 0]}
    flow = single("w", {"robot": 20, "edge": 0.1}, owner="r", **fields)
    flow["tasks"][0]["input_bits"] = 1e6
    return instance([robot, {"id": "s", "position_m": [0, 0]}], flow)


def cameras(count, available_s=0, **fields):
    tasks = [
        {"id": "capture", "runtime_s": {"robot": 0.005}, "output_bits": 1.2e6},
        {"id": "detect", "runtime_s": {"edge": 0.01}, "output_bits": 1e3},
    ]
    flow = {"tasks": tasks, "dependencies": [{"from": "capture", "to": "detect"}]}
    flow |= {"period_s": 0.1, "deadline_s": 0.2, "time_weight": 1}
    robots = [f"r{n}" for n in range(count)]
    nodes = [{"id": x, "kind": "robot"} for x in robots]
    links = [{"from": x, "to": "s", "rate_bps": 6e7, "medium": "wifi"} for x in robots]
    flows = [
        flow | {"id": x, "owner": x, "tasks": [tasks[0] | {"pin": [x]}, tasks[1]]} for x in robots
    ]
    server = {"id": "s", "cores": 4, "available_s": available_s}
    return instance([*nodes, server], *flows, links=links, **fields)


@pytest.mark.parametrize(
    ("x_m", "speed_mps", "deadline_s"), [(20, 3, 1e3), (119, 3, 9), (100, 45, 9)]
)
def test_a_robot_that_is_in_range_now_offloads_whatever_its_deadline(x_m, speed_mps, deadline_s):
    plan = offloom.plan(driving(x_m, speed_mps, deadline_s=deadline_s))
    assert plan.metrics["mean_latency_s"] < 0.25
    assert plan.metrics["reliability"] == 1


def test_a_transfer_waits_for_the_range_in_the_plan_in_replay_and_in_the_world():
    document = driving(140, -10, deadline_s=1)
    plan = offloom.plan(document)
    assert plan.transfers[0]["start_s"] == pytest.approx(2)
    assert "in range of 's' only from 2 s" in plan.missed_deadlines()[0]
    assert replay(document, plan)["loss"] == pytest.approx(plan.metrics["loss"])
    assert simulate(document).transfers[0]["start_s"] == pytest.approx(2)


def test_the_home_edge_is_the_one_in_range_when_the_work_comes():
    document = driving(10, 20, deadline_s=10)
    document["nodes"].append({"id": "far", "position_m": [200, 0]})
    assert offloom.plan(document).transfers[0]["to"] == "s"
    document["workflows"][0]["release_s"] = 9
    assert offloom.plan(document).transfers[0]["to"] == "far"


def test_a_stream_that_outlasts_its_radio_is_said_to():
    document = driving(20, 3, period_s=1)
    assert "forecast to end at 33.3" in offloom.plan(document).remarks()[-1]
    assert "out of range" in simulate(document).notices[-1]


@pytest.mark.parametrize("available_s", [0.5, 5])
def test_a_delay_at_the_start_does_not_become_a_hold_for_ever(available_s):
    plan = offloom.plan(cameras(2, available_s))
    assert plan.metrics["median_latency_s"] < 0.06
    assert f"'s' is busy until {available_s} s" in plan.missed_deadlines()[0]


def test_the_median_is_that_after_a_backlog_has_drained():
    document = instance(
        [{"id": "a"}], single("fast", {"a": 0.09}, period_s=0.1), single("job", {"a": 2})
    )
    assert offloom.plan(document).metrics["median_latency_s"] == pytest.approx(0.09)


def test_streams_that_drift_past_each_other_are_judged_where_they_meet():
    x = single("x", {"a": 0.015}, period_s=1 / 30, deadline_s=0.02)
    y = single("y", {"a": 0.01}, period_s=1 / 29.97, deadline_s=0.012, release_s=0.02)
    plan = offloom.plan(instance([{"id": "a"}], x, y), "heft")
    assert plan.metrics["worst_latency_s"] == pytest.approx(0.025, rel=0.002)
    slower = offloom.plan(instance([{"id": "a"}], x, y | {"period_s": 1 / 29.99999}), "heft")
    assert "drift too slowly" in slower.notices[0]


@pytest.mark.parametrize("method", ["planner", "exact"])
def test_a_makespan_is_as_short_on_a_clock_that_counts_from_1970(method):
    tasks = [
        {"id": f"t{n}", "runtime_s": {"edge": x}} for n, x in enumerate((0.3, 0.3, 0.2, 0.2, 0.2))
    ]
    flow = {"id": "w", "release_s": EPOCH_S, "tasks": tasks}
    document = instance(
        [{"id": "a"}, {"id": "b"}], flow, now_s=EPOCH_S, objective={"kind": "makespan"}
    )
    assert offloom.plan(document, method).metrics["loss"] == pytest.approx(0.6, abs=1e-6)
    assert cell(EPOCH_S + 0.25, "start_s") == "1,800,000,000.250"


def test_replay_knows_nodes_by_id_and_keeps_holds_beside_their_frames():
    document = cameras(4)
    plan = offloom.plan(document)
    for changed in (cameras(4, now_s=10), document | {"nodes": document["nodes"][::-1]}):
        assert replay(changed, plan)["loss"] == pytest.approx(plan.metrics["loss"])
    assert plan.metrics["loss"] < 0.8 * offloom.plan(document, "heft").metrics["loss"]
    with pytest.raises(offloom.InputError, match="not a workflow plan"):
        replay(document, plan.to_dict())


def test_a_start_for_other_tasks_is_not_passed_over_in_silence():
    plan = offloom.plan(cameras(1), start=offloom.plan(driving(10, 0)))
    assert "none of this instance's tasks" in plan.notices[0]


def test_a_child_cannot_have_begun_before_its_parent_ended():
    document = cameras(1, now_s=0.1)
    flow = document["workflows"][0]
    del flow["period_s"]
    flow["tasks"][0]["progress"] = {"state": "finished", "node": "r0", "finish_s": 0.06}
    flow["tasks"][1]["progress"] = {"state": "running", "node": "s", "start_s": 0.01}
    with pytest.raises(offloom.InputError, match=r"tasks\[1\].progress.start_s: is before"):
        offloom.load(document)
