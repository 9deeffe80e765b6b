"""What is written has the format that its name promises, and replaces nothing silently."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import offloom
from offloom.cli.main import app


@pytest.fixture(autouse=True)
def _quick(tmp_path, monkeypatch):
    def write_report(report, folder):
        Path(folder, "report.html").write_text(report.sections[0].parts[0].rows[0][0])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("offloom.study.output.files.write_report", write_report)


def of(method):
    return offloom.compare("dispatch", [method], cases=2, workers=1)


def methods_in(folder):
    """Whose results each file holds."""
    tables = (pd.read_csv(Path(folder, name)) for name in ("cases.csv", "summary.csv"))
    named = {method for table in tables for method in table["method"]}
    return {
        *offloom.Comparison.load(folder).methods,
        Path(folder, "report.html").read_text(),
        *named,
    }


def test_an_earlier_comparison_is_moved_aside_whole_with_a_notice(caplog):
    of("co").save("out")
    Path("out/tests.tex").write_text("edited")
    Path("out/notes.txt").write_text("mine")
    of("ao").save("out")
    assert (methods_in("out"), methods_in("out/earlier/1")) == ({"ao"}, {"co"})
    assert Path("out/earlier/1/tests.tex").read_text() == "edited"
    assert (Path("out/tests.tex").exists(), Path("out/notes.txt").exists()) == (False, True)
    assert "to out/earlier/1" in caplog.text


def test_comparisons_saved_at_once_do_not_mix():
    names = ["ao", "co", "eo", "mo"]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda result: result.save("out"), [*map(of, names)]))
    found = sorted(sorted(methods_in(x)) for x in ("out", *Path("out/earlier").iterdir()))
    assert found == [[name] for name in names]


def test_a_report_that_fails_leaves_the_results_and_no_older_file_beside_them(monkeypatch):
    of("co").save("out")
    monkeypatch.setattr("offloom.study.output.files.write_report", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        of("ao").save("out")
    assert offloom.Comparison.load("out").methods == ["ao"]
    assert not Path("out/report.html").exists()


@pytest.mark.parametrize("content", ["", "{}", '{"version": 1, "mine": true}', "[1]"])
def test_a_comparison_json_that_is_not_ours_is_refused_before_the_work(content):
    Path("comparison.json").write_text(content)
    for act in (of("co").save, lambda out: offloom.compare("dispatch", keep=out)):
        with pytest.raises(offloom.InputError, match=r"comparison\.json that offloom cannot open"):
            act(".")
    assert [(x.name, x.read_text()) for x in Path().iterdir()] == [("comparison.json", content)]


@pytest.mark.parametrize("name", ["report.html", "reproduction.json"])
def test_reproduce_refuses_a_folder_of_other_files_before_training(name):
    Path("sage-tiny").mkdir()
    Path("sage-tiny", name).write_text("{}")
    with pytest.raises(offloom.InputError, match=f"holds a {name}"):
        offloom.reproduce("sage", out=".", preset="tiny")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plan absent.json --out plan.geojson", r"as \.geojson; end the name in \.json or \.csv"),
        ("plan absent.json --out plan.XLSX", r"\.json or \.csv"),
        ("plan absent.json --out plan.json.gz", r"\.json or \.csv"),
        ("generate ris --set users=0 --out site.csv", r"end the name in \.json$"),
        ("compare dispatch --out results.csv", "name a folder"),
        ("reproduce sage --out report.pdf", "name a folder"),
        ("train sage --out policy.onnx", "name a folder"),
        ("demo --out demo.png", "name a folder"),
    ],
)
def test_a_suffix_whose_format_is_not_written_is_refused_first(line, words):
    with pytest.raises(offloom.InputError, match=words):
        app(line.split(), standalone_mode=False)
    assert not any(Path().iterdir())


def test_python_refuses_those_suffixes_too_and_takes_json_in_any_case_or_none():
    plan = offloom.plan(offloom.generate("dispatch"), "ao")
    for saved in (plan, plan.instance):
        with pytest.raises(offloom.InputError, match=r"end the name in \.json"):
            saved.save("a.geojson")
    plan.instance.save("site.JSON")
    plan.save("plan")
    assert offloom.check("site.JSON", "plan")


def test_the_demo_keeps_an_example_that_was_edited(monkeypatch):
    monkeypatch.setattr("offloom.core.io.figures.render", lambda *_: None)
    for _ in "12":
        app(["demo", "dispatch", "--out=."], standalone_mode=False)
    assert not Path("earlier").exists()
    Path("dispatch.json").write_text("mine")
    app(["demo", "dispatch", "--out=."], standalone_mode=False)
    assert Path("earlier/1/dispatch.json").read_text() == "mine"
