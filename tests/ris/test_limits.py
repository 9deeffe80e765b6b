"""Each stated limit, just above its value."""

import zipfile

import gymnasium
import numpy as np
import pytest

import offloom
from offloom.core.limits import MAX_FILE_BYTES
from offloom.ris import from_arrays, import_channel_set, import_channels, lower_bound
from tests.ris.importers.test_channels import NAMED, RADIO

SIZES = {
    (257, 1, 1): "256",
    (1, 129, 1): "128",
    (1, 1, 4097): "4,?096",
    (29, 128, 996): "20,000,000",
}


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_sizes_are_refused_at_every_way_in(sizes, two_users):
    users, antennas, cells = sizes
    options = {"users": users, "antennas": antennas, "cells": cells}
    d, g, link = (
        {"re": x, "im": x} for x in ([0] * antennas, [0] * cells, [[0] * cells] * antennas)
    )
    user = two_users["users"][0] | {"to_bs": d, "to_surface": g}
    two_users |= {
        "surface": {"to_bs": link},
        "users": [user | {"id": str(k)} for k in range(users)],
    }
    for attempt in (
        lambda: offloom.generate("ris", **options),
        lambda: gymnasium.make("offloom/Ris-v0", **options),
        lambda: offloom.load(two_users),
        lambda: from_arrays(None, np.zeros((users, cells)), np.zeros((antennas, cells)), **RADIO),
    ):
        with pytest.raises(offloom.InputError, match=SIZES[sizes]):
            attempt()


def test_a_link_may_be_130_db_above_the_noise():
    def instance(snr_db):
        return from_arrays([[10 ** (snr_db / 20)]], [[0]], [[0]], power_max_w=1, **RADIO)

    loud = instance(129.9)
    assert offloom.check(loud, offloom.plan(loud)).ok
    with pytest.raises(offloom.InputError, match="the limit is 130 dB"):
        instance(130.1)


def test_the_reference_and_the_bound_take_14_users():
    instance = offloom.generate("ris", users=15)
    for attempt in (lower_bound, lambda given: offloom.plan(given, "reference")):
        with pytest.raises(offloom.InputError, match="at most 14 users"):
            attempt(instance)


def test_ao_sca_takes_200_000_coefficients():
    pytest.importorskip("cvxpy")
    with pytest.raises(offloom.InputError, match="200,000"):
        offloom.plan(offloom.generate("ris", users=10, antennas=1, cells=2001), "ao-sca")


def test_a_channel_file_holds_200_mib(tmp_path):
    with (path := tmp_path / "large.npz").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(offloom.InputError, match="limit of 200 MiB"):
        import_channels(path)


def test_a_channel_files_values_are_counted_before_they_are_unpacked(tmp_path):
    """One byte a value would become eight."""
    with zipfile.ZipFile(path := tmp_path / "large.npz", "w") as archive:
        with archive.open("d.npy", "w") as member:
            np.save(member, np.ones(1))
        with archive.open("g.npy", "w") as member:
            header = {"descr": "|i1", "fortran_order": False, "shape": (2**25,)}
            np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(offloom.InputError, match="more than 33,554,432 values"):
        import_channels(path)


def test_a_shared_channel_counts_once_for_each_draw_of_a_set(tmp_path):
    draws = 2**25 // (64 + 512 + 64 * 512 + 2 * 32) + 1
    channels = {"d": np.ones((draws, 1, 64)), "g": np.ones((1, 512)), "H": np.full((64, 512), 1j)}
    np.savez(path := tmp_path / "many.npz", **channels)
    options = NAMED | RADIO | {"direct": "d:draw,user,antenna"}
    with pytest.raises(offloom.InputError, match=f"save at most {draws - 1:,}"):
        import_channel_set(path, **options)
    assert import_channels(path, draw=draws - 1, **options).arrays.sizes == (1, 64, 512)


def test_the_batched_environment_names_its_largest_size():
    with pytest.raises(offloom.InputError, match="use at most 44,384"):
        gymnasium.make_vec("offloom/Ris-v0", 44_385)
