import csv
import json
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformReward
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from offloom import InputError
from offloom.learn import run
from offloom.learn.common.learner import DivergedError
from offloom.learn.recipe import Job
from offloom.learn.storage.folder import CHECKPOINT, claim
from tests.learn.toys import LEARNERS, make, recipe

ROOT = Path(__file__).parents[2]


def new_run(name, folder, seed=0, env=None, **settings):
    chosen = recipe(name, env, evaluate=lambda learner, job: {"updates": learner.updates})
    return run.Run(chosen, Job("toy", name, chosen.configure("quick", settings), seed), folder)


def interrupt(started, at=0.5):
    """Train to a checkpoint at this share of the run, then somewhat further, and press Ctrl-C."""
    advance = started.learner.advance

    def interrupted():
        if started.learner.progress >= at:
            started._save()
            advance()
            raise KeyboardInterrupt
        return advance()

    started.learner.advance = interrupted
    with pytest.raises(KeyboardInterrupt):
        started.finish()


def stored(folder):
    return [(folder / name).read_bytes() for name in (CHECKPOINT, "log.csv")]


def skip_slow_files(assign):
    assign(run, "export_policy", lambda *_: None)
    assign(sys.modules[run.Log.__module__], "render", lambda *_: None)


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    skip_slow_files(monkeypatch.setattr)


def resume_all(folder):
    skip_slow_files(setattr)
    pickle.load = pickle.loads = pickle.Unpickler = None
    for name in LEARNERS:
        resumed = new_run(name, Path(folder, name))
        resumed.finish(resume=True)


def test_a_run_resumed_in_a_new_process_without_pickle_equals_an_unbroken_one(tmp_path):
    for name in LEARNERS:
        new_run(name, tmp_path / "whole" / name).finish()
        interrupt(new_run(name, tmp_path / name))
        assert stored(tmp_path / name) != stored(tmp_path / "whole" / name)
    program = f"from tests.learn.test_run import resume_all; resume_all({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
    for name in LEARNERS:
        assert stored(tmp_path / name) == stored(tmp_path / "whole" / name), name


def test_resuming_goes_on_from_the_checkpoint_and_logs_each_step_once(tmp_path):
    interrupt(new_run("td3", tmp_path))
    resumed, starts = new_run("td3", tmp_path), []
    advance = resumed.learner.advance
    resumed.learner.advance = lambda: starts.append(resumed.learner.steps) or advance()
    resumed.finish(resume=True)
    assert starts[0] == 100
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert rows[-1]["evaluation/updates"] == "42.0"
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("losses/critic")
    assert [e.step for e in events] == [int(row["steps"]) for row in rows if row["losses/critic"]]


def test_the_seed_decides_the_run():
    first, again, other = (make("sac", "Pendulum-v1", seed, steps=60).learn() for seed in (0, 0, 1))
    assert first.actor.weights.equal(again.actor.weights)
    assert not first.actor.weights.equal(other.actor.weights)


def test_the_folder_records_the_run_and_refuses_any_other(tmp_path):
    new_run("dqn", tmp_path, seed=3).finish()
    record, before = json.loads((tmp_path / "run.json").read_text()), stored(tmp_path)
    assert (record["version"], record["seed"], record["settings"]["steps"]) == (2, 3, 200)
    assert "torch" in record["versions"]
    for other, words in [
        (new_run("dqn", tmp_path, seed=4), "run.json: seed: this run has 3, not 4"),
        (new_run("dqn", tmp_path, seed=3, batch=8), "batch: this run has 32, not 8"),
        (new_run("sac", tmp_path, seed=3), "method: this run has 'dqn'"),
    ]:
        with pytest.raises(InputError, match=words):
            other.finish()
    assert stored(tmp_path) == before


def test_a_folder_of_other_files_or_in_use_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        new_run("dqn", tmp_path).finish()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    with pytest.raises(InputError, match="cannot hold a run"):
        new_run("dqn", tmp_path / "notes.txt").finish()
    second = new_run("dqn", tmp_path / "run")
    with claim(second.folder, second.job), pytest.raises(InputError, match="another process"):
        second.finish()


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(run, "WORK_PER_SAVE", 0)
    rewards = iter([0.0] * 60)
    env = TransformReward(gymnasium.make("Pendulum-v1"), lambda _: next(rewards, np.nan))
    with pytest.raises(DivergedError, match="losses/critic is not finite"):
        new_run("ddpg", tmp_path, env=env).finish()
    arrays = load_file(tmp_path / CHECKPOINT)
    assert arrays["/learner/critic/count"] >= 7
    assert np.isfinite(arrays["/learner/critic/network/layers.0.weight"]).all()


@pytest.mark.parametrize(("room", "file"), [(0, "tensorboard"), (20_000, CHECKPOINT)])
def test_a_full_disk_is_one_message_and_the_run_resumes(tmp_path, room, file):
    resource = pytest.importorskip("resource")
    new_run("dqn", tmp_path / "whole").finish()
    interrupt(new_run("dqn", tmp_path / "run"))
    checkpoint = (tmp_path / "run" / CHECKPOINT).read_bytes()
    usual, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, most))
    try:
        with pytest.raises(InputError, match=f"{file}: cannot be written"):
            new_run("dqn", tmp_path / "run").finish(resume=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (usual, most))
    assert (tmp_path / "run" / CHECKPOINT).read_bytes() == checkpoint
    new_run("dqn", tmp_path / "run").finish(resume=True)
    assert stored(tmp_path / "run") == stored(tmp_path / "whole")
    assert {path.name for path in (tmp_path / "run").glob(".*")} <= {".lock"}


def rewrite_header(path, **changes):
    with safe_open(path, "np") as file:
        header = json.loads(file.metadata()["offloom"])
    save_file(load_file(path), path, {"offloom": json.dumps(header | changes)})


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9] + b"x" * 9), "is damaged"),
        (lambda path: path.write_bytes(pickle.dumps({"a": 1})), "is damaged"),
        (lambda path: save_file({"a": np.zeros(1)}, path), "is damaged"),
        (lambda path: save_file({}, path, {"offloom": "[" * 100_000}), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"F32", b"I32")), "is for"),
        (lambda path: rewrite_header(path, version=99), "version: .* upgrade offloom"),
        (lambda path: rewrite_header(path, run="other"), "belongs to another run"),
    ],
)
def test_a_damaged_checkpoint_is_refused_by_name(tmp_path, damage, words):
    interrupt(new_run("dqn", tmp_path), at=0.1)
    damage(tmp_path / CHECKPOINT)
    with pytest.raises(InputError, match=f"{CHECKPOINT}: {words}"):
        new_run("dqn", tmp_path).finish(resume=True)
