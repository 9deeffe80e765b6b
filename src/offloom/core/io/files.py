"""Reading files within limits, and writing them whole or not at all."""

import csv
import io
import itertools
import json
import logging
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jiter

from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.limits import MAX_FILE_BYTES, MAX_TOML_BYTES

PathLike = str | os.PathLike[str]

LOADED_AT = time.time()
"""When this process began to load offloom's models, all of which import this module."""

_FILE_SUFFIXES = (
    *(".csv", ".tsv", ".json", ".jsonl", ".geojson", ".toml", ".yaml", ".yml", ".xml", ".txt"),
    *(".xlsx", ".xls", ".parquet", ".html", ".md", ".tex", ".pdf", ".png", ".svg", ".jpg"),
    *(".zip", ".gz", ".npz", ".mat", ".h5", ".pkl", ".pt", ".pth", ".onnx", ".safetensors"),
)
_JSON_FIXES = {
    "recursion limit exceeded": "is nested too deeply; flatten it",
    "number out of range": "holds a number with thousands of digits; shorten it",
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_bytes(path: PathLike, limit: int = MAX_FILE_BYTES) -> bytes:
    """A file's content. Pipes work too, so the limit is on what is read."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from None
    if len(content) > limit:
        raise InputError(f"{path}: is larger than the limit of {limit >> 20} MiB; split it")
    return content


def parse_json(content: bytes) -> dict[str, Any]:
    """The JSON object that these bytes hold. Raises `InputError`, naming the line at fault."""
    try:
        text = content.decode(json.detect_encoding(content))
        document = jiter.from_json(text.encode(), catch_duplicate_keys=True)
    except UnicodeError:
        raise InputError("is not JSON text; save it as JSON in UTF-8") from None
    except ValueError as error:
        raise InputError(_json_complaint(str(error))) from None
    if not isinstance(document, dict):
        raise InputError(f"holds {short_repr(document)}; the top level must be an object, {{...}}")
    return document


def _json_complaint(error: str) -> str:
    fault, _, place = error.rpartition(" at ")
    where = place.replace(" column 0", " column 1").replace(" column", ", column")
    if key := fault.partition("duplicate key ")[2]:
        return f"{where}: the key {short_repr(key[1:-1])} appears twice in one object; keep one"
    return f"{where}: " + _JSON_FIXES.get(fault, f"not valid JSON ({fault}); mend the text there")


def read_json(path: PathLike, limit: int = MAX_FILE_BYTES) -> dict[str, Any]:
    """The JSON object in a file of at most `limit` bytes. Errors name the file."""
    content = read_bytes(path, limit)
    with prefix_errors(path):
        return parse_json(content)


def read_toml(path: PathLike) -> dict[str, Any]:
    """The table in a TOML file. Errors name the file."""
    import tomllib

    content = read_bytes(path, MAX_TOML_BYTES)
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML ({error}); mend the text there") from None


def _output_suffix(path: PathLike, kind: str, suffixes: Sequence[str]) -> str:
    """The suffix of `path`, which must be one of `suffixes`. A name without any gets the first."""
    suffix = Path(path).suffix.lower() or suffixes[0]
    if suffix not in suffixes:
        raise InputError(
            f"{path}: offloom does not write {kind} as {suffix}; end the name in "
            + " or ".join(suffixes)
        )
    return suffix


def plan_suffix(path: PathLike) -> str:
    """The format in which a plan would be saved at `path`."""
    return _output_suffix(path, "a plan", (".json", ".csv"))


def instance_suffix(path: PathLike) -> str:
    """The format in which an instance would be saved at `path`."""
    return _output_suffix(path, "an instance", (".json",))


def require_folder(path: PathLike) -> None:
    """Refuse, as the folder to write in, a file or a new name that promises a file's format."""
    if os.path.isdir(path):  # noqa: PTH112 (false for any odd name)
        return
    if os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{path}: is a file; name a folder to write in")
    if (suffix := Path(path).suffix.lower()) in _FILE_SUFFIXES:
        raise InputError(
            f"{path}: this writes a folder of several files, not one {suffix} file; "
            "name a folder, without the suffix"
        )


def require_writable(folder: PathLike) -> None:
    """Refuse, before a long job, a folder that cannot be made or written in."""
    whole = Path(folder).absolute()
    nearest = next(x for x in (whole, *whole.parents) if os.path.lexists(x))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(f"{nearest}: is not a folder that can be written in; choose another place")


def set_aside(folder: Path, names: Iterable[str]) -> None:
    """Move those of these files that exist into a new `earlier/N` in `folder`, and say so."""
    if not (present := [name for name in names if os.path.lexists(folder / name)]):
        return
    places = (folder / "earlier" / str(number) for number in itertools.count(1))
    place = next(place for place in places if not place.exists())
    try:
        place.mkdir(parents=True)
        for name in present:
            (folder / name).rename(place / name)
    except OSError as error:
        raise InputError(
            f"{place}: cannot take the earlier files ({error.strerror}); name another folder"
        ) from None
    logging.getLogger(__name__).warning("Moved the earlier files in %s to %s.", folder, place)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()
    if Path(path).exists() and not target.is_file():
        raise InputError(f"{path}: is not a plain file; name a file to write")
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); choose another place"
        ) from None


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def json_text(document: Mapping[str, Any]) -> str:
    """JSON with one top-level key, or one object of a top-level list, on each line."""
    encode = json.JSONEncoder(allow_nan=False).encode

    def member(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n  " + ",\n  ".join(map(encode, value)) + "\n ]"
        return encode(value)

    members = (f" {encode(key)}: {member(value)}" for key, value in document.items())
    return "{\n" + ",\n".join(members) + "\n}\n"


def write_json(path: PathLike, document: Mapping[str, Any]) -> None:
    """Write a document in the layout of `json_text`, whole or not at all."""
    write_text(path, json_text(document))


def write_csv(path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{x}" if isinstance(x, str) and x.startswith(_FORMULA_STARTS) else x for x in row]
        for row in (columns, *rows)
    )
    write_text(path, text.getvalue())
