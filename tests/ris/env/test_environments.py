import copy
import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import offloom
from offloom.ris import from_arrays
from offloom.ris.interfaces import Interface
from offloom.ris.interfaces.resources import COLUMNS

ID = "offloom/Ris-v0"
FORMS = [
    {"interface": interface, "surface": surface}
    for interface, surface in itertools.product(("compact", "paper"), ("learned", "random"))
]
FORMS += [{"interface": "paper", "pools": "full", "scaling": "down", "resources": True}]
every_form = pytest.mark.parametrize(
    "form", FORMS, ids=lambda form: " ".join(map(str, form.values()))
)
SIZES = [(71, 30), (71, 20), (4839, 542), (4839, 30), (5007, 542)]


@pytest.mark.parametrize(("form", "sizes"), list(zip(FORMS, SIZES, strict=True)))
def test_gymnasium_accepts_each_form(form, sizes):
    env = gymnasium.make(ID, **form)
    check_env(env.unwrapped)
    assert (*env.observation_space.shape, *env.action_space.shape) == sizes


@every_form
def test_a_step_scores_the_plan_that_its_action_stands_for(form, verify):
    env, interface = gymnasium.make(ID, **form), Interface(**form)
    for seed in range(5):
        observation, _ = env.reset(seed=seed)
        instance, rng = offloom.generate("ris", seed), copy.deepcopy(env.np_random)
        action = np.random.default_rng(seed).uniform(-1, 1, env.action_space.shape)
        _, reward, terminated, truncated, info = env.step(action)
        plan = interface.plan(instance, action, rng)
        verify(plan)
        assert observation == pytest.approx(interface.observe(instance), abs=1e-6)
        assert {"reward": reward} | info == pytest.approx(
            {k: plan.metrics[k] for k in ("reward", *info)}
        )
        assert (terminated, truncated) == (True, False)


def test_the_paper_action_is_read_as_documented():
    instance = offloom.generate("ris", 0, users=3, cells=2, gpu_share=1)
    users = instance.arrays.users
    order = np.argsort(-users["cycles"] / users["deadline_s"])
    action = [1, 1, -1, -1, 1, 0, 1, -1, 0, 0.1, 0.2, 0.3, 0.4, 0, 0, 0, -0.5]
    plan = Interface(interface="paper", pools="full", scaling="down").plan(instance, action, 0)
    assert plan.outcome.power_w[order] == pytest.approx([0.01, 0.1, 0])
    assert plan.outcome.compute_hz[order[:2]] == pytest.approx(48e9 * np.array([1, 0.05]) / 1.05)
    assert plan.theta == pytest.approx(np.array([[10 + 30j, 20 + 40j], [0, -50j], [0, 0]]))


def test_a_pool_is_a_cap_and_its_shares_count_only_when_it_is_too_full():
    action = [1, 1, 1, 1, 1, 1, 1, 1, -1, *np.random.default_rng(0).uniform(-1, 1, 512)]

    def rates(**options):
        instance = offloom.generate("ris", 0, users=3, gpu_share=1, **options)
        users = instance.arrays.users
        outcome = Interface(interface="paper").plan(instance, action, 0).outcome
        order = np.argsort(-users["cycles"] / users["deadline_s"])
        timely = users["cycles"] / (users["deadline_s"] - outcome.upload_s)
        return outcome.compute_hz[order], timely[order]

    given, timely = rates()
    assert given == pytest.approx(timely)
    assert rates(gpu_hz=1e8)[0] == pytest.approx(1e8 * np.array([1, 1, 0.05]) / 2.05)
    short = timely.sum() - 0.1 * timely[2]
    assert rates(gpu_hz=short)[0] == pytest.approx(timely * [1, 1, 0.9])


@pytest.mark.parametrize("budget_w", [0.01, 1e3])
def test_learned_and_random_surfaces_are_scaled_alike(budget_w):
    instance = offloom.generate("ris", 0, users=3, cells=4, surface_power_max_w=budget_w)
    plans = [Interface(interface="paper", surface="random").plan(instance, np.ones(9), 0)]
    for size in (1e-6, 1):
        plans.append(Interface(interface="paper").plan(instance, [1] * 9 + [size] * 16, 0))
    random, *learned = (plan.metrics["surface_power_w"] for plan in plans)
    assert learned == pytest.approx([random] * 2)
    assert random == pytest.approx(0.01) if budget_w == 0.01 else 0.01 < random < 1


def test_the_resources_follow_the_paper_s_observation_and_are_as_documented():
    instance = offloom.generate("ris", 4, users=1, gpu_share=1, gpu_cycles_per_bit=3000)
    seen = Interface(interface="paper", resources=True).observe(instance)
    assert np.array_equal(seen[:-24], Interface(interface="paper").observe(instance))
    [user], own = instance.arrays.users, dict(zip(COLUMNS, seen[-24:-8], strict=True))
    upload_s = user["data_bits"] * np.log(2) / 16e6
    edge = 2 * 1e-29 * user["cycles"] ** 3 / user["deadline_s"] ** 2
    expected = {"edge_cost": edge / 0.1, "upload_cost": (25 * 0.525 + 0.2) * upload_s / 0.1}
    expected |= {"urgency": upload_s / user["deadline_s"] / 0.03, "least_power": 0.1, "cells": 1}
    assert {key: np.exp(own[key]) for key in expected} == pytest.approx(expected, rel=1e-4)
    assert own["forced"] == 1


