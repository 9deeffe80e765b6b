"""The planner and the exact solver, against published values and enumeration."""

import json
import math
import os
import subprocess
import sys

import pytest

import offloom
from offloom.workflow.methods.planner.branch_and_bound import lower_bound, prove
from offloom.workflow.methods.planner.incumbent import new_incumbent
from offloom.workflow.methods.scheduling.budget import Budget
from tests.workflow.cases import (
    CLASSIC,
    NETWORKS,
    assorted,
    drifting_robot,
    islands,
    joined,
    layered,
    machines,
)
from tests.workflow.crowded import mixed
from tests.workflow.reference import Reference, placements

on_both_networks = pytest.mark.parametrize("network", NETWORKS)


def rank_key(plan):
    return len(plan.missed_deadlines()), plan.metrics["loss"]


def test_the_classic_optimum():
    assert offloom.plan(CLASSIC).metrics["loss"] == 73
    exact = offloom.plan(CLASSIC, "exact").metrics
    assert (exact["loss"], exact["lower_bound"], exact["optimal"]) == (73, 73, True)


@pytest.mark.parametrize("seed", range(60))
def test_branch_and_bound_and_the_lower_bound_against_enumeration(seed):
    document = assorted(seed, 4 + (seed % 4 == 0), 3)
    reference, arrays = Reference(document), offloom.load(document).arrays
    miss_rate, loss = reference.best()
    best = new_incumbent(len(arrays.tasks))  # Not the planner's, which is mostly optimal already.
    assert prove(arrays, best, Budget(None, None, 10**9))
    assert best.rank_key[0].loss == pytest.approx(loss)
    if loss < math.inf:
        late = round(miss_rate * sum("deadline_s" in flow for flow in document["workflows"]))
        assert best.rank_key[0].late == late
        fewest, least = lower_bound(arrays, Budget(None, None, 1))
        assert fewest <= late
        assert least <= loss * (1 + 1e-9)
        assert rank_key(offloom.plan(document, "exact")) == (late, pytest.approx(loss))


def test_the_planner_is_optimal_on_nearly_all_small_cases():
    optimal = 0
    for seed in range(300, 400):
        instance = offloom.load(assorted(seed, 6 + seed % 4, 3))
        best, plan = offloom.plan(instance, "exact", seed=1), offloom.plan(instance)
        assert best.metrics["optimal"]
        assert plan.metrics["lower_bound"] <= best.metrics["loss"] * (1 + 1e-9)
        optimal += rank_key(plan) == pytest.approx(rank_key(best))
    assert optimal >= 98


def test_the_planner_gains_on_realistic_sizes():
    factory, graph = offloom.generate("workflow"), offloom.load(layered(0, 100, 10))
    for instance, rival, share in ((factory, "greedy", 0.9), (graph, "heft", 0.95)):
        loss = offloom.plan(instance, steps=3_000_000).metrics["loss"]
        assert loss < share * offloom.plan(instance, rival).metrics["loss"]


@on_both_networks
def test_a_seed_fixes_the_plan(network):
    instance = offloom.generate("workflow", network=network)
    a, b, c = (offloom.plan(instance, steps=200_000, seed=seed).to_dict() for seed in (0, 0, 1))
    assert a == b != c


@on_both_networks
def test_a_time_limit_ends_any_budget(network):
    instance = offloom.generate("workflow", robots=5, tasks=5, network=network)
    for method in ("planner", "exact"):
        plan = offloom.plan(instance, method, steps=10**15, time_limit_s=0.05)
        assert not plan.metrics["optimal"]
        assert plan.metrics["lower_bound"] < plan.metrics["loss"]


@on_both_networks
def test_an_earlier_plan_is_kept_and_survives_changes(network, tmp_path):
    instance = offloom.generate("workflow", network=network)
    earlier = offloom.plan(instance, steps=2_000_000)
    earlier.save(tmp_path / "plan.json")
    for start in (earlier, earlier.to_dict(), tmp_path / "plan.json"):
        assert (
            offloom.plan(instance, steps=1, start=start).metrics["loss"] <= earlier.metrics["loss"]
        )
    changed = instance.to_dict()
    changed["workflows"][0]["id"] = "new"
    warm, cold = (offloom.plan(changed, steps=1, start=start) for start in (earlier, None))
    assert offloom.check(changed, warm).ok
    assert warm.metrics["loss"] < cold.metrics["loss"]


