import csv
import json
from pathlib import Path

import numpy as np
import pytest

import offloom
from offloom.dispatch import import_tables

EXAMPLES = Path(__file__).parents[3] / "examples/dispatch"
TASKS, EXECUTORS = EXAMPLES / "tasks.csv", EXAMPLES / "executors.csv"
FLEET = "id,x,y\na,0,0\nb,50,0\n"


@pytest.fixture
def imported(tmp_path):
    def run(options=None, **tables):
        for name, text in tables.items():
            (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8", newline="")
        return import_tables(**{name: tmp_path / f"{name}.csv" for name in tables}, **options or {})

    return run


def test_melbourne_is_imported_planned_checked_and_drawn(cli, shared_data, tmp_path):
    users, servers = (shared_data / f"sites/eua-melbcbd-{n}.csv" for n in ("users", "servers"))
    result = cli("import", "dispatch", "--tasks", users, "--executors", servers, "--out", "m.json")
    assert "816 tasks, 125 executors" in result.stderr
    assert cli("plan", "m.json", "--out", "plan.json", "--plot", "map.png").returncode == 0
    assert cli("check", "m.json", "plan.json").returncode == 0
    metrics = json.loads((tmp_path / "plan.json").read_text())["metrics"]
    assert metrics["assigned"] == 125
    assert 3000 < metrics["travel_m"] < 3300
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_degrees_become_true_distances_across_the_date_line(imported):
    arrays = imported(
        tasks="lat,lon\n0,179.99\n0.01,-179.99\n", executors="lat,lon\n0,-179.99\n"
    ).arrays
    distances = np.linalg.norm(arrays.task_m - arrays.executor_m, axis=1)
    assert distances == pytest.approx([2226.39, 1105.74], abs=0.01)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
        lambda text: text.replace("\n", "\n,,,,,\n\n"),
        lambda text: "Fleet, June\n\n" + text,
        lambda text: "Fleet;;\n" + text.replace(",", ";").replace(".", ","),
        lambda text: text.replace("deadline_s", "Deadline (s)").replace("_mps", " [m/s]"),
    ],
)
def test_tables_as_spreadsheets_save_them_give_the_clean_instance(imported, resave):
    tables = {"tasks": resave(TASKS.read_text()), "executors": resave(EXECUTORS.read_text())}
    assert imported(**tables) == import_tables(TASKS, EXECUTORS)


def test_columns_carry_fields_and_options_fill_the_rest(imported):
    instance = imported(
        {"deadline_s": 9, "speed_mps": 12, "nu_per_m": 0.001, "rounds_left": 3},
        tasks="name,x,y,class,deadline_s\nt,1,2,Video,4\nu,30,4,map,\n",
        executors="id,x,y,success,success_video\na,0,0,0.5,80%\n",
        sensors="id,x,y\ns,5,5\n",
        links="sensor,executor,quality\ns,a,0.7\n",
    )
    assert [(task.id, task.deadline_s) for task in instance.tasks] == [("t", 4), ("u", 9)]
    assert instance.executors[0].success == {"Video": 0.8, "map": 0.5}
    assert (instance.executors[0].speed_mps, instance.rounds_left) == (12, 3)
    assert (instance.params.nu_per_m, instance.links[0].quality) == (0.001, 0.7)


