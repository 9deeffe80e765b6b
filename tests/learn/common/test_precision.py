import json

import numpy as np
import pytest
import torch

from offloom import InputError
from offloom.core.policy import load_policy
from offloom.learn.common import precision
from offloom.learn.common.trainable import Trainable
from tests.learn.test_run import interrupt, new_run, stored
from tests.learn.toys import LEARNERS


def cpu_has(monkeypatch, **features):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)


@pytest.mark.parametrize(
    ("features", "chosen"),
    [
        ({"avx2": True, "avx512_f": True, "avx512_bf16": False}, "float32"),
        ({"avx512_bf16": True}, "bfloat16"),
        ({"bf16": True}, "bfloat16"),
    ],
)
def test_auto_takes_bfloat16_only_where_it_is_native(features, chosen, monkeypatch):
    cpu_has(monkeypatch, **features)
    asked = "auto", "float32", "bfloat16"
    found = [precision.resolve(each, torch.device("cpu")) for each in asked]
    assert found == [chosen, "float32", "bfloat16"]


@pytest.mark.parametrize("name", LEARNERS)
def test_layers_run_in_bfloat16_and_losses_and_weights_stay_float32(name, tmp_path, monkeypatch):
    layers, kept, minimise = set(), set(), Trainable.minimise

    def watched(self, loss):
        assert not torch.is_autocast_enabled("cpu")
        kept.update((loss.dtype, self.weights.dtype, self.gradient.dtype))
        return minimise(self, loss)

    def watch(module, inputs, output):
        if type(module).__name__.endswith("Linear"):
            layers.add(output.dtype)

    monkeypatch.setattr(Trainable, "minimise", watched)
    learner = new_run(name, tmp_path, precision="bfloat16").learner
    with torch.nn.modules.module.register_module_forward_hook(watch):
        while learner.updates < 3:
            learner.advance()
        assert (layers, kept) == ({torch.bfloat16}, {torch.float32})
        layers.clear()
        export = learner.export()
        export.module(**{key: torch.tensor(part) for key, part in export.examples[0].items()})
        assert layers == {torch.float32}


def test_a_run_records_its_precision_and_keeps_it_on_another_machine(tmp_path, monkeypatch):
    cpu_has(monkeypatch, avx512_bf16=True)
    new_run("dqn", tmp_path / "whole", precision="auto").finish()
    interrupt(new_run("dqn", tmp_path / "moved", precision="auto"))
    cpu_has(monkeypatch)
    moved = new_run("dqn", tmp_path / "moved", precision="auto")
    moved.finish(resume=True)
    assert json.loads((tmp_path / "moved/run.json").read_text())["precision"] == "bfloat16"
    assert stored(tmp_path / "moved") == stored(tmp_path / "whole")
    [q] = load_policy(tmp_path / "moved", "toy").run(**moved.learner.export().examples[0])
    assert q.dtype == np.float32
    with pytest.raises(InputError, match="precision: this run has 'auto'"):
        new_run("dqn", tmp_path / "moved", precision="float32").finish(resume=True)
