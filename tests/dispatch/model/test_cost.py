"""The formulas, and the marginal values and bounds that stand beside them."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest

import offloom
from offloom.core.search.deadline import Deadline
from offloom.dispatch.methods.planner.planner import PricedOptions, priced_costs
from offloom.dispatch.model import cost
from offloom.dispatch.model.assignment_costs import objective, value_and_residuals
from offloom.dispatch.model.bounds import value_bounds
from offloom.dispatch.model.pairs import IDLE, best_pairs, chains_of
from tests.dispatch import oracle

EXAMPLE = Path(__file__).parents[3] / "examples/dispatch/round.json"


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


def test_a_chains_added_weight_is_the_rise_in_its_tasks_expected_weight():
    rng = np.random.default_rng(0)
    for weight, *team in rng.random((50, 6)):
        completion, residual = 0.0, weight
        for chance in team:
            before = cost.expected_weight(weight, completion)
            completion = cost.joint_chance(completion, chance)
            rise = cost.expected_weight(weight, completion) - before
            assert cost.added_weight(residual, chance) == pytest.approx(rise)
            residual = cost.residual_after(residual, chance)


def test_a_lone_chain_earns_its_weight_times_its_chance():
    """The tables recover a pair's chance from its earning, and score it with λ = 0."""
    for weight, success, link in np.random.default_rng(1).random((50, 3)):
        earning, chance = (
            cost.chain_earning(weight, success, link),
            cost.chain_chance(success, link),
        )
        assert earning == pytest.approx(weight * chance)
        assert earning == pytest.approx(
            cost.expected_weight(weight, cost.joint_chance(0.0, chance))
        )
        assert cost.surrogate_term(earning, 0.0, 3.0, 5.0) == earning


def test_the_terms_never_rise_where_the_search_for_a_pairs_chain_stops_early():
    for term in (
        lambda radius_m: cost.decay(0.1, radius_m),
        lambda radius_m: cost.flight(30.0, radius_m),
        lambda time_s: cost.surrogate_term(0.5, 0.1, time_s, 60.0),
    ):
        assert (np.diff([term(x) for x in np.linspace(0, 50, 101)]) <= 0).all()


@pytest.mark.parametrize("seed", range(20))
def test_a_pairs_chain_is_the_best_of_all_its_chains(seed):
    round_ = offloom.load(oracle.random_round(seed)).arrays
    executors, sensors = round_.link_quality.shape
    shape = executors, len(round_.weight), sensors, len(round_.levels_m)
    chains = np.array(list(np.ndindex(shape)))
    (i, j, s, _), scored = chains.T, cost.outcome(round_, chains)
    allowed = (round_.link_quality[i, s] > 0) & (round_.stock[i] >= 1) & (scored.success >= 0.2)
    allowed &= (scored.arrival_s <= round_.deadline_s[j]) & (scored.distance_m <= round_.range_m[i])
    terms = cost.surrogate_terms(round_, chains, scored, 0.1) * allowed
    best = terms.reshape(shape).max(axis=(2, 3), initial=0)
    assert best_pairs(round_, True, 0.2, 0.1).score == pytest.approx(best)


@pytest.mark.parametrize("seed", range(20))
def test_the_tables_and_the_bound_agree_with_the_objective_on_every_plan(seed):
    instance = offloom.load(oracle.random_round(seed, executors=4, tasks=3))
    pairs, price, costs = priced_costs(instance, PricedOptions(), Deadline(None))
    bounds = value_bounds(costs, 3)
    for task_of in map(
        np.array, itertools.product(*([IDLE, *np.flatnonzero(x)] for x in costs.chance))
    ):
        chains = chains_of(pairs, task_of)
        value = objective(instance.arrays, chains, price)
        assert value_and_residuals(costs, task_of)[0] == pytest.approx(value, abs=1e-8)
        if (
            len(chains)
            and (np.bincount(chains[:, 1], minlength=3) <= costs.places.clip(0, 3)).all()
        ):
            assert value <= bounds[len(chains) - 1] + 1e-8


def test_a_chains_marginal_weight_is_what_the_plan_loses_without_it():
    round_ = offloom.generate("dispatch", tasks=3).arrays
    chains = np.array([[i, i % 3, i % 5, 1] for i in range(12)])
    whole = cost.outcome(round_, chains)
    without = [cost.outcome(round_, np.delete(chains, n, 0)).expected_weight for n in range(12)]
    lost = cost.marginal_weights(round_.weight, chains, whole.chance)
    assert lost == pytest.approx(whole.expected_weight - np.array(without))
