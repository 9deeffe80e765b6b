import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offloom.core.errors import InputError
from offloom.core.io.reading.columns import Column, Layout
from offloom.core.io.reading.options import ReadOptions
from offloom.core.io.reading.tables import read_sheet

LAYOUT = Layout("a table", {"id": Column(["name"]), "x": Column(["x (m)"]), "y": Column()})
CLEAN = {"id": ["Müller 1", "b"], "x": [1.5, -3.5], "y": [2.25, 4000.0]}
GERMAN = "Site survey, May 2026\n\nid;x;y\nMüller 1;1,5;2,25\n;;\nb;-3,5;4.000,0\n"


@pytest.fixture
def read(tmp_path):
    def columns(text, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding) if isinstance(text, str) else text)
        sheet = read_sheet(ReadOptions().for_file("places", path), LAYOUT)
        return {f: sheet.texts(f) if f == "id" else sheet.numbers(f) for f in sheet.columns}

    return columns


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_german_spreadsheet_in_any_encoding(read, encoding):
    assert read(GERMAN, encoding) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "id,x,y\rMüller 1,1.5,2.25\rb,-3.5,4e3",
        'Name, X (m), Y\r\n"Müller 1", 1.5, 2.25\r\n"b", \N{MINUS SIGN}3.5, "4,000"\r\n',
        "sep=;\nid;x;y;;\nMüller 1;1,5;2,25;;\nb;-3,5;4 000;;\n",
        '"Hall 3" x y survey\nid\tx\ty\nMüller 1\t1.5\t2.25\nid\tx\ty\nb\t-3.5\t4000\n',
        '# id         x     y\n"Müller 1"   1.5   2.25\nb           -3.5   4000\n',
        'id|"x\n(m)"|y\nMüller 1|1.5|2.25\nb|-3.5|4000\n',
    ],
)
def test_spellings_of_one_table(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id\nrobot one\nrobot two\n", {"id": ["robot one", "robot two"]}),
        ("id\nr-1\nr-2\n", {"id": ["r-1", "r-2"]}),
        ("id,,\na,,\n", {"id": ["a"]}),
        ("x\n1,5\n2,5\n", {"x": [1.5, 2.5]}),
        ("id,x\na,1.5", {"id": ["a"], "x": [1.5]}),
        ("id,x", {"id": [], "x": []}),
        ("x,y\n-,n/a\n50%\n", {"x": [None, 0.5], "y": [None, None]}),
        ("x;y\n1.234;2.5\n", {"x": [1.234], "y": [2.5]}),
        ("x;y\n12,5\xa0%;1\n", {"x": [0.125], "y": [1]}),
        ("id\nZu\u0308rich\n", {"id": ["Z\xfcrich"]}),
        ("x;y\n1.234;2,5\n", {"x": [1234.0], "y": [2.5]}),
        ('id,x\n5" pipe,1\nC:\\a\\,2\n', {"id": ['5" pipe', "C:\\a\\"], "x": [1.0, 2.0]}),
    ],
)
def test_tiny_tables(read, text, expected):
    assert read(text) == expected


def test_accents_and_quotes_that_first_appear_far_down(read):
    ids = read("id,x\n" + "abc,1\n" * 50_000 + '"Müller, J",1\n')["id"]
    assert (len(ids), ids[-1]) == (50_001, "Müller, J")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "is empty"),
        ("\ufeff \n", "is empty"),
        (bytes(range(256)) * 4, "is not text"),
        ("1,2\n3,4\n", "has no header"),
        ("id;x\na;1,234\n", "row 2, 'x': the comma in '1,234' may mark decimals or thousands"),
        ("id;x\na;1.234\n", "row 2, 'x': the point in '1.234' may mark decimals or thousands"),
        ("id,x\na,1\nb,1e999\n", "row 3, 'x': '1e999' is too large"),
        ("id,x\na,nan\n", "row 2, 'x': 'nan' is not a number"),
        ("id;x\na;1.5\nb;2,5\n", "row 3, 'x': '2,5' is not a number"),
        ('id,x\n"a,1\nb,2\n', "row 2: cannot be split into cells"),
        ("id x y\na 1 2\nb   2\n", "row 3 has 2 cells"),
        ("id,x\na,1,5\n", "row 2 has 3 cells"),
        ("id,x\na,1\nTotal,1\n", "row 3: 'Total' marks a totals row"),
        ("id,name\na,b\n", "'id' and 'name' both give id"),
    ],
)
def test_refusals_name_the_file_and_the_place(read, text, complaint):
    with pytest.raises(InputError, match=r"table\.csv") as refusal:
        read(text)
    assert complaint in str(refusal.value)


def test_short_rows_under_a_wide_header_cannot_fill_memory(read):
    header = "x" + "," * 16_383
    assert read(f"{header}\n1\n") == {"x": [1]}
    with pytest.raises(InputError, match="limit of 16,384 columns"):
        read(f"{header},\n1\n")
    with pytest.raises(InputError, match="limit of 1,220 rows of 16,384 columns"):
        read(header + "\n1" * 1_221)


names = st.text("ab ,;|\"'é-", min_size=1).map(lambda name: f"<{name}>")


@given(
    st.lists(st.tuples(names, st.floats(-1e9, 1e9)), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator, mark):
    text = io.StringIO()
    written = [(name, f"{x:.4f}".replace(".", mark)) for name, x in rows]
    csv.writer(text, delimiter=separator).writerows([("id", "x"), *written])
    path = tmp_path_factory.mktemp("table") / "table.csv"
    path.write_bytes(text.getvalue().encode())
    sheet = read_sheet(ReadOptions().for_file("places", path), LAYOUT)
    assert list(zip(sheet.texts("id"), sheet.numbers("x"), strict=True)) == [
        (name, round(x, 4)) for name, x in rows
    ]
