"""Writing a trained policy as ONNX, checked against PyTorch."""

import copy
import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from offloom.core.errors import OffloomError
from offloom.core.io.files import PathLike
from offloom.core.policy import Policy, write_policy
from offloom.core.ranges import Ranges

_TOLERANCE = 1e-3


class ExportError(OffloomError):
    """The exported policy does not compute what the trained one does."""


@dataclass(frozen=True)
class Export:
    """A trained policy, described so that it can be written as ONNX. The fields are below.

    Examples
    --------
    >>> example = {"input": np.zeros((2, 4), np.float32)}
    >>> Export(nn.Linear(4, 2), [example], ["q"], axes={"input": {0: "batch"}}).outputs
    ['q']
    """

    module: nn.Module
    """It takes the inputs as keywords, and returns a tensor or a tuple of them."""
    examples: Sequence[Mapping[str, np.ndarray]]
    """Inputs by name. The first is traced, and needs 2 or more along every dynamic axis. The
    exported policy must agree with `module` on all of them."""
    outputs: Sequence[str]
    axes: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    """For each input, the axes that may take any size, with names."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON data that the policy's user needs, such as the sizes that it was trained for."""
    trained_on: Ranges | None = None
    """A plan for an instance outside these ranges gets a notice."""

    @classmethod
    def batched(
        cls, module: nn.Module, batch: Mapping[str, np.ndarray], outputs: Sequence[str], axis: str
    ) -> Self:
        """For a module that takes any number of rows like those of `batch`."""
        examples = [
            {name: rows[np.arange(size) % len(rows)] for name, rows in batch.items()}
            for size in (2, 1)
        ]
        return cls(module, examples, outputs, {name: {0: axis} for name in batch})


class _Positional(nn.Module):
    def __init__(self, module: nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.module, self.names = module, names

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        outputs = self.module(**dict(zip(self.names, inputs, strict=True)))
        return outputs if isinstance(outputs, tuple) else (outputs,)


def export_policy(export: Export, folder: PathLike, problem: str, method: str) -> None:
    """Write `policy.onnx` and `policy.json`, unless the policy would differ from its module."""
    names = list(export.examples[0])
    module = _Positional(copy.deepcopy(export.module), names).cpu().eval().requires_grad_(False)
    examples = [[torch.tensor(example[name]) for name in names] for example in export.examples]
    model = _to_onnx(module, examples[0], export)
    exported = Policy(model, method, export.details)
    for example, inputs in zip(export.examples, examples, strict=True):
        outputs = zip(export.outputs, module(inputs), exported.run(**example), strict=True)
        for name, ours, theirs in outputs:
            same_shape = ours.shape == theirs.shape
            if not (same_shape and np.allclose(ours.numpy(), theirs, _TOLERANCE, _TOLERANCE)):
                raise ExportError(
                    f"{name}: differs between PyTorch and ONNX; keep sizes and branches that "
                    "depend on the input out of the network's Python code"
                )
    write_policy(folder, model, problem, method, export.details, export.trained_on)


def _inverse(A: Any, check_errors: bool = False) -> tuple[Any, Any]:  # noqa: N803 (PyTorch's name)
    """`torch.linalg.inv_ex` for real matrices. ONNX has no inverse, but ONNX Runtime adds one."""
    from onnx.defs import OpSchema
    from onnxscript import opset18, values

    schema = OpSchema(
        "Inverse",
        "com.microsoft",
        1,
        inputs=[OpSchema.FormalParameter("X", "T")],
        outputs=[OpSchema.FormalParameter("Y", "T")],
        type_constraints=[("T", ["tensor(float)"], "")],
    )
    operator = values.Op(values.Opset(schema.domain, 1), schema.name, schema)
    return operator(A), opset18.Constant(value_int=0)


def _to_onnx(module: _Positional, inputs: list[Tensor], export: Export) -> bytes:
    shapes = [dict(export.axes.get(name, {})) for name in module.names]
    # The exporter chatters about its own internals, and the result is checked anyway.
    silenced = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module,
                (inputs,),
                input_names=module.names,
                output_names=export.outputs,
                dynamic_shapes=(shapes,),
                custom_translation_table={torch.ops.aten.linalg_inv_ex.default: _inverse},
                verbose=False,
            )
    finally:
        logging.disable(silenced)
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this machine.
    return program.model_proto.SerializeToString()
