"""Dispatch's and ris's tables: columns, units, coordinate systems and encodings."""

import json
import math
from functools import partial

import numpy as np
import pytest

from offloom import InputError
from offloom.dispatch import import_tables
from offloom.ris import from_arrays, import_channels
from offloom.workflow import import_files, read_tracks

FLEET = "id,x,y\na,0,0\n"
RADIO = {"noise_w": 1, "surface_noise_w": 1, "surface_power_max_w": 1}


@pytest.fixture
def importer(write):
    def of(tasks, executors=FLEET):
        return partial(import_tables, write(tasks, "tasks.csv"), write(executors, "fleet.csv"))

    return of


def distances_m(instance):
    return [math.dist(task.position_m, instance.executors[0].position_m) for task in instance.tasks]


@pytest.mark.parametrize(
    ("name", "offer", "expected_m"),
    [
        ("mercator", "--crs EPSG:3857", [788]),
        ("mercator", "--crs m", [1113]),
        ("wide-degrees", "--crs EPSG:4326", [7885, 172_400]),
    ],
)
def test_coordinate_systems(cases, following, name, offer, expected_m):
    tables = (cases / f"sites/{name}-{kind}.csv" for kind in ("tasks", "executors"))
    instance = following(partial(import_tables, *tables), offer)
    assert distances_m(instance) == pytest.approx(expected_m, rel=2e-3)


def test_feet_other_planes_and_mixed_tables(importer, following):
    assert distances_m(importer("X (ft),Y (ft)\n300,400\n")()) == pytest.approx([152.4])
    assert distances_m(importer("x,y\n300,400\n", "x,y\n0,0\n")(crs="ft")) == pytest.approx([152.4])
    y_is_up = importer("x,y,z\n30,0,40\n", "x,y,z\n0,0,0\n")
    assert distances_m(following(y_is_up, "--plane xz")) == [50]
    mixed = importer("x,y\n-10351599.45,5621521.49\n", "lat,lon\n45,-93\n")
    assert distances_m(following(mixed, "--crs EPSG:3857")) == pytest.approx([788], abs=1)
    swapped = importer("lat,lon\n144.9,-37.8\n", "lat,lon\n144.9,-37.81\n")
    instance = following(swapped, "--column latitude=lon --column longitude=lat")
    assert distances_m(instance) == pytest.approx([1110], abs=1)


def test_priority_is_asked_about_and_due_is_read(cases, following, caplog):
    run = partial(
        import_tables, cases / "sites/priority-tasks.csv", cases / "sites/one-executor.csv"
    )
    tasks = following(run, "--column weight=priority").tasks
    assert [(task.weight, task.deadline_s) for task in tasks] == [(9, 60), (1, 60)]
    assert "weight = 1" not in caplog.text
    assert [task.weight for task in following(run, "--ignore-column priority").tasks] == [1, 1]
    assert "weight = 1" in caplog.text


def test_headings_state_units(importer, following):
    fleet = "x,y,Speed (km/h),range_km,Success (%),launch_cost,cost_per_m\n0,0,72,2,80,0.1,0.002\n"
    instance = importer("x,y,Deadline (min)\n9,2,3\n", fleet)()
    [drone] = instance.executors
    assert (drone.speed_mps, drone.range_m, drone.success) == (20, 2000, 0.8)
    assert (drone.launch_cost, drone.cost_per_m, instance.tasks[0].deadline_s) == (0.1, 0.002, 180)
    assert importer("x,y,deadline\n9,2,3\n")(time_unit="h").tasks[0].deadline_s == 10_800
    german = importer("x,y,Frist (min)\n9,2,3\n")
    assert following(german, "--column 'deadline_s=Frist (min)'").tasks[0].deadline_s == 180


def test_every_unread_column_and_every_default_is_named(importer, caplog):
    importer("x,y,weight,colour,\n9,2,3,red,7\n1,1,,blue,\n")(speed_mps=9)
    for notice in (
        "tasks.csv: columns not read: colour, column 5",
        "defaults used: weight = 1 in 1 of 2 rows, deadline_s = none, max_executors = 3",
        "fleet.csv: defaults used: stock = ",
        "success = 0.9, range_m = unlimited, launch_cost = ",
        "cost_per_m = ",
        "x and y are taken as metres",
    ):
        assert notice in caplog.text


