import json
import shutil

import pandas as pd
import pytest
from scipy import stats

import offloom
from offloom.core.learned import shipped_folder
from offloom.study.output import summary
from offloom.study.study_file import read_study


@pytest.fixture(scope="module")
def swept():
    sweep = {"executors": [4, 12], "tasks": [3, (5, 8)]}
    return offloom.compare("dispatch", ["planner", "ao", "co"], cases=9, sweep=sweep)


def test_each_point_equals_a_comparison_of_its_own(swept):
    alone = offloom.compare("dispatch", ["ao"], cases=9, executors=4, tasks=(5, 8))
    found = swept.scores("ao", "reward", executors=4, tasks="[5, 8]")
    assert found[0].tolist() == alone.rows["reward"].tolist()
    assert len(swept.table) == 12
    with pytest.raises(offloom.InputError, match="is swept; give the value"):
        swept.estimate("ao", "reward", executors=4)


def test_tests_pair_cases_and_correct_for_every_method_and_point(swept):
    tests = swept.tests.query("metric == 'reward'")
    line = tests.query("method == 'co' and executors == 12 and tasks == 3").iloc[0]
    sides = (swept.scores(x, "reward", executors=12, tasks=3)[0] for x in ("co", "planner"))
    assert line["p"] == pytest.approx(stats.ttest_rel(*sides).pvalue)
    assert tests["p_holm"].min() == pytest.approx(8 * tests["p"].min())


def test_a_saved_comparison_has_every_output_and_opens_again(swept, tmp_path):
    swept.save(tmp_path)
    written = {path.name for path in tmp_path.iterdir()}
    assert {"summary.tex", "quality-time.pdf", "means.png", "report.html", "tests.csv"} <= written
    opened = offloom.Comparison.load(tmp_path)
    assert opened.to_dict() == json.loads(json.dumps(swept.to_dict()))
    pd.testing.assert_frame_equal(opened.tests, swept.tests)


def test_saving_spares_other_files_and_leaves_no_stale_ones(swept, tmp_path):
    (tmp_path / "summary.tex").write_text("mine")
    for act in (swept.save, lambda folder: offloom.compare("dispatch", keep=folder)):
        with pytest.raises(offloom.InputError, match=r"holds a summary\.tex of its own"):
            act(tmp_path)
    assert (tmp_path / "summary.tex").read_text() == "mine"
    (tmp_path / "summary.tex").unlink()
    swept.save(tmp_path)
    offloom.compare("dispatch", [lambda *_: None], cases=3).save(tmp_path)
    assert {path.name for path in tmp_path.glob("*.[tp]*")} == {"summary.tex", "settings.tex"}


def test_a_scenario_function_takes_the_swept_values():
    def scenario(seed, fleet):
        return offloom.generate("dispatch", seed, executors=fleet, scenario="HD")

    rows = offloom.compare(
        "dispatch", ["maxo"], cases=3, scenario=scenario, sweep={"fleet": [1, 2]}
    )
    assert rows.table["assigned"].tolist() == [1, 2]


def test_runs_under_one_name_share_a_row_whose_interval_covers_them():
    runs = {
        "mixed": [lambda x, _, m=m: offloom.plan(x, m) for m in ("co", "maxo", "eo")],
        "small": offloom.Entry("maxo", {"budget": 1}),
        "sage": "sage",
    }
    result = offloom.compare("dispatch", runs, cases=30, scenario="HD")
    apart = offloom.compare("dispatch", ["co", "maxo", "eo"], cases=30, scenario="HD").table
    mixed, small, _ = result.table.itertuples()
    assert (mixed.runs, mixed.cases, small.runs) == (3, 30, 1)
    assert mixed.reward == pytest.approx(apart["reward"].mean())
    assert mixed.reward_ci95 > 10 * apart["reward_ci95"].max()
    assert small.completed_weight < apart["completed_weight"].min()
    assert "spread between seeds: sage." in summary.remarks(result)[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sweep": {"executers": [3]}}, "did you mean 'executors'"),
        ({"sweep": {"executors": 3}}, "sweep.executors: 3 is not allowed; give a list"),
        ({"sweep": {"executors": [3, 3]}}, "holds a value twice"),
        ({"sweep": {"executors": [3]}, "executors": 4}, "also given one fixed value"),
        ({"sweep": {"field_m": range(1, 10**12)}}, "more than 10,000 combinations"),
        ({"sweep": {"field_m": range(1, 12)}, "cases": 10**6}, "more than 10,000,000 rows"),
        ({"methods": {"twice": ["sage", "sage"]}}, "its training runs, each once"),
        ({"methods": {"both": ["mo", "ao"]}}, "joins built-in methods"),
        ({"methods": ["mo,ao"]}, "is a list; give each name by itself"),
        ({"metrics": {"reward_ci95": lambda *_: 0}}, "is a column already"),
        ({"metrics": {"x": lambda *_: 1 / 0}}, "metric 'x', for planner at seed 0: raised Zero"),
        ({"workers": 0}, "workers: 0 is not allowed"),
    ],
)
def test_a_wrong_request_is_refused(arguments, message):
    with pytest.raises(offloom.InputError, match=message):
        offloom.compare("dispatch", **arguments)


STUDY = """
problem = "dispatch"
cases = 4
methods = ["planner", {name = "=cmd|<b>", method = "ao", options = {budget = 2}},
           {name = "ours", runs = ["runs/sage-*"]}]
[scenario]
lossy_links = true
[sweep]
executors = [6, 12]
"""


def test_a_study_file_with_the_command_line_on_top(cli, tmp_path):
    for seed in (0, 1):
        shutil.copytree(shipped_folder("dispatch", "sage"), tmp_path / f"lab/runs/sage-{seed}")
    (tmp_path / "lab/study.toml").write_text(STUDY)
    (tmp_path / "mine.py").write_text(
        "def fleet(instance, plan):\n    return len(instance.executors)"
    )
    more = ["--sweep", "scenario=HD,RC", "--method", "both=lab/runs/*", "--metric", "mine:fleet"]
    result = cli("compare", "lab/study.toml", *more, "--cases", 3, "--out", "out")
    assert result.returncode == 0, result.stderr
    table = pd.read_csv(tmp_path / "out/summary.csv")
    assert table["method"].tolist() == 4 * ["planner", "'=cmd|<b>", "ours", "both"]
    assert table["runs"].tolist() == 4 * [1, 1, 2, 2]
    assert table["fleet"].tolist() == table["executors"].tolist()
    assert set(table["cases"]) == {3}
    assert "<b>" not in (tmp_path / "out/report.html").read_text("utf-8")
    settings = offloom.Comparison.load(tmp_path / "out").settings
    assert settings["scenario"] == {"lossy_links": True}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'methods = ["os:abort"]',
            r"methods\[0\]: 'os:abort' is a function; give it with --method",
        ),
        ('methods = [{name = "a", runs = ["os:abort"]}]', "matches no file or folder"),
        ('methods = ["planer"]', "did you mean 'planner'"),
        ("case = 3", "did you mean 'cases'"),
        ("[scenario]\nkeep = '/'", "scenario: option: 'keep' is unknown"),
        ("cases = ", "is not valid TOML"),
    ],
)
def test_a_study_file_is_data_alone(text, message, tmp_path):
    (tmp_path / "study.toml").write_text(f'problem = "dispatch"\n{text}')
    with pytest.raises(offloom.InputError, match=f"study.toml: .*{message}"):
        read_study(tmp_path / "study.toml")
