"""A run's folder: whose it is, and that one process at a time trains in it."""

import hashlib
import json
import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.io.files import read_json, write_json
from offloom.core.schema import FORMAT_VERSION, Extra, Name, Schema, Seed, Version
from offloom.learn.common.precision import Precision
from offloom.learn.recipe import Job, Recipe
from offloom.learn.storage.migration import version_1_documents

RECORD = "run.json"
CHECKPOINT = "checkpoint.safetensors"

_LOCK = ".lock"
_HALF_WRITTEN = re.compile(r"\.([0-9a-f]{12}\.\w+|tmp\w{6})")
_PACKAGES = ("offloom", "torch", "numpy", "numba", "gymnasium", "pettingzoo", "onnxruntime")


class Record(Schema):
    """The content of `run.json`: what was asked for, and the code and libraries that ran it."""

    version: Version
    id: Name
    """Ties the checkpoint to this run."""
    problem: Name
    method: Name
    seed: Seed
    instances: tuple[Name, ...]
    """The SHA-256 of each of the user's instances."""
    settings: dict[str, Extra]
    device: Name
    precision: Precision = "float32"
    """What the networks train in, whatever `auto` would choose on another machine."""
    versions: dict[str, str]
    code: dict[str, str] | None = None
    """The digest of each module that began the run. Format version 1 has none."""
    later_code: tuple[dict[str, str], ...] = ()
    """The same, for any other code that went on with it."""


@contextmanager
def claim(folder: Path, job: Job, precision: Precision = "float32") -> Iterator[str]:
    """Hold `folder`, which must be new or this same run's, and yield the run's id.

    Only a new run takes on `precision`.
    """
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    try:
        if folder.exists() and not (folder / RECORD).exists() and any(map(_kept, folder.iterdir())):
            raise InputError(f"{folder}: holds other files; name a new or empty folder")
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"{folder}: another process is training here; wait for it, or name another folder"
        ) from None
    except OSError as error:
        raise InputError(
            f"{folder}: cannot hold a run ({error.strerror}); name a new or empty folder"
        ) from None
    try:
        run = _enter(folder / RECORD, job, precision)
        for path in folder.iterdir():
            if _HALF_WRITTEN.fullmatch(path.name) and path.is_file():
                path.unlink()
        yield run
    finally:
        lock.release()


def recorded_precision(folder: Path) -> Precision:
    """The precision in which the run in a claimed folder began."""
    return Record.parse(read_json(folder / RECORD)).precision


def preset_of_run(folder: Path, recipe: Recipe, preset: str) -> str:
    """`preset`, or its former self if the run in `folder` is older than one of its settings."""
    if preset in recipe.former_presets:
        with suppress(InputError):  # There is no run, or `claim` will say what is wrong with it.
            if recipe.presets[preset].keys() - Record.parse(read_json(folder / RECORD)).settings:
                return recipe.former_presets[preset]
    return preset


def _kept(path: Path) -> bool:
    return path.name != _LOCK and not _HALF_WRITTEN.fullmatch(path.name)


def _digest(document: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _enter(path: Path, job: Job, precision: Precision) -> str:
    asked: dict[str, Any] = {
        "problem": job.problem,
        "method": job.method,
        "seed": job.seed,
        "instances": [_digest(instance.to_dict()) for instance in job.instances],
    }
    settings = job.settings.model_dump(mode="json")
    if not path.exists():
        versions = {"python": platform.python_version()}
        versions |= {package: metadata.version(package) for package in _PACKAGES}
        head = {"version": FORMAT_VERSION, "id": _digest(asked | {"settings": settings})[:16]}
        tail = {
            "settings": settings,
            "device": job.device,
            "precision": precision,
            "versions": versions,
        }
        write_json(path, head | asked | tail)
    document = read_json(path)
    with prefix_errors(path):
        record = Record.parse(document)
        if record.code is None and len(record.instances) == len(job.instances):
            asked["instances"] = [
                stored if stored in map(_digest, version_1_documents(instance)) else today
                for stored, today, instance in zip(
                    record.instances, asked["instances"], job.instances, strict=True
                )
            ]
        _require_same(document, asked)
        # Parsing supplies the settings that are newer than the run.
        before = job.settings.parse(record.settings).model_dump(mode="json")
        # `auto` asks for no one precision, so it goes on with any.
        open_choice = {"precision": "auto"} if job.settings.precision == "auto" else {}
        _require_same(before | open_choice, settings)
    return record.id


def _require_same(stored: Mapping[str, Any], asked: Mapping[str, Any], path: str = "") -> None:
    for key, value in asked.items():
        before = stored.get(key)
        if isinstance(value, dict) and isinstance(before, dict):
            _require_same(before, dict.fromkeys(before) | value, f"{path}{key}.")
        elif before != value:
            raise InputError(
                f"{path}{key}: this run has {short_repr(before)}, not {short_repr(value)}; "
                "repeat its command to resume it, or name another folder"
            )
