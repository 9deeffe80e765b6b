import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import offloom
from offloom import InputError
from offloom.core.learned import shipped_folder
from offloom.ris.methods.learned.policies import POLICIES

METHODS = list(POLICIES.learned)
HARD = [
    {},
    {"gain_at_1m": 0},
    {"gain_at_1m": 1e-8},
    {"gain_at_1m": 1.0},
    {"direct_scale": 0},
    {"surface_power_max_w": 0},
    {"gpu_hz": 0},
    {"gpu_hz": 1e9},
    {"deadline_scale": 0.02},
    {"objective": "paper", "edge_kappa": 1e-28},
    {"local_energy_max_j": 1e-5},
]


@pytest.fixture(scope="module")
def unseen():
    return [offloom.generate("ris", seed) for seed in range(60)]


def mean(metric, method, instances):
    return np.mean([offloom.plan(instance, method).metrics[metric] for instance in instances])


@pytest.mark.parametrize("method", METHODS)
def test_a_shipped_policy_is_feasible_and_within_reach_of_the_planner(method, unseen):
    assert mean("feasible", method, unseen) == 1
    assert mean("cost", method, unseen) < 1.1 * mean("cost", "fast", unseen)


@pytest.mark.parametrize(
    "size", [{"users": 4}, {"users": 40}, {"antennas": 4}, {"antennas": 16}, {"cells": 16}]
)
def test_the_shipped_policy_carries_over_to_other_sizes(size):
    instances = [offloom.generate("ris", seed, **size) for seed in range(20)]
    assert mean("cost", "dsac-t", instances) < 1.25 * mean("cost", "fast", instances)


@pytest.mark.parametrize("method", METHODS)
@given(
    users=st.integers(1, 30),
    antennas=st.integers(1, 12),
    cells=st.integers(1, 40),
    options=st.sampled_from(HARD),
    seed=st.integers(0, 1_000),
)
def test_every_plan_is_valid_at_any_size(method, users, antennas, cells, options, seed):
    instance = offloom.generate("ris", seed, users=users, antennas=antennas, cells=cells, **options)
    assert offloom.check(instance, offloom.plan(instance, method)).violations == []


@pytest.mark.parametrize("method", METHODS)
def test_the_independent_checker_agrees(method, two_users, unseen, verify):
    for instance in (two_users, *unseen[:3]):
        verify(offloom.plan(instance, method))


def test_a_shipped_policy_offloads_more_users_where_local_computing_costs_more(unseen):
    dear = [offloom.generate("ris", seed, kappa=8e-27) for seed in range(60)]
    usual, more = (
        np.mean([offloom.plan(x, "dsac-t").outcome.offload.sum() for x in each])
        for each in (unseen, dear)
    )
    assert more > usual + 1
    assert mean("cost", "dsac-t", dear) < 1.25 * mean("cost", "fast", dear)


def test_the_order_of_users_in_the_file_changes_nothing(unseen):
    document = unseen[0].to_dict()
    plan = offloom.plan(document, "dsac-t")
    turned = offloom.plan(document | {"users": document["users"][::-1]}, "dsac-t")
    assert turned.outcome.power_w[::-1] == pytest.approx(plan.outcome.power_w)
    assert turned.metrics["reward"] == pytest.approx(plan.metrics["reward"])


def test_planning_needs_no_pytorch_and_other_methods_no_onnx():
    script = """
import sys, offloom
instance = offloom.generate("ris")
offloom.plan(instance, "all-local")
assert "onnxruntime" not in sys.modules
offloom.plan(instance, "dsac-t")
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_shipped_policies_are_small_and_their_own():
    for method in METHODS:
        folder = shipped_folder("ris", method)
        manifest = json.loads((folder / "policy.json").read_text())
        assert manifest["method"] == method
        assert (manifest["details"]["preset"], manifest["details"]["changes"]) == ("quick", {})
        assert (folder / "policy.onnx").stat().st_size < 1.5e6


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"interface": "wide"}, "details: interface: .* use 'compact' or 'paper'"),
        ({"sizes": {"users": "ten"}}, r"details: sizes\.users"),
        ({"resources": False}, "details: equivariant: .* resources"),
        ({"surface": "random"}, "action: has shape"),
        ({"equivariant": False}, "does not fit this input"),
    ],
)
def test_a_manifest_that_misdescribes_its_model_is_refused(change, complaint, unseen, tmp_path):
    folder = shutil.copytree(shipped_folder("ris", "sac"), tmp_path / "run")
    manifest = json.loads((folder / "policy.json").read_text())
    manifest["details"] |= change
    (folder / "policy.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=complaint):
        offloom.plan(unseen[0], folder)
