"""Playing an instance through time: nobody sees the future, and the past stays as it was."""

import copy
import json

import numpy as np
import pytest

import offloom
from offloom.cli.main import app
from offloom.workflow import simulate
from tests.workflow.networks import warehouse

QUICK = {"planner": {"steps": 30_000}, "exact": {"steps": 30_000}}


def floor(seed=0, **options):
    scenario = {"robots": 3, "tasks": 3, "arrival_rate_hz": 1.0, "duration_s": 6.0} | options
    return offloom.generate("workflow", seed, **scenario).to_dict()


def machine(*releases, **task):
    """One machine, and a task of 2 s at each release."""
    flows = [
        {"id": f"w{n}", "release_s": at, "tasks": [{"id": "t", "runtime_s": {"m": 2}} | task]}
        for n, at in enumerate(releases)
    ]
    return {"problem": "workflow", "nodes": [{"id": "m"}], "workflows": flows}


def recording(seen, method="greedy-shared"):
    def decide(instance, rng):
        seen.append(instance)
        return offloom.plan(instance, method)

    return decide


def before(happened, time_s):
    document = happened.to_dict()
    tasks = [x for x in document["schedule"] if x["start_s"] < time_s]
    sent = [x | {"finish_s": min(x["finish_s"], time_s)} for x in document["transfers"]]
    return tasks, [x for x in sent if x["start_s"] < time_s]


@pytest.mark.parametrize("method", offloom.methods("workflow"))
@pytest.mark.parametrize("network", ["shared", "independent"])
def test_removing_later_arrivals_changes_nothing_that_began_before_them(method, network):
    whole = floor(3, network=network, runtime_spread=0.3, tasks=2 if method == "exact" else 3)
    kept = len(whole["workflows"]) // 2
    cut_s = whole["workflows"][kept]["release_s"]
    part = whole | {"workflows": whole["workflows"][:kept]}
    found = [before(simulate(x, method, 5, **QUICK.get(method, {})), cut_s) for x in (whole, part)]
    assert found[0] == found[1]
    assert found[0][0]


def test_the_default_horizon_does_not_leak_later_deadlines():
    whole = floor(1, network="shared")
    whole["radio"].pop("horizon_s")
    for node in whole["nodes"]:
        node.pop("future_m", None)
    whole["workflows"][-1]["deadline_s"] = 500.0
    cut_s = whole["workflows"][-1]["release_s"]
    part = whole | {"workflows": whole["workflows"][:-1]}
    assert before(simulate(whole, "edge"), cut_s) == before(simulate(part, "edge"), cut_s)


def test_a_method_sees_ordinary_instances_of_the_past_alone():
    document, seen = floor(2, network="shared", runtime_spread=0.5), []
    happened = simulate(document, recording(seen))
    assert [x.now_s for x in seen] == [x["release_s"] for x in document["workflows"]]
    rows = {(x["workflow"], x["task"]): x for x in happened.to_dict()["schedule"]}
    states = set()
    for view in seen:
        assert offloom.load(json.loads(json.dumps(view.to_dict()))).to_dict() == view.to_dict()
        assert all(node.future_m is None for node in view.nodes)
        assert view.nodes[0].track.time_s[-1] == pytest.approx(view.now_s)
        for flow in view.workflows:
            assert flow.release_s <= view.now_s
            for task in flow.tasks:
                row, progress = rows[flow.id, task.id], task.progress
                state = ["assigned", "running", "finished"][
                    (row["start_s"] < view.now_s) + (row["finish_s"] < view.now_s)
                ]
                if flow.release_s < view.now_s:
                    assert (progress.state, progress.node) == (state, row["node"])
                    states.add(state)
    assert len(states) == 3


def test_one_machine_is_a_queue_with_the_closed_form():
    happened = simulate(machine(0, 1, 1.5, 10), "greedy")
    assert happened.schedule.start_s.tolist() == [0, 2, 4, 10]
    assert happened.metrics["mean_latency_s"] == (2 + 3 + 4.5 + 2) / 4
    assert happened.metrics["node_utilisation"] == {"m": pytest.approx(8 / 12)}


def test_a_planner_cannot_wait_for_an_urgent_arrival_that_it_has_not_seen():
    document = machine(0, 0.1)
    document["workflows"][1]["deadline_s"] = 2.5
    assert offloom.plan(document).metrics["miss_rate"] == 0
    assert simulate(document).metrics["miss_rate"] == 1


