"""Under default settings the planner gives the right answer on what people write by hand."""

import itertools
import json
from pathlib import Path

import pytest

import offloom
from offloom.core.search.deadline import Deadline
from offloom.workflow.methods.planner.branch_and_bound import lower_bound
from offloom.workflow.methods.scheduling import budget
from tests.workflow.cases import NETWORKS, assorted, handwritten, islands, joined, layered
from tests.workflow.reference import Reference

PLANS = Path(__file__).parents[2] / "cases" / "plans"
BASELINES = ("heft", "greedy", "local", "edge", "cloud", "random")
LEARNED = ("rmappo", "mappo", "maddpg")
on_both_networks = pytest.mark.parametrize("network", NETWORKS)


def sample(name, **changes):
    return json.loads((PLANS / name).read_text()) | changes


def rank_key(plan, scale=1.0):
    return len(plan.missed_deadlines()), plan.metrics["loss"] * scale


@on_both_networks
def test_one_task_with_a_large_output_stays_local(network):
    plan = offloom.plan(sample("one-task.json", network=network))
    assert plan.table().rows == [("map", "render", "robot", 0, 1)]
    assert plan.metrics["optimal"]


@on_both_networks
def test_one_task_meets_its_deadline_at_any_cost(network):
    plan = offloom.plan(sample("one-task-fair.json", network=network))
    assert (plan.metrics["miss_rate"], plan.table().rows[0][2]) == (0, "robot")


def test_the_planner_equals_exact_on_2000_workflows_of_up_to_four_tasks():
    for seed in range(2000):
        instance = offloom.load(handwritten(seed, 1 + seed % 4))
        plan, best = offloom.plan(instance), offloom.plan(instance, "exact", seed=1)
        assert best.metrics["optimal"]
        assert rank_key(plan) == pytest.approx(rank_key(best), rel=1e-8), seed


def test_the_planner_equals_enumeration():
    """`exact` shares the planner's branch and bound, and this reference shares nothing."""
    documents = (handwritten(seed, 1 + seed % 4) for seed in itertools.count(5000))
    for document in itertools.islice((x for x in documents if len(x["nodes"]) <= 4), 80):
        miss_rate, loss = Reference(document).best()
        metrics = offloom.plan(document).metrics
        assert metrics["loss"] == pytest.approx(loss, rel=1e-8)
        if document["objective"].get("deadlines") != "soft":
            assert metrics["miss_rate"] == pytest.approx(miss_rate)


def test_on_shared_links_the_planner_equals_enumeration():
    """Of nodes and orders. It may do better, by starting a task late on purpose."""
    documents = (handwritten(seed, 1 + seed % 3, "shared") for seed in itertools.count(6000))
    for document in itertools.islice((x for x in documents if len(x["nodes"]) <= 4), 30):
        instance = offloom.load(document)
        tasks, given = len(instance.arrays.tasks), instance.arrays.dependencies.tolist()
        late, loss = min(
            offloom.workflow.evaluate(instance, node, order)[:2]
            for order in itertools.permutations(range(tasks))
            if all(order.index(parent) < order.index(child) for _, parent, child in given)
            for node in itertools.product(range(len(instance.nodes)), repeat=tasks)
        )
        assert rank_key(offloom.plan(instance), 1 - 1e-8) <= (late, loss)


@pytest.mark.parametrize(("network", "seeds"), [("independent", 20), ("shared", 6)])
@pytest.mark.parametrize("tasks", [1, 2, 3, 5, 7, 9, 14])
def test_the_planner_loses_to_no_quick_method(tasks, network, seeds):
    for seed in range(3000, 3000 + seeds):
        instance = offloom.load(handwritten(seed, tasks, network))
        best = rank_key(offloom.plan(instance), 1 - 1e-8)
        for method in BASELINES + LEARNED:
            assert best <= rank_key(offloom.plan(instance, method)), (seed, method)


def both_kinds(seed, tasks, nodes, network):
    return handwritten(seed, tasks, network), joined(assorted(seed, tasks, nodes, network))


