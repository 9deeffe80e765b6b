import functools

import numpy as np
import onnx
import pytest

import offloom
from offloom import InputError
from offloom.execution.cluster.onnx_code import code_and_inputs
from offloom.workflow import import_files, onnx_code
from tests.execution import networks

SITE = "examples/workflow/import/site.json"
SHAPES = {"words": [1, 6, 8], "mask": [1, 6]}


def through_stages(instance, model, value):
    flow, code, sizes = instance.workflows[0], onnx_code(instance, model), []
    for task in flow.tasks:
        value = code[flow.id, task.id](value)
        sizes.append(
            8 * sum(x.nbytes for x in (value.values() if isinstance(value, dict) else [value]))
        )
    assert sizes == [task.output_bits for task in flow.tasks]
    return value


def test_a_residual_network_is_cut_between_its_blocks(tmp_path):
    model = networks.residual(tmp_path / "net.onnx")
    tasks = import_files(model, stages=3).workflows[0].tasks
    assert [task.extra["onnx"]["layers"] for task in tasks] == [[0, 5], [5, 10], [10, 18]]
    assert (tasks[0].input_bits, *(x.output_bits for x in tasks)) == (32768, 32768, 32768, 160)
    assert tasks[0].cycles == pytest.approx(2 * 4 * 16 * 16 * 36 / 8, rel=0.05)


@pytest.mark.parametrize("stages", [1, 2, 5, 100])
def test_every_cut_carries_every_live_tensor(tmp_path, stages):
    model, rng = networks.tangled(tmp_path / "net.onnx"), np.random.default_rng(stages)
    instance = import_files(model, stages=stages, shapes=SHAPES)
    assert len(instance.workflows[0].tasks) == min(stages, 12)  # Never while a sequence is live.
    given = {
        "words": rng.standard_normal((1, 6, 8), np.float32),
        "mask": rng.integers(2, size=(1, 6)),
    }
    outputs, expected = through_stages(instance, model, given), networks.unsplit(model, given)
    assert outputs.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(outputs[name], values, rtol=1e-5, atol=1e-6)


def test_retrained_weights_in_a_file_of_their_own_keep_the_cuts(tmp_path):
    instance = import_files(networks.residual(tmp_path / "old.onnx"), stages=18)
    model, picture = networks.residual(tmp_path / "new.onnx", seed=1), np.ones((1, 4, 16, 16), "f")
    expected = networks.unsplit(model, {"x0": picture})["scores"]
    onnx.save(onnx.load(model), model, save_as_external_data=True, size_threshold=0)
    np.testing.assert_allclose(through_stages(instance, model, picture), expected, rtol=1e-4)


def test_each_robot_gets_the_model_unless_an_owner_is_named(tmp_path, cli, cases):
    model, site = networks.residual(tmp_path / "Net.ONNX"), cases.parents[1] / SITE
    ran = cli(
        "import",
        "workflow",
        model,
        "--onto",
        site,
        "--period-s",
        0.1,
        "--shape",
        "x0=2x4x16x16",
        "--out",
        "a.json",
    )
    assert "is cut into 8 stages" in ran.stderr
    flows = offloom.load(tmp_path / "a.json").workflows
    assert [(x.id, x.owner, x.period_s) for x in flows] == [
        (f"Net-{x}", x, 0.1) for x in ("forklift", "tugger")
    ]
    assert flows[0].tasks[0].input_bits == 2 * 32768
    [flow] = import_files(model, onto=site, owner="tugger").workflows
    assert (flow.id, flow.owner) == ("Net", "tugger")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "net.onnx: leaves sizes .* --shape words=1,128,8 --shape mask=1,128"),
        ({"shapes": {"word": [1]}}, "did you mean 'words'"),
        ({"shapes": SHAPES | {"words": [1, 6, 7]}}, "does not run on an input of"),
        ({"shapes": SHAPES | {"words": [10**6] * 3}}, "larger than the limit"),
        ({"stages": 0}, "stages"),
    ],
)
def test_bad_options_are_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        import_files(networks.tangled(tmp_path / "net.onnx"), **options)


def test_other_files_are_refused(tmp_path):
    whole = networks.residual(tmp_path / "net.onnx").read_bytes()
    for content in (b"", b"<html>", whole[: len(whole) // 2]):
        (tmp_path / "net.onnx").write_bytes(content)
        with pytest.raises(InputError, match=r"net\.onnx: .*export it again"):
            import_files(tmp_path / "net.onnx")
    with pytest.raises(InputError, match="cannot be read"):
        import_files(tmp_path / "absent.onnx")
    with pytest.raises(InputError, match="--stages and --shape are for ONNX models"):
        import_files(tmp_path / "graph.dot", stages=2)


def test_another_model_or_input_is_refused(tmp_path):
    instance = import_files(model := networks.residual(tmp_path / "net.onnx"))
    with pytest.raises(InputError, match="no task of the instance was cut from this model"):
        onnx_code(instance, networks.tangled(tmp_path / "other.onnx"))
    with pytest.raises(InputError, match=r"inputs\['net'\]: 'x0' has the shape \(4, 16, 16\)"):
        code_and_inputs(instance, model, {"net": np.ones((4, 16, 16))})


def test_an_input_is_not_rounded_to_fit_and_a_rank_may_depend_on_the_data(tmp_path):
    text = """net (uint8[4] x) => (float[] y) { zero = Constant<value=uint8{0}>()
        hit = Greater(x, zero)  at = NonZero(hit)  f = Cast<to=1>(at)  s = Squeeze(f)
        n = Neg(s)  y = Abs(n) }"""
    instance = import_files(model := networks.saved(tmp_path / "net.onnx", text), stages=9)
    with pytest.raises(InputError, match="holds values that the model's uint8 cannot"):
        code_and_inputs(instance, model, {"net": [0.9, 0, 0, 0]})
    code, inputs = code_and_inputs(instance, model, {"net": [0, 0, 7, 0]})
    assert functools.reduce(lambda x, stage: stage(x), code.values(), inputs["net"]) == 2
