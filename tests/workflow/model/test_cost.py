"""Each slope, mean and bound in `model/cost.py` agrees with its term, whatever the formulas."""

from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import offloom
from offloom.workflow.arrays import WORKFLOW, Goal
from offloom.workflow.model import cost
from offloom.workflow.model.accounts import ACCOUNT
from tests.workflow.cases import assorted, joined

SOURCE = Path(cost.__file__)


def uncompiled(source):
    """The module as plain Python, since only kernels can call its compiled functions."""
    names = {}
    with mock.patch("numba.config.DISABLE_JIT", True):
        exec(source, names)
    return SimpleNamespace(**names)


@pytest.fixture(scope="module")
def model():
    return uncompiled(SOURCE.read_text("utf-8"))


def situations():
    """Objectives and workflows of many scales, each with an early or a late end."""
    rng = np.random.default_rng(0)
    for _ in range(300):
        goal = Goal(False, False, rng.choice([0, 0.3, 4]), rng.choice([0, 1, 20]), 5.0)
        release_s, span_s = rng.uniform(0, 5), 10 ** rng.uniform(-1, 2)
        deadline_s = span_s if rng.random() < 0.8 else np.inf
        [flow] = np.array([(release_s, deadline_s, rng.choice([0, 0.3, 1]), 0, 0, 1)], WORKFLOW)
        ratio = rng.choice([rng.uniform(0.1, 0.99), rng.uniform(1.01, 4)])
        yield goal, flow, release_s + ratio * span_s


def difference(function, at, *before):
    """The central finite difference of `function(*before, x)` at this x."""
    step = 1e-6 * at
    found = (function(*before, at + step) - function(*before, at - step)) / (2 * step)
    return pytest.approx(found, rel=1e-4, abs=1e-6)


def test_lateness_slope_is_the_derivative(model):
    for ratio in (0.2, 0.99, 1.01, 1.7, 30):
        assert model.lateness_slope(ratio) == difference(model.lateness, ratio)


def test_time_cost_slope_is_the_derivative(model):
    for goal, flow, end_s in situations():
        slope = model.time_cost_slope(goal, flow, end_s)
        assert slope == difference(model.time_cost, end_s, goal, flow)


def test_least_slope_bounds_the_time_cost_from_below(model):
    for goal, flow, end_s in situations():
        now, least = model.time_cost(goal, flow, end_s), model.least_time_cost_slope(flow)
        assert least >= 0
        for delay_s in (1e-3, 1, 1e3):
            assert now + least * delay_s <= model.time_cost(goal, flow, end_s + delay_s) + 1e-9


def test_loss_slope_is_the_derivative(model):
    def loss(goal, others, own):
        accounts = np.zeros(1 + len(others), ACCOUNT)
        accounts["cost"] = own, *others
        return model.loss(goal, accounts)

    rng = np.random.default_rng(1)
    for goal, _, _ in situations():
        own, *others = rng.uniform(0.1, 30, rng.integers(1, 6))
        slope = model.loss_slope(goal, own, loss(goal, others, own), 1 + len(others))
        assert slope == difference(loss, own, goal, others)


def route_sets():
    """Each route's latency and seconds a bit, with a number of bits to send."""
    rng = np.random.default_rng(2)
    for bits in (0, 1, 1e3, 1e9):
        for count in (1, 2, 7):
            yield rng.uniform(0, 0.1, count), 10 ** rng.uniform(-9, -3, count), bits


def test_mean_transfer_time_is_the_mean(model):
    for latency_s, s_per_bit, bits in route_sets():
        each_s = [model.transfer_time_s(*x, bits) for x in zip(latency_s, s_per_bit, strict=True)]
        mean_s = model.mean_transfer_time_s(latency_s.sum(), s_per_bit.sum(), len(each_s), bits)
        assert mean_s == pytest.approx(np.mean(each_s))


def test_best_figures_bound_the_transfer_time_from_below(model):
    for latency_s, s_per_bit, bits in route_sets():
        each_s = [model.transfer_time_s(*x, bits) for x in zip(latency_s, s_per_bit, strict=True)]
        assert 0 <= model.transfer_time_s(latency_s.min(), s_per_bit.min(), bits) <= min(each_s)


def test_sending_energy_is_proportional_to_the_bits(model):
    link = SimpleNamespace(power_w=0.5, rate_bps=2e6)
    assert model.sending_energy_j(link, 3e6) == pytest.approx(3e6 * model.sending_energy_j(link, 1))


def test_the_cost_charges_the_energy_and_the_risk_that_the_metrics_report():
    for seed in range(20):
        document = joined(assorted(seed, 10, 4)) | {"objective": {"risk_weight": 3}}
        for flow in document["workflows"]:
            flow["time_weight"] = 0
        plan = offloom.plan(document, "random")
        weights, flows = plan.instance.arrays.nodes["energy_weight"], len(document["workflows"])
        joules = weights @ list(plan.metrics["node_energy_j"].values())
        risk = flows * (1 - plan.metrics["reliability"])
        assert plan.totals.accounts["placed_cost"].sum() == pytest.approx(joules + 3 * risk)
