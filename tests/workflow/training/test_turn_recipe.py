"""The learners of the turn-taking game: the compiled actor, the mix, and whole runs."""

import csv

import numpy as np
import pytest
import torch

import offloom
from offloom.core.io.files import read_json
from offloom.core.policy import load_policy
from offloom.learn.recipe import Job
from offloom.learn.storage.checkpoint import load_checkpoint, save_checkpoint
from offloom.learn.teams import View
from offloom.workflow.methods.learned.scope import trained_on
from offloom.workflow.scenarios.mixed import draw_mixed
from offloom.workflow.training.recipes import RECIPES
from tests.workflow.cases import assorted
from tests.workflow.islands import islands

FEW = {"width": 8, "envs": 4, "plays": 2}
SMALL = FEW | {"scenario": {"robots": 2, "tasks": 3}}


def job_of(method, *settings, instances=()):
    chosen = RECIPES[method].configure("quick", *settings)
    return Job("workflow", method, chosen, 100, instances=tuple(map(offloom.load, instances)))


def build(method, *settings, **options):
    return RECIPES[method].build(job_of(method, *settings, **options))


def advanced(learner, rounds=2):
    for _ in range(rounds):
        learner.advance()
    return learner


def shaken(learner):
    """With every weight in play, where an untrained actor's last layers are zero."""
    learner.actor.weights.add_(0.3 * learner.normal(learner.actor.weights))
    return learner


@pytest.mark.parametrize("method", ["rmappo", "mappo"])
def test_pytorch_gives_the_logits_of_the_compiled_actor(method):
    """The instances differ in length and objective, and some offer fewer nodes than a shortlist."""
    own = [assorted(1, 12, 5), offloom.generate("workflow", 0, robots=6, tasks=3, kind="makespan")]
    learner = shaken(build(method, FEW, instances=[*own, offloom.generate("workflow", tasks=2)]))
    for seed in range(3):
        rollout = learner.teams.rollout(learner.actor.network, seed, learner.rng)
        view = View(*map(learner.tensor, rollout.view))
        logits = learner.logits(learner.actor.network, view).detach().numpy()[:-1]
        offered = (rollout.view.mask & rollout.view.active[..., None])[:-1]
        np.testing.assert_allclose(logits[offered], rollout.logits[offered], atol=1e-3)


def test_a_play_is_rewarded_for_its_lead_over_the_others_of_its_instance():
    learner = build("mappo", FEW, {"scenario": {"robots": 3}})
    rollout = learner.teams.rollout(learner.actor.network, 0, learner.rng)
    leads, returns = rollout.reward.sum((0, 2)).reshape(2, 2), rollout.returns.reshape(2, 2)
    ahead = returns - returns.mean(axis=1, keepdims=True)
    assert leads == pytest.approx(ahead / (abs(ahead) + 1e-3))
    assert ahead.all()


def test_the_mix_has_both_objectives_and_stays_within_the_counts_that_it_claims():
    ranges, kinds = trained_on({}, ()), set()
    for seed in range(60):
        first, second = draw_mixed(seed, 2)
        assert len(first.tasks) == len(second.tasks)
        flows = first.workflows
        kinds.add((first.goal.makespan, flows["owner"].max() >= 0))
        assert len(flows) <= ranges["workflows"][1]
        assert len(first.nodes) <= ranges["nodes"][1]
        assert (flows["end_task"] - flows["first_task"]).max() <= ranges["tasks in a workflow"][1]
    assert len(kinds) == 4


@pytest.mark.parametrize("method", RECIPES)
def test_a_short_run_beats_the_rule_that_it_starts_from(method):
    job = job_of(method, {"scenario": {}, "episodes": 1_280, "envs": 16, "width": 16})
    learner = RECIPES[method].build(job)
    before = RECIPES[method].evaluate(learner, job)["loss"]
    assert RECIPES[method].evaluate(learner.learn(), job)["loss"] < 0.99 * before


@pytest.mark.parametrize("method", RECIPES)
def test_a_resumed_and_watched_run_on_the_mix_equals_an_unbroken_one(method, tmp_path):
    unbroken, resumed = advanced(build(method, FEW)), build(method, FEW)
    save_checkpoint(tmp_path / "saved", {"learner": unbroken})
    load_checkpoint(tmp_path / "saved", {"learner": resumed})
    RECIPES[method].evaluate(resumed, job_of(method, FEW))
    assert torch.equal(advanced(resumed).actor.weights, advanced(unbroken).actor.weights)


@pytest.mark.parametrize("method", RECIPES)
def test_own_instances_may_differ_in_size_and_have_cut_networks(method):
    job = job_of(method, FEW, instances=[islands(), assorted(1, 12, 5), assorted(2, 1, 1)])
    assert np.isfinite(
        RECIPES[method].evaluate(advanced(RECIPES[method].build(job), 6), job)["loss"]
    )


def test_each_form_of_fairness_changes_what_is_learned():
    forms = ("alpha", "running-average", "none")
    learners = [advanced(build("mappo", SMALL, {"fairness": form})) for form in forms]
    assert len({learner.actor.weights.numpy().tobytes() for learner in learners}) == len(forms)


@pytest.mark.parametrize("method", ["rmappo", "maddpg"])
def test_a_run_exports_the_policy_that_it_trained(method, tmp_path):
    settings = SMALL | {"episodes": 40}
    folder = offloom.train(method, tmp_path / "run", problem="workflow", settings=settings)
    learner, record = build(method, settings), read_json(folder / "run.json")
    load_checkpoint(folder / "checkpoint.safetensors", {"learner": learner}, record["id"])
    for robots, tasks in [(1, 1), (10, 10), (100, 2)]:
        instance = offloom.generate("workflow", 7, robots=robots, tasks=tasks)
        expected = learner.teams.schedule(learner.actor.network, instance.arrays)
        assert np.array_equal(offloom.plan(instance, folder).schedule, expected)
    with (folder / "log.csv").open() as log:
        logged = float([*csv.DictReader(log)][-1]["evaluation/loss"])
    watched = [offloom.generate("workflow", seed, **SMALL["scenario"]) for seed in range(16)]
    assert logged == pytest.approx(
        np.mean([offloom.plan(x, folder).metrics["loss"] for x in watched])
    )
    # The model's own logits, for those who run it in ONNX Runtime, are the same.
    rollout = learner.teams.rollout(learner.actor.network, 0, None)
    memory = {"memory": np.zeros(FEW["width"], np.float32)} if method == "rmappo" else {}
    allowed = rollout.view.mask[0, 0, 0]
    rows = rollout.view.observation[0, 0, 0, allowed]
    logits = load_policy(folder, "workflow").run(observation=rows, **memory)[0]
    np.testing.assert_allclose(logits, rollout.logits[0, 0, 0, allowed], atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "instances", "words"),
    [
        ({"game": "chess"}, [], "game: 'chess' is not allowed"),
        ({"scenario.robots": 3}, [islands()], "scenario: .* give only one"),
        ({"scenario.robots": 900, "envs": 9_000}, [], "envs: .* GB; lower it"),
        ({}, [islands(), islands(bridgeable=False)], r"instances\[1\]: .* is stranded"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(settings, instances, words, tmp_path):
    with pytest.raises(offloom.InputError, match=words):
        offloom.train("rmappo", tmp_path / "run", settings=settings, instances=instances)
    assert not (tmp_path / "run").exists()
