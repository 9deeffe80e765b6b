"""`evaluate` and `replay`."""

import math

import pytest

import offloom
from tests.workflow.cases import assorted, drifting_robot, joined
from tests.workflow.reference import assert_same_metrics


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
