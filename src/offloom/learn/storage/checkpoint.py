"""A run's whole state in one safetensors file: arrays, and JSON with a checksum in the header."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from offloom.core.errors import InputError, prefix_errors
from offloom.core.io.files import PathLike, replacing
from offloom.core.schema import FORMAT_VERSION, Schema, Version
from offloom.learn.storage.encoding import Arrays, decode, encode

_MALFORMED = (AttributeError, LookupError, RuntimeError, TypeError, ValueError)
_REMEDY = "restore it, or delete it to train from the start"


class _Header(Schema):
    version: Version


def save_checkpoint(path: PathLike, parts: Mapping[str, Any], run: str = "") -> None:
    """Store the `state_dict` of each of `parts`, such as `{"learner": learner}`, for a run's id."""
    arrays: Arrays = {}
    tree = json.dumps(encode({name: part.state_dict() for name, part in parts.items()}, arrays))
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


def load_checkpoint(path: PathLike, parts: Mapping[str, Any], run: str = "") -> None:
    """Bring `parts`, built as they were for saving, to the state that was saved."""
    with prefix_errors(path):
        header, arrays = _read(path)
        if header.get("run") != run:
            raise InputError(f"belongs to another run; {_REMEDY}")
        try:
            saved = json.loads(header["state"])["fields"]
            for name, part in parts.items():
                part.load_state_dict(decode(part.state_dict(), saved[name], arrays))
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
