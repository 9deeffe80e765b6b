"""An ONNX model as a list of layers, with the tensors that are live between them."""

import copy
import functools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from offloom.core.digests import digest
from offloom.core.errors import InputError, import_extra, prefix_errors, require_known, short_repr
from offloom.core.io.files import PathLike

MOST_BYTES = 2**31 - 1
"""Of a model with its weights, which is protobuf's limit, and of its input."""

_RANDOM = ("Random", "Bernoulli", "Multinomial")


def is_model(path: PathLike) -> bool:
    """Protobuf has no signature, so the name tells."""
    return Path(path).suffix.lower() == ".onnx"


class Tensor(NamedTuple):
    """A tensor's shape and NumPy type, for the input that the model was traced with."""

    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize


class Model:
    """Its layers are the nodes that depend on an input. A part repeats the constants it needs."""

    def __init__(self, path: PathLike) -> None:
        self._onnx, self._path = import_extra("onnx", "run"), path
        self.example: dict[str, np.ndarray] = {}
        self.tensors: dict[str, Tensor] = {}
        with prefix_errors(path):
            self._proto = self._load(path)
            graph = self._proto.graph
            self._weights = {x.name: x for x in graph.initializer}
            self._sparse = {x.values.name: x for x in graph.sparse_initializer}
            stored = self._weights.keys() | self._sparse
            self._inputs = {x.name: x for x in graph.input if x.name not in stored}
            self.outputs = [x.name for x in graph.output]
            self.layers, self._constants = self._split_nodes()
        self.digest = digest([[x.op_type, *x.input, *x.output] for x in self.layers])
        """Of the layers and their wiring, so that retrained weights keep it."""

    def traced(self, shapes: Mapping[str, Sequence[int]]) -> "Model":
        """A copy that has an `example` of an input with these shapes, and knows its `tensors`.

        Sizes come from one run, since inference leaves many shapes unknown.
        """
        model = copy.copy(self)
        with prefix_errors(self._path):
            model.example = self._made_up_input(shapes)
            model.tensors = model._trace()
        return model

    @functools.cached_property
    def lifetimes(self) -> dict[str, tuple[int, int]]:
        """The first and the last cut at which each tensor is live. Cut k lies before layer k."""
        first = dict.fromkeys(self._inputs, 0)
        first |= {name: k + 1 for k, layer in enumerate(self.layers) for name in layer.output}
        last = {name: k for k, layer in enumerate(self.layers) for name in _reads(layer)}
        last |= dict.fromkeys(self.outputs, len(self.layers))
        return {name: (first[name], last[name]) for name in first if name in last}

    def live(self, cut: int) -> list[str]:
        """The tensors that cross a cut; at the two ends, the model's inputs and outputs."""
        if cut in (0, len(self.layers)):
            return self.outputs if cut else [*self._inputs]
        return [name for name, (first, last) in self.lifetimes.items() if first <= cut <= last]

    def part(self, first: int, end: int) -> Any:
        """The model of the layers between two cuts. Tensors that only pass by are not in it."""
        layers, before = self.layers[first:end], set(self.live(first))
        made = [name for name in self.live(end) if name not in before]
        constants, wanted = _feeding(
            self._constants, {*made, *(x for y in layers for x in _reads(y))}
        )
        helper = self._onnx.helper
        graph = helper.make_graph(
            [*constants, *layers],
            f"layers {first} to {end}",
            [self._declared(name) for name in self.live(first) if name in wanted],
            [helper.make_empty_tensor_value_info(name) for name in made],
            [x for name, x in self._weights.items() if name in wanted],
            sparse_initializer=[x for name, x in self._sparse.items() if name in wanted],
        )
        whole = self._proto
        return helper.make_model(
            graph,
            ir_version=max(whole.ir_version, 4),  # Before that, each weight had to be an input.
            opset_imports=whole.opset_import,
            functions=whole.functions,
        )

    def checked(self, given: Any) -> dict[str, np.ndarray]:
        """A user's input as arrays by name. One array serves for a model with one input."""
        if not isinstance(given, Mapping) and len(self._inputs) == 1:
            given = dict.fromkeys(self._inputs, given)
        if not isinstance(given, Mapping) or given.keys() != self._inputs.keys():
            raise InputError(f"does not fit; give a dict with the keys {short_repr(self.live(0))}")
        arrays = {}
        for name, value in given.items():
            shape, dtype = self.tensors[name]
            try:
                arrays[name] = np.asarray(value).astype(dtype)
            except (TypeError, ValueError):
                raise InputError(f"{short_repr(value)} is no array; give one of {dtype}") from None
            if arrays[name].dtype.kind != "f" and not np.array_equal(arrays[name], value):
                raise InputError(
                    f"{short_repr(name)} holds values that the model's {dtype} cannot; convert it"
                )
            if arrays[name].shape != shape:
                raise InputError(
                    f"{short_repr(name)} has the shape {arrays[name].shape}, and the model was cut "
                    f"for {shape}; reshape it, or import the model with --shape"
                )
        return arrays

    def _load(self, path: PathLike) -> Any:
        try:
            proto = self._onnx.load(os.fspath(path), format="protobuf")
            size = proto.ByteSize()
        except OSError as error:
            raise InputError(
                f"cannot be read ({error.strerror or error}); check the path"
            ) from None
        except Exception as error:
            raise InputError(f"is not a whole ONNX model ({error}); export it again") from None
        if size > MOST_BYTES:
            raise InputError("is larger than the limit of 2 GiB; use a smaller model")
        return proto

    def _split_nodes(self) -> tuple[list[Any], list[Any]]:
        varying, layers, constants = set(self._inputs), [], []
        for node in _feeding(self._proto.graph.node, set(self.outputs))[0]:
            if node.op_type.startswith(_RANDOM) or not varying.isdisjoint(_reads(node)):
                varying.update(node.output)
                layers.append(node)
            else:
                constants.append(node)
        if not layers or not self._inputs:
            raise InputError("has no layer between an input and an output; export it again")
        return layers, constants

    def _made_up_input(self, shapes: Mapping[str, Sequence[int]]) -> dict[str, np.ndarray]:
        for name in shapes:
            require_known(name, self._inputs, "--shape")
        stated = {name: _stated_shape(x.type.tensor_type) for name, x in self._inputs.items()}
        if unknown := {k: x for k, x in stated.items() if k not in shapes and None in x}:
            hints = (f"{k}={','.join(str(size or 128) for size in x)}" for k, x in unknown.items())
            raise InputError(
                "leaves sizes of its input open; give them, as in --shape "
                + " --shape ".join(hints)
            )
        rng, example = np.random.default_rng(0), {}
        for name, declared in self._inputs.items():
            kind = declared.type.tensor_type
            if not kind.elem_type or kind.elem_type == self._onnx.TensorProto.STRING:
                raise InputError(f"its input {short_repr(name)} is no tensor of numbers")
            dtype = self._onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
            tensor = Tensor(tuple(shapes.get(name, stated[name])), dtype.name)
            if tensor.bytes > MOST_BYTES:
                raise InputError(f"its input {short_repr(name)} is larger than the limit of 2 GiB")
            drawn = rng.random(tensor.shape, np.float32) if dtype.kind == "f" else 1
            example[name] = np.full(tensor.shape, drawn, dtype)
        return example

    def _trace(self) -> dict[str, Tensor]:
        """Values that are not arrays of numbers, such as sequences, are left out."""
        from offloom.core.policy import onnxruntime

        outputs, listed = self._proto.graph.output, len(self.outputs)
        nodes = (*self._constants, *self.layers)
        inner = [name for x in nodes for name in x.output if name and name not in self.outputs]
        outputs.extend(map(self._onnx.helper.make_empty_tensor_value_info, inner))
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        try:
            session = onnxruntime.InferenceSession(
                self._proto.SerializeToString(), options, ["CPUExecutionProvider"]
            )
            values = dict(zip(self.outputs + inner, session.run(None, self.example), strict=True))
        except Exception as error:
            shapes = {name: x.shape for name, x in self.example.items()}
            raise InputError(
                f"does not run on an input of {shapes} ({error}); check --shape, or export it again"
            ) from None
        finally:
            del outputs[listed:]
        as_numpy = self._onnx.helper.tensor_dtype_to_np_dtype
        weights = self._weights.items()
        return {name: Tensor(tuple(x.dims), as_numpy(x.data_type).name) for name, x in weights} | {
            name: Tensor(x.shape, x.dtype.name)
            for name, x in (values | self.example).items()
            if isinstance(x, np.ndarray) and x.dtype.kind in "biuf"
        }

    @functools.cached_property
    def _inferred(self) -> dict[str, Any]:
        graph = self._onnx.shape_inference.infer_shapes(self._proto).graph
        kinds = {x.name: x.type.tensor_type for x in (*graph.value_info, *graph.output)}
        return {name: x.shape.dim for name, x in kinds.items() if x.HasField("shape")}

    def _declared(self, name: str) -> Any:
        """Known sizes let a runtime optimise a part as it would the whole. Others stay open."""
        if name in self._inputs:
            return self._inputs[name]
        helper, (shape, dtype) = self._onnx.helper, self.tensors[name]
        sizes: list[Any] | None = None
        if name in self._inferred and len(axes := self._inferred[name]) == len(shape):
            pairs = zip(axes, shape, strict=True)
            sizes = [size if x.dim_value == size else x.dim_param or None for x, size in pairs]
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), sizes
        )


def _stated_shape(kind: Any) -> list[Any]:
    """`None` for an open size. An open first axis of several is the batch, and is taken as 1."""
    sizes = [axis.dim_value if axis.dim_value > 0 else None for axis in kind.shape.dim]
    if not kind.HasField("shape"):
        return [None]
    return [sizes[0] or 1, *sizes[1:]] if sizes[1:] else sizes


def _reads(node: Any) -> Iterator[str]:
    """The tensors that a node reads, those that only the body of an If or a Loop names included."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for body in (*attribute.graphs, *[attribute.g] * attribute.HasField("g")):
            own = {x.name for x in (*body.input, *body.initializer)}
            own.update(name for inner in body.node for name in inner.output)
            named = [x.name for x in body.output] + [
                x for inner in body.node for x in _reads(inner)
            ]
            yield from (name for name in named if name not in own)


def _feeding(nodes: Sequence[Any], wanted: set[str]) -> tuple[list[Any], set[str]]:
    """Those of the nodes that the wanted tensors come from, and all the tensors that this takes."""
    kept = []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            kept.append(node)
            wanted.update(_reads(node))
    return kept[::-1], wanted
