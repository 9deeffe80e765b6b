import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import offloom
from tests.dispatch import oracle

EXAMPLE = Path(__file__).parents[2] / "examples/dispatch/round.json"


def test_a_round_worked_by_hand():
    """Hawk is 50 m from the gate, so only a radius of 2 m or more meets the deadline."""
    plan = offloom.plan(EXAMPLE)
    gate = 0.9 * math.exp(-0.1 * 2 - 0.005 * math.hypot(20, 30)) * 0.95
    yard = 0.8 * math.exp(-0.1 * 0.5 - 0.005 * math.hypot(40, 40))
    cost = 0.9 * gate * (0.1 + 0.2 * 50 / 1e4) + 0.5 * yard * (0.1 + 0.2 * math.hypot(10, 30) / 1e4)
    assert plan.metrics == pytest.approx(
        {
            "cost": cost,
            "net_weight": 0.9 * gate + 0.5 * yard - cost,
            "expected_weight": 0.9 * gate + 0.5 * yard,
            "coverage": (0.9 * gate + 0.5 * yard) / 1.4,
            "assigned": 2,
            "travel_m": 48 + math.hypot(10, 30) - 0.5,
        }
    )
    assert plan.to_dict()["assignments"][0] == {
        "executor": "hawk",
        "task": "gate",
        "sensor": "mast",
        "level": 1,
        "arrival_s": pytest.approx(48 / 25 + 0.02),
    }


@pytest.mark.parametrize("method", ["planner", "co", "eo", "mo", "ao", "maxo", "greedy", "exact"])
def test_plans_are_valid_and_scored_as_the_oracle_scores_them(method):
    for seed in range(40):
        document = oracle.random_round(seed, executors=7 if method == "exact" else 25, tasks=6)
        plan = offloom.plan(document, method)
        chains = oracle.chains_in(document, plan)
        assert plan.metrics["expected_weight"] == pytest.approx(
            oracle.expected_weight(document, chains)
        )
        assert plan.metrics["travel_m"] == pytest.approx(sum(c.travel_m for c in chains))
        assert plan.metrics["cost"] == pytest.approx(oracle.cost(document, chains))
        verdict = offloom.check(document, plan)
        assert verdict.ok
        assert verdict.metrics == plan.metrics


@pytest.mark.parametrize("method", offloom.methods("dispatch"))
@pytest.mark.parametrize(("executors", "tasks"), [(0, 0), (0, 3), (3, 0), (20, 0)])
def test_nothing_to_do_gives_an_empty_plan(method, executors, tasks, tmp_path):
    plan = offloom.plan(oracle.random_round(1, executors, tasks), method, reserve=True)
    assert plan.to_dict()["assignments"] == []
    assert plan.metrics["coverage"] == 0
    assert len(plan.unserved()) == tasks


def test_check_accepts_exactly_the_chains_that_the_oracle_does():
    for seed in range(12):
        document = oracle.random_round(seed, executors=3, tasks=3)
        instance, feasible = (
            offloom.load(document),
            {c[:4] for c in oracle.feasible_chains(document)},
        )
        sensors = [sensor.id for sensor in instance.sensors] or [None]
        for i, j, s, level in np.ndindex(3, 3, len(sensors), 3):
            chain = f"e{i}", f"t{j}", sensors[s], level
            given = dict(zip(("executor", "task", "sensor", "level"), chain, strict=True))
            assert offloom.check(instance, {"assignments": [given]}).ok == (chain in feasible)


def test_check_names_overuse_and_ignores_claimed_metrics():
    chain = {"task": "yard", "sensor": "mast"}
    assignments = [chain | {"executor": name} for name in ("hawk", "wren", "wren")]
    verdict = offloom.check(EXAMPLE, {"assignments": assignments, "metrics": {"coverage": 9}})
    assert verdict.violations == [
        "executor 'wren' has 2 assignments, and may have 1",
        "task 'yard' has 3 executors, and may have 1",
    ]
    assert verdict.metrics["coverage"] < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"executor": "hwak"},
            r"assignments\[0\].executor: 'hwak' is unknown; did you mean 'hawk'",
        ),
        ({"level": 5}, "use 0 to 4"),
        ({"sensor": None}, "sensor: is missing"),
    ],
)
def test_a_plan_with_dangling_references_is_refused(change, message):
    given = {"executor": "hawk", "task": "gate", "sensor": "mast"} | change
    with pytest.raises(offloom.InputError, match=message):
        offloom.check(EXAMPLE, {"assignments": [given]})


def test_evaluate_scores_arrays_and_refuses_indices_out_of_range():
    plan = offloom.plan(EXAMPLE)
    assert offloom.dispatch.evaluate(EXAMPLE, plan.chains).coverage == plan.metrics["coverage"]
    assert offloom.dispatch.evaluate(plan.instance, []).coverage == 0
    for chains in ([[0, 2, 0, 0]], [[0, -1, 0, 0]], [[0, 0.5, 0, 0]], [0, 0]):
        with pytest.raises(offloom.InputError, match="each an index from 0"):
            offloom.dispatch.evaluate(plan.instance, chains)


def test_each_unserved_task_gets_its_own_reason():
    def task(name, x, **fields):
        return {"id": name, "position_m": [x, 0], "class": "a", **fields}

    executor = {"id": "e", "position_m": [0, 0], "range_m": 500, "success": {"a": 0.9}}
    tasks = [
        task("served", 10, weight=2),
        task("second", 10),
        task("far", 600),
        task("urgent", 400, deadline_s=1),
        task("odd", 10) | {"class": "b"},
    ]
    plan = offloom.plan({"problem": "dispatch", "executors": [executor], "tasks": tasks})
    assert plan.unserved() == {
        "second": "every executor that could serve it is busy",
        "far": "out of range",
        "urgent": "no executor can arrive by the deadline",
        "odd": "no available executor serves its class",
    }
    legend = [text.get_text() for text in plan.plot().legends[0].get_texts()]
    assert "unserved: out of range (1)" in legend


def test_control_characters_in_an_id_leave_the_map_well_formed(tmp_path):
    tasks = [{"id": "\x1b[32mgate", "position_m": [9, 2]}]
    plan = offloom.plan({"problem": "dispatch", "executors": [], "tasks": tasks})
    [label] = plan.plot(tmp_path / "map.svg").axes[0].texts
    assert label.get_text() == "[32mgate"
    assert ElementTree.parse(tmp_path / "map.svg").getroot().tag.endswith("svg")
