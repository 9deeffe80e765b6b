"""`offloom train` and `train`, on recipes that take the place of the problems' own."""

import dataclasses
import json
import sys

import gymnasium
import pytest

import offloom
from offloom import catalog
from offloom.cli.main import app
from offloom.core.errors import MissingExtraError
from offloom.core.schema import Count, Schema
from offloom.learn import run
from offloom.learn.dqn import Dqn, DqnSettings
from offloom.learn.recipe import Recipe
from offloom.learn.storage.checkpoint import load_checkpoint, save_checkpoint
from offloom.study.training import train
from tests.learn.toys import Counter, make


class Field(Schema):
    rows: Count = 1
    columns: Count = 1


class ToySettings(DqnSettings):
    field: Field = Field()


@pytest.fixture(autouse=True)
def jobs(monkeypatch, tmp_path):
    built, find = [], catalog.find

    def build(job):
        built.append(job)
        return Dqn(Counter(), job.settings, job.seed, job.device)

    presets = {"quick": {"steps": 8, "field": {"rows": 2}}, "paper": {"steps": 16}}
    toy = Recipe(ToySettings, presets, build)
    recipes = {"dispatch": {"sage": toy, "mappo": toy}, "workflow": {"mappo": toy}, "ris": {}}

    def with_toys(problem):
        return dataclasses.replace(find(problem), load_recipes=lambda: recipes[problem])

    monkeypatch.setattr(catalog, "find", with_toys)
    monkeypatch.setattr(run, "export_policy", lambda *_: None)
    monkeypatch.setattr("offloom.learn.storage.log.render", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    return built


def command(line):
    return app(["train", *line.split()], standalone_mode=False)


def test_options_override_the_file_which_overrides_the_preset(tmp_path, capsys):
    (tmp_path / "mine.toml").write_text("batch = 3\nhidden = [5]\n[field]\ncolumns = 9\n")
    command("sage --config mine.toml --set batch=4 --set field.columns=7 --seed 5 --out run")
    record = json.loads((tmp_path / "run" / "run.json").read_text())
    settings = record["settings"]
    assert (record["problem"], record["seed"]) == ("dispatch", 5)
    assert (settings["steps"], settings["batch"], settings["hidden"]) == (8, 4, [5])
    assert settings["field"] == {"rows": 2, "columns": 7}
    assert "100%" in capsys.readouterr().err


def test_instances_pick_the_problem_and_belong_to_the_run(jobs):
    offloom.generate("workflow", 0).save("a.json")
    command("mappo --instance a.json --out run")
    assert (jobs[0].problem, jobs[0].instances) == ("workflow", (offloom.load("a.json"),))
    with pytest.raises(offloom.InputError, match="instances: this run has"):
        train("mappo", "run", instances=[offloom.generate("workflow", 1)])
    with pytest.raises(offloom.InputError, match=r"instances\[0\]: is for 'workflow'"):
        train("mappo", "other", problem="dispatch", instances=["a.json"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sag", "method: 'sag' is unknown; did you mean 'sage'"),
        ("mappo", "choose one with --problem"),
        ("sage --preset papers", "preset: .* did you mean 'paper'"),
        ("sage --set bach=3", "bach: unknown key; did you mean 'batch'"),
        ("sage --set field.rows=0", "field.rows: 0 is not allowed"),
        ("sage --set learning_rate=NaN", "learning_rate: .* finite"),
        ("sage --set steps=null", "set steps or episodes"),
        ("sage --seed -1", "seed: -1"),
        ("sage --device cuda:99", "device: 'cuda:99' is not available"),
        ("sage --device meta", "device: 'meta' is not available"),
        ("sage --config broken.toml", "broken.toml: is not valid TOML"),
        ("sage --config odd.toml", "odd.toml: batch: 'many' is not allowed"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, line, words):
    (tmp_path / "broken.toml").write_text("batch =")
    (tmp_path / "odd.toml").write_text("batch = 'many'")
    with pytest.raises(offloom.InputError, match=words):
        command(f"{line} --out run")
    assert not (tmp_path / "run").exists()


def test_divergence_is_one_line_and_status_1(cli):
    result = cli("train", "sage", "--set=warm_up=1", "--set=learning_rate=1e30", "--out=run")
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("error: losses/q is not finite")


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=r"\[train\]"):
        train("sage", "run")


@pytest.mark.parametrize(("name", "env"), [("dqn", "Dispatch"), ("sac", "Ris")])
def test_the_problems_vector_environments_resume_exactly(name, env):
    def advanced(learner):
        for _ in range(12):
            learner.advance()
        return learner

    first, second = (make(name, gymnasium.make_vec(f"offloom/{env}-v0", 4)) for _ in range(2))
    save_checkpoint("saved", {"learner": advanced(first)})
    load_checkpoint("saved", {"learner": second})
    whole, resumed = advanced(first).replay.filled, advanced(second).replay.filled
    assert all((whole[column] == resumed[column]).all() for column in whole)
