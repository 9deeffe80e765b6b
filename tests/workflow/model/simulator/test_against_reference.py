"""The simulator against `shared_reference`, on seeded instances and any decisions."""

import math
from collections import Counter

import numpy as np
import pytest

import offloom
from offloom.workflow.model.simulator.simulation import Simulation, decisions_from
from offloom.workflow.plan import WorkflowPlan
from tests.workflow.cases import assorted, handwritten, joined
from tests.workflow.crowded import any_decisions, dense, in_round_numbers, mixed, passing_robots
from tests.workflow.reference import assert_same_metrics
from tests.workflow.shared_reference import (
    SharedReference,
    assert_same_figures,
    assert_same_transfers,
    jobs,
)
from tests.workflow.wired import carrying

KINDS = {
    "mixed": lambda seed: mixed(seed, 2 + seed % 13),
    "ties": lambda seed: in_round_numbers(mixed(16 * seed, 14)),
    "radios": lambda seed: passing_robots(seed, 10),
    "dense": lambda seed: carrying(*dense(seed, 60)),
}


def decided(document, seed):
    decisions = any_decisions(document, np.random.default_rng(seed))
    return WorkflowPlan.read(offloom.load(document), decisions)


@pytest.mark.parametrize(
    ("kind", "seeds", "expected"),
    [
        ("mixed", 64, {"memory"}),
        ("ties", 32, set()),
        ("radios", 48, {"lost"}),
        ("dense", 32, set()),
    ],
)
def test_transfers_metrics_and_verdicts_equal_the_references(kind, seeds, expected):
    found = Counter()
    for seed in range(seeds):
        document = KINDS[kind](seed)
        plan, reference = decided(document, seed), SharedReference(document)
        written = plan.to_dict()
        verdict, faults = offloom.check(plan.instance, written), reference.faults(jobs(written))
        assert_same_transfers(written, reference)
        assert_same_figures(plan.metrics, reference, jobs(written))
        assert_same_figures(verdict.metrics, reference, jobs(written))
        assert verdict.valid == (not faults), seed
        found.update(faults or ["none"])
    assert expected <= found.keys() <= {"none", "lost", "memory"}
    assert found["none"] > seeds / 2


def numbered(instance, decisions):
    """The nodes and the order, as `evaluate` takes them."""
    rows, names = decisions["schedule"], [node.id for node in instance.nodes]
    order = np.array([instance.task_ids().index((x["workflow"], x["task"])) for x in rows])
    return np.array([names.index(row["node"]) for row in rows])[order.argsort()], order


def test_evaluate_starts_each_nodes_tasks_in_order_and_as_early_as_it_can():
    for seed in range(40):
        document = mixed(16 * seed + seed % 2, 12)
        document = in_round_numbers(document) if seed % 4 == 0 else document
        instance, reference = offloom.load(document), SharedReference(document)
        node, order = numbered(instance, any_decisions(document, np.random.default_rng(seed)))
        _, loss, schedule = offloom.workflow.evaluate(instance, node, order)
        placed = jobs(WorkflowPlan(instance, schedule).to_dict())
        lost = reference.faults(placed) == {"lost"}
        assert loss == (math.inf if lost else pytest.approx(reference.metrics(placed)["loss"]))
        ready_s = reference.earliest(placed, reference.transfers(placed))
        before = {name: [(0, 0)] for name in reference.nodes}
        for job in ((*instance.task_ids()[task], 0) for task in order):
            name, start_s, finish_s = placed[job]
            cores, ends_s = (
                reference.nodes[name].get("cores", 1),
                sorted(f for _, f in before[name]),
            )
            free_s = ends_s[-cores] if finish_s > start_s and len(ends_s) >= cores else 0
            assert start_s == pytest.approx(max(ready_s[job], before[name][-1][0], free_s)), seed
            before[name].append((start_s, finish_s))


def test_on_independent_links_the_simulator_equals_the_papers_model():
    for seed in range(60):
        document = handwritten(seed, 12) if seed % 2 else joined(assorted(seed, 12, 4))
        document = in_round_numbers(document) if seed % 4 == 0 else document
        roomy = document | {"nodes": [node | {"memory_bytes": 1} for node in document["nodes"]]}
        if len(document["nodes"]) > 7:
            continue
        paper, simulated = decided(document, seed), decided(roomy, seed)
        assert paper.simulation is None
        assert simulated.simulation
        np.testing.assert_allclose(simulated.schedule, paper.schedule, rtol=1e-12)
        assert_same_metrics(simulated.metrics, paper.metrics)


def test_a_simulation_keeps_nothing_from_the_one_before():
    """Searches use one again and again, and with few tasks it must forget routes to make room."""
    for seed, tasks in enumerate([1, 1, 2, 2, 20, 20]):
        document, rng = mixed(16 * seed + 1, tasks), np.random.default_rng(seed)
        instance = offloom.load(document)
        used = Simulation(instance.arrays, instance.conditions)
        for _ in range(15):
            node, order = numbered(instance, any_decisions(document, rng))
            fresh = Simulation(instance.arrays, instance.conditions)
            decisions = decisions_from(node, order.argsort())
            assert used.play(decisions) == fresh.play(decisions)
            assert used.transfers["arrive_s"].tolist() == fresh.transfers["arrive_s"].tolist()
