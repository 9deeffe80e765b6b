"""Turning state into JSON and named arrays, and back.

Numbers, text and lists stand for themselves in the JSON. Every JSON object has one of these keys:

- `array`: the name of an array in the file.
- `records`, `generator`: the columns of a record array, and the state of a NumPy generator.
- `fields`: a dict with text keys, or an object's attributes.
- `state`: what the `state_dict` of an environment, or of an object inside one, gave.
- `omitted`: something that is not state, such as a function or a space.

Attributes are read only for an environment, wrapper or helper object that has no `state_dict`, and
so never for one of offloom's. Decoding fills in objects that the code has built: a file never names
a class or a function.
"""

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
from torch import Tensor

from offloom.learn.storage.migration import version_1_state

Arrays = dict[str, np.ndarray]

_OMITTED = {"omitted": True}
_CONSTANTS = (Space, EnvSpec, BaseModel, Enum, ModuleType)


def encode(value: Any, arrays: Arrays, path: str = "", parents: tuple[int, ...] = ()) -> Any:
    """The JSON for `value`. Its arrays are added to `arrays`, named by their paths."""
    if isinstance(value, Tensor):
        value = value.detach().cpu().numpy()
    if isinstance(value, np.ndarray) and value.dtype.names:
        columns = {name: value[name] for name in value.dtype.names}
        return {"records": encode(columns, arrays, path, parents), "shape": value.shape}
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
        return {"generator": encode(value.bit_generator.state, arrays, path, parents)}
    if isinstance(value, list | tuple | deque):
        return [encode(item, arrays, f"{path}/{n}", parents) for n, item in enumerate(value)]
    # Ask the class, since a wrapper may pass the question on to the environment inside it.
    if hasattr(type(value), "state_dict") and hasattr(type(value), "load_state_dict"):
        return {"state": encode(value.state_dict(), arrays, path, parents)}
    if (members := value if isinstance(value, Mapping) else _attributes(value)) is None:
        return _OMITTED
    keys = [key for key in members if isinstance(key, str)]
    return {"fields": {key: encode(members[key], arrays, f"{path}/{key}", parents) for key in keys}}


def _attributes(value: Any) -> dict[str, Any] | None:
    constant = callable(value) or isinstance(value, _CONSTANTS)
    return None if constant else getattr(value, "__dict__", None)


def decode(current: Any, saved: Any, arrays: Arrays) -> Any:
    """The value that `saved` encodes, with the types of `current`, which it fills if it can."""
    if isinstance(saved, list):
        return _decode_items(current, saved, arrays)
    if not isinstance(saved, dict):
        return saved
    if "array" in saved:
        name = saved["array"]
        array = arrays[name]
        array = array[0] + 1j * array[1] if saved["complex"] else array
        return array[()] if saved["scalar"] else _decode_array(current, array, name, arrays)
    if "records" in saved:
        records = np.zeros(saved["shape"], current.dtype)
        for name, column in decode(None, saved["records"], arrays).items():
            records[name] = column
        return _decode_array(current, records, f"records {len(arrays)}", arrays)
    if "generator" in saved:
        generator = np.random.default_rng(current)
        generator.bit_generator.state = decode(None, saved["generator"], arrays)
        return generator
    if saved == _OMITTED:
        return current
    if current is None:
        return _decode_fields({}, saved.get("state", saved)["fields"], arrays)
    if (state := saved["state"] if "state" in saved else version_1_state(current, saved)) is None:
        return _decode_fields(current, saved["fields"], arrays)
    current.load_state_dict(decode(current.state_dict(), state, arrays))
    return current


def _decode_items(current: Any, saved: list[Any], arrays: Arrays) -> Any:
    known = dict(enumerate(current)) if isinstance(current, list | tuple | deque) else {}
    items = [decode(known.get(place), item, arrays) for place, item in enumerate(saved)]
    if isinstance(current, tuple):
        return getattr(current, "_make", tuple)(items)
    return deque(items, current.maxlen) if isinstance(current, deque) else items


def _decode_array(current: Any, array: np.ndarray, name: str, arrays: Arrays) -> Any:
    if isinstance(current, Tensor):
        loaded = torch.tensor(array)
        if (found := (loaded.dtype, *loaded.shape)) != (wanted := (current.dtype, *current.shape)):
            raise ValueError(f"{name} is {found}, not {wanted}")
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


def _decode_fields(current: Any, saved: dict[str, Any], arrays: Arrays) -> Any:
    members: Any = current if isinstance(current, Mapping) else vars(current)
    if members is current:  # A key that was not saved must not pass for one that was.
        for key in [key for key in members if isinstance(key, str) and key not in saved]:
            del members[key]
    for name, item in saved.items():
        before = members.get(name)
        after = decode(before, item, arrays)
        if item != _OMITTED and (after is not before or name not in members):
            members[name] = after
    return current
