"""Channel files as they are really saved, and damaged ones."""

import io
import struct
import sys
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io

import offloom
from offloom.ris import read_variables
from offloom.ris.importers.variables import scan_variables
from tests.ris.importers.test_channels import channels, save_v73

H = channels()["H"]
OTHER = "not a numeric array"


def mat_bytes(variables):
    scipy.io.savemat(file := io.BytesIO(), variables)
    return file.getvalue()


def element(kind, content):
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def test_a_workspace_may_hold_objects_text_and_sparse_matrices(tmp_path):
    """A MATLAB string, table or datetime is an opaque array, of class 17, with no axes."""
    flags = element(6, struct.pack("<II", 17, 0))
    names = b"".join(element(1, name) for name in (b"note", b"MCOS", b"string"))
    opaque = element(14, flags + names + mat_bytes({"x": np.ones(6, np.uint32)})[128:])
    sparse = scipy.sparse.eye(10_000, format="csc")
    rest = {"S": {"inner": {"h": H[:, :1]}, "text": "a"}, "sparse": sparse, "H": H}
    (path := tmp_path / "work.mat").write_bytes(mat_bytes(rest) + opaque)
    np.testing.assert_equal(read_variables(path), {"S.inner.h": H[:, :1], "H": H})


def test_version_7_3_is_read_by_its_classes_and_never_leaves_the_file(tmp_path):
    save_v73(path := tmp_path / "work.mat", {"S/h": H})
    save_v73(tmp_path / "other.mat", {"H": H})
    with h5py.File(path, "r+") as file:
        file["iq"] = np.array([[(3, -4)]], [("real", np.int64), ("imag", np.int64)])
        file["text"], file["empty"] = np.uint16([[104], [105]]), np.uint64([0, 3])
        for name, kind in {"iq": "int64", "text": "char", "empty": "double"}.items():
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
        file["empty"].attrs["MATLAB_empty"] = np.uint8(1)
        file["link"] = h5py.ExternalLink(tmp_path / "other.mat", "H")
        file.create_dataset("raw", (8,), np.uint8, external=[(tmp_path / "other.mat", 0, 8)])
    expected = {"S.h": H, "iq": np.array([[3 - 4j]]), "empty": np.empty((0, 0))}
    np.testing.assert_equal(
        scan_variables(path), expected | dict.fromkeys(("text", "link", "raw"), OTHER)
    )


def test_a_file_that_crashes_scipy_is_refused(tmp_path):
    doubles = struct.pack("<II", 9, 24)
    content = mat_bytes({"x": np.ones(3)}).replace(doubles, struct.pack("<II", 8, 24))
    (path := tmp_path / "bad.mat").write_bytes(content)
    with pytest.raises(offloom.InputError, match=r"bad\.mat: is damaged"):
        read_variables(path)


@pytest.mark.skipif(sys.platform != "linux", reason="the reader's memory is limited on Linux only")
def test_a_huge_cell_array_inside_a_struct_is_refused(tmp_path):
    content = mat_bytes({"S": {"c": np.array([1, 2, 3], object)}})
    content = content.replace(struct.pack("<4I", 5, 8, 1, 3), struct.pack("<4I", 5, 8, 1, 2**29))
    (path := tmp_path / "huge.mat").write_bytes(content)
    with pytest.raises(offloom.InputError, match="more than 33,554,432 values"):
        read_variables(path)


def test_a_huge_field_in_version_7_3_is_refused(tmp_path):
    save_v73(path := tmp_path / "huge.mat", {})
    with h5py.File(path, "r+") as file:
        file.create_dataset("S/h", (2**25 + 1,), float, chunks=True)
    with pytest.raises(offloom.InputError, match="more than 33,554,432 values"):
        read_variables(path)


def test_numpy_files_of_any_layout_are_read(tmp_path):
    forms = {"fortran": np.asfortranarray(H), "big": H.astype(">c16"), "bytes": np.int8([100])}
    np.savez_compressed(path := tmp_path / "forms.npz", **forms, text=np.array("a"))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/._big.npy", b"\0\5\26\7")
    found = read_variables(path)
    np.testing.assert_equal(found, forms)
    assert found["bytes"] * 2 == 200


def test_a_header_that_understates_its_array_is_refused(tmp_path):
    np.savez(path := tmp_path / "bad.npz", H=np.ones((30, 500)))
    path.write_bytes(path.read_bytes().replace(b"(30, 500)", b"(30, 100)"))
    with pytest.raises(offloom.InputError, match="is damaged"):
        read_variables(path)


def test_an_archive_that_unpacks_without_bound_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "odd.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("H.npy", b"")
    with pytest.raises(offloom.InputError, match="compressed in an unusual way"):
        read_variables(path)