def test_a_column_may_be_named_for_one_table(importer):
    run = importer("Job,Ost,Nord,Nr\nj,3,4,1\n", "Nr,Ost,Nord\n7,0,0\n")
    instance = run(columns={"x": "Ost", "y": "Nord", "tasks.id": "Job", "executors.id": "Nr"})
    assert (instance.tasks[0].id, instance.executors[0].id) == ("j", "7")
    assert distances_m(instance) == [5]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"columns": {"wieght": "n"}}, "no file takes a field 'wieght'; did you mean 'weight'"),
        ({"columns": {"weight": "nn"}}, "has a column 'nn'; did you mean 'n'"),
        ({"columns": ["weight"]}, "is not FIELD=HEADING"),
        ({"columns": {"weight": 3}}, "3 is not text"),
        ({"ignore_columns": "nn"}, "has a column 'nn'"),
        ({"time_unit": "weeks"}, "--time-unit: 'weeks' is unknown"),
        ({"time_unit": ["s", "ms"]}, "is given twice"),
        ({"plane": "ab"}, "--plane: 'ab' is unknown"),
        ({"plane": "xz"}, "--column z=HEADING"),
        ({"crs": "EPSG:1"}, "is no geographic or projected"),
        ({"crs": "EPSG:2193"}, "row 2, 'x': .* is outside the area"),
        ({"sheet": {"task": "A"}}, "did you mean 'tasks'"),
    ],
)
def test_bad_options(importer, options, complaint):
    with pytest.raises(InputError, match=complaint):
        importer("x,y,n\n9,2,1\n")(**options)


def test_a_cyrillic_code_page(cases, following):
    path = cases / "sites/cp1251-tasks.csv"
    fleet = cases.parents[1] / "examples/dispatch/executors.csv"
    assert (
        following(partial(import_tables, path, fleet), "--encoding cp1251").tasks[0].id == "рынок"
    )


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp1250", name) for name in ("Łódź", "Gdańsk", "Győr", "Třebíč")),
        ("cp1253", "αγορά"),
        ("cp1254", "Eskişehir"),
        ("cp1255", "שוק"),
        ("koi8-r", "юг"),
        ("shift_jis", "市場"),
        ("gbk", "市场"),
        ("euc-kr", "시장"),
        ("mac-roman", "Müller"),
        ("cp850", "Müller"),
    ],
)
def test_other_code_pages_are_never_misread(importer, encoding, name):
    run = importer(f"id,x,y\n{name},9,2\n".encode(encoding), "id,x,y\nZoë,0,0\n")
    with pytest.raises(InputError, match="--encoding"):
        run()
    instance = run(encoding=encoding)
    assert (instance.tasks[0].id, instance.executors[0].id) == (name, "Zoë")


def test_western_names_are_read_and_shown(importer, caplog):
    names = ["Größe", "São João", "Ærø", "Évry\u2013Sud", "Città", "Ñuñoa", "l\u2019Hôtel 20°C"]
    text = "id,x,y\n" + "".join(f"{name},9,2\n" for name in names)
    assert [task.id for task in importer(text.encode("cp1252"))().tasks] == names
    assert "is taken as Windows-1252, in which it says ['Größe'" in caplog.text


def test_a_users_table_takes_the_same_options(write, following):
    table = write("task,Size (bytes),cycles_per_bit,Frist,P (mW)\ncpu,100,9,250,50\n")
    run = partial(from_arrays, *np.ones((3, 1, 1), complex), tasks=table, **RADIO)
    with pytest.raises(InputError, match="--column deadline_s=HEADING"):
        run()
    [user] = run(columns={"deadline_s": "Frist", "power_max_w": "P (mW)"}, time_unit="ms").users
    assert (user.data_bits, user.deadline_s, user.power_max_w) == (800, 0.25, 0.05)
    write("task,bits,cycles_per_bit,deadline_s,power_dbm\ncpu,1,1,1,20\n")
    with pytest.raises(InputError, match="is in dbm, which does not convert"):
        following(run, "--column power_max_w=power_dbm")


def test_channels_in_a_cell_array_are_pointed_out(cases):
    with pytest.raises(InputError, match=r"is a cell array.* as in cat\(3, \w+\{:\}\)"):
        import_channels(cases / "cell-channels.mat")


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        (
            "policy.onnx",
            b"\x08\x08\x12\x07pytorch\x1a\x00:\xf3\x01\n\x00\x00\x80?",
            "an ONNX model",
        ),
        ("C1.txt", "C1\n\nCUSTOMER\nCUST NO.  XCOORD.  YCOORD.\n 0 40 50\n", "a Solomon vehicle"),
    ],
)
def test_a_file_in_the_wrong_place_is_told_what_is_wanted(write, name, content, kind):
    path = write(content, name)
    for run, wanted in (
        (import_files, "a workflow in WfFormat"),
        (read_tracks, "a track"),
        (partial(import_tables, path), "a CSV or .xlsx table .* for each task"),
    )[name.endswith(".onnx") :]:  # A model is a workflow.
        with pytest.raises(InputError, match=f"is {kind}.*; give {wanted}"):
            run(path)
    with pytest.raises(InputError, match=r"neither a \.mat nor a \.npz"):
        import_channels(path)


def test_the_command_passes_the_options_on(cli, cases, tmp_path):
    tables = ("--tasks", cases / "sites/priority-tasks.csv")
    tables += ("--executors", cases / "sites/one-executor.csv")
    options = ("--column", "weight=priority", "--crs", "km", "--sheet", "A")
    done = cli("import", "dispatch", *tables, *options, "--out", "site.json")
    assert "--sheet A has no effect" in done.stderr
    task = json.loads((tmp_path / "site.json").read_text())["tasks"][0]
    assert (task["weight"], task["position_m"]) == (9, [10_000, 10_000])
