"""Costs, the price of stock and the decays, as a user's file gets them and as an old file does."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import offloom

CASES = Path(__file__).parents[1] / "cases/plans"
STORED = Path(__file__).parents[1] / "stored/format-1/dispatch"


def case(name, metres=1, weight=1, **fields):
    document = json.loads((CASES / f"{name}.json").read_text()) | fields
    for thing in document["executors"] + document["tasks"]:
        thing["position_m"] = [metres * x for x in thing["position_m"]]
        thing.update(
            {key: metres * thing[key] for key in ("range_m", "deadline_s") if key in thing}
        )
    for task in document["tasks"]:
        task["weight"] = weight
    return document


def site(executors, weights, **fields):
    """Executors at the origin, and tasks 100 m away."""
    fleet = [{"id": f"e{i}", "position_m": [0, 0]} | own for i, own in enumerate(executors)]
    tasks = [{"id": f"t{j}", "position_m": [100, 0], "weight": w} for j, w in enumerate(weights)]
    return {"problem": "dispatch", "executors": fleet, "tasks": tasks} | fields


def sent(document, method="planner", **options):
    return [row[:2] for row in offloom.plan(document, method, **options).table().rows]


@pytest.mark.parametrize("method", ["planner", "exact"])
@pytest.mark.parametrize("weight", [1e-3, 1, 1e6])
@pytest.mark.parametrize("metres", [0.01, 1, 30])
def test_only_the_near_drone_flies_and_nothing_is_hoarded(method, metres, weight):
    assert sent(case("three-drones", metres, weight), method) == [("near", "mast")]
    assert sent(case("hoarding", 10 * metres, weight), method) == [("a", "t1"), ("b", "t2")]


@pytest.mark.parametrize("success", [0.01, 0.99])
@pytest.mark.parametrize("rounds_left", [1, 50])
def test_a_lone_drone_serves_a_lone_task_at_the_end_of_its_range(success, rounds_left):
    drone = {"position_m": [30_100, 0], "range_m": 30_000, "success": success}
    assert sent(site([drone], [1e-3], rounds_left=rounds_left)) == [("e0", "t0")]


def test_light_tasks_are_served_beside_heavy_ones():
    assert not offloom.plan(site([{}] * 9, [1e6, 1, 1e-3])).unserved()


def test_an_executors_own_costs_replace_the_fleets():
    params = {"launch_cost": 0.5, "cost_per_m": 0.001}
    plan = offloom.plan(site([{}, {"launch_cost": 0.2}], [1, 0.3], params=params))
    assert [(row[0], row[-1]) for row in plan.table().rows] == [("e1", pytest.approx(0.3))]
    assert plan.metrics["net_weight"] == pytest.approx(0.9 * math.exp(-0.05) - 0.3)
    assert plan.unserved() == {"t1": "it would earn less than the flight costs"}


def test_stock_is_kept_only_for_better_tasks():
    def plan(weights, params=None, **options):
        return offloom.plan(site([{}, {}], weights, rounds_left=5, params=params or {}), **options)

    assert plan([10, 1]).unserved() == {"t1": "stock is kept for later rounds"}
    assert not plan([10, 9]).unserved()
    assert len(plan([1, 1], {"later_weight": 3}).unserved()) == 2
    for params in ({"later_weight": 0.5}, {"later_tasks": 0}, {"price_factor": 0}):
        assert plan([10, 1], params).metrics["assigned"] == 2
    assert plan([10, 1], price_factor=0).metrics["assigned"] == 2
    assert plan([1, 1], {"price_factor": 0}, price_factor=2).metrics["assigned"] == 0


def test_keeping_stock_earns_more_over_a_day():
    def earned(seed, price_factor):
        rng, stock, total = np.random.default_rng(seed), [2, 2, 2], 0
        for left in range(8, 0, -1):
            weights = rng.lognormal(0, 1, 4).tolist()
            document = site([{"stock": units} for units in stock], weights, rounds_left=left)
            plan = offloom.plan(document, price_factor=price_factor)
            total += plan.metrics["net_weight"]
            for i in plan.chains[:, 0]:
                stock[i] -= 1
        return total

    ours, never, scarcity = (sum(earned(n, factor) for n in range(20)) for factor in (None, 0, 0.8))
    assert ours > max(never, scarcity)


@pytest.mark.parametrize("scale", [1, 10, 300])
def test_the_default_decays_suit_the_site(scale):
    document = site([{}], [1], params={"levels_m": [2 * scale, 8 * scale]})
    document["sensors"] = [{"id": "s", "position_m": [100, 100 * scale]}]
    found = offloom.plan(document).metrics["expected_weight"]
    assert found == pytest.approx(0.9 * math.exp(-0.2 - 0.5))


def test_a_generated_round_says_that_it_follows_the_paper():
    document = offloom.generate("dispatch").to_dict()
    assert document["params"].items() >= {"launch_cost": 0, "price_factor": 0.8}.items()
    assert offloom.plan(document).metrics["cost"] == 0


@pytest.mark.parametrize(
    ("document", "assigned", "field"),
    [
        (case("three-drones"), 3, "params.launch_cost"),
        (case("hoarding"), 0, "params.price_factor"),
        (site([{}], [1], sensors=[{"id": "s", "position_m": [900, 0]}]), 1, "params.nu_per_m"),
    ],
)
def test_an_old_file_keeps_its_plan_and_is_told_which_field_does_it(document, assigned, field):
    plan = offloom.plan(document | {"version": 1})
    assert (plan.metrics["assigned"], plan.metrics["cost"]) == (assigned, 0)
    [notice] = plan.notices
    assert field in notice
    migrated = offloom.plan(plan.instance.to_dict())
    assert (migrated.metrics, migrated.notices) == (plan.metrics, [])


def test_an_old_file_that_the_defaults_do_not_affect_gets_no_notice():
    assert not offloom.plan(site([{}, {}], [1, 2], version=1)).notices
    assert not offloom.check(STORED / "instance.json", STORED / "plan.json").notices