@pytest.mark.parametrize("method", ["planner", "exact"])
@pytest.mark.parametrize(("deadlines", "late"), [("hard", 0), ("soft", 1)])
@on_both_networks
def test_hard_deadlines_come_before_the_loss(method, deadlines, late, network):
    """Only the costly server is quick enough."""
    document = drifting_robot() | {"network": network, "objective": {"deadlines": deadlines}}
    document["nodes"][1:] = [document["nodes"][1] | {"power_w": 1e4}]
    del document["links"], document["workflows"][0]["tasks"][1]["runtime_s"]
    plan = offloom.plan(document, method)
    assert plan.metrics["miss_rate"] == late
    assert plan.missed_deadlines() == []
    assert len(plan.remarks()) == late


@on_both_networks
def test_an_overloaded_node_gives_up_the_fewest_workflows(network):
    """Earliest deadline first is late with four; dropping the long job saves the others."""
    jobs = {"long": (5, 5), "a": (2, 6), "b": (2, 6.5), "c": (2, 7), "d": (2, 8)}
    flows = [
        {"id": name, "deadline_s": due, "tasks": [{"id": "t", "cycles": size}]}
        for name, (size, due) in jobs.items()
    ]
    document = machines(1, cpu_hz=[1]) | {"network": network, "workflows": flows}
    [sentence] = offloom.plan(document).missed_deadlines()
    assert "'long' ends 8 s after its deadline of 5 s: task 't' of 'long' waits" in sentence


@on_both_networks
def test_a_hopeless_deadline_is_called_so(network):
    document = drifting_robot() | {"network": network}
    document["workflows"][0]["deadline_s"] = 0.4
    assert "no plan can meet it" in offloom.plan(document).missed_deadlines()[0]


def test_a_cut_network_strands_a_baseline_but_not_the_planner():
    document = islands({"a": {}, "b": {"pin": ["m1"]}, "join": {}})
    with pytest.raises(offloom.NoPlanError, match="task 'join' of 'w' is stranded"):
        offloom.plan(document, "heft")
    plan = offloom.plan(document, steps=1)
    assert {node for node, *_ in placements(plan.to_dict()).values()} == {"m1"}


@pytest.mark.parametrize("method", ["planner", "exact"])
@on_both_networks
def test_a_network_too_cut_names_the_stranded_task(method, network):
    document = islands({"a": {"pin": ["m0"]}, "b": {"pin": ["m1"]}, "join": {}})
    with pytest.raises(offloom.NoPlanError, match="task 'join' of 'w' is stranded"):
        offloom.plan(document | {"network": network}, method)


@on_both_networks
def test_a_deep_chain_is_planned_and_proven_by_its_bound(network):
    tasks = [{"id": str(n), "cycles": 6, "output_bits": 1} for n in range(20_000)]
    arcs = [{"from": str(n + 1), "to": str(n)} for n in range(19_999)]
    flow = {"id": "w", "tasks": tasks, "dependencies": arcs}
    instance = offloom.load(machines(2, cpu_hz=[2, 3]) | {"network": network, "workflows": [flow]})
    metrics = offloom.plan(instance).metrics
    assert (metrics["loss"], metrics["optimal"]) == (40_000, True)
    with pytest.raises(offloom.InputError, match="exact takes at most 30 tasks"):
        offloom.plan(instance, "exact")


def test_uncompiled_kernels_give_the_same_plans(tmp_path):
    """Python also checks every index, which compiled code does not."""
    documents = [joined(assorted(seed, 12, 4)) for seed in range(2)]
    documents.append(mixed(14, 6))
    script = (
        "import json, sys, offloom;"
        "print([offloom.plan(x, steps=40_000).metrics['loss'] for x in json.load(sys.stdin)])"
    )
    losses = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", script],
        input=json.dumps(documents),
        text=True,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    compiled = [offloom.plan(document, steps=40_000).metrics["loss"] for document in documents]
    assert json.loads(losses) == pytest.approx(compiled)
