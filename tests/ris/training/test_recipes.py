import csv
import shlex
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import offloom
from offloom import InputError
from offloom.cli.options import parse_settings
from offloom.core.policy import load_policy
from offloom.core.problem import Options
from offloom.learn.recipe import Job
from offloom.learn.run import Run
from offloom.learn.storage.checkpoint import load_checkpoint, save_checkpoint
from offloom.ris.env.single_agent import RisVectorEnv
from offloom.ris.methods.learned.policies import POLICIES, decide
from offloom.ris.training.recipes import RECIPES

SMALL = {"users": 4, "antennas": 2, "cells": 8}
BRIEF = {"steps": 96, "envs": 16, "warm_up": 32, "batch": 8, "updates_per_step": 0.125}
BRIEF |= {"hidden": [8], "replay": 100, "actor_delay": 0, "actor_layers": 1}


def job(method, preset="compact", instances=(), **changes):
    scenario = {} if instances else {"scenario": SMALL}
    settings = RECIPES[method].configure(preset, BRIEF, scenario, changes)
    return Job("ris", method, settings, instances=tuple(instances))


def build(*arguments, **changes):
    asked = job(*arguments, **changes)
    return RECIPES[asked.method].build(asked)


def finish(asked, folder):
    run = Run(RECIPES[asked.method], asked, folder)
    run.finish()
    return run


@pytest.fixture(scope="module")
def shared_run(tmp_path_factory):
    return finish(job("dsac-t"), tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="module")
def equivariant_run(tmp_path_factory):
    return finish(job("dsac-t", "quick"), tmp_path_factory.mktemp("equivariant"))


@pytest.fixture(scope="module")
def paper_run(tmp_path_factory):
    asked = job("sac", "paper", **{"scenario.gpu_deadline_s": [0.3, 0.4]})
    return finish(asked, tmp_path_factory.mktemp("paper"))


def test_every_learned_method_has_a_recipe():
    assert list(RECIPES) == list(POLICIES.learned) == ["dsac-t", "sac", "td3", "ddpg"]


@pytest.mark.parametrize("preset", ["quick", "flat", "compact", "paper"])
def test_the_learners_get_the_same_networks_replay_environment_and_budget(preset):
    dumps = [recipe.configure(preset).model_dump() for recipe in RECIPES.values()]
    common = set.intersection(*map(set, dumps))
    differing = {key for key in common if any(dump[key] != dumps[0][key] for dump in dumps)}
    own = {"actor_every", "learning_rate", "actor_learning_rate"}
    if preset == "quick":
        assert len({dump["updates_per_step"] / dump["actor_every"] for dump in dumps}) == 1
        own.add("updates_per_step")
    assert differing <= own
    assert [dump["actor_every"] for dump in dumps] == [2, 1, 2, 1]


@pytest.mark.parametrize("method", RECIPES)
@pytest.mark.parametrize("preset", ["quick", "paper"])
@pytest.mark.parametrize("interface", ["compact", "paper"])
@pytest.mark.parametrize("surface", ["learned", "random"])
def test_every_combination_trains_its_actor(method, preset, interface, surface):
    learner = build(method, preset, interface=interface, surface=surface)
    before = learner.actor.weights.clone()
    learner.learn()
    assert learner.updates == 8
    assert not torch.equal(before, learner.actor.weights)
    with_random, with_learned = {"compact": (8, 12), "paper": (12, 44)}[interface]
    assert learner.actions == (with_random if surface == "random" else with_learned)


@pytest.mark.parametrize("method", RECIPES)
def test_the_staged_critics_also_value_what_follows(method):
    learner = build(method, "quick", episode_steps=3, discount=0.9).learn()
    targets = learner.targets(learner.sample())
    assert (targets[0] if method == "dsac-t" else targets).shape == (2, 8)


def test_the_actor_waits_for_its_critics():
    learner = build("sac", "quick", actor_delay=64)
    actor, critics = learner.actor.weights.clone(), learner.critic.weights.clone()
    for _ in range(4):
        learner.advance()
    assert torch.equal(actor, learner.actor.weights)
    assert not torch.equal(critics, learner.critic.weights)
    assert not torch.equal(actor, learner.learn().actor.weights)


def test_a_short_run_learns_whom_to_offload():
    longer = {"steps": 9_600, "envs": 64, "warm_up": 1_000, "batch": 64, "replay": 5_000}
    asked = job("dsac-t", **longer, hidden=[16, 16], updates_per_step=1 / 16)
    recipe = RECIPES["dsac-t"]
    learner = recipe.build(asked).learn()
    env = RisVectorEnv(256, **SMALL)
    seen = env.reset(seed=1)[0]

    def reward(actions):
        return env.settings.score_batch(env.batch, actions, env.np_random)["reward"].mean()

    fixed = [reward(np.full(env.action_space.shape, level)) for level in (-1, -0.1, 0.1, 1)]
    assert reward(learner.decide(seen)) > 0.9 * max(fixed)


@pytest.mark.parametrize("log_reward", [True, False])
def test_the_replay_holds_the_chosen_reward(log_reward):
    learner = build("td3", log_reward=log_reward)
    env = learner.envs.vector.unwrapped
    batch = env.batch
    learner.advance()
    kept = learner.replay.filled
    true = env.settings.score_batch(batch, kept["action"], env.np_random)["reward"]
    assert kept["reward"] == pytest.approx(-np.log(-true) if log_reward else true, rel=1e-5)


