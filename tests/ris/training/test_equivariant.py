"""The actor that sees the channels, its critics, and the scenarios that it trains on."""

import numpy as np
import pytest
import torch

import offloom
from offloom.core.ranges import outside
from offloom.core.schema import read_only
from offloom.learn.recipe import Job
from offloom.ris.interfaces.real_form import RealForm, policy_inputs, real_form
from offloom.ris.methods.learned.scope import measure, trained_on
from offloom.ris.scenarios.generator import Scenario, task_rows
from offloom.ris.scenarios.variety import VariedSampler
from offloom.ris.training.equivariant import _inverse_rates
from offloom.ris.training.radio import user_parts
from offloom.ris.training.recipes import RECIPES

SIZES = {"users": 6, "antennas": 4, "cells": 12}
SETTINGS = RECIPES["td3"].configure("quick", {"scenario": SIZES})


def build(method, seed=0, **changes):
    settings = RECIPES[method].configure("quick", {"scenario": SIZES}, changes)
    return RECIPES[method].build(Job("ris", method, settings, seed))


@pytest.fixture(scope="module")
def policy():
    """With weights far from their start, so that every path through it counts."""
    actor = build("td3").actor
    actor.weights += torch.from_numpy(np.random.default_rng(0).normal(0, 0.03, len(actor.weights)))
    return actor.network.policy.requires_grad_(False)


def act(policy, inputs):
    return policy(**{name: torch.tensor(each) for name, each in inputs.items()}).numpy()


def plan(policy, instance):
    inputs = policy_inputs(SETTINGS.observe(instance), instance.arrays.sizes)
    return SETTINGS.plan(instance, act(policy, inputs), 0)


def rebuilt(instance, change, **constants):
    """The instance with `change(d, g, H)` as its channels."""
    channels = change(instance.arrays.direct, instance.arrays.to_surface, instance.arrays[3])
    return Scenario(**constants).instance(task_rows(instance.arrays.users), *channels)


@pytest.mark.parametrize("seed", range(3))
def test_reordering_the_cells_reorders_the_coefficients(policy, seed):
    instance = offloom.generate("ris", seed, **SIZES)
    order = np.random.default_rng(seed).permutation(12)
    first = plan(policy, instance)
    second = plan(policy, rebuilt(instance, lambda d, g, h: (d, g[..., order], h[..., order])))
    assert abs(first.theta).max() > 1
    assert second.theta == pytest.approx(first.theta[:, order], abs=1e-3 * abs(first.theta).max())


def test_reordering_the_network_s_users_reorders_their_actions(policy):
    inputs = policy_inputs(SETTINGS.observe(offloom.generate("ris", **SIZES)), (6, 4, 12))
    order = np.array([3, 0, 5, 1, 4, 2])
    rows = (2 * order[:, None] + [0, 1]).ravel()
    turned = {x: inputs[x][rows] for x in ("users", "near", "half_direct", "sight", "phases")}
    turned["earlier"] = inputs["earlier"][np.ix_(rows, rows)]
    first, second = act(policy, inputs), act(policy, inputs | turned)
    assert second[:18] == pytest.approx(first[:18].reshape(3, 6)[:, order].ravel(), abs=1e-3)
    assert second[18:] == pytest.approx(first[18:], abs=1e-3)


def test_antennas_and_cells_without_a_channel_hardly_count(policy):
    def padded(d, g, h):
        more = [(0, 0), (0, 0)]
        return (
            np.pad(d, [*more, (0, 3)]),
            np.pad(g, [*more, (0, 20)]),
            np.pad(h, [(0, 3), (0, 0), (0, 20)]),
        )

    instance = offloom.generate("ris", 1, **SIZES)
    # Not exactly: two features are means over all the antennas or cells.
    cost = plan(policy, instance).metrics["cost"]
    assert plan(policy, rebuilt(instance, padded)).metrics["cost"] == pytest.approx(cost, rel=0.03)


