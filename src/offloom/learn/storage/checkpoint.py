"""A learner's whole state in one safetensors file: arrays, and JSON in the header.

The JSON mirrors the state. Numbers, text and lists stand for themselves, and every object has one
of the keys `array` (a name in the file), `records`, `generator`, `fields` or `omitted`. Loading
fills in objects that the code has built; a file never names a class or a function.
"""

import json
import zlib
from collections import deque
from collections.abc import Mapping
from enum import Enum
from types import ModuleType
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.envs.registration import EnvSpec
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from torch import Tensor, nn

from offloom.core.errors import InputError, prefix_errors
from offloom.core.io.files import PathLike, replacing
from offloom.core.schema import FORMAT_VERSION, Schema, Version

Arrays = dict[str, np.ndarray]

_OMITTED = {"omitted": True}
_CONSTANTS = (Space, EnvSpec, BaseModel, Enum, ModuleType)
_MALFORMED = (AttributeError, LookupError, RuntimeError, TypeError, ValueError)
_REMEDY = "restore it, or delete it to train from the start"


class _Header(Schema):
    version: Version


def save_checkpoint(path: PathLike, state: Mapping[str, Any], run: str = "") -> None:
    """Store `state`, such as `{"learner": learner}`. `run` names whose it is."""
    arrays: Arrays = {}
    tree = json.dumps(_capture(state, "", arrays, ()))
    header = {"version": FORMAT_VERSION, "run": run, "state": tree, "crc32": _crc(tree, arrays)}
    with replacing(path) as scratch:
        scratch.touch()
        usual_mode = scratch.stat().st_mode  # safetensors would hide the file from other users.
        try:
            # One key, as safetensors writes several in a random order.
            save_file(arrays, scratch, {"offloom": json.dumps(header)})
        except SafetensorError as error:
            raise InputError(f"{path}: cannot be written ({error}); free some space") from None
        scratch.chmod(usual_mode)


def load_checkpoint(path: PathLike, state: dict[str, Any], run: str = "") -> None:
    """Bring `state`, built as it was for saving, to what was saved."""
    with prefix_errors(path):
        header, arrays = _read(path)
        if header.get("run") != run:
            raise InputError(f"belongs to another run; {_REMEDY}")
        try:
            _restore(state, json.loads(header["state"]), arrays)
        except _MALFORMED as error:
            raise InputError(f"is for another learner or size ({error}); {_REMEDY}") from None


def _read(path: PathLike) -> tuple[dict[str, Any], Arrays]:
    try:
        with safe_open(path, "np") as file:
            header = json.loads(file.metadata()["offloom"])
            _Header.parse({"version": header["version"]})
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if header["crc32"] == _crc(header["state"], arrays):
            return header, arrays
    except InputError:
        raise
    except (SafetensorError, OSError, *_MALFORMED):
        pass
    raise InputError(f"is damaged, or is not a checkpoint; {_REMEDY}")


def _crc(tree: str, arrays: Arrays) -> int:
    crc = zlib.crc32(tree.encode())
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].reshape(-1).data, crc)
    return crc


def _members(value: Any) -> Mapping[str, Any] | None:
    """What an object keeps: the attributes that it lists in `stored`, or else all of them."""
    if isinstance(value, nn.Module):
        return value.state_dict()
    if isinstance(value, Mapping):
        return {key: item for key, item in value.items() if isinstance(key, str)}
    if hasattr(type(value), "stored"):
        return {name: getattr(value, name) for name in value.stored}
    if callable(value) or isinstance(value, _CONSTANTS):
        return None
    return getattr(value, "__dict__", None)