def test_the_compact_action_steers_a_matched_beam_and_forces_needed_offloads():
    instance = offloom.generate("ris", 0, users=1, gpu_share=1, gpu_cycles_per_bit=4000)
    plan = Interface().plan(instance, [-1, 1, 0], np.random.default_rng(0))
    _, near, link = instance.arrays.channels()
    beam = (near[0] * np.linalg.svd(link)[2][0]).conj()
    assert abs(np.vdot(beam, plan.theta[0])) == pytest.approx(
        np.linalg.norm(beam) * np.linalg.norm(plan.theta)
    )
    assert plan.metrics["surface_power_w"] == pytest.approx(0.01)


@every_form
def test_each_row_of_a_batch_is_scored_on_its_own(form):
    envs = gymnasium.make_vec(ID, num_envs=4, users=5, cells=8, **form)
    interface, rng = Interface(**form), np.random.default_rng(0)
    observations, _ = envs.reset(seed=1)
    batch, actions = envs.batch, rng.uniform(-1, 1, envs.action_space.shape)
    rng = copy.deepcopy(envs.np_random)
    rewards = envs.step(actions)[1]
    for row in range(4):
        alone = batch.pick(slice(row, row + 1))
        assert interface.score_batch(alone, actions[row : row + 1], rng)["reward"] == rewards[row]
        assert (interface.observe_batch(alone) == observations[row]).all()


def test_long_episodes_are_truncated_with_their_last_observation():
    envs = gymnasium.make_vec(ID, num_envs=3, episode_steps=2)
    envs.reset(seed=0)
    steps = [envs.step(envs.action_space.sample()) for _ in range(4)]
    assert envs.metadata["autoreset_mode"] == gymnasium.vector.AutoresetMode.SAME_STEP
    assert [step[3].all() for step in steps] == [False, True, False, True]
    assert ["final_obs" in step[4] for step in steps] == [False, True, False, True]
    assert not any(step[2].any() for step in steps)
    assert np.stack(steps[1][4]["final_obs"]) in envs.observation_space
    assert len({step[0].tobytes() for step in steps}) == 4


@pytest.mark.parametrize("steps", [1, 2])
def test_an_ending_is_reported_as_gymnasiums_own_batch_reports_it(steps):
    same_step = {"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP}
    endings = []
    for mode in ({}, {"vectorization_mode": "sync", "vector_kwargs": same_step}):
        envs = RecordEpisodeStatistics(gymnasium.make_vec(ID, 1, episode_steps=steps, **mode))
        envs.reset(seed=0)
        *results, info = [envs.step(np.ones((1, 30))) for _ in range(steps)][-1][1:]
        keys = ("final_info", "_final_info", "_final_obs")
        episode = info["episode"]["r"], info["episode"]["l"]
        endings.append([*results, *episode, info["final_obs"][0], *(info[key] for key in keys)])
    np.testing.assert_equal(*endings)


def test_a_replaced_generator_takes_over_at_once():
    seen = []
    for seed in (0, 1):
        env = gymnasium.make(ID)
        env.reset(seed=seed)
        env.np_random = np.random.default_rng(5)
        seen.append(env.step(np.ones(30))[0])
    np.testing.assert_equal(*seen)


def test_the_state_dict_is_the_whole_state():
    first, second = (gymnasium.make_vec(ID, 2, episode_steps=3, surface="random") for _ in range(2))
    first.reset(seed=0)
    second.reset(seed=1)
    actions = first.action_space.sample()
    first.step(actions)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    for _ in range(3):
        np.testing.assert_equal(first.step(actions)[:4], second.step(actions)[:4])


def test_it_draws_from_a_users_own_instances(tmp_path):
    instances = [offloom.generate("ris", seed, users=3, cells=4) for seed in range(3)]
    instances[2].save(tmp_path / "last.json")
    given = [instances[0], instances[1].to_dict(), tmp_path / "last.json"]
    seen = gymnasium.make_vec(ID, 64, instances=given).reset(seed=0)[0]
    assert {row.tobytes() for row in seen} == {Interface().observe(i).tobytes() for i in instances}
    fresh = gymnasium.make_vec(ID, 64, instances=given, fresh_tasks=True).reset(seed=0)[0]
    assert len(set(fresh[:, 2])) == 64
    assert set(fresh[:, -1]) == set(seen[:, -1])


@every_form
def test_zero_channels_give_finite_numbers(form):
    radio = {"noise_w": 1, "surface_noise_w": 0, "surface_power_max_w": 1}
    instance = from_arrays(None, np.zeros((2, 3)), np.zeros((1, 3)), **radio)
    env = gymnasium.make(ID, instances=[instance], **form)
    env.reset(seed=0)
    observation, reward, *_ = env.step(np.ones(env.action_space.shape))
    assert observation in env.observation_space
    assert reward == offloom.plan(instance, "all-local").metrics["reward"]


def test_bad_arguments_are_refused():
    one, other = offloom.generate("ris"), offloom.generate("ris", cells=4)
    for options, message in [
        ({"interface": "papers"}, "interface"),
        ({"user": 3}, "did you mean 'users'"),
        ({"instances": [one, other]}, r"instances\[1\]: differs"),
        ({"instances": [one], "gpu_hz": 1e9}, "gpu_hz: the instances decide this"),
        ({"max_episode_steps": 3}, "did you mean 'episode_steps'"),
    ]:
        with pytest.raises(offloom.InputError, match=message):
            gymnasium.make_vec(ID, **options)
    with pytest.raises(offloom.InputError, match=r"use gymnasium\.make_vec"):
        gymnasium.make(ID, num_envs=2)
    envs = gymnasium.make_vec(ID, 2)
    envs.reset()
    with pytest.raises(offloom.InputError, match="resets as a whole"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    for actions, message in [(np.zeros((2, 29)), "has shape"), (np.full((2, 30), np.nan), "NaN")]:
        with pytest.raises(offloom.InputError, match=message):
            envs.step(actions)