def test_the_units_of_the_channels_and_of_the_energies_do_not_matter(policy):
    instance = offloom.generate("ris", 2, **SIZES)
    radio = {"noise_w": 1e-9 * 1e8, "surface_noise_w": 1.5e-9 * 1e4}
    prices = {"local_weight": 500, "offload_weight": 2e3, "surface_weight": 500}
    prices["latency_weight"] = 1e3
    other = rebuilt(instance, lambda d, g, h: (d * 1e4, g * 1e2, h * 1e4), **radio, **prices)
    cost = plan(policy, instance).metrics["cost"]
    assert plan(policy, other).metrics["cost"] == pytest.approx(1e3 * cost, rel=1e-3)


def test_the_critics_see_the_model_s_upload_times():
    for seed in range(5):
        instance = offloom.generate("ris", seed, **SIZES)
        action = np.random.default_rng(seed).uniform(-0.9, 1, (1, 66)).astype(np.float32)
        form = RealForm(*map(torch.tensor, real_form(SETTINGS.observe(instance)[None], (6, 4, 12))))
        per_nat = _inverse_rates(form, user_parts(form), torch.tensor(action))[0, :, 0].numpy()
        users = instance.arrays.users
        order = np.argsort(-users["cycles"] / users["deadline_s"])
        true_s = SETTINGS.plan(instance, action[0], 0).outcome.upload_s[order]
        bits = users["data_bits"][order]
        assert per_nat * bits * np.log(2) / 16e6 == pytest.approx(true_s, rel=5e-3)


@pytest.mark.parametrize("method", ["sac", "td3"])
def test_the_actor_serves_those_whom_exploration_offloads(method):
    """Noise this large overturns the choices, and a sender without a beam would be far slower."""
    learner, flips = build(method), torch.zeros(64, 66).index_fill(1, torch.arange(6), 1e3)
    seen = learner.tensor(learner.envs.observation["observation"])
    learner.action_noise = lambda _: flips
    with torch.no_grad():
        explored = learner.explore({"observation": seen})
    unadapted = learner.decide(seen.numpy())
    unadapted[:, :6] = 1
    batch = learner.envs.vector.batch
    adapted, other = (SETTINGS.score_batch(batch, x, 0)["cost"] for x in (explored, unadapted))
    assert (explored[:, :6] > 0).all()
    assert np.median(other / adapted) > 2


def test_only_the_first_value_has_a_slope_in_the_choice_and_only_the_second_in_the_radio():
    learner = build("ddpg")
    seen = learner.envs.observation["observation"]
    action = torch.tensor(learner.decide(seen), requires_grad=True)
    [values] = learner.critic.network(torch.tensor(seen), action)
    slopes = [torch.autograd.grad(x.sum(), action, retain_graph=True)[0] for x in values]
    moved = [[bool(part.any()) for part in x.split([6, 6, 6, 48], 1)] for x in slopes]
    assert moved == [[True, False, False, False], [False, True, False, True]]


def test_a_short_run_learns_that_few_antennas_make_offloading_dear():
    scenario = {"antennas": 2, "kappa": 1e-26}
    learner = build("ddpg", steps=3_500, actor_layers=1, variety=0, scenario=scenario)
    seen = learner.envs.observation["observation"]
    before = (learner.decide(seen)[:, :6] > 0).sum(1).mean()
    assert 2 < (learner.learn().decide(seen)[:, :6] > 0).sum(1).mean() < before - 0.1


def test_a_lower_precision_is_refused():
    with pytest.raises(offloom.InputError, match=r"precision: .* needs float32"):
        build("sac", precision="bfloat16")


def test_varied_scenarios_lie_within_the_recorded_ranges():
    scenario, seen = Scenario(), set()
    ranges = trained_on({"variety": 0.5}, ())
    batch = read_only(VariedSampler(scenario, 0.5).draw(np.random.default_rng(0), 100))
    for row in map(batch.pick, range(100)):
        antennas, cells = (int(row[3].any((1, axis)).sum()) for axis in (2, 0))
        channels = row.direct[..., :antennas], row[2][..., :cells], row[3][:antennas, :, :cells]
        tasks = [task | {"kappa": row.users["kappa"][0]} for task in task_rows(row.users)]
        assert outside(measure(scenario.instance(tasks, *channels)), ranges) == []
        seen.add((antennas, cells))
    assert (ranges["users"], ranges["antennas"], ranges["cells"]) == ((10, 10), (3, 8), (16, 128))
    assert len(seen) > 20
