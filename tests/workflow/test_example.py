"""The demo's instance shows what its description says."""

from pathlib import Path

import pytest

import offloom
from offloom.cli.main import app
from offloom.workflow.scenarios.example import example


def test_the_stored_example_is_the_demos():
    stored = offloom.load(Path(__file__).parents[2] / "examples/workflow/cameras.json")
    assert stored.to_dict() == example().to_dict()


@pytest.mark.parametrize("method", ["heft", "greedy", "edge", "cloud"])
def test_baselines_that_are_blind_to_contention_overload_the_wifi(method):
    metrics = offloom.plan(example(), method).metrics
    raw_frames = 10 * 3.2e6 * (3 / 1e8 + 1 / 8e7)
    assert metrics["resource_utilisation"]["wifi"] == pytest.approx(raw_frames, rel=0.01)
    assert not metrics["sustainable"]


def test_on_board_every_frame_is_late():
    metrics = offloom.plan(example(), "local").metrics
    assert metrics["median_latency_s"] == pytest.approx(0.008 + 0.05 + 0.13 + 0.006)
    assert metrics["miss_rate"] == 1


def test_the_planner_is_on_time_and_spares_the_low_battery():
    plan = offloom.plan(example())
    assert offloom.check(example(), plan.to_dict()).ok
    assert [row["task"] for row in plan.placement if row["node"] == "lifter"] == ["capture"]
    assert 0 < sum(row["node"] == "gpu" for row in plan.placement) <= 3


def test_the_demo_says_which_methods_are_on_time(tmp_path, capsys):
    assert not app(["demo", "workflow", "--out", str(tmp_path)], standalone_mode=False)
    printed = capsys.readouterr().out
    firsts = {tuple(line.split()[:2]) for line in printed.splitlines()}
    assert {("planner", "yes"), ("heft", "no"), ("heft-shared", "yes")} <= firsts
    assert "Why heft is not on time: the streams cannot be sustained" in printed
