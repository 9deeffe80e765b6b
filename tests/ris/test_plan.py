import csv
import functools
import json
import operator

import pytest

import offloom

BLANK = {"re": [0, 0], "im": [0, 0]}


def changed(document, path, value):
    *parents, key = (int(step) if step.isdigit() else step for step in path.split("."))
    holder = functools.reduce(operator.getitem, parents, document)
    if value is None:
        del holder[key]
    else:
        holder[key] = value
    return document


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("decisions.cam.power_w", 0.101, "above its power_max_w"),
        ("decisions.cam.power_w", 0.009, "below its power_min_w"),
        ("decisions.cam.power_w", -0.1, "negative power_w"),
        ("decisions.cam.power_w", 0, "no power or no channel"),
        ("decisions.cam.compute_hz", 49e9, "above edge.gpu_hz"),
        ("decisions.cam.compute_hz", 0, "no compute rate"),
        ("decisions.tag.compute_hz", 1.4e9, "above its local_max_hz"),
        ("decisions.tag.power_w", 0.05, "must be 0"),
        ("decisions.tag", None, "'tag' has no decision"),
        ("surface.theta22", {"re": [200, 0], "im": [0, 0]}, "above surface.power_max_w"),
        ("surface.theta21", BLANK, "reciprocal"),
        ("surface.theta12", BLANK, "no power or no channel"),
    ],
)
def test_check_names_the_broken_limit(two_users, by_hand, path, value, message):
    [violation] = offloom.check(two_users, changed(by_hand, path, value)).violations
    assert message in violation


def test_the_local_energy_budget_is_a_limit(two_users, by_hand):
    [violation] = offloom.check(
        changed(two_users, "users.1.local_energy_max_j", 4e-4), by_hand
    ).violations
    assert "'tag' spends 0.0005 J" in violation


@pytest.mark.parametrize(("excess", "late"), [(5e-7, []), (2e-6, ["tag"])])
def test_deadlines_have_a_tolerance(two_users, by_hand, excess, late):
    verdict = offloom.check(
        two_users, changed(by_hand, "decisions.tag.compute_hz", 1e8 / (1 + excess))
    )
    assert (verdict.metrics["late"], verdict.ok, verdict.valid) == (late, not late, True)


def test_lateness_is_no_fault_under_the_paper_objective(two_users, by_hand):
    two_users["objective"] = {"kind": "paper"}
    verdict = offloom.check(two_users, changed(by_hand, "decisions.tag.compute_hz", 5e7))
    assert verdict.ok
    assert verdict.metrics["violation"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("decisions.cams", {"offload": False, "power_w": 0, "compute_hz": 1}, "mean 'cam'"),
        ("decisions.cam.offload", 1, r"decisions.cam.offload: .* true or false"),
        ("surface.theta11", {"re": [0], "im": [0]}, "surface.theta11: has 1 values"),
    ],
)
def test_a_malformed_plan_is_refused(two_users, by_hand, path, value, message):
    with pytest.raises(offloom.InputError, match=message):
        offloom.check(two_users, changed(by_hand, path, value))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("users.1.to_bs", BLANK, r"users\[1\].to_bs: has 2 values, but surface.to_bs is 1 x 2"),
        ("users.0.to_surface.im", [0], r"users\[0\].to_surface: re has 2 values and im 1"),
        ("surface.to_bs.im", [[0]], r"surface.to_bs: im\[0\] has 1 values"),
        ("users.0.to_bs.re", [float("nan")], r"users\[0\].to_bs.re\[0\]: nan"),
        ("users.1.id", "cam", r"users\[1\].id"),
        ("users.0.deadline", 1, "did you mean 'deadline_s'"),
        ("users.0.power_min_w", 1, "power_min_w, 1, is above power_max_w"),
        ("users", [], "users: has too few"),
        ("surface.efficiency", 1.5, "surface.efficiency"),
        ("radio", {"noise_w": 1e-25}, "radio.noise_w: 1e-25 puts a link 173 dB above"),
    ],
)
def test_a_malformed_instance_is_refused(two_users, path, value, message):
    with pytest.raises(offloom.InputError, match=message):
        offloom.load(changed(two_users, path, value))


def test_a_plans_table_is_saved_as_csv(tmp_path):
    plan = offloom.plan(offloom.generate("ris", 4))
    plan.save(tmp_path / "plan.csv")
    rows = list(csv.DictReader((tmp_path / "plan.csv").read_text().splitlines()))
    assert {row["user"]: float(row["latency_s"]) for row in rows} == plan.metrics["latency_s"]


def test_the_command_line_gives_the_same_plan_and_reports_lateness(cli, tmp_path):
    cli("generate", "ris", "--seed", 3, "--set", "gpu_hz=1e9", "--out", "site.json")
    done = cli("plan", "site.json", "--json")
    assert done.returncode == 1
    assert "the gpu pool binds" in done.stderr
    assert json.loads(done.stdout) == offloom.plan(tmp_path / "site.json").to_dict()
