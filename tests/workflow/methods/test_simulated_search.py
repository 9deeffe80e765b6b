"""The planner and the baselines against the simulator: quality, re-planning and waits."""

import copy
import json

import numpy as np
import pytest

import offloom
from benchmarks.workflow_annealing import enumerated
from offloom.workflow.checks.explanations import held_jobs
from offloom.workflow.model.ordering import order_by
from tests.workflow.networks import crowded, warehouse

BASELINES = ["local", "edge", "cloud", "random", "heft", "greedy", "heft-shared", "greedy-shared"]


@pytest.fixture
def cameras(cases):
    return json.loads((cases / "network" / "cameras.json").read_text())


def rank(plan):
    return not plan.metrics["sustainable"], len(plan.missed_deadlines()), plan.metrics["loss"]


def with_rate(document, rate_bps, links=slice(3, None)):
    document = copy.deepcopy(document)
    for link in document["links"][links]:
        link["rate_bps"] = rate_bps
    return document


def test_the_planner_matches_enumeration_of_placements_and_orders():
    for seed in range(500, 530):
        instance = offloom.load(crowded(seed, 1 + seed % 6))
        plan, (late, loss) = offloom.plan(instance), enumerated(instance)
        assert (len(plan.missed_deadlines()), plan.metrics["loss"]) <= (late, loss * (1 + 1e-9))
        exact = offloom.plan(instance, "exact").metrics
        assert late or exact["lower_bound"] <= plan.metrics["loss"] * (1 + 1e-9)
        assert not exact["optimal"] or exact["loss"] <= plan.metrics["loss"] * (1 + 1e-9)


@pytest.mark.parametrize("period_s", [None, 0.1])
@pytest.mark.parametrize("seed", [500, 501, 502])
def test_the_planner_loses_neither_to_a_baseline_nor_to_its_plan_for_independent_links(
    seed, period_s
):
    document = warehouse(seed, robots=5, frames=1, period_s=period_s)
    instance = offloom.load(document)
    plan = offloom.plan(instance)
    assert all(rank(plan) <= rank(offloom.plan(instance, method)) for method in BASELINES)
    blind = offloom.plan(document | {"network": "independent"}, steps=200_000).schedule
    order = order_by(instance.arrays, blind.start_s[:25])
    assert plan.metrics["loss"] <= offloom.workflow.evaluate(instance, blind.node[:25], order).loss


@pytest.mark.parametrize("method", ["heft", "greedy"])
def test_a_baseline_that_sees_contention_sustains_the_cameras_and_the_blind_one_does_not(
    cameras, method
):
    assert not offloom.plan(cameras, method).metrics["sustainable"]
    assert offloom.check(cameras, offloom.plan(cameras, f"{method}-shared")).ok


def test_exact_says_when_it_cannot_prove_a_plan(cameras):
    plan = offloom.plan(cameras | {"workflows": cameras["workflows"][:2]}, "exact", steps=1)
    assert not plan.metrics["optimal"]
    assert "not proven best" in plan.notices[0]
    alone = cameras | {"workflows": [cameras["workflows"][0] | {"period_s": None}]}
    assert offloom.plan(alone, "exact").metrics["optimal"]


@pytest.mark.parametrize("streams", [True, False])
def test_planning_again_from_a_plan_never_makes_it_worse(cameras, streams):
    instance = offloom.load(cameras if streams else warehouse(503))
    plan = offloom.plan(instance)
    again = offloom.plan(instance, start=plan.to_dict(), steps=1)
    assert again.metrics["loss"] <= plan.metrics["loss"] * (1 + 1e-9)


def test_a_task_moves_only_if_that_gains_more_than_it_costs(cameras):
    earlier, faster = offloom.plan(cameras), with_rate(cameras, 2e8)
    for cost in (0.001, 0.05, 10):
        stayed = offloom.plan(faster, start=earlier, migration_cost=1e9)
        assert stayed.placement == earlier.placement
        plan = offloom.plan(faster, start=earlier, migration_cost=cost)
        moves = sum(a != b for a, b in zip(plan.placement, earlier.placement, strict=True))
        assert (moves > 0) == (cost < 10)
        assert not moves or stayed.metrics["loss"] - plan.metrics["loss"] > cost * moves


def test_a_cost_of_moving_holds_under_the_papers_model_too():
    instance = offloom.generate("workflow", 1, robots=2, tasks=3)
    earlier = offloom.plan(instance, "local")
    assert offloom.plan(instance, start=earlier, migration_cost=1e6).placement == earlier.placement
    assert offloom.plan(instance, start=earlier, migration_cost=1e-6).placement != earlier.placement


def test_no_cost_of_moving_keeps_a_placement_that_cannot_be_sustained(cameras):
    plan = offloom.plan(with_rate(cameras, 2e7), start=offloom.plan(cameras), migration_cost=1e3)
    assert plan.metrics["sustainable"]
    assert not plan.missed_deadlines()


def test_planning_again_does_not_hurry_into_a_missed_deadline():
    demo = offloom.catalog.find("workflow").example().to_dict()
    plan = offloom.plan(with_rate(demo, 15e6, slice(3, 4)), start=offloom.plan(demo))
    assert not plan.missed_deadlines()


