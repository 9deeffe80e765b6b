import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

from offloom import InputError
from offloom.core.policy import load_policy, write_policy
from offloom.learn.export import Export, ExportError, export_policy
from offloom.learn.recipe import Job
from offloom.learn.run import Run
from tests.learn.toys import Aim, OneLegal, Recall, make, recipe


def new_run(folder):
    chosen = recipe("dsac-t", Aim())
    return Run(chosen, Job("toy", "dsac-t", chosen.configure("quick", {"steps": 60})), folder)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run = new_run(tmp_path_factory.mktemp("run"))
    run.finish()
    return run


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "run")


def test_a_finished_run_decides_as_pytorch_does_for_any_batch(finished):
    shown = np.random.default_rng(0).uniform(-1, 1, (7, 2)).astype(np.float32)
    [action] = load_policy(finished.folder, "toy").run(observation=shown)
    assert np.allclose(action, finished.learner.decide(shown), atol=1e-5)
    assert (finished.folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert b".py" not in (finished.folder / "policy.onnx").read_bytes()


def test_a_policy_runs_without_pytorch_and_stores_no_telemetry(finished, tmp_path):
    program = (
        "import sys, numpy; sys.modules['torch'] = None\n"
        "from offloom.core.policy import load_policy\n"
        "load_policy(sys.argv[1], 'toy').run(observation=numpy.zeros((1, 2), 'f'))"
    )
    bare = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", program, finished.folder], check=True, env=bare)
    assert list(tmp_path.iterdir()) == []


def test_a_model_takes_no_weights_from_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]>'
        "pick (int64[1] place) => (float[1] picked) { picked = Gather(table, place) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(4096, "f"), "table"))
    write_policy("whole", model.SerializeToString(), "toy", "sac", {})
    assert load_policy("whole", "toy").run(place=np.array([3])) == [1]
    onnx.save(model, "split.onnx", save_as_external_data=True, location="beside.bin")
    write_policy("split", (tmp_path / "split.onnx").read_bytes(), "toy", "sac", {})
    with pytest.raises(InputError, match="is not a model"):
        load_policy("split", "toy")


def test_a_loaded_policy_never_picks_a_forbidden_action(tmp_path):
    learner = make("dqn", OneLegal(), envs=5)
    learner.policy.advantage[-1].bias.data[0] = 1e3
    export_policy(learner.export(), tmp_path, "toy", "dqn")
    seen = learner.envs.observation
    [q] = load_policy(tmp_path, "toy").run(**seen)
    assert (q.argmax(1) == seen["action_mask"].argmax(1)).all()


def test_a_loaded_recurrent_policy_carries_its_memory(tmp_path):
    learner = make("rmappo", Recall(), envs=5)
    export_policy(learner.export(), tmp_path, "toy", "rmappo")
    policy, view = load_policy(tmp_path, "toy"), learner.play(learner.teams, 0, True)[0].view
    view.mask[1, 0, 0, 0] = False
    memory = np.zeros((5, 1, 16), np.float32)
    for step, expected in enumerate(learner.logits(learner.actor.network, view).detach()):
        seen = {"observation": view.observation[step].numpy(), "mask": view.mask[step].numpy()}
        logits, memory = policy.run(**seen, memory=memory)
        assert np.allclose(logits, expected, atol=1e-5)


class TwoFaced(torch.nn.Module):
    def forward(self, x):
        return x + (1 if torch.compiler.is_exporting() else 2)


def test_an_export_that_differs_is_not_written(tmp_path):
    with pytest.raises(ExportError, match="y: differs"):
        export_policy(Export(TwoFaced(), [{"x": np.zeros(2, "f")}], ["y"]), tmp_path, "toy", "odd")
    assert not list(tmp_path.iterdir())


def edit(folder, **changes):
    path = folder / "policy.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda at: (at / "policy.json").unlink(), "holds no policy.json"),
        (lambda at: (at / "policy.json").write_text("{"), "policy.json: .*not valid JSON"),
        (lambda at: (at / "policy.onnx").unlink(), "policy.onnx: cannot be read"),
        (lambda at: (at / "policy.onnx").write_bytes(b"x"), "policy.onnx: is damaged"),
        (lambda at: write_policy(at, b"x", "toy", "sac", {}), "policy.onnx: is not a model"),
        (lambda at: edit(at, version=99), "policy.json: version: .*upgrade"),
        (lambda at: edit(at, problem="ris"), "policy.json: problem: the policy is for 'ris'"),
        (lambda at: edit(at, details=[]), "policy.json: details"),
    ],
)
def test_a_damaged_policy_is_refused_by_name(folder, damage, words):
    damage(folder)
    with pytest.raises(InputError, match=words):
        load_policy(folder, "toy")


def test_an_input_of_another_size_is_refused(finished):
    with pytest.raises(InputError, match="offloom train"):
        load_policy(finished.folder, "toy").run(observation=np.zeros((1, 3), np.float32))


def test_repeating_a_finished_run_mends_its_policy(folder):
    shown = np.ones((1, 2), np.float32)
    before = load_policy(folder, "toy").run(observation=shown)
    (folder / "policy.onnx").write_bytes(b"x")
    new_run(folder).finish(resume=True)
    assert np.array_equal(load_policy(folder, "toy").run(observation=shown), before)
