"""A workbook gives what its CSV would."""

import zipfile
from datetime import date, datetime, time
from functools import partial

import openpyxl
import pytest

from offloom import InputError
from offloom.core.io.reading import workbook
from offloom.dispatch import import_tables
from offloom.workflow import read_tracks

PLACES = [["id", "x", "y"], ["a", 0, 0]]


@pytest.fixture
def book(tmp_path):
    def save(edits=(), **sheets):
        made = openpyxl.Workbook()
        made.remove(made.active)
        for name, rows in sheets.items():
            sheet = made.create_sheet(name)
            for row in rows:
                sheet.append(row)
        made.save(tmp_path / "plain.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
            zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as edited,
        ):
            for name in plain.namelist():
                text = plain.read(name).decode()
                for old, new in edits:
                    text = text.replace(old, new)
                edited.writestr(name, text)
        return tmp_path / "book.xlsx"

    return save


def test_the_case_reads_like_its_csv(cases):
    examples = cases.parents[1] / "examples/dispatch"
    run = partial(import_tables, executors=examples / "executors.csv")
    assert run(cases / "sites/tasks.xlsx") == run(examples / "tasks.csv")


def test_titles_gaps_typed_numbers_and_percentages(book):
    rows = [["Fleet, June"], [], [None, "ID", "X", "Y", "Success"], [None, 7, 1.234, "2,5", 0.8]]
    path = book(Notes=[["Ask about x"]], Data=[*rows, [], [None, 8, 1e-5, 40, "75%"]])
    drones = import_tables(path, path).executors
    assert [(drone.id, drone.position_m, drone.success) for drone in drones] == [
        ("7", (1.234, 2.5), 0.8),
        ("8", (1e-5, 40), 0.75),
    ]


def test_sheets_are_chosen_by_name_or_asked_about(book, following):
    path = book(Executors=PLACES, Monday=[PLACES[0], ["m", 1, 1]], Tuesday=PLACES)
    run = partial(import_tables, path, path)
    assert following(run, "--sheet tasks=Monday").tasks[0].id == "m"
    with pytest.raises(InputError, match="has no sheet 'Mondy'; did you mean 'Monday'"):
        run(sheet="Mondy")


def test_formulas_give_their_saved_results_or_are_refused(book):
    rows = [["x", "y", "weight"], [9, 2, "=A2*2"]]
    for saved in ("", "<v>0</v>"):
        path = book([("<v />", saved), ("<v></v>", saved)], S=rows)
        with pytest.raises(InputError, match="row 2, 'weight': is a formula without a saved"):
            import_tables(path, path)
    path = book([("<v />", "<v>18</v>"), ("<v></v>", "<v>18</v>")], S=rows)
    assert import_tables(path, path).tasks[0].weight == 18


@pytest.mark.parametrize(
    "stamps",
    [
        [["time"], [datetime(2026, 3, 31, 23, 59, 58, 500_000)], [datetime(2026, 4, 1)]],
        [["time"], [time(23, 59, 58, 500_000)], [time(0)]],
        [
            ["date", "time"],
            [date(2026, 3, 31), time(23, 59, 58, 500_000)],
            [datetime(2026, 4, 1), time(0)],
        ],
    ],
)
def test_dates_and_times_of_day(book, stamps):
    rows = [a + b for a, b in zip(stamps, [["x", "y"], [0, 0], [1, 0]], strict=True)]
    assert read_tracks(book(S=rows))[0].time_s.tolist() == [0, 1.5]


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (("<sheetData>", "<sheetData>" + " " * 2**21), "unpacks to more than the limit"),
        (('<row r="2"', '<row r="999999999999"'), "more than the limit of"),
        (("<worksheet", '<!DOCTYPE w [<!ENTITY a "aa">]><worksheet'), "is a damaged workbook"),
        (("</sheetData>", ""), "is a damaged workbook"),
    ],
    ids=["bomb", "far row", "entity", "cut"],
)
def test_limits_and_damage(book, monkeypatch, edit, complaint):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(workbook, "MAX_ROWS", 1000)
    with pytest.raises(InputError, match=complaint):
        read_tracks(book([edit], S=PLACES))
