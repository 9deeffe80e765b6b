"""What must hold on any instance, tried on seeded ones that use every feature."""

import copy

import numpy as np
import pytest

import offloom
from tests.workflow.cases import NETWORKS, assorted, joined

METHODS = list(offloom.methods("workflow"))


def planned(instance, method):
    options = {"steps": 20_000} if method in ("planner", "exact") else {}
    return offloom.plan(instance, method, **options)


def renamed(value, names):
    """Every id, as a key or as a value, replaced."""
    if isinstance(value, dict):
        return {names.get(key, key): renamed(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [renamed(item, names) for item in value]
    return names.get(value, value)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("method", METHODS)
def test_every_methods_plan_passes_check_through_its_file(method, network, tmp_path):
    for seed in range(500, 508):
        instance = offloom.load(joined(assorted(seed, 3 + seed % 12, 2 + seed % 4, network)))
        plan = planned(instance, method)
        plan.save(tmp_path / "plan.json")
        verdict = offloom.check(instance, tmp_path / "plan.json")
        assert verdict.violations == [], seed
        assert verdict.missed_deadlines == plan.missed_deadlines()
        assert verdict.metrics.items() <= plan.metrics.items()


@pytest.mark.parametrize("method", METHODS)
def test_renaming_ids_changes_nothing(method):
    """The new ids sort the other way round, and are awkward text."""
    old = ["hub", *(f"{letter}{number}" for letter in "nwt" for number in range(12))]
    names = {name: f'={99 - place} "é"\n$x$' for place, name in enumerate(old)}
    for seed in range(520, 524):
        document = joined(assorted(seed, 10, 4))
        before, after = (planned(x, method).to_dict() for x in (document, renamed(document, names)))
        assert after != before
        assert after == renamed(before, names), seed


def test_a_faster_node_at_equal_power_never_worsens_the_optimum():
    gains = 0
    for seed in range(540, 570):
        document = joined(assorted(seed, 6, 3))
        faster = copy.deepcopy(document)
        node = faster["nodes"][seed % 3]
        node["cpu_hz"] = 1.7 * node.get("cpu_hz", 1e9)
        plans = [offloom.plan(x, "exact") for x in (document, faster)]
        assert all(plan.metrics["optimal"] for plan in plans)
        (late, loss), after = ((len(p.missed_deadlines()), p.metrics["loss"]) for p in plans)
        assert after <= (late, loss * (1 + 1e-9)), seed
        gains += after < (late, loss * 0.999)
    assert gains >= 10


def test_instances_round_trip_through_files(tmp_path):
    documents = [assorted(seed, 12, 4, NETWORKS[seed % 2]) for seed in range(580, 590)]
    documents[0]["nodes"][0]["extra"] = {"naïve": [1, None, {"empty": None}]}
    documents.append(offloom.generate("workflow", robots=2, tasks=4).to_dict())
    for document in documents:
        instance = offloom.load(document)
        instance.save(tmp_path / "site.json")
        again = offloom.load(tmp_path / "site.json")
        assert again.to_dict() == {"version": 2} | document
        assert all(map(np.array_equal, again.arrays, instance.arrays))
