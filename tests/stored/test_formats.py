"""Files that earlier releases wrote still open, whole.

Never write these files again. When a format gains fields, add an example beside the old ones.
`run-continued.json` holds what the release that saved the run did in its next two rounds.
"""

import json
import shutil
from pathlib import Path

import pytest

import offloom
from offloom import catalog
from offloom.learn.recipe import Job
from offloom.learn.run import Run
from offloom.learn.storage.checkpoint import load_checkpoint
from offloom.learn.storage.folder import CHECKPOINT, claim

STORED = Path(__file__).with_name("format-1")
each_problem = pytest.mark.parametrize("problem", ["dispatch", "workflow", "ris"])


def read(*parts):
    return json.loads(STORED.joinpath(*parts).read_text("utf-8"))


def assert_holds(found, stored):
    """Everything stored is found again. Objects may have gained keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    elif isinstance(stored, list):
        for one, value in zip(found, stored, strict=True):
            assert_holds(one, value)
    else:
        assert found == (pytest.approx(stored, 1e-4, 1e-6) if type(stored) is float else stored)


@each_problem
def test_an_instance_keeps_every_value(problem):
    instance = offloom.load(STORED / problem / "instance.json")
    stored = read(problem, "instance.json")
    for key, fields in instance.VERSION_1_FIELDS.items():
        stored[key] = fields | stored.get(key, {}) if isinstance(fields, dict) else fields
    assert instance.to_dict() == stored | {"version": 2}


@each_problem
def test_a_plan_is_valid_and_scores_as_it_did(problem):
    verdict = offloom.check(STORED / problem / "instance.json", STORED / problem / "plan.json")
    assert verdict.ok
    assert_holds(verdict.metrics, read(problem, "plan.json")["metrics"])


def test_a_policy_decides_as_it_did():
    plan = offloom.plan(STORED / "ris/instance.json", STORED / "ris/policy")
    assert_holds(
        plan.to_dict() | {"method": "ris/policy", "version": 1}, read("ris/policy-plan.json")
    )


@each_problem
def test_an_unfinished_run_goes_on_as_it_would_have(problem, tmp_path):
    record, then = read(problem, "run/run.json"), read(problem, "run-continued.json")
    recipe = catalog.find(problem).load_recipes()[record["method"]]
    job = Job(problem, record["method"], recipe.settings.parse(record["settings"]), record["seed"])
    run = Run(recipe, job, shutil.copytree(STORED / problem / "run", tmp_path / "run"))
    with claim(run.folder, job) as name:
        load_checkpoint(run.folder / CHECKPOINT, run.state, name)
    learner = run.learner
    assert [learner.steps, learner.episodes, learner.updates] == then["counts"]
    assert_holds([learner.advance(), learner.advance()], then["next_rounds"])


@pytest.mark.parametrize("name", ["comparison.json", "comparison-swept.json"])
def test_a_comparison_keeps_its_rows_and_gives_the_same_summary(name):
    comparison = offloom.Comparison.load(STORED / "dispatch" / name)
    assert_holds(comparison.to_dict() | {"version": 1}, read("dispatch", name))