def test_run_times_have_the_mean_and_spread_asked_for_and_are_every_methods():
    document = machine(0, runtime_spread=0.5)
    task = document["workflows"][0]["tasks"][0]
    document["workflows"][0]["tasks"] = [task | {"id": f"t{n}"} for n in range(2_000)]
    runs = [
        simulate(document, *given).schedule for given in (("heft", 1), ("random", 1), ("heft", 2))
    ]
    first, same, other = (x.finish_s - x.start_s for x in runs)
    assert (first.mean(), first.std()) == pytest.approx((2, 1), rel=0.06)
    assert same == pytest.approx(first)
    assert not np.allclose(other, first)


@pytest.mark.parametrize("method", ["greedy", "heft-shared", "planner"])
def test_without_surprises_what_happened_is_a_valid_plan_with_the_same_metrics(method):
    instance = offloom.load(warehouse(4, robots=4, frames=3, wifi_bps=3e7))
    happened = simulate(instance, method, **QUICK.get(method, {}))
    verdict = offloom.check(instance, happened)
    assert verdict.violations == []
    for name in ("loss", "mean_latency_s", "mean_energy_j", "resource_utilisation"):
        assert verdict.metrics[name] == pytest.approx(happened.metrics[name])


@pytest.mark.parametrize("network", ["shared", "independent"])
def test_one_release_happens_as_it_was_planned(network):
    instance = offloom.load(warehouse(5, frames=1) | {"network": network})
    planned, happened = offloom.plan(instance, steps=60_000), simulate(instance, steps=60_000)
    assert happened.schedule.start_s == pytest.approx(planned.schedule.start_s)


def test_a_transfer_under_way_is_seen_with_the_share_that_has_arrived():
    task = {"id": "t", "runtime_s": {"server": 1}, "input_bits": 4e6}
    flows = [{"id": f"w{at}", "owner": "robot", "release_s": at, "tasks": [task]} for at in (0, 1)]
    document, seen = {"problem": "workflow", "workflows": flows}, []
    document["nodes"] = [{"id": "robot", "kind": "robot"}, {"id": "server", "cores": 2}]
    document["links"] = [{"from": "robot", "to": "server", "rate_bps": 1e6}]
    happened = simulate(document, recording(seen))
    assert seen[1].workflows[0].tasks[0].progress.delivered == pytest.approx(0.25)
    # 3 Mbit at half the rate, and then the second's last 1 Mbit at the whole.
    assert happened.schedule.start_s == pytest.approx([7, 8])
    assert offloom.plan(seen[1]).schedule.start_s == pytest.approx([7, 8])


def test_the_world_follows_the_true_path_and_not_the_forecast():
    robot = {"id": "robot", "kind": "robot", "position_m": [10, 0]}
    task = {"id": "t", "runtime_s": {"edge": 0.1}, "input_bits": 1e8}
    document = {"problem": "workflow", "nodes": [robot, {"id": "edge", "position_m": [0, 0]}]}
    document |= {"workflows": [{"id": "w", "owner": "robot", "tasks": [task]}]}
    document["radio"] = {"horizon_s": 1e-3, "samples": 1}
    assert simulate(document).metrics["loss"] == pytest.approx(
        offloom.plan(document).metrics["loss"]
    )
    robot["future_m"] = [[100, 0], [100, 0]]
    rate_bps = 2e6 * np.log2(1 + 0.5 * 1e-4 * 100**-3.5 / 1e-13)
    assert simulate(document).schedule.start_s[0] == pytest.approx(1e8 / rate_bps, rel=1e-3)


def test_work_behind_a_robot_that_has_left_the_range_still_ends():
    robot = {"id": "robot", "kind": "robot", "cpu_hz": 1e8, "position_m": [50, 0]}
    robot["future_m"] = [[50, 0]] + [[200, 0]] * 19
    task = {"id": "t", "cycles": 5e9, "input_bits": 1e5, "output_bits": 1e6}
    flows = [{"id": f"w{at}", "owner": "robot", "release_s": at, "tasks": [task]} for at in (0, 2)]
    nodes = [robot, {"id": "edge", "cpu_hz": 1e9, "position_m": [0, 0]}]
    happened = simulate({"problem": "workflow", "nodes": nodes, "workflows": flows})
    assert [row["node"] for row in happened.placement] == ["edge", "robot"]
    assert happened.transfers[-1]["finish_s"] < 6


