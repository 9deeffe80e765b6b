"""A file of another kind is told what is wanted in its place."""

from pathlib import Path

import pytest

import offloom

ROUND = Path(__file__).parents[1] / "examples" / "dispatch" / "round.json"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("C101.txt", b"C101\n\nVEHICLE\nNUMBER     CAPACITY\n  25         200\n"),
        ("model.onnx", b"\x08\x07\x12\x07pytorch\xff"),
        ("job.dot", b"digraph { a -> b }"),
    ],
)
def test_a_file_that_is_no_instance_is_pointed_to_import(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(offloom.InputError, match=f"{name}: is not an instance.*offloom import"):
        offloom.plan(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_instance_loads_under_any_name(tmp_path, encoding):
    (tmp_path / "round.txt").write_text(ROUND.read_text(), encoding)
    assert offloom.load(tmp_path / "round.txt") == offloom.load(ROUND)


def test_a_model_as_the_method_is_pointed_to_its_run():
    with pytest.raises(offloom.InputError, match="give the folder of its training run"):
        offloom.plan(ROUND, "runs/sage/policy.onnx")
