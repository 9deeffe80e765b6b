"""The arrays in a MATLAB or NumPy file."""

import io
import math
import os
import subprocess
import sys
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from offloom.core.errors import InputError, prefix_errors
from offloom.core.io.files import PathLike, read_bytes
from offloom.ris.importers import matlab
from offloom.ris.importers.matlab import MOST_VALUES

_MOST_LISTED = 40
_LONGEST_LISTED = 80
_MOST_WAIT_S = 300
_TOO_LARGE = f"unpacks to more than {MOST_VALUES:,} values; save fewer draws or variables"
_NOT_NUMERIC = "not a numeric array"
_UNPACKING = {matlab.CELL_ARRAY: "cat(3, NAME{:})", matlab.STRUCT_ARRAY: "cat(3, NAME.field)"}
_REMEDIES = {
    ".mat": "save it again with -v7, in MATLAB or Octave",
    ".npz": "save it again with numpy.savez",
}

Variables = dict[str, np.ndarray | str]
"""By name, each array of numbers, or what the variable is instead."""


def read_variables(path: PathLike) -> dict[str, np.ndarray]:
    """Read the numeric arrays of a `.mat` or `.npz` file. Nothing is unpickled.

    Parameters
    ----------
    path
        A `.mat` file of versions 4 to 7.3, or a `.npz` file.

    Returns
    -------
    dict
        Arrays of floats or complex numbers, by name. A struct's fields are named as in `LOS.h`.

    Raises
    ------
    InputError
        If the file is missing, damaged, too large or of another kind.

    Examples
    --------
    >>> read_variables("examples/ris/channels.npz")["G"].dtype
    dtype('complex128')
    """
    return {name: x for name, x in scan_variables(path).items() if isinstance(x, np.ndarray)}


def scan_variables(path: PathLike) -> Variables:
    """Every variable of a `.mat` or `.npz` file: its numbers, or what it is instead."""
    suffix, content = Path(path).suffix.lower(), read_bytes(path)
    with prefix_errors(path), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About old headers, and numbers that are refused later.
        if suffix not in (".mat", ".npz"):
            raise InputError(
                "is neither a .mat nor a .npz file; save all the channels in one of them"
            )
        try:
            return dict(_read_npz(_mat_as_npz(content) if suffix == ".mat" else content))
        except InputError:
            raise
        except Exception:  # zipfile and NumPy raise a dozen kinds for a damaged file.
            raise InputError(f"is damaged, or not a {suffix} file; {_REMEDIES[suffix]}") from None


def list_variables(variables: Variables) -> str:
    """The names and shapes of the first variables, for a message."""
    entries = [
        f"{name[:_LONGEST_LISTED]} ({x if isinstance(x, str) else describe(x)})"
        for name, x in list(variables.items())[:_MOST_LISTED]
    ]
    return (", ".join(entries) or "nothing") + (", ..." if len(variables) > _MOST_LISTED else "")


def unpacking_advice(variables: Variables) -> str | None:
    """How to get at channels that may lie in one of MATLAB's cell arrays or struct arrays."""
    for name, kind in variables.items():
        if isinstance(kind, str) and kind in _UNPACKING:
            name = name[:_LONGEST_LISTED]
            return (
                f"{name} is {kind}, whose contents are not read; if the channels are in it, save "
                f"each as one numeric array, as in {_UNPACKING[kind].replace('NAME', name)}"
            )
    return None


def describe(array: np.ndarray) -> str:
    """An array's shape and kind, as in `8 x 128 complex`."""
    kind = "complex" if np.iscomplexobj(array) else "real"
    return f"{' x '.join(map(str, array.shape)) or 1} {kind}"


def _mat_as_npz(content: bytes) -> bytes:
    # Threads that nothing uses would each take a part of the script's memory limit.
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-P", matlab.__file__],
        input=content,
        capture_output=True,
        timeout=_MOST_WAIT_S,
        env=os.environ | settings,
    )
    if done.returncode == matlab.TOO_LARGE_STATUS:
        raise InputError(f"is damaged, or {_TOO_LARGE}")
    done.check_returncode()
    return done.stdout


def _read_npz(content: bytes) -> Iterator[tuple[str, np.ndarray | str]]:
    """Sizes are taken from the headers, before anything is unpacked."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members, values = archive.infolist(), 0
        # zipfile unpacks the other methods with no bound, and NumPy writes only these.
        if {x.compress_type for x in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise InputError(f"is compressed in an unusual way; {_REMEDIES['.npz']}")
        if sum(member.file_size for member in members) > 17 * MOST_VALUES:
            raise InputError(_TOO_LARGE)
        for member in members:
            name = member.filename.removesuffix(".npy")
            if name == member.filename or name.startswith("__MACOSX/"):
                yield name, _NOT_NUMERIC
                continue
            with archive.open(member) as file:
                shape, _, dtype = _header(file)
                if dtype.kind not in "biufc":
                    other = "pickled" if dtype.hasobject else _NOT_NUMERIC
                    yield name, next((n for n in dtype.names or () if n in _UNPACKING), other)
                    continue
                if (values := values + math.prod(shape)) > MOST_VALUES:
                    raise InputError(_TOO_LARGE)
                file.seek(0)
                array = npy.read_array(file, allow_pickle=False)
                if file.read(1):  # zipfile compares checksums only at the end.
                    raise zipfile.BadZipFile
            # MATLAB stores whole numbers in types that overflow.
            yield name, np.asarray(array, complex if dtype.kind == "c" else float)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)
