"""The arrays in a MATLAB or NumPy file."""

import io
import math
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from offloom.core.errors import InputError, naming
from offloom.core.files import PathLike, read_bytes

_MOST_VALUES = 2**25
_MOST_LISTED = 40
_TOO_LARGE = f"unpacks to more than {_MOST_VALUES:,} values; save fewer draws or variables"

Variables = dict[str, np.ndarray | str]
"""By name, each array of numbers, or what the variable is instead."""


def read_variables(path: PathLike) -> dict[str, np.ndarray]:
    """The numeric arrays of a `.mat` or `.npz` file, as floats or complex numbers.

    A struct's fields are named as in `LOS.h`. Nothing is unpickled.
    """
    return {name: x for name, x in survey(path).items() if isinstance(x, np.ndarray)}


def survey(path: PathLike) -> Variables:
    suffix, content = Path(path).suffix.lower(), read_bytes(path)
    with naming(path), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About variables that are then listed as unusable.
        if suffix not in (".mat", ".npz"):
            raise InputError("is neither a .mat nor a .npz file; save the channels as one of them")
        try:
            return dict(_flatten(_read_mat(path) if suffix == ".mat" else _read_npz(content)))
        except InputError:
            raise
        except Exception:  # SciPy, h5py and zipfile raise a dozen kinds for a damaged file.
            raise InputError(f"is damaged, or not a {suffix} file; save it again") from None


def listing(variables: Variables) -> str:
    entries = [
        f"{name} ({x if isinstance(x, str) else describe(x)})"
        for name, x in list(variables.items())[:_MOST_LISTED]
    ]
    return (", ".join(entries) or "nothing") + (", ..." if len(variables) > _MOST_LISTED else "")


def describe(array: np.ndarray) -> str:
    kind = "complex" if np.iscomplexobj(array) else "real"
    return f"{' x '.join(map(str, array.shape)) or 1} {kind}"


def _read_mat(path: PathLike) -> dict[str, Any]:
    import pymatreader

    shapes = {name: shape for name, shape, _ in pymatreader.whosmat(Path(path))}
    if sum(map(math.prod, shapes.values())) > _MOST_VALUES:
        raise InputError(_TOO_LARGE)
    found = pymatreader.read_mat(Path(path))
    # The reader drops axes of length 1, which MATLAB's users count.
    return {
        name: np.reshape(found[name], shape) if _is_numeric(found[name]) else found[name]
        for name, shape in shapes.items()
        if name in found and not name.startswith(("__", "#"))
    }


def _read_npz(content: bytes) -> dict[str, Any]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > 16 * _MOST_VALUES:
            raise InputError(_TOO_LARGE)
        return {name.removesuffix(".npy"): _member(archive, name) for name in archive.namelist()}


class _Pickled:
    pass


def _member(archive: zipfile.ZipFile, name: str) -> Any:
    if not name.endswith(".npy"):
        return None
    with archive.open(name) as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            if "allow_pickle" in str(error):
                return _Pickled()
            raise


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | int | float | complex) and (
        np.asarray(value).dtype.kind in "biufc"
    )


def _flatten(found: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray | str]]:
    for name, value in found.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif _is_numeric(value):  # MATLAB stores whole numbers in types that overflow.
            yield prefix + name, np.asarray(value, complex if np.iscomplexobj(value) else float)
        else:
            yield prefix + name, "pickled" if isinstance(value, _Pickled) else "not a numeric array"
