"""The baselines, against published values and worked examples."""

import numpy as np
import pytest

import offloom
from offloom.workflow.methods.scheduling.list_scheduler import ranks_s
from tests.workflow.cases import CLASSIC, machines


def test_heft_repeats_its_papers_ranks_and_schedule():
    plan = offloom.plan(CLASSIC, "heft")
    published = [108, 77, 80, 80, 69, 63.333, 42.667, 35.667, 44.333, 14.667]
    assert ranks_s(plan.instance.arrays) == pytest.approx(published, abs=1e-3)
    assert plan.schedule.node.tolist() == [2, 0, 2, 1, 2, 1, 2, 0, 1, 1]
    assert plan.schedule.finish_s.tolist() == [9, 40, 28, 26, 38, 42, 49, 62, 68, 80]


def test_heft_fills_an_earlier_gap():
    flows = [
        {"id": "long", "release_s": 5, "tasks": [{"id": "t", "cycles": 9}]},
        {"id": "fits", "tasks": [{"id": "t", "cycles": 5}]},
        {"id": "rest", "tasks": [{"id": "t", "cycles": 1}]},
    ]
    plan = offloom.plan(machines(1, cpu_hz=[1]) | {"workflows": flows}, "heft")
    assert plan.schedule.start_s.tolist() == [5, 0, 14]


def test_fixed_modes_use_their_own_nodes():
    instance = offloom.generate("workflow", seed=1)
    owners = np.repeat(range(10), 10)
    at = np.array([node.future_m or [node.position_m] * 20 for node in instance.nodes[:14]])
    nearest = 10 + np.linalg.norm(at[:10, None] - at[10:], axis=-1).mean(axis=2).argmin(axis=1)
    for method, nodes in {"local": owners, "edge": nearest[owners], "cloud": 14}.items():
        assert (offloom.plan(instance, method).schedule.node == nodes).all(), method
    assert len(set(offloom.plan(instance, "random").schedule.node)) == 15
