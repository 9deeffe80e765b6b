"""A problem in another package is found through its entry point, and works everywhere."""

import itertools
import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest

from benchmarks.service_process import serving

PLUGIN = Path(__file__).parents[1] / "examples" / "plugin"
PROJECT = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]
POINTS = PROJECT["entry-points"]["offloom.problems"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a package out as pip does, where the commands' processes will find it."""
    site = tmp_path / "site-packages"
    site.mkdir()
    shutil.copy(PLUGIN / "offloom_admission.py", site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)

    def package(name="plugin", points=POINTS):
        info = site / f"{name}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        lines = [f"{key} = {value}" for key, value in points.items()]
        (info / "entry_points.txt").write_text("\n".join(["[offloom.problems]", *lines]))

    return package


def test_its_instances_are_generated_imported_planned_and_checked(install, cli, tmp_path):
    install()
    assert "first-come" in cli("methods", "admission").stdout
    assert cli("import", "admission", "3:4", "2:3", "2:3", "--cores", 4, "--out", "a.json").stderr
    assert json.loads(cli("plan", "a.json", "--json").stdout)["admitted"] == ["job1", "job2"]
    (tmp_path / "all.json").write_text(json.dumps({"admitted": ["job0", "job1"]}))
    assert "the jobs take 5 cores" in cli("check", "a.json", "all.json").stdout

    site = json.loads(cli("generate", "admission").stdout)
    teams = (x for size in range(13) for x in itertools.combinations(site["jobs"], size))
    fitting = (x for x in teams if sum(job["cores"] for job in x) <= site["cores"])
    best_j = max(sum(job["saving_j"] for job in team) for team in fitting)
    assert cli("demo", "admission", "--out", "demo").returncode == 0
    plan = json.loads((tmp_path / "demo/admission-plan.json").read_text())
    assert plan["metrics"]["saving_j"] == pytest.approx(best_j)


def test_it_is_compared_on_workers_and_reused_only_on_request(install, cli):
    install()
    command = "compare", "admission", "--cases", 4, "--out", "results", "--json"
    first = json.loads(cli(*command, "--workers", 2).stdout)
    planner, first_come = first["table"]
    assert planner["saving_j"] > first_come["saving_j"] > 0
    assert not any(json.loads(cli(*command).stdout)["reused"].values())
    assert json.loads(cli(*command, "--resume").stdout)["reused"] == {"planner": 4, "first-come": 4}


def test_it_is_served(install, tmp_path):
    install()
    jobs = [{"id": "a", "cores": 2, "saving_j": 1}, {"id": "b", "cores": 2, "saving_j": 5}]
    with serving("--workers", 1, cwd=tmp_path) as server:
        server.until_ready()
        answer = server.client.post(
            "/v1/plan", json={"problem": "admission", "cores": 3, "jobs": jobs}
        )
        assert answer.json()["admitted"] == ["b"]
        assert (
            "admission.Plan" in server.client.get("/openapi.json").json()["components"]["schemas"]
        )


@pytest.mark.parametrize(
    ("target", "fault"),
    [
        ("absent:PROBLEM", "cannot be imported (No module named 'absent')"),
        ("offloom_admission:planner", "is not an offloom.core.problem.Problem"),
        ("offloom_admission:PROBLEM", "is not Literal['other']"),
    ],
)
def test_a_broken_one_is_refused_by_name(install, cli, target, fault):
    install(points={"other": target})
    result = cli("methods", "other")
    assert (result.returncode, fault in result.stderr) == (2, True)


def test_two_packages_cannot_share_a_name(install, cli):
    install()
    install("rival", {"admission": "rival:PROBLEM"})
    assert "uninstall one of their packages" in cli("methods", "admission").stderr
