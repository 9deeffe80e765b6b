import pytest

import offloom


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