def _capture(value: Any, path: str, arrays: Arrays, parents: tuple[int, ...]) -> Any:
    if isinstance(value, Tensor):
        value = value.detach().cpu().numpy()
    if isinstance(value, np.ndarray) and value.dtype.names:
        columns = {name: value[name] for name in value.dtype.names}
        return {"records": _capture(columns, path, arrays, parents), "shape": value.shape}
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind not in "biufc":
            return _OMITTED
        pairs = value.dtype.kind == "c"
        arrays[path] = np.stack([value.real, value.imag]) if pairs else np.asarray(value, order="C")
        return {"array": path, "complex": pairs, "scalar": isinstance(value, np.generic)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if id(value) in parents:
        return _OMITTED
    parents = (*parents, id(value))
    if isinstance(value, np.random.Generator):
        return {"generator": _capture(value.bit_generator.state, path, arrays, parents)}
    if isinstance(value, list | tuple | deque):
        return [_capture(item, f"{path}/{n}", arrays, parents) for n, item in enumerate(value)]
    if (members := _members(value)) is None:
        return _OMITTED
    return {"fields": {k: _capture(v, f"{path}/{k}", arrays, parents) for k, v in members.items()}}


def _restore(current: Any, saved: Any, arrays: Arrays) -> Any:
    """The saved value: `current` itself where that can be changed in place."""
    if isinstance(saved, list):
        return _restore_items(current, saved, arrays)
    if not isinstance(saved, dict):
        return saved
    if "array" in saved:
        name = saved["array"]
        array = arrays[name]
        array = array[0] + 1j * array[1] if saved["complex"] else array
        return array[()] if saved["scalar"] else _restore_array(current, array, name, arrays)
    if "records" in saved:
        records = np.zeros(saved["shape"], current.dtype)
        for name, column in _restore(None, saved["records"], arrays).items():
            records[name] = column
        return _restore_array(current, records, f"records {len(arrays)}", arrays)
    if "generator" in saved:
        generator = np.random.default_rng(current)
        generator.bit_generator.state = _restore(None, saved["generator"], arrays)
        return generator
    if "fields" in saved:
        return _restore_fields({} if current is None else current, saved["fields"], arrays)
    return current


def _restore_items(current: Any, saved: list[Any], arrays: Arrays) -> Any:
    known = dict(enumerate(current)) if isinstance(current, list | tuple | deque) else {}
    items = [_restore(known.get(place), item, arrays) for place, item in enumerate(saved)]
    if isinstance(current, tuple):
        return getattr(current, "_make", tuple)(items)
    return deque(items, current.maxlen) if isinstance(current, deque) else items


def _restore_array(current: Any, array: np.ndarray, name: str, arrays: Arrays) -> Any:
    if isinstance(current, Tensor):
        if current.shape != array.shape:
            raise ValueError(f"{name} is {array.shape}, not {tuple(current.shape)}")
        if (loaded := torch.tensor(array)).dtype != current.dtype:
            raise ValueError(f"{name} holds {loaded.dtype}, not {current.dtype}")
        return current.copy_(loaded)
    if not isinstance(current, np.ndarray):
        return array
    # In place, so that views see the change; but only once, for two attributes may start as one.
    fits = current.flags.writeable and (current.shape, current.dtype) == (array.shape, array.dtype)
    if fits and not any(current is filled for filled in arrays.values()):
        current[...] = array
        arrays[name] = current
        return current
    array.flags.writeable = current.flags.writeable
    return array


def _restore_fields(current: Any, saved: dict[str, Any], arrays: Arrays) -> Any:
    if isinstance(current, nn.Module):
        weights = current.state_dict()
        if odd := sorted(weights.keys() ^ saved.keys()):
            raise ValueError(f"only one of them has {odd[0]}")
        _restore_fields(weights, saved, arrays)
    elif hasattr(type(current), "stored"):
        for name in current.stored:
            before = getattr(current, name)
            if (after := _restore(before, saved[name], arrays)) is not before:
                setattr(current, name, after)
    else:
        members = current if isinstance(current, Mapping) else vars(current)
        for name, item in saved.items():
            before = members.get(name)
            after = _restore(before, item, arrays)
            if item != _OMITTED and (after is not before or name not in members):
                members[name] = after  # type: ignore[index]
    return current
