"""A script that turns the `.mat` file on its input into a `.npz` file on its output.

SciPy's reader can crash its process on a damaged file, and cannot tell how much a struct unpacks
to, so this runs in a process of its own, within limits. It starts sooner for importing no offloom.
"""

import io
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

TOO_LARGE_STATUS = 3
MOST_VALUES = 2**25
_MOST_BYTES = 2 * 2**30
_MOST_CPU_S = 20
_HDF5_VERSION = 2
_NUMERIC_CLASSES = {b"double", b"single", b"logical"} | {
    f"{sign}int{bits}".encode() for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_OTHER = np.array("")
"""Stands for a variable that is not an array of numbers."""
CELL_ARRAY, STRUCT_ARRAY = "a cell array", "a struct array"

Found = Iterator[tuple[str, np.ndarray]]


def _container(kind: str) -> np.ndarray:
    """Stands for a variable that holds arrays. Its one field's name says what it is."""
    return np.empty(0, [(kind, "u1")])


def _classic(variables: Mapping[str, Any], prefix: str = "") -> Found:
    """Versions 4 to 7, from what SciPy read. Its subclasses of arrays are MATLAB's objects."""
    for name, value in variables.items():
        if name.startswith("__"):
            continue
        plain = type(value) is np.ndarray
        if plain and value.dtype.names and value.size == 1:
            fields = {field: value[field].item() for field in value.dtype.names}
            yield from _classic(fields, f"{prefix}{name}.")
        elif plain and value.dtype.hasobject:
            yield prefix + name, _container(STRUCT_ARRAY if value.dtype.names else CELL_ARRAY)
        else:
            yield prefix + name, value if plain and value.dtype.kind in "biufc" else _OTHER


def _hdf5(group: Any, prefix: str = "") -> Found:
    """Version 7.3. Nothing that points outside the file is followed."""
    import h5py

    for name in group:
        if name.startswith("#"):
            continue
        inside = isinstance(group.get(name, getlink=True), h5py.HardLink)
        item = group[name] if inside else None
        if isinstance(item, h5py.Group) and item.attrs.get("MATLAB_class", b"struct") == b"struct":
            yield from _hdf5(item, f"{prefix}{name}.")
        elif isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual):
            yield prefix + name, _dataset(item)
        else:
            yield prefix + name, _OTHER


def _dataset(dataset: Any) -> np.ndarray:
    """MATLAB stores the axes in reverse, and a complex number as a record."""
    is_complex = dataset.dtype.names == ("real", "imag")
    if dataset.attrs.get("MATLAB_class") == b"cell":
        return _container(CELL_ARRAY)
    if dataset.attrs.get("MATLAB_class", b"double") not in _NUMERIC_CLASSES:
        return _OTHER
    if not is_complex and dataset.dtype.kind not in "biufc":
        return _OTHER
    if dataset.attrs.get("MATLAB_empty"):  # The data are then the lengths of the axes.
        return np.empty((0, 0))
    if dataset.size > MOST_VALUES:
        raise MemoryError
    if is_complex:
        return dataset.astype([("real", float), ("imag", float)])[...].view(complex).T
    return dataset[...].T


def _variables(file: io.BytesIO) -> Found:
    from scipy.io.matlab import loadmat, matfile_version

    if matfile_version(file)[0] != _HDF5_VERSION:
        return _classic(loadmat(file))
    import h5py

    return _hdf5(h5py.File(file))


def convert(content: bytes, out: Any) -> None:
    """Write the variables of a `.mat` file to `out` as a `.npz` file; `MemoryError` if too many."""
    values = 0
    with zipfile.ZipFile(out, "w") as archive:
        for name, array in _variables(io.BytesIO(content)):
            if (values := values + array.size) > MOST_VALUES:
                raise MemoryError
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        for kind, most in (
            (resource.RLIMIT_AS, _MOST_BYTES),
            (resource.RLIMIT_CPU, _MOST_CPU_S),
            (resource.RLIMIT_CORE, 0),
        ):
            with suppress(ValueError):  # The user's own limit is lower.
                resource.setrlimit(kind, (most, most))
    try:
        convert(sys.stdin.buffer.read(), sys.stdout.buffer)
    except MemoryError:
        sys.exit(TOO_LARGE_STATUS)
