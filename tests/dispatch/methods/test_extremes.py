"""Large rounds, lopsided weights and time limits. No test here measures time."""

import random
from functools import partial

import numpy as np
import pytest

import offloom
from offloom.core.search import deadline
from offloom.dispatch.methods.planner import planner
from offloom.dispatch.methods.planner.baseline_plans import baseline_plans
from offloom.dispatch.methods.planner.search import Search
from offloom.dispatch.methods.solvers import assignment
from offloom.dispatch.methods.solvers.flow import best_assignment
from tests.dispatch import oracle

QUICK = ("co", "eo", "mo", "ao", "maxo", "greedy", "sage", "mappo")


def unusual_round(seed):
    rng = random.Random(seed)
    document = oracle.random_round(seed, rng.choice([1, 2, 9, 25, 60]), rng.choice([1, 2, 7, 30]))
    scale, spread = rng.choice([1e-6, 1, 1e9]), rng.choice([0, 1, 6])
    for task in document["tasks"]:
        task["weight"] = scale * 10 ** rng.uniform(0, spread)
    for link in document.get("links", ()):
        link["quality"] = rng.choice([1e-3, 0.5, 1])
    document["params"] |= rng.choice([{}, {"nu_per_m": 0.3}, {"later_weight": 3 * scale}])
    return document