def test_a_free_plan_does_not_make_the_logarithm_infinite():
    free = {f"scenario.{name}_weight": 0 for name in ("local", "offload", "surface", "latency")}
    assert np.isfinite(build("td3", **free).learn().replay.filled["reward"]).all()


def test_longer_episodes_are_discounted_and_one_step_ones_cannot_be():
    learner = build("dsac-t", episode_steps=3, discount=0.9).learn()
    assert learner.episodes == 96 // 3
    assert learner.replay.filled["discount"] == pytest.approx(0.9)
    with pytest.raises(InputError, match=r"discount: .* raise episode_steps"):
        build("dsac-t", discount=0.9)


@pytest.mark.parametrize(("preset", "surface"), [("compact", "random"), ("quick", "learned")])
def test_a_resumed_run_equals_an_unbroken_one(preset, surface, tmp_path):
    first, second = (build("dsac-t", preset, surface=surface) for _ in range(2))
    for _ in range(4):
        first.advance()
    save_checkpoint(tmp_path / "saved", {"learner": first})
    load_checkpoint(tmp_path / "saved", {"learner": second})
    assert torch.equal(first.learn().actor.weights, second.learn().actor.weights)


@pytest.mark.parametrize("fresh_tasks", [False, True])
def test_own_instances_replace_the_generator(fresh_tasks):
    instances = [offloom.generate("ris", seed, users=3, antennas=2, cells=4) for seed in (0, 1)]
    learner = build("sac", instances=instances, fresh_tasks=fresh_tasks).learn()
    seen = learner.replay.filled["now/observation"]
    theirs = {learner.settings.observe(instance)[-1] for instance in instances}
    assert set(seen[:, -1]) == theirs
    assert len(np.unique(seen, axis=0)) == (96 if fresh_tasks else 2)


def test_own_instances_refuse_the_generator_s_options():
    instances = [offloom.generate("ris", **SMALL)]
    with pytest.raises(InputError, match="cells: the instances decide this"):
        build("sac", instances=instances, **{"scenario.cells": 16})


def test_the_log_holds_the_true_reward(shared_run):
    with Path(shared_run.folder, "log.csv").open() as file:
        last = list(csv.DictReader(file))[-1]
    instances = [offloom.generate("ris", seed, **SMALL) for seed in range(200)]
    rewards = [offloom.plan(each, shared_run.folder).metrics["reward"] for each in instances]
    assert float(last["evaluation/reward"]) == pytest.approx(np.mean(rewards), rel=0.3)


@pytest.mark.parametrize("name", ["shared_run", "equivariant_run", "paper_run"])
def test_an_exported_policy_decides_as_pytorch_does(name, request, verify):
    run = request.getfixturevalue(name)
    interface = run.job.settings
    for seed in range(10):
        instance = offloom.generate("ris", seed, **SMALL)
        [action] = run.learner.decide(interface.observe(instance)[None])
        theirs = interface.plan(instance, action, np.random.default_rng(0))
        ours = offloom.plan(instance, run.folder)
        verify(ours)
        assert np.array_equal(ours.outcome.offload, theirs.outcome.offload)
        assert ours.outcome.power_w == pytest.approx(theirs.outcome.power_w, rel=1e-4)
        assert ours.outcome.theta == pytest.approx(theirs.outcome.theta, rel=1e-3, abs=1e-2)


@pytest.mark.parametrize("users", [1, 2, 7, 40])
def test_a_shared_network_exports_for_any_number_of_users(shared_run, users):
    seen = RisVectorEnv(3, users=users).reset(seed=0)[0]
    means = shared_run.learner.actor.network(torch.from_numpy(seen))[:, : 3 * users]
    [actions] = load_policy(shared_run.folder, "ris").run(observation=seen)
    assert actions == pytest.approx(means.tanh().detach().numpy(), abs=1e-5)


def test_a_flat_compact_network_is_tied_to_its_users_alone():
    asked = job("td3", network="flat")
    export = RECIPES["td3"].export(RECIPES["td3"].build(asked), asked)
    assert export.details["sizes"] == {"users": 4}


def test_another_size_gets_a_command_that_trains_for_it(paper_run, tmp_path):
    instance = offloom.generate("ris", users=4, antennas=2, cells=6)
    with pytest.raises(InputError, match=r"cells: the instance has 6, .* only 8") as refusal:
        offloom.plan(instance, paper_run.folder)
    words = shlex.split(str(refusal.value).partition("train one with: ")[2])
    assert words[:7] == ["offloom", "train", "sac", "--problem", "ris", "--preset", "paper"]
    assert (set(words[7:-2:2]), words[-2]) == ({"--set"}, "--out")
    settings = parse_settings(words[8:-2:2])
    same = paper_run.job.settings.model_dump()
    same["scenario"]["cells"] = 6
    assert RECIPES["sac"].configure("paper", settings).model_dump() == same
    folder = offloom.train("sac", tmp_path, problem="ris", preset="paper", settings=settings)
    assert offloom.check(instance, offloom.plan(instance, folder)).valid


def test_a_policy_on_a_random_surface_draws_it_from_the_seed():
    details = {"surface": "random", "sizes": {}, "preset": "quick", "changes": {}}
    policy = Mock(method="sac", details=details, run=lambda **_: [np.ones((1, 8))])
    instance = offloom.generate("ris", **SMALL)
    first, again, other = (decide(policy, instance, Options(seed=n)).theta for n in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
