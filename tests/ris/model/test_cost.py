"""Each slope, inverse and minimiser agrees with its term, so neither can be edited alone."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import offloom
from offloom.core.jit.kernel import kernel
from offloom.ris.model import cost
from offloom.ris.model.compute_rates import best_rates, edge_cost

KAPPA = 3e-28


@pytest.fixture(params=range(3))
def case(request):
    """A user and its site, with no constant at 1."""
    options = {"users": 3, "cells": 2, "latency_weight": 0.7, "objective": "paper"}
    arrays = offloom.generate("ris", request.param, **options).arrays
    return arrays.users[request.param], arrays.site


def slope(function, at):
    step = 1e-6 * at
    return (function(at + step) - function(at - step)) / (2 * step)


def close(expected):
    return pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("q", [0.01, 0.5, 0.99])
def test_the_upload_time(case, q):
    user, site = case

    def seconds(q):
        return cost.upload_time(user.data_bits, site.bandwidth_hz, -math.log1p(-q))

    assert cost.upload_time_slope(seconds(q), -math.log1p(-q), q) == close(slope(seconds, q))
    assert cost.largest_error(user.data_bits, site.bandwidth_hz, seconds(q)) == close(1 - q)
    nats = -math.log1p(-q)  # The bound on random phases prices a single bit.
    assert user.data_bits * cost.upload_time(1.0, site.bandwidth_hz, nats) == close(seconds(q))


@pytest.mark.parametrize("upload_s", [0.01, 0.15])
def test_the_timely_rate_and_its_energy(case, upload_s):
    user, _ = case

    def rate(upload_s):
        return cost.timely_rate(user.cycles, user.deadline_s, upload_s)

    def joules(upload_s):
        return cost.computing_energy(KAPPA, user.cycles, rate(upload_s))

    hertz = rate(upload_s)
    assert cost.latency(user.cycles, hertz, upload_s) == close(user.deadline_s)
    assert cost.timely_rate_slope(user.cycles, hertz) == close(slope(rate, upload_s))
    assert cost.computing_energy_slope(KAPPA, hertz) == close(slope(joules, upload_s))
    assert cost.affordable_rate(KAPPA, user.cycles, joules(upload_s)) == close(hertz)
    assert cost.computing_energy(7 * KAPPA, user.cycles, hertz) == close(7 * joules(upload_s))


@pytest.mark.parametrize("latency_s", [1.0, 5.0])
def test_the_lateness(case, latency_s):
    user, _ = case
    expected = slope(lambda at: 0.7 * cost.lateness(at, user.deadline_s) / 3, latency_s)
    assert cost.lateness_slope(0.7, 3, user.deadline_s) == close(expected)
    in_cycles = cost.lateness(1e9 * latency_s, 1e9 * user.deadline_s)
    assert in_cycles == close(cost.lateness(latency_s, user.deadline_s))


def test_the_best_rate_of_a_late_user(case):
    user, site = case

    def loss(rate_hz):
        late = cost.lateness(cost.latency(user.cycles, rate_hz, 1.0), user.deadline_s)
        return site.latency_weight * late / 3 + cost.computing_energy(KAPPA, user.cycles, rate_hz)

    best_hz = math.exp(minimize_scalar(lambda x: loss(math.exp(x)), (10, 25), tol=1e-12).x)
    assert cost.break_even_rate(user, site, 3, KAPPA) == pytest.approx(best_hz, rel=1e-5)
    for rate_hz in (best_hz / 2, 2 * best_hz):
        assert cost.late_saving_per_hz(user, site, 3, KAPPA, rate_hz) == close(
            -slope(loss, rate_hz)
        )


@pytest.mark.parametrize("watts", [0.004, 0.1])
def test_the_power_that_senders_and_the_surface_draw(case, watts):
    """The bounds take each at its least power, so each must rise."""
    _, site = case
    sender = slope(cost.sender_draw, watts)
    surface = slope(lambda output_w: cost.surface_draw(site, output_w), watts)
    assert cost.sender_draw_slope(watts) == close(sender)
    assert 1 / cost.marginal_efficiency(site, watts) == close(surface)
    assert min(sender, surface) > 0


@kernel
def _edge_loss(arrays, upload_s):
    return edge_cost(arrays.users[0], arrays.site, 1, True, upload_s)[:2]


@pytest.mark.parametrize(("upload_s", "late"), [(0.01, 0), (0.1, 0), (1.0, 1), (3.0, 1)])
def test_the_planners_loss_of_a_sender_is_the_models(upload_s, late):
    arrays = offloom.generate("ris", users=1, cells=1, objective="paper").arrays
    offload, times = np.ones(1, bool), np.array([upload_s])
    rates, off = best_rates(arrays, offload, times), np.zeros((3, 2, 1))
    score = cost.total_cost(arrays, offload, np.zeros(1), rates, off, times)[0]
    idle = arrays.site.offload_price * cost.sender_draw(0.0) * upload_s
    loss, by_time = _edge_loss(arrays, upload_s)
    assert score.late_users == late
    assert loss + idle == close(-score.reward)
    assert by_time == close(slope(lambda at: _edge_loss(arrays, at)[0], upload_s))
