"""The planner loses to no other quick method, and every search heeds its time limit."""

from pathlib import Path

import numpy as np
import pytest

import offloom
from offloom.core.search.deadline import Deadline
from offloom.ris.methods.baselines import offload_everyone, random_pattern
from offloom.ris.methods.learned.policies import POLICIES
from offloom.ris.methods.planner import stages
from offloom.ris.methods.planner.candidates import OffloadSetSolver
from offloom.ris.model.pattern_bound import may_beat
from tests.ris.handwritten import handwritten
from tests.ris.methods.test_methods import BASELINES, rank

CASE = Path(__file__).parents[2] / "cases" / "plans" / "ris-loses-to-fast.json"


def test_a_budget_far_above_need_does_not_price_users_out():
    """The best plan spends 17 mW of 10 W. Priced at the 10 W, one of its senders stayed local."""
    best = offloom.plan(CASE, "reference").metrics["cost"]
    costs = [offloom.plan(CASE, method).metrics["cost"] for method in ("planner", "fast")]
    assert costs[0] <= costs[1] < 1.03 * best < 0.4


def test_the_planner_loses_to_no_quick_method_on_handwritten_instances():
    for seed in (*range(150), 548, 648, 1210, 1600):  # In the last four, a sender is late.
        instance = handwritten(seed)
        plan = offloom.plan(instance, seed=seed % 2)
        assert plan.violations() == []
        late, loss = rank(plan)
        for method in ("fast", *BASELINES, *POLICIES.learned):
            theirs = rank(offloom.plan(instance, method, seed=seed % 2))
            assert (late, loss * (1 - 1e-9)) <= theirs, (seed, method)


def test_the_bound_never_rules_out_a_plan_that_random_phases_reach():
    generated = [offloom.generate("ris", seed, gpu_hz=4e9 * seed) for seed in range(1, 11)]
    ruled_out = 0
    for instance in [*map(handwritten, range(100)), *generated]:
        arrays = instance.arrays
        solver = OffloadSetSolver(arrays, Deadline(), pattern := random_pattern(arrays, 0))
        for candidate in (
            stages.search(solver, stages.PLANNER, 0),
            solver.wrap(offload_everyone(arrays, 0)),
        ):
            late, loss = candidate.rank
            if candidate.outcome.theta.any():
                assert may_beat(arrays, pattern, (late, loss * (1 + 1e-9)))
                ruled_out += not may_beat(arrays, pattern, (late, loss / 5))
    assert ruled_out > 50


@pytest.mark.parametrize("seed", [10033, 10122, 10169])
def test_a_set_that_only_just_fits_its_pool_is_found(seed):
    instance = offloom.generate("ris", seed, gpu_hz=4e9)
    best = offloom.plan(instance, "reference", starts=1).metrics["cost"]
    assert offloom.plan(instance).metrics["cost"] < 1.03 * best


def test_a_descent_stops_within_its_kernel_when_the_alarm_rings():
    """Without the alarm it would go on for days."""
    arrays = offloom.generate("ris").arrays
    endless = stages.FAST[0].first._replace(rounds=10**10, settled=-1.0)
    with Deadline(0.02) as time_limit:
        candidate = OffloadSetSolver(arrays, time_limit).cold_start(np.ones(10, bool), endless)
    assert time_limit.expired
    assert candidate.rank[1] < np.inf


def test_no_other_rate_serves_a_user_who_is_late_anyway_better():
    instance = offloom.generate(
        "ris", users=1, gpu_share=1, gpu_hz=0, local_max_hz=3e8, kappa=1e-24, local_energy_max_j=1e3
    )
    plan = offloom.plan(instance)
    others = (offloom.ris.evaluate(instance, [0], [0], None, [hz]) for hz in np.geomspace(1e6, 3e8))
    assert plan.metrics["late"]
    assert rank(plan) <= min(map(rank, others))
