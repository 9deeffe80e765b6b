"""The learners of the simultaneous game: their networks, their settings, and whole runs."""

import csv

import numpy as np
import pytest
import torch

import offloom
from offloom.core.io.files import read_json
from offloom.learn.recipe import Job
from offloom.learn.storage.checkpoint import load_checkpoint, save_checkpoint
from offloom.learn.teams import View
from offloom.workflow.env.batch import Batch
from offloom.workflow.training.environments import BatchTeams
from offloom.workflow.training.recipes import RECIPES
from tests.workflow.cases import assorted
from tests.workflow.islands import islands

SMALL = {"scenario": {"robots": 2, "tasks": 3}, "width": 16, "envs": 4}


def job_of(method, *settings, preset="simultaneous", instances=()):
    chosen = RECIPES[method].configure(preset, *settings)
    return Job("workflow", method, chosen, 100, instances=tuple(map(offloom.load, instances)))


def build(method, *settings, **options):
    return RECIPES[method].build(job_of(method, *settings, **options))


def advanced(learner, rounds=2):
    for _ in range(rounds):
        learner.advance()
    return learner


def played_by_pytorch(learner, instance):
    batch = Batch(instance)
    learner.evaluate(BatchTeams(batch, 1), 0)
    return batch.plan()


def scores(learner, view, action):
    """The logits of allowed picks, and the values."""
    picks = torch.nn.functional.one_hot(action, view.mask.shape[3]) * view.active[..., None]
    with torch.no_grad():
        values = learner.critic.network(view, *[picks.float()] * learner.critic_sees_actions)
        return learner.logits(learner.actor.network, view), values


def some_episodes(learner):
    episodes, _ = learner.play(learner.teams, 0, explore=True)
    return View(*(part[:-1] for part in episodes.view)), episodes.action


@pytest.mark.parametrize("method", RECIPES)
def test_networks_ignore_padding_and_the_order_of_agents_and_nodes(method):
    learner = build(method, SMALL)
    view, action = some_episodes(learner)
    agents, nodes = view.mask.shape[2:]
    pad = torch.nn.functional.pad
    padded = View(
        pad(view.observation.flip(2, 3), (0, 0, 0, 3, 0, 2)),
        pad(view.mask.flip(2, 3), (0, 3, 0, 2)),
        view.state,
        pad(view.active.flip(2), (0, 2)),
    )
    logits, values = scores(learner, padded, pad(nodes - 1 - action.flip(2), (0, 2)))
    assert values.isfinite().all()
    unpadded = logits[:, :, :agents, :nodes].flip(2, 3), values[:, :, :agents].flip(2)
    torch.testing.assert_close(unpadded, scores(learner, view, action))


@pytest.mark.parametrize("method", RECIPES)
def test_only_rmappo_remembers_and_only_critics_see_other_agents(method):
    learner = build(method, SMALL)
    view, action = some_episodes(learner)
    changed = view._replace(observation=view.observation.clone())
    changed.observation[0, :, 0] += 1
    logits, values = (
        before != after
        for before, after in zip(
            scores(learner, view, action), scores(learner, changed, action), strict=True
        )
    )
    assert logits[1, :, 0].any() == values[1].any() == (method == "rmappo")
    assert not logits[:, :, 1].any()
    assert values[0, :, 1].all()


def test_maddpgs_critic_knows_whether_another_agent_picks_the_same_node():
    learner = build("maddpg", SMALL)
    view, action = some_episodes(learner)
    # With every row alike, two picks differ in nothing but how crowded they are.
    view = view._replace(observation=torch.ones_like(view.observation))
    together, apart, elsewhere = (
        scores(learner, view, torch.tensor(picks).expand_as(action))[1]
        for picks in ([2, 2], [2, 3], [4, 5])
    )
    assert (together != apart).all()
    assert (apart == elsewhere).all()


@pytest.mark.parametrize("method", RECIPES)
def test_a_short_run_comes_close_to_greedy_on_unseen_instances(method):
    scenario = {"robots": 3, "tasks": 4}
    learner = build(method, {"scenario": scenario, "width": 32, "episodes": 320})
    unseen = [offloom.generate("workflow", seed, **scenario) for seed in range(20)]
    greedy = sum(offloom.plan(instance, "greedy").metrics["loss"] for instance in unseen)

    def share_of_greedy():
        return sum(played_by_pytorch(learner, x).metrics["loss"] for x in unseen) / greedy

    before = share_of_greedy()
    learner.learn()
    assert share_of_greedy() < 1.12 < before


