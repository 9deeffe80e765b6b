"""Tiny ONNX models with the shapes that make cutting hard."""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

_HEAD = '<ir_version: 9, opset_import: ["": 18]>\n'


def saved(path, text, seed=0, **weights):
    model, rng = onnx.parser.parse_model(_HEAD + text), np.random.default_rng(seed)
    for name, shape in weights.items():
        values = (rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, path)
    return path


def residual(path, seed=0):
    """Three blocks with skips. One tensor is live between blocks, and two within."""
    blocks = "".join(
        f"""a{k} = Conv<pads=[1,1,1,1]>(x{k}, u{k})  b{k} = Relu(a{k})
        c{k} = Conv<pads=[1,1,1,1]>(b{k}, v{k})  d{k} = Add(c{k}, x{k})  x{k + 1} = Relu(d{k})
        """
        for k in range(3)
    )
    text = f"""net (float[batch,4,16,16] x0) => (float[batch,5] scores) {{ {blocks}
        pooled = GlobalAveragePool(x3)  flat = Flatten(pooled)
        scores = Gemm<transB=1>(flat, w) }}"""
    kernels = {f"{x}{k}": (4, 4, 3, 3) for x in "uv" for k in range(3)}
    return saved(path, text, seed, w=(5, 4), **kernels)


def tangled(path):
    """A mask that is read late, an output that is made early, a shared constant, and a branch."""
    text = """net (float[batch,length,8] words, int64[batch,length] mask)
        => (float[batch,length,8] early, float[batch,length,8] late) {
        two = Constant<value_float=2.0>()  turned = Transpose(w)
        a = MatMul(words, turned)  early = Mul(a, two)  b = MatMul(early, w)  unused = Neg(b)
        parts = SplitToSequence<axis=2>(b)  c = ConcatFromSequence<axis=2>(parts)
        d = MatMul(c, turned)  total = ReduceSum<keepdims=0>(d)  big = Greater(total, two)
        e = If(big) <then_branch = yes () => (float[] y) { y = Add(d, a) },
                     else_branch = no () => (float[] n) { n = Sub(d, a) }>
        axis = Constant<value_ints=[2]>()  column = Unsqueeze(mask, axis)  keep = Cast<to=1>(column)
        f = Mul(e, keep)  late = Mul(f, two) }"""
    return saved(path, text, w=(8, 8))


def unsplit(path, inputs):
    from offloom.core.policy import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return dict(
        zip((x.name for x in session.get_outputs()), session.run(None, inputs), strict=True)
    )
