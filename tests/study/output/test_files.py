import pytest
from PIL import Image

from benchmarks.markdown import write_markdown
from offloom.core.errors import InputError
from offloom.study.output.content import Report, Section, Sheet
from offloom.study.output.files import write_report
from tests.study.output import samples


def only(*parts):
    return Report("Title", [Section("", parts)])


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "new"
    return folder, write_report(samples.report(), folder)


def test_every_table_and_chart_has_its_files(written):
    folder, paths = written
    figures = {f"{name}.{suffix}" for name in ("time", "sweep") for suffix in ("pdf", "png")}
    assert {path.name for path in paths} == {"report.html", "scores.tex", "claims.tex", *figures}
    assert set(folder.iterdir()) == set(paths)


@pytest.mark.parametrize(("name", "inches"), [("time", 3.4), ("sweep", 7)])
def test_figures_suit_a_publisher(written, name, inches):
    folder, _ = written
    with Image.open(folder / f"{name}.png") as picture:
        assert picture.width == round(300 * inches)
        assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    pdf = (folder / f"{name}.pdf").read_bytes()
    assert f"/MediaBox [ 0 0 {72 * inches:g} ".encode() in pdf
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_the_bytes_repeat_on_another_day(written, tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    again = write_report(samples.report(), tmp_path)
    assert [path.read_bytes() for path in again] == [path.read_bytes() for path in written[1]]


def test_a_file_that_cannot_be_written_leaves_the_others_as_they_were(tmp_path):
    (tmp_path / "report.html").write_text("old")
    (tmp_path / "claims.tex").mkdir()
    with pytest.raises(InputError, match=r"claims\.tex"):
        write_report(only(samples.sheet(), samples.claims()), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"report.html", "claims.tex"}
    assert (tmp_path / "report.html").read_text() == "old"


def test_two_tables_may_not_share_a_file(tmp_path):
    with pytest.raises(ValueError, match="2 parts are named 'scores'"):
        write_report(only(samples.sheet(), samples.sheet()), tmp_path)


def test_a_table_without_rows_keeps_its_headings(tmp_path):
    paths = write_report(only(Sheet("empty", "Nothing.", ["Method"], [])), tmp_path)
    assert ["Method" in path.read_text() for path in paths] == [True, True]


def test_a_markdown_page_links_to_small_pictures(tmp_path):
    page, *pictures = write_markdown(samples.report(), tmp_path / "my results.md")
    assert pictures == [tmp_path / "my results" / name for name in ("time.png", "sweep.png")]
    for picture in pictures:
        assert f"](my%20results/{picture.name})" in page.read_text(encoding="utf-8")
        assert picture.stat().st_size < 70_000