def assert_never_loses(document, **options):
    best = offloom.plan(document, **options)

    def value(plan):
        return oracle.priced_weight(document, oracle.chains_in(document, plan), prices)

    prices = oracle.prices_of(best)
    assert value(best) >= max(value(offloom.plan(document, m)) for m in QUICK) * (1 - 1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_the_planner_never_loses_to_a_quick_method(seed):
    assert_never_loses(unusual_round(seed), time_limit_s=1e-3 if seed % 2 else None)


@pytest.mark.parametrize("seed", range(20))
def test_it_does_not_lose_even_if_its_search_finds_nothing(seed, monkeypatch):
    monkeypatch.setattr(planner, "optimal_plan", lambda *_: None)
    monkeypatch.setattr(Search, "first_plan", lambda self: np.full(len(self.costs.cost), -1))
    monkeypatch.setattr(Search, "improve", lambda _, task_of: task_of)
    monkeypatch.setattr(Search, "polish", lambda *_: None)
    assert_never_loses(unusual_round(seed))


def test_a_strategy_is_skipped_only_if_it_cannot_win():
    for seed in range(60):
        instance, no_limit = offloom.load(unusual_round(seed)), deadline.Deadline(None)
        _, price, costs = planner.priced_costs(instance, planner.PricedOptions(), no_limit)
        for method in ("co", "mo", "maxo"):
            chains = offloom.plan(instance, method).chains
            if (value := planner.objective(instance.arrays, chains, price)) > 0:
                tried = baseline_plans(instance, costs, value * (1 - 1e-6), no_limit)
                assert any(np.array_equal(chains, other) for other in tried)


@pytest.mark.parametrize("heavy", [1e6, 1e9, 1e12, 1e25])
@pytest.mark.parametrize("seed", range(12))
def test_one_heavy_task_does_not_hide_the_others(seed, heavy):
    document = oracle.random_round(seed) | {"rounds_left": 1}
    document["tasks"][0]["weight"] = heavy
    chains = list(oracle.feasible_chains(document))

    def assert_best(value, plans, plan):
        """Equal in all; and, since that is rounded, best among the plans that share its t0."""
        found = oracle.chains_in(document, plan)
        assert value(found) == pytest.approx(max(map(value, plans)), rel=1e-12, abs=1e-4)
        team = {c.executor for c in found if c.task == "t0"}
        alike = [p for p in plans if {c.executor for c in p if c.task == "t0"} == team]
        own, *others = (value([c for c in p if c.task != "t0"]) for p in (found, *alike))
        assert own >= max(others) - 1e-6

    places = {task["id"]: task.get("max_executors", 3) for task in document["tasks"]}
    plans = list(oracle.every_plan(chains, lambda c: c.chance, places))
    free = dict.fromkeys((c.executor for c in chains), 0)
    for method in ("planner", "exact"):
        value = partial(oracle.priced_weight, document, prices=free)
        assert_best(value, plans, offloom.plan(document, method))
    value = partial(oracle.surrogate, document, lambda_=0.05)
    likely = [chain for chain in chains if chain.success >= 0.2]
    plans = list(oracle.every_plan(likely, lambda c: value([c]), oracle.dynamic_places(document)))
    for solver in ("flow", "scip"):
        assert_best(value, plans, offloom.plan(document, "mo", solver=solver))


@pytest.mark.parametrize("heavy", [1e9, 1e25])
def test_nor_does_it_in_a_search(heavy):
    def light_weight(weight, method):
        document = offloom.generate("dispatch", executors=20, tasks=12, rounds=1).to_dict()
        document["tasks"][0] |= {"weight": weight, "max_executors": 1}
        plan = offloom.plan(document, method)
        return plan.outcome.completion[1:] @ plan.instance.arrays.weight[1:]

    assert light_weight(heavy, "planner") == pytest.approx(light_weight(1e4, "exact"), rel=2e-3)


@pytest.mark.parametrize("seed", range(200))
def test_prices_from_a_sample_leave_the_flow_exact(seed, monkeypatch):
    monkeypatch.setattr(assignment, "_MOST_UNSAMPLED_WORK", 200)
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(2, 120), rng.integers(16, 120)
    gain = np.outer(rng.random(rows), rng.random(columns)) * rng.choice([0, 1])
    gain = (gain + rng.normal(0.1, rng.choice([0, 0.01, 1]), gain.shape)).round(rng.choice([1, 9]))
    gain[gain <= 0] = -np.inf
    limits = rng.integers(1, rng.choice([2, 4, 50]), columns), int(rng.integers(1, 2 * rows))
    warm = assignment.assign(gain, *limits, np.ones(columns), deadline.Deadline(None))
    assert (np.bincount(warm[warm >= 0], minlength=columns) <= limits[0]).all()
    assert (warm >= 0).sum() <= limits[1]
    totals = [gain[x >= 0, x[x >= 0]].sum() for x in (warm, best_assignment(gain, *limits))]
    assert totals[0] == pytest.approx(totals[1], abs=1e-9)


@pytest.mark.parametrize("method", ["planner", "exact", "mo", "maxo", "greedy"])
def test_a_method_stopped_at_any_point_gives_a_valid_plan(method, monkeypatch):
    monkeypatch.setattr(assignment, "_MOST_UNSAMPLED_WORK", 2_000)
    instance = offloom.generate("dispatch", executors=90, tasks=70, rounds=1, scenario="BL")
    whole, stopped = offloom.plan(instance, "mo").metrics["net_weight"], 0
    for work in np.geomspace(3e4, 3e6, 40):

        def ring(self, work=work):
            self.alarm[:] = 1, deadline._ALLOWANCE - work
            self.limit_s = 1e-9
            return self

        monkeypatch.setattr(deadline.Deadline, "__enter__", ring)
        monkeypatch.setattr(deadline.Deadline, "__exit__", lambda *_: None)
        plan = offloom.plan(instance, method)
        assert offloom.check(instance, plan).ok
        assert plan.metrics["net_weight"] > 0.5 * whole
        assert plan.cut_short == any("cut the method short" in line for line in plan.notices)
        stopped += plan.cut_short
    assert 0 < stopped < 40


def test_the_timer_stops_a_kernel():
    instance = offloom.generate("dispatch", executors=1500, tasks=1500, sensors=200, rounds=1)
    plan = offloom.plan(instance, time_limit_s=1e-6)
    assert plan.cut_short
    assert not plan.violations()
    assert plan.metrics["assigned"] > 1000


def test_scip_out_of_time_gives_the_flows_plan_and_says_so():
    instance = offloom.generate("dispatch")
    plan = offloom.plan(instance, "mo", solver="scip", time_limit_s=1e-9)
    assert plan.metrics == offloom.plan(instance, "mo").metrics
    assert "SCIP reached the time limit" in plan.notices[0]