def test_every_task_that_is_held_back_gains_by_it():
    held = 0
    for seed in range(504, 508):
        instance = offloom.load(warehouse(seed, robots=3, frames=1, wifi_bps=4e7))
        plan = offloom.plan(instance)
        if held_jobs(plan.schedule, plan.totals.ready_s).any():
            order = order_by(instance.arrays, plan.schedule.start_s)
            hurried = offloom.workflow.evaluate(instance, plan.schedule.node, order)
            assert hurried.loss > plan.metrics["loss"]
            assert "take turns" in plan.remarks()[-1]
            held += 1
    assert held


@pytest.mark.parametrize("network", ["shared", "independent"])
def test_frames_with_time_to_spare_are_captured_when_they_are_released(network):
    tasks = [
        {"id": "capture", "runtime_s": {"robot": 0.01}, "output_bits": 1e3},
        {"id": "detect", "runtime_s": {"server": 0.5}},
    ]
    flow = {"owner": "robot", "tasks": tasks, "dependencies": [{"from": "capture", "to": "detect"}]}
    document = {
        "problem": "workflow",
        "network": network,
        "nodes": [{"id": "robot", "kind": "robot"}, {"id": "server"}],
        "links": [{"from": "robot", "to": "server", "rate_bps": 1e9}],
        "workflows": [flow | {"id": f"f{n}", "release_s": n / 10} for n in range(8)],
    }
    for seed in range(3):
        start_s = offloom.plan(document, seed=seed).schedule.start_s
        assert start_s[::2] == pytest.approx(np.arange(8) / 10)


def test_memory_is_packed_where_the_quickest_nodes_first_would_not_fit():
    sizes = [5, 4, 3, 3, 3, 2]
    runs = {"a": 1, "b": 9}
    tasks = [{"id": f"t{n}", "runtime_s": runs, "memory_bytes": x} for n, x in enumerate(sizes)]
    nodes = [{"id": name, "cores": 6, "memory_bytes": 10} for name in runs]
    document = {"problem": "workflow", "nodes": nodes, "workflows": [{"id": "w", "tasks": tasks}]}
    for method in offloom.methods("workflow"):
        assert np.bincount(offloom.plan(document, method).schedule.node, sizes).tolist() == [10, 10]
    tasks[-1]["memory_bytes"] = 3
    with pytest.raises(offloom.NoPlanError, match="memory for task 't"):
        offloom.plan(document)


def test_a_file_of_version_1_says_when_shared_links_would_make_its_plan_late(cameras):
    for link in cameras["links"]:
        link.pop("medium", None)
    cameras["links"][1]["rate_bps"] = cameras["links"][2]["rate_bps"] = 3e7
    for flow in cameras["workflows"]:
        del flow["period_s"]
    [notice] = offloom.plan(cameras | {"version": 1}, "greedy").notices
    assert "more deadline(s)" in notice
    assert 'set network to "shared"' in notice
    assert offloom.plan(cameras | {"version": 1}, "local").notices == []


def test_a_workflow_without_an_owner_is_kept_off_a_radio_link_that_ends():
    leaving = {"id": "a", "cpu_hz": 3.6e9, "position_m": [96, 11], "velocity_mps": [3.8, 4.8]}
    nodes = [leaving | {"kind": "robot"}, {"id": "b", "kind": "robot", "position_m": [17, 71]}]
    tasks = [
        {"id": "first", "cycles": 4.4e9, "output_bits": 4.1e6},
        {"id": "second", "runtime_s": {"robot": 2}},
    ]
    flow = {"id": "w", "period_s": 3, "tasks": tasks}
    flow["dependencies"] = [{"from": "first", "to": "second"}]
    document = {"problem": "workflow", "nodes": nodes, "workflows": [flow]}
    for method in BASELINES:
        assert offloom.check(document, offloom.plan(document, method)).valid


def test_a_deep_pipeline_is_followed_until_its_last_stage_meets_a_first_one():
    runs = [{"robot": 0.6}, {"server": 39.5}, {"robot": 0.3}]
    tasks = [{"id": f"t{n}", "runtime_s": run} for n, run in enumerate(runs)]
    arcs = [{"from": "t0", "to": "t1"}, {"from": "t1", "to": "t2"}]
    flow = {"id": "w", "period_s": 1, "tasks": tasks, "dependencies": arcs}
    nodes = [{"id": "robot"}, {"id": "server", "cores": 50}]
    plan = offloom.plan({"problem": "workflow", "nodes": nodes, "workflows": [flow]}, "heft")
    # The last stage is ready at 40.1 s, and frame 40 has the robot until 40.6 s.
    assert plan.metrics["worst_latency_s"] == pytest.approx(40.9)


def test_streams_that_nothing_can_sustain_get_the_placement_that_carries_most_frames(cameras):
    for flow in cameras["workflows"]:
        flow["period_s"] = 0.004

    def worst_load(plan):
        loads = plan.metrics["node_utilisation"] | plan.metrics["resource_utilisation"]
        return max(loads.values())

    # Each robot detects on its two cores, and offloading one would ask 500% of the medium.
    assert worst_load(offloom.plan(cameras, "local")) == pytest.approx(12)
    assert worst_load(offloom.plan(cameras)) == pytest.approx(0.075 * 250 / 2)
