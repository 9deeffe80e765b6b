"""One stage of an ONNX model, as a task's function."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

_PROVIDERS = "CUDAExecutionProvider", "CPUExecutionProvider"
_FATAL_ONLY = 4


def _open_session(model: bytes) -> Any:
    """An ONNX Runtime session on one core, as a task has, or on a GPU if the library can."""
    # Unless told this before it loads, ONNX Runtime stores a device id and sends usage reports.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    providers = [x for x in _PROVIDERS if x in onnxruntime.get_available_providers()]
    return onnxruntime.InferenceSession(model, options, providers)


class Stage:
    """Takes the tensors that are live before its layers, and gives those that are live after.

    They travel as a dict. The model's own input and output are plain arrays if there is one.
    """

    def __init__(
        self, model: bytes, before: dict[str, tuple], after: list[str], last: bool
    ) -> None:
        self._model = np.frombuffer(model, np.uint8)  # As an array, it is kept between runs.
        self._after, self._last = after, last
        self._before = before
        """Each tensor's usual shape, and its NumPy type."""
        self._session: Any = None

    def warm_up(self) -> None:
        """Load the layers and run them once, which only the nodes that use this stage do."""
        if not self._session:
            self._session = _open_session(self._model.tobytes())
            with suppress(Exception):  # Some layers refuse zeros, and then stay cold.
                self({name: np.zeros(*kind) for name, kind in self._before.items()})

    def __call__(self, given: Any) -> Any:
        self.warm_up()
        live = dict(given) if isinstance(given, Mapping) else dict.fromkeys(self._before, given)
        read = [x.name for x in self._session.get_inputs()]
        made = self._session.run(None, {x: self._cast(x, live[x]) for x in read})
        live |= zip((x.name for x in self._session.get_outputs()), made, strict=True)
        if self._last and len(self._after) == 1:
            return live[self._after[0]]
        return {name: live[name] for name in self._after}

    def _cast(self, name: str, value: Any) -> np.ndarray:
        return np.asarray(value).astype(self._before[name][1], casting="same_kind", copy=False)
