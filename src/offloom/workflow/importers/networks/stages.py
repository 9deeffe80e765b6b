"""Cutting a model into stages at its narrow places, as the tasks of a workflow."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from offloom.core.errors import InputError, prefix_errors
from offloom.core.io.files import PathLike
from offloom.core.schema import Count, Index, Name, Schema
from offloom.workflow.importers.networks.model import Model
from offloom.workflow.schema import Task

PRODUCTS_A_CYCLE = 8
"""Multiplications, as a first guess at a core's speed. `profile` replaces the guess."""

_CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "FusedConv": 1, "QLinearConv": 3}
"""The place of the weights among the inputs."""
_PRODUCTS = {"Gemm", "MatMul", "MatMulInteger", "QLinearMatMul", "FusedMatMul"}
_FUSED = {"Relu", "LeakyRelu", "Clip", "BatchNormalization", "Sigmoid", "HardSwish", "Gelu"}
"""Runtimes merge these into the layer before, so a cut is better made after them."""
_BEFORE_FUSED = 1.25


class Cut(NamedTuple):
    """What a task's `extra` says of the layers that it stands for."""

    digest: str
    first: int
    end: int
    shapes: tuple[tuple[str, tuple[int, ...]], ...]


class _StoredCut(Schema):
    model: Name
    layers: tuple[Index, Index]
    shapes: dict[str, tuple[Count, ...]]


def stored_cut(task: Task) -> Cut | None:
    """The task's layers, if it was cut from a model."""
    if not isinstance(task.extra, dict) or "onnx" not in task.extra:
        return None
    with prefix_errors(f"the extra.onnx of task {task.id!r}"):
        stored = _StoredCut.parse(task.extra["onnx"])
    return Cut(stored.model, *stored.layers, tuple(stored.shapes.items()))


def read_network(
    path: PathLike, stages: int, shapes: Mapping[str, Sequence[int]]
) -> dict[str, list[dict[str, Any]]]:
    """The `tasks` and `dependencies` of a chain of at most so many stages."""
    model = Model(path).traced(shapes)
    work, size = np.append(0, np.cumsum(_work(model))), _live_bytes(model)
    if math.isinf(size[-1]):
        raise InputError(f"{path}: has an output that is no tensor of numbers; export it without")
    fused = [layer.op_type in _FUSED for layer in model.layers]
    cuts = _cuts(work, size * np.where([*fused, False], _BEFORE_FUSED, 1), stages)
    traced = {name: [*array.shape] for name, array in model.example.items()}
    tasks = [
        {
            "id": f"stage-{number}",
            "cycles": float(work[end] - work[first]) / PRODUCTS_A_CYCLE,
            **({} if first else {"input_bits": 8 * float(size[0])}),
            "output_bits": 8 * float(size[end]),
            "memory_bytes": model.part(first, end).ByteSize(),
            "extra": {"onnx": {"model": model.digest, "layers": [first, end], "shapes": traced}},
        }
        for number, (first, end) in enumerate(itertools.pairwise(cuts), 1)
    ]
    chain = [{"from": a["id"], "to": b["id"]} for a, b in itertools.pairwise(tasks)]
    return {"tasks": tasks, "dependencies": chain}


def _cuts(work: np.ndarray, size: np.ndarray, stages: int) -> list[int]:
    """Split the heaviest stage again and again, where it is narrowest for an even split."""
    cuts = [0, len(work) - 1]
    while len(cuts) <= stages:
        spans = [x for x in itertools.pairwise(cuts) if np.isfinite(size[x[0] + 1 : x[1]]).any()]
        if not spans:
            break
        first, end = max(spans, key=lambda span: work[span[1]] - work[span[0]])
        inner = slice(first + 1, end)
        evenness = (work[inner] - work[first]) * (work[end] - work[inner])
        cuts = sorted([*cuts, first + 1 + int((evenness / (1 + size[inner])).argmax())])
    return cuts


def _live_bytes(model: Model) -> np.ndarray:
    """[cut]; infinite where something is live that cannot be sent as an array."""
    changes = np.zeros((2, len(model.layers) + 2))
    for name, (first, last) in model.lifetimes.items():
        tensor = model.tensors.get(name)
        row, amount = (0, tensor.bytes) if tensor else (1, 1)
        changes[row, first] += amount
        changes[row, last + 1] -= amount
    size, unsendable = changes.cumsum(axis=1)[:, :-1]
    size[0] = sum(array.nbytes for array in model.example.values())
    return np.where(unsendable > 0, np.inf, size)


def _work(model: Model) -> list[float]:
    """Each layer's multiplications, or else the numbers that it writes."""
    work, tensors = [], model.tensors
    for layer in model.layers:
        written, each = sum(tensors[x].size for x in layer.output if x in tensors), 1.0
        if layer.op_type in _CONVOLUTIONS:
            each = math.prod(tensors[layer.input[_CONVOLUTIONS[layer.op_type]]].shape[1:])
        elif layer.op_type == "ConvTranspose":
            read, kernel = (tensors[name] for name in layer.input[:2])
            each = read.size * math.prod(kernel.shape[1:]) / max(written, 1)
        elif layer.op_type in _PRODUCTS:
            each = tensors[layer.input[0]].shape[-1]
        work.append(1 + written * each)
    return work
