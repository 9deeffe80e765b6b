"""A policy that is used outside what it was trained on says so, and names a command that helps."""

import json
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from typer.testing import CliRunner

import offloom
from offloom import catalog
from offloom.cli.main import app
from offloom.core.learned import shipped_folder
from offloom.core.policy import read_policy
from offloom.core.ranges import hull, outside
from offloom.dispatch import import_tables
from offloom.dispatch.scenarios.cases import EpisodeCase
from offloom.dispatch.scenarios.generator import Scenario

EXAMPLES = Path(__file__).parents[1] / "examples"
STORED = Path(__file__).with_name("stored") / "format-1"
POLICIES = {
    problem: import_module(f"offloom.{problem}.methods.learned.policies").POLICIES
    for problem in catalog.BUILT_IN
}
each_policy = pytest.mark.parametrize(
    ("problem", "method"), [(name, m) for name, found in POLICIES.items() for m in found.learned]
)


def own_instance(problem):
    if problem == "dispatch":  # The README's.
        return import_tables(EXAMPLES / "dispatch/tasks.csv", EXAMPLES / "dispatch/executors.csv")
    return offloom.load(
        EXAMPLES / {"ris": "ris/two_users.json"}.get(problem, "workflow/robot.json")
    )


@each_policy
def test_a_shipped_manifest_holds_the_ranges_of_the_default_scenario(problem, method):
    stored = read_policy(shipped_folder(problem, method), problem).trained_on
    settings = {"varied_envs": 1} if method == "sage" else {}
    settings |= {"variety": 0.4} if problem == "ris" else {}
    expected = POLICIES[problem].scope.trained_on(settings, ())
    assert stored == {name: pytest.approx(ends) for name, ends in expected.items()}


@pytest.mark.parametrize(
    ("problem", "scenario"),
    [
        ("ris", {}),
        ("ris", {"users": 1, "antennas": 1, "cells": 1, "deadline_scale": 3, "gpu_hz": 0}),
        ("workflow", {}),
        ("workflow", {"robots": 1, "tasks": 1, "kind": "makespan", "cloud_cpu_hz": 1e8}),
    ],
)
def test_all_that_a_generator_draws_is_within_its_ranges(problem, scenario):
    scope = POLICIES[problem].scope
    games = ("simultaneous", "turns") if problem == "workflow" else (None,)
    ranges = hull(scope.trained_on({"scenario": scenario, "game": game}, ()) for game in games)
    for seed in range(60):
        measured = scope.measure(offloom.generate(problem, seed, **scenario))
        assert measured.keys() <= ranges.keys()
        assert outside(measured, ranges) == []


@pytest.mark.parametrize("method", POLICIES["dispatch"].learned)
def test_no_round_of_a_generated_episode_gets_a_notice(method):
    def decide(instance):
        plan = offloom.plan(instance, method)
        assert plan.notices == []
        return plan

    for seed in range(45):
        EpisodeCase(seed, Scenario()).play(decide)


@pytest.mark.parametrize(
    ("problem", "method", "scenario", "named"),
    [
        ("dispatch", "sage", {"executors": 201}, "executors (1 to 200)"),
        ("dispatch", "mappo", {"field_m": 180}, "the width of the field in m (up to 100)"),
        ("workflow", "rmappo", {"alpha": 3}, "objective.alpha (up to 1)"),
        ("workflow", "maddpg", {"tasks": 101}, "tasks in a workflow (1 to 100)"),
        ("ris", "dsac-t", {"gpu_hz": 4e9}, "edge.gpu_hz (4.8e+10)"),
        ("ris", "td3", {"deadline_scale": 0.1}, "deadline_s (0.198 to 0.8)"),
    ],
)
def test_one_sentence_names_what_is_outside(problem, method, scenario, named, caplog):
    plans = [offloom.plan(offloom.generate(problem, s, **scenario), method) for s in range(3)]
    [notice] = {plan.to_dict()["notices"][0] for plan in plans}
    assert f"trained on: {named}. " in notice
    assert notice in caplog.messages


def test_mappo_serves_the_readmes_example_and_doubts_itself(tmp_path):
    own_instance("dispatch").save(site := tmp_path / "site.json")
    result = CliRunner().invoke(app, ["plan", str(site), "--method", "mappo", "--json"])
    plan = json.loads(result.stdout)
    assert plan["assignments"]
    assert "the width of the field" in plan["notices"][0]


def test_a_policy_that_sends_nobody_says_so_only_if_somebody_could_go():
    site = own_instance("dispatch").to_dict()
    for change, said in (({}, True), ({"stock": 0}, False)):
        executors = [each | {"type": "heavy", **change} for each in site["executors"]]
        plan = offloom.plan(site | {"executors": executors}, "mappo")
        assert plan.metrics["assigned"] == 0
        assert any("sends nobody" in notice for notice in plan.notices) == said


@pytest.mark.parametrize(
    ("problem", "method", "tiny"),
    [
        ("dispatch", "sage", ["episodes=2", "envs=2"]),
        ("dispatch", "mappo", ["episodes=4", "envs=4"]),
        ("workflow", "mappo", ["episodes=8"]),
        ("ris", "sac", ["steps=128", "actor_layers=0"]),
    ],
)
def test_the_command_trains_a_policy_that_is_at_home(problem, method, tiny, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    document = own_instance(problem).to_dict()
    if problem == "dispatch":  # More tasks and rounds than an episode has by default.
        tasks = [task | {"id": str(n)} for n, task in enumerate(document["tasks"] * 3)]
        document |= {"tasks": tasks, "rounds_left": 14}
    if problem == "workflow":
        document["objective"] = {"alpha": 3}
    offloom.load(document).save("FILE")
    _, *words = shlex.split(offloom.plan("FILE", method).notices[0].partition("with: ")[2])
    result = CliRunner().invoke(app, [*words, *(f"--set={each}" for each in tiny)])
    assert result.exit_code == 0, result.output
    assert not any("trained on" in each for each in offloom.plan("FILE", words[-1]).notices)
    assert "is outside" in offloom.plan(offloom.generate(problem), words[-1]).notices[0]


def test_a_run_of_version_1_gets_its_ranges_from_its_record(tmp_path):
    record = json.loads((STORED / "ris/run/run.json").read_text())
    home = offloom.generate("ris", users=3, antennas=2, cells=4)

    def notices(name, record, instance=home):
        folder = shutil.copytree(STORED / "ris/policy", tmp_path / name)
        if record:
            (folder / "run.json").write_text(json.dumps(record))
        return " ".join(offloom.plan(instance, folder).notices)

    assert notices("home", record) == ""
    assert "users (3), antennas (2), cells (4)" in notices("away", record, offloom.generate("ris"))
    for name, unhelpful in (("bare", None), ("own", record | {"instances": ["0a"]})):
        assert "does not record what it was trained on" in notices(name, unhelpful)