def test_streams_go_on_for_the_duration_beside_arrivals(cases):
    document = json.loads((cases / "network" / "cameras.json").read_text())
    once = copy.deepcopy(document["workflows"][0]) | {"id": "once", "release_s": 0.55}
    del once["period_s"]
    document["workflows"].append(once | {"deadline_s": 1})
    happened = simulate(document, "greedy-shared", duration_s=1.45)
    assert len(happened.schedule.node) == 4 * (6 * 20 + 1)
    assert offloom.check(document, happened).violations == []
    assert happened.metrics["sustainable"]


def test_an_instance_under_way_is_played_from_its_present():
    document = machine(0, 0, 4) | {"now_s": 3}
    document["workflows"][0]["tasks"][0]["progress"] = {
        "state": "finished",
        "node": "m",
        "finish_s": 2,
    }
    document["workflows"][1]["tasks"][0]["progress"] = {
        "state": "running",
        "node": "m",
        "start_s": 2.5,
    }
    assert simulate(document).schedule.finish_s.tolist() == [2, 4.5, 6.5]


def test_the_generator_draws_a_poisson_process_and_a_longer_one_only_adds():
    short, long = (floor(7, tasks=1, arrival_rate_hz=5, duration_s=x) for x in (20, 200))
    assert long["workflows"][: len(short["workflows"])] == short["workflows"]
    gaps_s = np.diff([flow["release_s"] for flow in long["workflows"]])
    assert (gaps_s.mean(), gaps_s.std()) == pytest.approx((0.2, 0.2), rel=0.1)
    path_m = np.array(long["nodes"][0]["future_m"])
    assert path_m.min() >= 0
    assert path_m.max() <= 400
    with pytest.raises(offloom.InputError, match=r"duration_s: .* lower arrival_rate_hz"):
        floor(arrival_rate_hz=1e6)


def test_compare_plays_arrivals_through_time():
    scenario = {"robots": 2, "tasks": 2, "arrival_rate_hz": 0.5, "duration_s": 10.0}
    rows = offloom.compare("workflow", ["greedy"], cases=2, workers=1, **scenario).rows
    for seed, loss in enumerate(rows["loss"]):
        instance = offloom.generate("workflow", seed, **scenario)
        assert loss == simulate(instance, "greedy", seed).metrics["loss"]


def test_the_command_writes_what_happened_and_refuses_other_problems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offloom.load(machine(0, 1)).save("queue.json")
    app(["simulate", "queue.json", "--method=heft", "--out=run.json"], standalone_mode=False)
    assert offloom.check("queue.json", "run.json").metrics["makespan_s"] == 4
    offloom.generate("dispatch").save("round.json")
    with pytest.raises(offloom.InputError, match="nothing arrives over time"):
        app(["simulate", "round.json"], standalone_mode=False)
    with pytest.raises(offloom.InputError, match="duration_s"):
        simulate("queue.json", duration_s=0)


def test_loads_and_explanations_name_the_radio_that_a_transfer_really_used():
    robot = {"id": "robot", "kind": "robot", "position_m": [0, 10], "velocity_mps": [10, 0]}
    nodes = [robot, {"id": "west", "position_m": [0, 0]}, {"id": "east", "position_m": [400, 0]}]
    tasks = [{"id": name, "runtime_s": {"edge": 0}, "input_bits": 1e6} for name in "ab"]
    flow = {"owner": "robot", "deadline_s": 0.05, "tasks": tasks}
    document = {"problem": "workflow", "nodes": nodes, "radio": {"horizon_s": 40, "samples": 80}}
    document["links"] = [{"from": "west", "to": "east", "rate_bps": 1e10}]
    document["workflows"] = [flow | {"id": f"w{at}", "release_s": at} for at in (0, 40)]
    happened = simulate(document, "edge")
    first, second = happened.missed_deadlines()
    assert "'radio at west' is crowded" in first
    assert "'radio at east' is crowded" in second
    loads = happened.metrics["resource_utilisation"]
    assert loads["radio at west"] == pytest.approx(loads["radio at east"])
