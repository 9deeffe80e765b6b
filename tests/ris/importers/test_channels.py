import io
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

import offloom
from offloom.ris import from_arrays, import_channel_set, import_channels, read_variables
from offloom.ris.importers import matlab

RADIO = {"noise_w": 1, "surface_noise_w": 1e-4, "surface_power_max_w": 1}
NAMES = {"direct": "d", "to_surface": "g", "surface_to_bs": "H"}
NAMED = {"direct": "d:user,antenna", "to_surface": "g:user,cell", "surface_to_bs": "H:antenna,cell"}
HEADER = "id,task,data_bits,cycles_per_bit,deadline_s"


def channels(users=2, antennas=3, cells=5):
    rng = np.random.default_rng(0)
    shapes = {"d": (users, antennas), "g": (users, cells), "H": (antennas, cells)}
    return {k: rng.normal(size=s) + 1j * rng.normal(size=s) for k, s in shapes.items()}


def save_v73(path, variables):
    """MATLAB's layout: HDF5 behind a 512-byte header, axes reversed, complex as a compound."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            stored = np.empty(values.shape[::-1], [("real", float), ("imag", float)])
            stored["real"], stored["imag"] = values.T.real, values.T.imag
            dataset = file.create_dataset(name, data=stored, compression="gzip")
            dataset.attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(124) + b"\0\x02IM")


SAVERS = {
    "v5.mat": scipy.io.savemat,
    "v73.mat": save_v73,
    "plain.npz": lambda path, variables: np.savez(path, **variables),
}


@pytest.fixture
def npz(tmp_path):
    def save(**variables):
        np.savez(tmp_path / "channels.npz", **channels() | variables)
        return tmp_path / "channels.npz"

    return save


@pytest.fixture
def in_process(monkeypatch):
    """Convert sound `.mat` files here, since starting the script costs more than these tests."""

    def convert(content):
        matlab.convert(content, out := io.BytesIO())
        return out.getvalue()

    monkeypatch.setattr("offloom.ris.importers.variables._mat_as_npz", convert)


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("sizes", [(2, 3, 5), (3, 3, 3), (1, 3, 5), (2, 1, 5), (1, 1, 1)], ids=str)
def test_axes_conjugates_and_draws_are_honoured(tmp_path, name, sizes):
    d, g, link = channels(*sizes).values()
    stored = {"d": np.stack([2 * d, d], axis=2), "g": np.stack([3 * g.T, g.T]), "H": link.conj().T}
    SAVERS[name](tmp_path / name, stored)
    mapping = {
        "direct": "d:user,antenna,draw",
        "to_surface": "g:draws,cells,users",
        "surface_to_bs": "H:cell,antenna:conj",
    }
    instance = import_channels(tmp_path / name, draw=1, **mapping, **RADIO)
    np.testing.assert_equal(instance.arrays.channels(), (d, g, link))
    first, second = import_channel_set(tmp_path / name, **mapping, **RADIO)
    np.testing.assert_equal(first.arrays.channels(), (2 * d, 3 * g, link))
    assert second.to_dict() == instance.to_dict()


def test_axes_are_inferred_when_the_shapes_allow_one_reading(npz):
    instance = import_channels(npz(H=channels()["H"].T), **NAMES, **RADIO)
    np.testing.assert_equal(instance.arrays.channels(), tuple(channels().values()))


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        (channels(3, 3, 5), NAMES, "the axes are ambiguous"),
        ({"g": np.ones((2, 4), complex)}, NAMED, r"g \(2 x 4 .* 4 cells, but .* H \(3 x 5 .* 5"),
        ({"g": np.ones((2, 4), complex)}, NAMES, r"g \(2 x 4 .* H \(3 x 5 .* no order"),
        ({"g": np.full((2, 5), np.nan + 0j)}, NAMES, "to_surface: holds .*nan.* at user 0, cell 0"),
        ({"d": np.full((2, 3), np.inf)}, NAMES, "direct: holds .*inf"),
        ({"d": np.ones((2, 3, 2, 2))}, NAMES, "has 4 axes"),
        ({"d": np.ones((0, 3))}, NAMES, "d is empty"),
        ({}, NAMES | {"direct": "D"}, "did you mean 'd'"),
        ({}, NAMES | {"direct": "d:user,cell"}, "'cell' is unknown"),
        ({}, NAMES | {"direct": "d:user,user"}, "once each"),
        ({}, NAMES | {"direct": "H*d"}, "cannot scale"),
        ({}, NAMES | {"draw": 1}, "draw: 1 is not there"),
        ({}, NAMES | {"transmit": ["u3"]}, "transmit: 'u3' is unknown"),
        ({}, {"direct": "d"}, r"holds d \(2 x 3 complex\), .* say which is to_surface"),
        ({k: abs(v) for k, v in channels().items()}, NAMES, "hold no phases"),
    ],
)
def test_bad_files_and_mappings_are_refused(npz, variables, options, message):
    with pytest.raises(offloom.InputError, match=message):
        import_channels(npz(**variables), **options, **RADIO)


@pytest.mark.parametrize("name", RADIO)
def test_the_noise_and_the_budget_are_never_defaulted(npz, name):
    rest = {key: value for key, value in RADIO.items() if key != name}
    with pytest.raises(offloom.InputError, match=f"^{name}: must be given"):
        import_channels(npz(), **NAMES, **rest)
    with pytest.raises(offloom.InputError, match=f"^{name}: must be given"):
        from_arrays(*channels().values(), **rest)


def test_a_pickle_is_never_loaded(npz, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    with pytest.raises(offloom.InputError, match="d is pickled"):
        import_channels(npz(d=np.array([Trap()])), **NAMES, **RADIO)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("name", SAVERS)
def test_a_cut_file_is_refused(tmp_path, name):
    SAVERS[name](path := tmp_path / name, channels())
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(offloom.InputError, match=f"{name}: is damaged"):
        import_channels(path, **NAMES, **RADIO)


def test_mismatched_arrays_are_both_named():
    d, g, link = channels().values()
    with pytest.raises(
        offloom.InputError, match=r"surface_to_bs .*\(5, 3\).* to_surface .*\(2, 5\)"
    ):
        from_arrays(d, g, link.T, **RADIO)


def test_tasks_come_from_a_table(tmp_path):
    (table := tmp_path / "tasks.csv").write_text(
        "ID;Sector;Task;Data (bits);Cycles per bit;Deadline (s);power_max_w\n"
        "007;Transmit;GPU;400000;1000;0,25;\nb;reflect;cpu;1e5;500;0,5;0,2\n"
    )
    users = from_arrays(*channels().values(), tasks=table, power_max_w=0.3, **RADIO).users
    assert [(u.id, u.sector, u.task, u.deadline_s, u.power_max_w) for u in users] == [
        ("007", "transmit", "gpu", 0.25, 0.3),
        ("b", "reflect", "cpu", 0.5, 0.2),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\na,cpu,1,1,1", "has 1 rows, but the channels have 2 users"),
        (f"{HEADER}\na,cpu,1,1,1\na,cpu,1,1,1", "row 3, 'id': 'a' is in row 2 too"),
        (f"{HEADER}\na,cpu,1,1,1\nb,tpu,1,1,1", "row 3: task: 'tpu'"),
        (f"{HEADER}\na,cpu,1,1,\nb,cpu,1,1,1", "row 2: deadline_s: is missing"),
        (f"{HEADER},sector\na,cpu,1,1,1,\nb,cpu,1,1,1,reflect", "row 2: sector: is missing"),
        (f"{HEADER},power_max_dbm\na,cpu,1,1,1,20", "the column 'power_max_dbm'"),
        (f"{HEADER},Power (W)\na,cpu,1,1,1,1", "the column 'Power"),
        ("id,task,data_bits,cycles_per_bit,limit\na,cpu,1,1,1", "has no column deadline_s"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, message):
    (table := tmp_path / "tasks.csv").write_text(text)
    with pytest.raises(offloom.InputError, match=f"tasks.csv: {message}"):
        from_arrays(*channels().values(), tasks=table, **RADIO)


PUBLIC = {
    "ris-dfrc-shared": ("d", "h", "H:conj", (4, 16, 20)),
    "ris-dfrc-separated": ("dc", "h", "Hc:conj", (4, 8, 20)),
    "ris-wsr-channels": (
        "pd*Hd_w:user,antenna,draw",
        "ps*Hr_sig:user,cell,draw",
        "G_sig:cell,antenna,draw",
        (4, 4, 100),
    ),
}


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("name", PUBLIC)
def test_public_files_are_imported_planned_and_checked(shared_data, name, verify):
    *mappings, sizes = PUBLIC[name]
    path = shared_data / "channels" / f"{name}.mat"
    instance = import_channels(path, **dict(zip(NAMES, mappings, strict=True)), **RADIO)
    assert instance.arrays.sizes == sizes
    facts = json.loads((shared_data / "facts.json").read_text())["files"][f"channels/{name}.mat"]
    for variable, values in read_variables(path).items():
        if np.iscomplexobj(values) and "." not in variable:
            known = facts["facts"]["variables"][variable]
            assert list(values.shape) == known["shape"]
            assert np.mean(abs(values) ** 2) == pytest.approx(known["mean_squared_magnitude"])
    verify(plan := offloom.plan(instance))
    assert offloom.check(instance, plan).ok
    # With a cheap surface it is turned on, so that all three channels are put to the test.
    cheap = import_channels(
        path, **dict(zip(NAMES, mappings, strict=True)), **RADIO, surface_weight=1e-4
    )
    verify(plan := offloom.plan(cheap))
    assert plan.metrics["cost"] < offloom.plan(cheap, "no-surface").metrics["cost"]


def test_a_public_file_gives_its_studys_effective_channel(shared_data):
    path = shared_data / "channels" / "ris-dfrc-shared.mat"
    raw, theta = scipy.io.loadmat(path), np.exp(1j * np.arange(20))
    instance = import_channels(path, direct="d", to_surface="h", surface_to_bs="H:conj", **RADIO)
    d, g, link = instance.arrays.channels()
    theirs = raw["H"].conj().T @ np.diag(theta) @ raw["h"] + raw["d"]
    assert d + (theta * g) @ link.T == pytest.approx(theirs.T)


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    "name", ["droo-data_10", "ris-wsr-rates-no-surface", "ris-wsr-rates-random-phase"]
)
def test_public_files_without_a_surface_are_refused(shared_data, name):
    with pytest.raises(offloom.InputError, match="no channels to and from a surface"):
        import_channels(shared_data / "channels" / f"{name}.mat")


def test_the_command_lists_variables_and_then_prints_each_users_snr(cli, npz, tmp_path):
    path = npz(d=np.array([[10, 10, 10], [1, 1, 1]]), g=np.full((2, 5), 1j))
    listed = cli("import", "ris", path)
    assert listed.returncode == 2
    assert "H (3 x 5 complex)" in listed.stderr
    options = [f"--{key.replace('_', '-')}={value}" for key, value in (NAMES | RADIO).items()]
    done = cli("import", "ris", path, *options, "--transmit", "u2", "--out", "site.json")
    assert "u1 (reflect): 10.0 dB at an antenna, directly; 30.0 dB at a cell" in done.stderr
    assert "u2 (transmit): -10.0 dB" in done.stderr
    assert offloom.load(tmp_path / "site.json").arrays.sizes == (2, 3, 5)
