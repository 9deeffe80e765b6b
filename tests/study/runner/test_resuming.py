"""Work is reused only where all that it depends on is known, or on request, and never silently."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import offloom
from offloom.cli.main import app
from offloom.core.learned import shipped_folder
from offloom.core.policy import read_policy, write_policy
from offloom.study import comparison
from offloom.study.runner import cache_keys as keys


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(methods=("ao",), source="dispatch", **options):
    options = ({"cases": 3} if source == "dispatch" else {}) | {"keep": "out"} | options
    return offloom.compare(source, methods, workers=1, **options)


def scores(result):
    return result.rows.drop(columns="decision_ms").to_csv()


def weighted(instance, rng):
    return offloom.plan(instance, "mo", budget=int(Path("weights").read_text()))


def test_built_in_methods_are_reused_and_a_longer_study_plays_only_its_new_cases():
    first, again, longer = study(), study(), study(["ao", "co"], cases=4)
    assert (first.reused, again.reused, longer.reused) == ({}, {"ao": 3}, {"ao": 3})
    assert again.rows.equals(first.rows)
    assert scores(longer) == scores(study(["ao", "co"], cases=4, keep=None))
    assert study(fresh=True).reused == {}


def test_reuse_is_told_in_the_log_the_stored_comparison_and_the_report(caplog):
    study()
    assert not caplog.records
    study(["ao", "co"]).save("out")
    told = "Reused 3 of 6 results"
    assert [(x.levelname, told in x.message) for x in caplog.records] == [("WARNING", True)]
    assert told in Path("out/report.html").read_text("utf-8")
    assert offloom.Comparison.load("out").reused == {"ao": 3}


def test_a_users_method_is_played_afresh_unless_asked_to_resume(caplog):
    Path("weights").write_text("1")
    old = study([weighted, "ao"])
    Path("weights").write_text("6")
    new = study([weighted, "ao"])
    assert new.reused == {"ao": 3}
    assert scores(old) != scores(new) == scores(study([weighted, "ao"], keep=None))
    Path("weights").unlink()
    resumed = study([weighted, "ao"], resume=True)
    assert (resumed.rows.equals(new.rows), resumed.resumed) == (True, ["weighted"])
    assert "Resumed as asked: weighted" in caplog.text


@pytest.mark.parametrize(
    "unknown",
    [
        {"metrics": {"one": lambda instance, plan: 1}},
        {"scenario": lambda seed: offloom.generate("dispatch", seed)},
        {"method_options": {"time_limit_s": 0.01}},
    ],
)
def test_so_is_all_that_a_users_metric_or_scenario_or_a_time_limit_has_a_part_in(unknown):
    reused = [study(**unknown, resume=resume).reused for resume in (False, False, True)]
    assert reused == [{}, {}, {"ao": 3}]


def test_the_command_line_resumes_a_named_function_only_on_request(monkeypatch):
    monkeypatch.setattr("offloom.study.output.files.write_report", lambda *_: None)
    monkeypatch.setitem(sys.modules, "mine", sys.modules[__name__])
    Path("weights").write_text("1")
    line = ["compare", "dispatch", "--method=mine:weighted", "--cases=2", "--out=out"]
    for more, reused in [([], {}), ([], {}), (["--resume"], {"mine:weighted": 2})]:
        app([*line, "--workers=1", *more], standalone_mode=False)
        assert offloom.Comparison.load("out").reused == reused


def test_resuming_tells_two_lambdas_apart():
    methods = {m: lambda x, _, m=m: offloom.plan(x, m) for m in ("co", "maxo")}
    first = study(methods)
    assert study(methods, resume=True).rows.equals(first.rows)


@pytest.mark.parametrize(
    "change", [{"executors": 5}, {"seed": 3}, {"method_options": {"reserve": True}}]
)
def test_a_change_of_settings_plays_again(change):
    study()
    assert study(**change).reused == {}


def test_a_change_to_an_instance_or_to_a_start_plan_plays_again():
    def reused():
        return sum(study(["planner"], "a.json", method_options=options).reused.values())

    site, options = offloom.generate("workflow", robots=1, tasks=2), {"start": "start.json"}
    site.save("a.json")
    offloom.plan(site, "local").save("start.json")
    assert [reused(), reused()] == [0, 1]
    offloom.plan(site, "cloud").save("start.json")
    assert [reused(), reused()] == [0, 1]
    offloom.generate("workflow", 1, robots=1, tasks=2).save("a.json")
    assert reused() == 0


def test_a_run_is_reused_until_its_policy_changes():
    shutil.copytree(shipped_folder("dispatch", "sage"), "run")
    assert [study(["./run"]).reused for _ in "12"] == [{}, {"./run": 3}]
    other = shipped_folder("dispatch", "mappo")
    details = read_policy(other, "dispatch").details
    write_policy("run", (other / "policy.onnx").read_bytes(), "dispatch", "mappo", details)
    assert study(["./run"]).reused == {}


def test_a_change_to_offloom_plays_again_even_on_resuming(monkeypatch):
    study()
    monkeypatch.setattr(keys, "scoring_digest", lambda problem: "edited")
    assert study(resume=True).reused == {}
    monkeypatch.setattr(comparison, "scoring_digest", lambda problem, verbatim: "edited")
    with pytest.raises(offloom.InputError, match="other offloom code"):
        study(fresh=True)


def test_a_torn_line_costs_only_its_own_cases():
    first = study()
    [cache] = Path("out/finished").iterdir()
    cache.write_bytes(cache.read_bytes()[:-9])
    mended = study()
    assert (scores(mended), 0 < mended.reused["ao"] < 3) == (scores(first), True)
    assert study().reused == {"ao": 3}


def test_failed_cases_are_tried_again_and_replace_older_results():
    Path("weights").write_text("1")
    study([weighted])
    Path("weights").write_text("none")
    assert study([weighted]).rows["error"].notna().all()
    Path("weights").write_text("2")
    assert study([weighted], resume=True).reused == {}


@pytest.mark.parametrize("options", [{"fresh": True}, {"keep": None}])
def test_a_resume_that_cannot_be_one_is_refused(options):
    with pytest.raises(offloom.InputError, match="resume: "):
        study(resume=True, **options)


def test_plans_notices_are_gathered_once_each_and_survive_reuse(monkeypatch, caplog):
    run_method = offloom.api.run_method

    def doubtful(problem, name, method, instance, options):
        plan = run_method(problem, name, method, instance, options)
        plan.notices += {"ao": ["Untrained."], "co": [f"Seed {options.seed}."]}.get(name, [])
        return plan

    with monkeypatch.context() as patched:
        patched.setattr(offloom.api, "run_method", doubtful)
        first = study(["ao", "co", "eo"])
    assert (first.notices["ao"], list(first.notices)) == (["Untrained."], ["ao", "co"])
    assert (len(first.notices["co"]), "other notices" in first.notices["co"][-1]) == (6, True)
    assert caplog.text.count("ao: Untrained.") == 1
    study(["ao", "co", "eo"]).save("out")
    assert caplog.text.count("ao: Untrained.") == 2
    assert json.loads(Path("out/comparison.json").read_text())["notices"] == first.notices
    assert "ao: Untrained." in Path("out/report.html").read_text("utf-8")
