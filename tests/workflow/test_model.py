"""The model against hand-worked figures and against `reference`, which shares no code with it."""

import math

import numpy as np
import pytest

import offloom
from offloom.workflow.model.forecast import filter_track, kalman_filter
from offloom.workflow.schema import Track
from tests.workflow.cases import assorted, drifting_robot, joined, machines
from tests.workflow.reference import Reference, filtered, placements


def assert_same_metrics(ours, theirs):
    for name, value in theirs.items():
        assert ours[name] == pytest.approx(value, rel=1e-7, abs=1e-9), name


def test_a_worked_example():
    """The robot is in range for 14 of 20 samples, and its link averages 11.23 Mbit/s."""
    schedule = [
        {"workflow": "w", "task": "a", "node": "r", "start_s": 0.0, "finish_s": 0.5},
        {"workflow": "w", "task": "b", "node": "e", "start_s": 0.6780833, "finish_s": 1.2780833},
    ]
    verdict = offloom.check(drifting_robot(), {"schedule": schedule})
    assert verdict.ok
    expected = {"loss": 2.0393853, "makespan_s": 1.3671249, "mean_energy_j": 1.2116457}
    assert_same_metrics(verdict.metrics, expected | {"reliability": 0.85, "miss_rate": 0})


@pytest.mark.parametrize(("weight", "node"), [({}, "c"), ({"energy_weight": 1}, "e")])
def test_mains_energy_is_free_unless_weighted(weight, node):
    document = drifting_robot()
    document["nodes"][2] |= weight
    assert placements(offloom.plan(document, "greedy").to_dict())["w", "b"][0] == node


@pytest.mark.parametrize(
    "method", ["planner", "heft", "greedy", "random", "local", "edge", "cloud"]
)
def test_plans_are_valid_and_scored_as_the_reference_scores_them(method):
    options, planned = {"steps": 100_000} if method == "planner" else {}, 0
    for seed in range(60):
        document = assorted(seed, 4 + seed % 25, 2 + seed % 5)
        try:
            plan = offloom.plan(document, method, seed=seed, **options)
        except offloom.NoPlanError:
            continue
        reference, placed = Reference(document), placements(plan.to_dict())
        assert reference.is_valid(placed), seed
        assert_same_metrics(plan.metrics, reference.metrics(placed))
        assert offloom.check(document, plan).valid
        planned += 1
    assert planned >= 45


def test_a_generated_instance_is_scored_as_the_reference_scores_it():
    instance = offloom.generate("workflow", seed=3, robots=6, tasks=5)
    plan = offloom.plan(instance, "random")
    expected = Reference(instance.to_dict()).metrics(placements(plan.to_dict()))
    assert_same_metrics(plan.metrics, expected)


@pytest.mark.parametrize("dropped", [(), ("velocity_mps",), ("velocity_mps", "acceleration_mps2")])
def test_the_filter_equals_the_matrix_form(dropped):
    rng = np.random.default_rng(0)
    fields = {"position_m", "velocity_mps", "acceleration_mps2"} - set(dropped)
    track = {field: rng.normal(0, 5, (30, 2)).tolist() for field in sorted(fields)}
    track |= {"time_s": rng.uniform(0.01, 3, 30).cumsum().tolist(), "position_noise_m": 1.5}
    position_m, velocity_mps = filter_track(Track.parse(track))
    assert [*position_m[-1], *velocity_mps[-1]] == pytest.approx(filtered(track))


def test_the_filter_trusts_noiseless_readings():
    time_s = np.array([0, 1, 1.5, 4])
    position_m, velocity_mps = kalman_filter(time_s, time_s[:, None] * [2, -1], None, None, 0, 0, 0)
    assert [*position_m[-1], *velocity_mps[-1]] == pytest.approx([8, -4, 2, -1])


