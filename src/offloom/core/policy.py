"""A trained policy at run time: a manifest and an ONNX model, without PyTorch."""

import functools
import hashlib
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.io.files import PathLike, read_bytes, read_json, replacing, write_json
from offloom.core.ranges import Ranges
from offloom.core.schema import FORMAT_VERSION, Extra, Name, Schema, Version

# Unless told this before it loads, ONNX Runtime stores a device id and sends usage reports.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

MANIFEST = "policy.json"
MODEL = "policy.onnx"

_REMEDY = "restore it, or repeat the run's `offloom train` command"
_FATAL_ONLY = 4
_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


def _unbounded(ends: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(math.inf if end is None else end for end in ends)


_End = Annotated[int, Field(strict=True)] | Annotated[float, Field(strict=True)] | None
_Range = Annotated[tuple[_End, _End], AfterValidator(_unbounded)]
_Words = Annotated[tuple[Name, ...], Field(min_length=1)]


class Manifest(Schema):
    """The content of `policy.json`: what the model beside it is for, and its checksum."""

    version: Version
    problem: Name
    method: Name
    sha256: Name
    details: Extra
    trained_on: dict[Name, _Range | _Words] | None = None
    """`null` stands for infinity. A manifest of version 1 has no ranges."""


class Policy:
    """An ONNX model on one thread. Several threads may call it at once."""

    def __init__(
        self,
        model: bytes,
        method: str,
        details: Mapping[str, Any],
        trained_on: Ranges | None = None,
    ) -> None:
        self._model, self.method, self.details = model, method, details
        self.trained_on = trained_on
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _FATAL_ONLY
        # A model could otherwise take its weights from any file under the working folder.
        options.add_session_config_entry(_WEIGHTS_FOLDER, os.devnull)
        self._session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
        self._outputs = [output.name for output in self._session.get_outputs()]
        self.shapes = {given.name: tuple(given.shape) for given in self._session.get_inputs()}
        """Each input's shape, with a name for every axis that may take any size."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A policy travels to a study's workers whole, since they may not see its folder."""
        return Policy, (self._model, self.method, self.details, self.trained_on)

    def run(self, /, **inputs: np.ndarray) -> list[np.ndarray]:
        """The outputs, in the order of their export."""
        try:
            return self._session.run(self._outputs, inputs)
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise InputError(
                f"method: the {self.method} policy does not fit this input "
                f"({' '.join(str(error).split())[:300]}); train one for it with `offloom train`"
            ) from None


def load_policy(folder: PathLike, problem: str) -> Policy:
    """Load the policy in a training run's folder. It is read again only when its manifest changes.

    Parameters
    ----------
    folder
        Holds `policy.json` and `policy.onnx`.
    problem
        The name of the problem that the policy must be for.

    Raises
    ------
    InputError
        If the folder holds no policy, a damaged one, or one for another problem.

    Examples
    --------
    >>> from offloom.core.learned import shipped_folder
    >>> load_policy(shipped_folder("dispatch", "sage"), "dispatch").method
    'sage'
    """
    try:
        # os.path is several times quicker than pathlib, and this precedes every decision.
        stamp = os.stat(os.path.join(folder, MANIFEST))  # noqa: PTH116, PTH118
    except OSError:
        raise InputError(
            f"{folder}: holds no {MANIFEST}; name the folder of a finished run, or finish this "
            "one by repeating its `offloom train` command"
        ) from None
    return _cached_policy(
        os.fspath(folder), problem, (stamp.st_dev, stamp.st_ino, stamp.st_mtime_ns)
    )


@functools.lru_cache(maxsize=32)
def _cached_policy(folder: str, problem: str, stamp: tuple[int, ...]) -> Policy:
    return read_policy(folder, problem)


def read_policy(folder: PathLike, problem: str) -> Policy:
    """Read and verify the policy in a folder, with no cache. See `load_policy`."""
    manifest_path, model_path = Path(folder, MANIFEST), Path(folder, MODEL)
    document = read_json(manifest_path)
    with prefix_errors(manifest_path):
        manifest = Manifest.parse(document)
        if manifest.problem != problem:
            raise InputError(
                f"problem: the policy is for {short_repr(manifest.problem)}; "
                f"give one trained for {short_repr(problem)}"
            )
        if not isinstance(manifest.details, dict):
            raise InputError(f"details: is not an object; {_REMEDY}")
    model = read_bytes(model_path)
    if hashlib.sha256(model).hexdigest() != manifest.sha256:
        raise InputError(f"{model_path}: is damaged (its checksum differs); {_REMEDY}")
    try:
        return Policy(model, manifest.method, manifest.details, manifest.trained_on)
    except Exception:
        raise InputError(
            f"{model_path}: is not a model that ONNX Runtime runs; {_REMEDY}"
        ) from None


def write_policy(
    folder: PathLike,
    model: bytes,
    problem: str,
    method: str,
    details: Mapping[str, Any],
    trained_on: Ranges | None = None,
) -> None:
    """The manifest comes last, so that a folder with one has a whole policy."""
    with replacing(Path(folder, MODEL)) as scratch:
        scratch.write_bytes(model)
    manifest = Manifest(
        version=FORMAT_VERSION,
        problem=problem,
        method=method,
        sha256=hashlib.sha256(model).hexdigest(),
        details=dict(details),
    )
    write_json(Path(folder, MANIFEST), manifest.model_dump() | {"trained_on": _stored(trained_on)})


def _stored(ranges: Ranges | None) -> dict[str, list[Any]] | None:
    if ranges is None:
        return None
    return {name: [None if x == math.inf else x for x in ends] for name, ends in ranges.items()}
