import numpy as np
import pytest

import offloom
from offloom.ris import evaluate


@pytest.mark.parametrize(
    "sizes", [(10, 8, 128), (1, 1, 1), (7, 2, 5), (3, 6, 33), (12, 1, 9)], ids=str
)
def test_the_model_agrees_with_full_matrices(sizes, verify):
    """Any decisions, with θ22 in use, score as the paper's equations say, to 1e-9."""
    users, antennas, cells = sizes
    for seed in range(6):
        rng = np.random.default_rng(seed)
        instance = offloom.generate(
            "ris", seed, users=users, antennas=antennas, cells=cells, surface_power_max_w=1e3
        )
        theta = rng.normal(0, 30, (3, cells)) + 1j * rng.normal(0, 30, (3, cells))
        offload, power_w = rng.random(users) < 0.7, rng.uniform(0.01, 0.1, users)
        verify(evaluate(instance, offload, power_w, theta, rng.uniform(1e8, 1.2e9, users)))


def test_a_plan_worked_by_hand(two_users, by_hand):
    """h = 4e-4 and R's noise is 1.12e-9, so the SINR is 100/7 and P is 8.24 mW."""
    verdict = offloom.check(two_users, by_hand)
    upload_s = 4e5 / (16e6 * np.log2(1 + 100 / 7))
    assert verdict.ok
    assert verdict.metrics["latency_s"] == pytest.approx({"cam": upload_s + 4 / 17, "tag": 0.5})
    assert verdict.metrics["surface_power_w"] == pytest.approx(0.00824)
    assert verdict.metrics["reward"] == pytest.approx(-0.108097, abs=1e-6)


def test_an_overfull_pool_keeps_the_most_users_on_time(verify):
    """Scaling all rates down evenly would make all five late."""
    instance = offloom.generate("ris", 1, users=5, gpu_share=1, gpu_hz=3e9, direct_scale=1e6)
    plan = evaluate(instance, np.ones(5), np.full(5, 0.1))
    users = instance.arrays.users
    needed_hz = users["cycles"] / (users["deadline_s"] - plan.outcome.upload_s)
    on_time = (np.sort(needed_hz).cumsum() < 3e9).sum()
    verify(plan)
    assert 0 < on_time < 5
    assert plan.metrics["late_users"] == 5 - on_time


def test_no_other_rate_earns_more_under_the_paper_objective():
    instance = offloom.generate("ris", 2, objective="paper", edge_kappa=1e-28)
    plan = offloom.plan(instance)
    outcome = plan.outcome
    assert plan.metrics["late"]
    for change in (*(1 + 0.01 * np.eye(10)), *(1 - 0.01 * np.eye(10))):
        rates = outcome.compute_hz * change
        other = evaluate(instance, outcome.offload, outcome.power_w, plan.theta, rates)
        assert other.metrics["reward"] < plan.metrics["reward"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], [0.1, 0]), "offload: has shape"),
        (([1, 0], [np.nan, 0]), "power_w: holds NaN"),
        (([1, 0], [0.1, 0], np.ones((2, 3))), r"theta: has shape \(2, 3\); give \(2, 2\)"),
        (([1, 0], "loud"), "power_w: is not an array"),
    ],
)
def test_evaluate_refuses_wrong_arrays(two_users, arguments, message):
    with pytest.raises(offloom.InputError, match=message):
        evaluate(offloom.load(two_users), *arguments)