def _sent_between(links, kinds):
    """Which nodes spend energy on 1 Mbit from the first node to the last."""
    tasks = [{"id": x, "cycles": 0, "output_bits": 1e6, "pin": [x]} for x in "az"]
    document = {
        "problem": "workflow",
        "nodes": [{"id": name, "kind": kind, "cpu_hz": 1} for name, kind in kinds.items()],
        "links": [{"from": a, "to": b, "rate_bps": r, "power_w": 1} for (a, b), r in links.items()],
        "workflows": [{"id": "w", "tasks": tasks, "dependencies": [{"from": "a", "to": "z"}]}],
    }
    energy_j = offloom.plan(document, "heft").metrics["node_energy_j"]
    return "".join(name for name, joules in energy_j.items() if joules)


def test_routes_break_ties_by_hops_then_by_node_and_never_pass_a_robot():
    edges = dict.fromkeys("abcz", "edge")
    square = {"ac": 2e6, "cz": 2e6, "ab": 2e6, "bz": 2e6}
    assert _sent_between(square, edges) == "ab"
    assert _sent_between(square | {"az": 1e6}, edges) == "a"
    assert _sent_between(square | {"az": 0.9e6}, edges) == "ab"
    assert _sent_between(square, edges | {"b": "robot"}) == "ac"


def test_a_huge_alpha_gives_the_worst_cost():
    document = machines(2, cpu_hz=[1, 1]) | {"objective": {"alpha": 1e30}}
    document["workflows"] = [{"id": f"w{n}", "tasks": [{"id": "t", "cycles": n}]} for n in (20, 60)]
    assert offloom.plan(document).metrics["loss"] == pytest.approx(30)


def test_extreme_numbers_give_finite_plans():
    for size, speed in [(1e30, 1e-30), (1e-30, 1e30), (1e30, 1e30), (0, 1)]:
        document = drifting_robot()
        document["links"][0]["rate_bps"] = speed
        for node in document["nodes"]:
            node.update(cpu_hz=speed, power_w=size, battery=1e-30)
        for task in document["workflows"][0]["tasks"]:
            task.update(cycles=size, output_bits=size)
        plan = offloom.plan(document)
        assert all(math.isfinite(x) for x in plan.metrics.values() if isinstance(x, float))
        assert offloom.check(document, plan).valid


def test_evaluate_times_decisions_and_refuses_malformed_ones():
    instance = offloom.load(drifting_robot())
    late, loss, schedule = offloom.workflow.evaluate(instance, [0, 1])
    assert (late, loss) == (0, pytest.approx(2.0393853))
    assert schedule.start_s == pytest.approx([0, 0.6780833])
    assert offloom.workflow.evaluate(instance, [1, 1]).loss == math.inf
    for node, order in [
        ([0, 3], None),
        ([0], None),
        ([0, 0.5], None),
        ([0, 1], [1, 0]),
        ([0, 1], [0, 0]),
    ]:
        with pytest.raises(offloom.InputError):
            offloom.workflow.evaluate(instance, node, order)


def test_replay_without_a_future_repeats_the_plan():
    for seed in range(20):
        instance = offloom.load(joined(assorted(seed, 15, 4)))
        plan = offloom.plan(instance, steps=50_000)
        assert offloom.workflow.replay(instance, plan)["loss"] <= plan.metrics["loss"] * (1 + 1e-9)
    instance = offloom.generate(
        "workflow", acceleration_mps2=0, position_noise_m=0, velocity_noise_mps=0
    )
    plan = offloom.plan(instance, "heft")
    assert_same_metrics(offloom.workflow.replay(instance, plan), plan.metrics)


def test_only_replay_reads_the_future():
    """A robot that stops dead fares as one that was known to stand there."""
    moving, stopping, standing = drifting_robot(), drifting_robot(), drifting_robot()
    stopping["nodes"][0]["future_m"] = [[62, 0]] * 20
    del standing["nodes"][0]["velocity_mps"]
    plan = offloom.plan(stopping, "edge")
    assert plan.to_dict() == offloom.plan(moving, "edge").to_dict()
    assert_same_metrics(
        offloom.workflow.replay(plan.instance, plan), offloom.plan(standing, "edge").metrics
    )
