"""The Kalman filter, and how far ahead it forecasts."""

import numpy as np
import pytest

import offloom
from offloom.workflow.model.forecast import filter_track, kalman_filter
from offloom.workflow.schema import Track
from tests.workflow.reference import filtered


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


def site(*deadlines_s):
    robot = {"kind": "robot", "cpu_hz": 1e9, "position_m": [10, 0], "velocity_mps": [1, 0]}
    tasks = [{"id": "t", "cycles": 2e9, "input_bits": 4e6}]
    return offloom.load(
        {
            "problem": "workflow",
            "nodes": [{"id": "r", **robot}, {"id": "e", "cpu_hz": 4e9, "position_m": [0, 0]}],
            "workflows": [
                {"id": str(limit), "owner": "r", "deadline_s": limit, "tasks": tasks}
                for limit in deadlines_s
            ],
        }
    )


@pytest.mark.parametrize(
    ("deadlines_s", "horizon_s"), [((600,), 600), ((3, 25), 25), ((3, 600), 30), ((0.5, 600), 10)]
)
def test_the_default_horizon(deadlines_s, horizon_s):
    assert site(*deadlines_s).horizon_s == horizon_s


def test_a_relaxed_job_does_not_make_an_urgent_one_late():
    assert offloom.plan(site(1, 600)).metrics["miss_rate"] == 0