@pytest.mark.parametrize("method", RECIPES)
def test_the_paper_preset_trains_and_each_option_changes_what_is_learned(method):
    options = [{"fairness": fairness} for fairness in ("alpha", "running-average", "none")]
    options += [{"scenario.alpha": 2}, {"priority": 1}]
    learners = [advanced(build(method, SMALL, option, preset="paper"), 1) for option in options]
    assert len({learner.actor.weights.numpy().tobytes() for learner in learners}) == len(options)


@pytest.mark.parametrize("method", RECIPES)
def test_a_resumed_and_watched_run_equals_an_unbroken_one(method, tmp_path):
    unbroken, resumed = advanced(build(method, SMALL)), build(method, SMALL)
    save_checkpoint(tmp_path / "saved", {"learner": unbroken})
    load_checkpoint(tmp_path / "saved", {"learner": resumed})
    RECIPES[method].evaluate(resumed, job_of(method, SMALL))
    assert torch.equal(advanced(resumed).actor.weights, advanced(unbroken).actor.weights)


@pytest.mark.parametrize("method", RECIPES)
def test_own_instances_may_differ_in_size_and_have_cut_networks(method):
    own = [islands(), assorted(1, 12, 5), assorted(2, 5, 3)]
    job = job_of(method, {"width": 8, "envs": 2}, instances=own)
    learner = advanced(RECIPES[method].build(job), 6)
    plans = [played_by_pytorch(learner, instance) for instance in learner.teams.batch.instances]
    verdicts = [offloom.check(*pair) for pair in zip(own, plans, strict=True)]
    assert all(verdict.valid for verdict in verdicts)
    mean_loss = np.mean([verdict.metrics["loss"] for verdict in verdicts])
    assert RECIPES[method].evaluate(learner, job)["loss"] == pytest.approx(mean_loss)


@pytest.mark.parametrize("method", RECIPES)
def test_a_run_exports_a_policy_that_plans_as_pytorch_does_at_any_size(method, tmp_path):
    settings = SMALL | {"episodes": 12}
    folder = offloom.train(
        method, tmp_path / "run", problem="workflow", preset="simultaneous", settings=settings
    )
    learner, record = build(method, settings), read_json(folder / "run.json")
    load_checkpoint(folder / "checkpoint.safetensors", {"learner": learner}, record["id"])
    for robots, tasks in [(1, 1), (2, 3), (10, 10), (100, 2)]:
        instance = offloom.generate("workflow", 7, robots=robots, tasks=tasks)
        expected = played_by_pytorch(learner, instance).decisions()
        assert offloom.plan(instance, folder).decisions() == expected
    with (folder / "log.csv").open() as log:
        logged = float([*csv.DictReader(log)][-1]["evaluation/loss"])
    watched = [offloom.generate("workflow", seed, **SMALL["scenario"]) for seed in range(16)]
    assert logged == pytest.approx(
        np.mean([offloom.plan(x, folder).metrics["loss"] for x in watched])
    )


@pytest.mark.parametrize(
    ("method", "settings", "instances", "words"),
    [
        ("mappo", {"fairness": "equal"}, [], "fairness: 'equal' is not allowed; use 'alpha'"),
        ("mappo", {"recurrent": True}, [], "recurrent: True is not allowed"),
        ("rmappo", {"recurrent": False}, [], "recurrent: False is not allowed"),
        ("maddpg", {"clip": 0.5}, [], "clip: unknown key"),
        ("mappo", {"scenario.robot": 3}, [], "scenario.robot: .* did you mean 'robots'"),
        ("mappo", {"scenario.robots": 3}, [islands()], "scenario: .* give only one"),
        ("mappo", {"scenario.robots": 900}, [], "envs: .* GB; lower it"),
        ("maddpg", {"scenario": {"robots": 100, "tasks": 50}}, [], "replay: .* GB; lower it"),
        ("mappo", {}, [islands(), islands(bridgeable=False)], r"instances\[1\]: .* is stranded"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(
    method, settings, instances, words, tmp_path
):
    with pytest.raises(offloom.InputError, match=words):
        offloom.train(
            method,
            tmp_path / "run",
            problem="workflow",
            preset="simultaneous",
            settings=settings,
            instances=instances,
        )
    assert not (tmp_path / "run").exists()