@pytest.mark.parametrize(("network", "rounds"), [("independent", 4), ("shared", 1)])
@pytest.mark.parametrize("options", [{"steps": 1}, {"time_limit_s": 1e-9}, {"steps": 50_000}])
def test_even_the_least_budget_loses_to_no_baseline(options, network, rounds):
    for seed, tasks in enumerate([1, 2, 4, 8, 40, 300] * rounds):
        for document in both_kinds(seed, tasks, 5, network):
            instance = offloom.load(document)
            best = rank_key(offloom.plan(instance, **options))
            for method in BASELINES:
                assert best <= rank_key(offloom.plan(instance, method)), (seed, method)


@on_both_networks
def test_a_pipeline_moves_whole_where_every_transfer_is_dear(network):
    """Annealing alone ends at up to four times the optimum's loss on these."""
    for seed, tasks in ((20155, 7), (20161, 7), (20041, 9), (20051, 9), (20197, 9)):
        instance = offloom.load(handwritten(seed, tasks, network))
        best = offloom.plan(instance, "exact")
        assert best.metrics["optimal"] or network == "shared"
        assert rank_key(offloom.plan(instance)) == pytest.approx(rank_key(best)), seed


def test_nothing_crosses_a_radio_that_is_out_of_range():
    plan = offloom.plan(PLANS / "out-of-range.json")
    assert {row[2] for row in plan.table().rows} == {"robot"}
    [sentence] = plan.missed_deadlines()
    assert "ends 2.75 s after its deadline" in sentence
    assert "'server', stays 250 m or more away, and radio.range_m is 120" in sentence


def test_a_file_of_version_1_still_crosses_it_and_is_told_so():
    document = sample("out-of-range.json")
    plan = offloom.plan(document | {"version": 1})
    [notice] = plan.notices
    assert "sends data over a radio link that is out of range" in notice
    assert 'set network to "shared"' in notice
    assert offloom.check(document | {"version": 1}, plan).notices == [notice]
    assert "out of radio range" in offloom.check(document, plan).violations[0]


def test_a_task_that_needs_a_server_out_of_range_is_refused_for_that_reason():
    document = sample("out-of-range.json")
    document["workflows"][0]["tasks"][1]["pin"] = ["server"]
    with pytest.raises(offloom.InputError, match="'robot' is out of radio range"):
        offloom.load(document)


@pytest.fixture
def no_time(monkeypatch):
    """Every time limit is long past, and a portion is a few tasks."""
    monkeypatch.setattr(Deadline, "used", 1e9)
    monkeypatch.setattr(budget, "_PORTION", 300)


@pytest.mark.parametrize(("network", "seeds"), [("independent", 10), ("shared", 4)])
@pytest.mark.parametrize("method", ["planner", *BASELINES])
@pytest.mark.usefixtures("no_time")
def test_a_plan_cut_short_is_valid_and_says_so(method, network, seeds):
    for seed in range(seeds):
        for document in both_kinds(seed, 60, 6, network):
            plan = offloom.plan(document, method, time_limit_s=1)
            assert offloom.check(document, plan).violations == []
            assert "of 60 tasks open" in plan.notices[0]


@on_both_networks
@pytest.mark.usefixtures("no_time")
def test_a_small_cut_network_is_still_planned_when_time_is_up(network):
    document = islands({"a": {}, "b": {"pin": ["m1"]}, "join": {}}) | {"network": network}
    assert offloom.check(document, offloom.plan(document, time_limit_s=1)).ok


@on_both_networks
def test_portions_change_neither_a_plan_nor_the_bound(network, monkeypatch):
    monkeypatch.setattr(budget, "_PORTION", 300)
    for document in (handwritten(1, 60), handwritten(2, 60), layered(0, 60, 4)):
        instance = offloom.load(document | {"network": network})
        whole, timed = (offloom.plan(instance, "greedy", time_limit_s=x) for x in (None, 1e6))
        assert timed.to_dict() == whole.to_dict()
        whole, timed = (
            lower_bound(instance.arrays, budget.Budget(None, x, 1)) for x in (None, 1e6)
        )
        assert timed == whole
