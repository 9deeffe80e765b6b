"""The model against hand-worked figures and against `reference`, which shares no code with it."""

import math

import pytest

import offloom
from tests.workflow.cases import NETWORKS, assorted, drifting_robot, machines
from tests.workflow.reference import Reference, assert_same_metrics, placements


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


def test_a_huge_alpha_gives_the_worst_cost():
    document = machines(2, cpu_hz=[1, 1]) | {"objective": {"alpha": 1e30}}
    document["workflows"] = [{"id": f"w{n}", "tasks": [{"id": "t", "cycles": n}]} for n in (20, 60)]
    assert offloom.plan(document).metrics["loss"] == pytest.approx(30)


@pytest.mark.parametrize("network", NETWORKS)
def test_extreme_numbers_give_finite_plans(network):
    for size, speed in [(1e30, 1e-30), (1e-30, 1e30), (1e30, 1e30), (0, 1)]:
        document = drifting_robot() | {"network": network}
        document["links"][0]["rate_bps"] = speed
        for node in document["nodes"]:
            node.update(cpu_hz=speed, power_w=size, battery=1e-30)
        for task in document["workflows"][0]["tasks"]:
            task.update(cycles=size, output_bits=size)
        plan = offloom.plan(document)
        assert all(math.isfinite(x) for x in plan.metrics.values() if isinstance(x, float))
        assert offloom.check(document, plan).valid
