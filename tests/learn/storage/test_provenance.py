"""A run goes on by itself only under the code that trained it."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import offloom
from offloom import catalog
from offloom.cli.main import app
from offloom.learn import run
from offloom.learn.recipe import Job, Recipe
from tests.learn.test_run import interrupt, new_run, skip_slow_files

STORED = Path(__file__).parents[2] / "stored/format-1"
SETTINGS = {"episodes": 8, "envs": 2, "width": 4}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    def export_policy(export, folder, *_):
        (folder / "policy.json").write_text("{}")

    skip_slow_files(monkeypatch.setattr)
    monkeypatch.setattr(run, "export_policy", export_policy)
    monkeypatch.setattr(run.Run, "_has_policy", lambda self: (self.folder / "policy.json").exists())


@pytest.fixture
def edit(monkeypatch):
    """Changes the model's digest, as `tests/core/test_sources.py` shows that an edit does."""
    usual = Recipe.source_digests

    def set_to(version):
        changed = {"offloom.workflow.model.cost": version} if version else {}
        monkeypatch.setattr(Recipe, "source_digests", lambda self: usual(self) | changed)

    return set_to


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}


def train(folder, **options):
    settings = SETTINGS | {"scenario": {"robots": 2, "tasks": 2}}
    offloom.train("rmappo", folder, settings=settings, **options)


def begin(folder):
    recipe = catalog.find("workflow").load_recipes()["rmappo"]
    settings = recipe.configure("quick", SETTINGS, {"scenario": {"robots": 2, "tasks": 2}})
    interrupt(run.Run(recipe, Job("workflow", "rmappo", settings), folder))


def test_the_same_code_resumes_and_says_how_much_it_kept(tmp_path, caplog):
    begin(tmp_path)
    train(tmp_path)
    assert "Resuming at 50% of the run" in caplog.text
    (tmp_path / "checkpoint.safetensors").unlink()
    before = files(tmp_path)
    train(tmp_path)
    assert ("nothing was trained" in caplog.text, files(tmp_path)) == (True, before)


@pytest.mark.parametrize("start", [begin, train])
def test_an_edit_is_refused_by_name_and_the_run_stays_as_it_was(start, edit, tmp_path):
    start(tmp_path)
    before = files(tmp_path)
    edit("new")
    with pytest.raises(offloom.InputError, match=r"workflow\.model.*another folder.*--resume"):
        train(tmp_path)
    assert files(tmp_path) == before


def test_a_run_resumed_after_an_edit_never_passes_for_either_codes_own(edit, tmp_path, caplog):
    begin(tmp_path)
    edit("new")
    sets = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    sets += ["--set=scenario.robots=2", "--set=scenario.tasks=2"]
    app(["train", "rmappo", f"--out={tmp_path}", "--resume", *sets], standalone_mode=False)
    assert "the code has changed" in caplog.text
    finished = files(tmp_path)
    assert tmp_path / "policy.json" in finished
    for version in ("new", None):
        edit(version)
        with pytest.raises(offloom.InputError, match="keep its policy"):
            train(tmp_path)
        train(tmp_path, resume=True)
    assert files(tmp_path) == finished


@pytest.mark.parametrize("problem", catalog.BUILT_IN)
def test_the_digests_cover_what_training_runs_and_neither_plots_nor_the_planner(problem):
    for recipe in catalog.find(problem).load_recipes().values():
        modules = recipe.source_digests().keys()
        rooms = ("model.cost", "training.networks", "training.settings")
        assert {f"offloom.{problem}.{room}" for room in rooms} <= modules
        assert "offloom.learn.common.trainable" in modules
        assert any(name.startswith(f"offloom.{problem}.env.") for name in modules)
        assert [name for name in modules if {"plot", "planner"} & {*name.split(".")}] == []


def test_a_users_recipe_resumes_only_on_request(tmp_path):
    interrupt(new_run("dqn", tmp_path))
    with pytest.raises(offloom.InputError, match="recipe is your own"):
        new_run("dqn", tmp_path).finish()
    resumed = new_run("dqn", tmp_path)
    resumed.finish(resume=True)
    assert resumed.learner.progress == 1


def stored_run(problem, folder, **options):
    record = json.loads((STORED / problem / "run/run.json").read_text())
    shutil.copytree(STORED / problem / "run", folder, dirs_exist_ok=True)
    given = {key: record[key] for key in ("problem", "seed", "settings")}
    return lambda: offloom.train(record["method"], folder, **given, **options)


@pytest.mark.parametrize("problem", catalog.BUILT_IN)
def test_a_run_of_format_1_resumes_with_a_notice_and_is_watched_from_then_on(
    problem, edit, tmp_path, caplog
):
    repeat = stored_run(problem, tmp_path)
    repeat()
    assert "an earlier release began this run" in caplog.text
    assert "Resuming at" in caplog.text
    repeat()
    edit("new")
    with pytest.raises(offloom.InputError, match="code has changed"):
        repeat()


def test_a_finished_run_of_format_1_is_not_passed_off_as_todays(tmp_path):
    repeat = stored_run("workflow", tmp_path)
    (tmp_path / "policy.json").write_text("{}")
    with pytest.raises(offloom.InputError, match="earlier release"):
        repeat()


@pytest.mark.parametrize("problem", catalog.BUILT_IN)
def test_a_run_of_format_1_knows_its_instances_after_their_migration(problem, tmp_path):
    stored_run(problem, tmp_path)
    record, file = (
        json.loads((tmp_path / "run.json").read_text()),
        STORED / problem / "instance.json",
    )
    written = json.dumps(json.loads(file.read_text()), sort_keys=True)
    record["instances"] = [hashlib.sha256(written.encode()).hexdigest()]
    (tmp_path / "run.json").write_text(json.dumps(record))
    settings = catalog.find(problem).load_recipes()[record["method"]].settings

    def job(instance):
        chosen = settings.parse(record["settings"])
        return Job(problem, record["method"], chosen, record["seed"], instances=(instance,))

    with run.claim(tmp_path, job(offloom.load(file))) as name:
        assert name == record["id"]
    other = job(offloom.generate(problem, 99))
    with pytest.raises(offloom.InputError, match="instances"), run.claim(tmp_path, other):
        pass