@pytest.mark.parametrize(
    ("tasks", "executors", "message"),
    [
        ("lat,lon\n144.96,-37.81\n", "lat,lon\n-37.81,144.96\n", "row 2.*swapped"),
        (
            "lat,lon\n48.1,11.5\n48.2,11.6\n",
            "lat,lon\n11.5,48.1\n",
            "executors.csv: row 2.*swapped",
        ),
        ("lat,lon\n48.1,11.5\n11.6,48.2\n", "lat,lon\n48.1,11.5\n", "tasks.csv: row 3.*swapped"),
        ("lat,lon\n48.1,11.5\n0,0\n", "lat,lon\n48.1,11.5\n", "row 3.*km from"),
        ("x,y\n144.96,-37.81\n", "x,y\n144.97,-37.82\n", "may be metres or degrees"),
        ("lat,lon\n48.1,11.5\n", FLEET, "use the same kind in all"),
        ("id,x,y,weight\nt,1,2,3\nTotal,,,3\n", FLEET, "row 3.*totals row"),
        ("x,y,weight\n1,2,3\n,,3\n", FLEET, "row 3, 'x': is empty"),
        ("x,y\n1,2\n3,4\n5,6\n7,8\n16,20\n", FLEET, "row 6.*totals row"),
        ("id,x,y\nt,1,2\nt,3,4\n", FLEET, "row 3, 'id': 't' is in row 2 too"),
        ("x,y,weight\n1,2,-3\n", FLEET, "row 2: weight: -3.0 is not allowed"),
        ("x,y\n1,north\n", FLEET, "row 2, 'y': 'north' is not a number"),
        ("x,y,wieght\n1,2,3\n", FLEET, "--column weight=wieght"),
        ("x,y\n9,2\n", "x,y,stock,capacity\n0,0,5,2\n", "row 2: stock: 5 is more than"),
        ("x,y\n9,2\n", "x,y,success_rate\n0,0,0.5\n", "--column success=success_rate"),
        ("id,x,y\na,1,2\nb,3,4\nTotal weight,4,6\n", FLEET, "row 4.*totals row"),
        ("x,y,weight\n1,2,1\n3,4,2\n4,6,3\n", FLEET, "row 4.*totals row"),
        ("id;x;y\n1.1;12,500;40,250\n", FLEET, "may mark decimals or thousands"),
        ("x,y,class\n9,2,map\n5,5,a\n", "x,y,success_a,success_mpa\n0,0,1,1\n", "success_map"),
        ("x,y,class\n9,2,A+\n", "x,y,success_A+,success_A-\n0,0,1,0\n", "name the same class"),
        ("x,y,class\n9,2,a\n", "x,y,success_a,success_a\n0,0,1,0\n", "name the same class"),
        ("x,y,class\n9,2,A+\n5,5,A-\n", "x,y,success_A+\n0,0,1\n", "fits the classes"),
        ("x;y;deadline_s\n9;2;1.200\n5;5;900\n", FLEET, "point in '1.200' may mark"),
        ("x,y\n1e308,1\n1e308,2\n3,4\n", FLEET, r"row 2, 'x': 1e\+308 is too large"),
        ("id,x,y\n", FLEET, "has 0 rows"),
        ("id,weight\nt,1\n", FLEET, "no pair of position columns"),
    ],
)
def test_bad_tables_are_named(imported, tasks, executors, message):
    with pytest.raises(offloom.InputError, match=message):
        imported(tasks=tasks, executors=executors)


def test_a_plan_is_written_as_csv_whose_text_stays_text(imported, tmp_path):
    plan = offloom.plan(imported(tasks="id,x,y,max_executors\n=1+1,10,0,1\n", executors=FLEET))
    plan.save(tmp_path / "plan.csv")
    [row] = csv.DictReader((tmp_path / "plan.csv").read_text().splitlines())
    assert (row["executor"], row["task"], row["travel_m"]) == ("a", "'=1+1", "9.5")


def test_the_corners_of_a_square_are_not_a_totals_row(imported):
    assert len(imported(tasks="x,y\n0,0\n9,0\n0,9\n9,9\n", executors=FLEET).tasks) == 4


def test_degrees_have_no_thousands_and_windows_accents_survive(tmp_path):
    table = tmp_path / "sites.csv"
    table.write_text("id;lat;lon\nPeña;52,520;13,405\nHôtel;52,521;13,405\n", "cp1252")
    one, other = import_tables(table, table).tasks
    assert (one.id, other.id) == ("Peña", "Hôtel")
    assert other.position_m[1] - one.position_m[1] == pytest.approx(111.3, abs=0.1)


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ("s,a\ns,bb\n", "row 3: executor: 'bb' is unknown; did you mean 'b'"),
        ("s,a\ns,b\ns,a\n", "row 4: repeats the link in row 2"),
    ],
)
def test_bad_links_are_named(imported, links, message):
    tables = {"tasks": FLEET, "executors": FLEET, "links": f"sensor,executor\n{links}"}
    with pytest.raises(offloom.InputError, match=message):
        imported(**tables, sensors="id,x,y\ns,5,5\n")
    with pytest.raises(offloom.InputError, match="give a table of sensors too"):
        imported(**tables)


def test_accents_from_macos_and_full_width_letters_name_the_same_things(imported):
    instance = imported(
        tasks="x,y,class\n9,2,vide\u0301o\n5,5,vid\xe9o\n1,1,\uff4dap\n",
        executors="x,y,success_vid\xe9o,success_map,coordinator\n0,0,0.8,0.6,Zu\u0308rich\n",
        sensors="x,y,coordinator\n3,3,Z\xfcrich\n",
    )
    assert instance.arrays.success[0, instance.arrays.task_class].tolist() == [0.8, 0.8, 0.6]
    assert instance.arrays.link_quality.tolist() == [[1]]


def test_far_and_unlinked_sensors_are_remarked_on(imported, caplog):
    sensors = "x,y,coordinator\n0,900,c\n0,5000,c\n"
    imported({"nu_per_m": 0.005}, tasks="x,y\n0,0\n", executors=FLEET, sensors=sensors)
    assert "2 executors have no link" in caplog.text
    assert "900 m from the nearest sensor" in caplog.text
