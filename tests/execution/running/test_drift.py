"""Drift, on traces that are written by hand."""

import numpy as np
import pytest

import offloom
from offloom.execution.report.trace import Trace
from offloom.execution.running.drift import Drift
from offloom.execution.running.replanning import Replanner
from offloom.execution.worker.messages import OUTPUT, Report

ROBOTS = "r0", "r1", "r2"
BITS = 1e6  # 20 ms on the air.


@pytest.fixture
def instance():
    def flow(robot):
        tasks = [
            {"id": "capture", "runtime_s": {robot: 0.001}, "output_bits": BITS},
            {"id": "detect", "runtime_s": {robot: 0.09, "server": 0.01}},
        ]
        arcs = [{"from": "capture", "to": "detect"}]
        return {"id": robot, "owner": robot, "period_s": 0.1, "tasks": tasks, "dependencies": arcs}

    return offloom.load(
        {
            "problem": "workflow",
            "nodes": [*({"id": x, "kind": "robot"} for x in ROBOTS), {"id": "server"}],
            "links": [
                {"from": x, "to": "server", "rate_bps": 5e7, "medium": "air"} for x in ROBOTS
            ],
            "workflows": [*map(flow, ROBOTS)],
        }
    )


def upload(trace, frame, start_s, arrive_s):
    for k, robot in enumerate(ROBOTS):
        sent = 2 * k, frame, OUTPUT, "server", BITS, start_s, arrive_s
        trace.add(robot, Report.empty()._replace(transfers=[sent]))


def test_transfers_that_only_wait_for_each_other_have_not_drifted(instance):
    drift = Drift(instance, trace := Trace(instance))
    for frame in range(50):
        upload(trace, frame, frame / 10, frame / 10 + 0.06)
        assert drift.changes((frame + 1) / 10) == []


def test_a_channel_at_a_fifth_is_found_and_tried_again_ever_more_seldom(instance):
    drift, plan = Drift(instance, trace := Trace(instance)), offloom.plan(instance)
    assert {x["node"] for x in plan.placement[1::2]} == {"server"}
    for since_s, retry_s in ((0, 20), (30, 40)):
        for frame, found in enumerate(([], ["sending over 'air' takes 5 times its stated time"])):
            upload(trace, frame, since_s + frame, since_s + frame + 0.3)
            assert drift.changes(since_s + frame + 1) == found
        assert drift.slowdowns == {0: pytest.approx(5)}
        routes = Replanner(plan, 10, drift).routes([0, 1, 2], instance.node_ids())
        assert {step.node for x in routes.values() for step in x.steps.values()} == {*ROBOTS}
        assert drift.changes(since_s + retry_s) == []
        assert drift.changes(since_s + retry_s + 3) == ["sending over 'air' may have recovered"]


def test_transfers_that_never_arrive_count_too(instance):
    drift = Drift(instance, trace := Trace(instance))
    upload(trace, 0, 0.0, None)
    for now_s in np.arange(0.1, 2, 0.1):
        drift.changes(now_s)
    assert drift.slowdowns[0] > 10


@pytest.mark.parametrize(
    ("times_s", "assumed_s"),
    [
        ([0.01, 0.5, 0.01] * 20, 0.01),
        ([0.012] * 60, 0.01),
        ([0.03] * 2, 0.03),
        ([0.02] * 3, 0.01),
        ([0.02] * 4, 0.02),
        ([0.014] * 30, 0.014),
        ([0.003] * 2, 0.003),
    ],
)
def test_a_run_time_drifts_the_sooner_the_further_it_is_off(instance, times_s, assumed_s):
    drift = Drift(instance, trace := Trace(instance))
    for frame, taken_s in enumerate(times_s):
        trace.add("server", Report.empty()._replace(jobs=[(1, frame, frame, frame + taken_s)]))
        drift.changes(frame + 1)
    assert drift.run_s[1, 3] == pytest.approx(assumed_s)
    assert np.sign(round(drift.run_s[3, 3] - 0.01, 9)) == np.sign(assumed_s - 0.01)
