import json
import subprocess
import sys
from pathlib import Path

import pytest

import offloom
from offloom.catalog import BUILT_IN

EXAMPLE = Path(__file__).parents[2] / "examples/dispatch/round.json"


@pytest.mark.parametrize("problem", BUILT_IN)
def test_generate_plan_check_and_compare(problem, cli, tmp_path):
    assert cli("generate", problem, "--seed", 4, "--out", "case.json").returncode == 0
    printed = cli("plan", "case.json", "--json", "--out", "plan.json").stdout
    assert printed == (tmp_path / "plan.json").read_text()
    assert json.loads(printed) == offloom.plan(offloom.generate(problem, seed=4)).to_dict()
    checked = cli("check", "case.json", "plan.json")
    assert (checked.returncode, checked.stdout.splitlines()[-1]) == (
        0,
        "The plan breaks no constraint.",
    )
    results = json.loads(cli("compare", problem, "--cases", 2, "--json").stdout)
    assert {(line["cases"], line["failed"]) for line in results["table"]} == {(2, 0)}


def test_the_demo_plans_and_draws_every_problem(cli, tmp_path):
    result = cli("demo", "--out", "shown")
    assert result.returncode == 0
    assert "travel (m)" in result.stdout
    for problem in BUILT_IN:
        stem = tmp_path / "shown" / problem
        assert offloom.check(f"{stem}.json", f"{stem}-plan.json").ok
        assert Path(f"{stem}.png").read_bytes().startswith(b"\x89PNG")


def test_check_exits_with_1_for_a_broken_constraint(cli, tmp_path):
    late = {"assignments": [{"executor": "hawk", "task": "gate", "sensor": "mast", "level": 0}]}
    (tmp_path / "late.json").write_text(json.dumps(late))
    result = cli("check", EXAMPLE, "late.json")
    assert result.returncode == 1
    assert "reaches task 'gate' after 2 s, past its deadline of 1.95 s" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plan absent.json", "absent.json: cannot be read"),
        ("plan site.json --method plannr --out new.json", "did you mean 'planner'?"),
        ("plan site.json --set resreve=true", "did you mean 'reserve'?"),
        ("plan site.json --seed -1", "seed: -1 is not allowed"),
        ("plan site.json --out site.json", "already uses that file"),
        ("plan site.json --out new.json --plot map.doc", "unknown picture format"),
        ("plan site.json --out site.json/plan.json", "cannot be written"),
        ("check site.json site.json", "site.json: "),
        ("check site.json plan.csv", "give the plan saved as JSON"),
        ("plan site.json --set method=ao", "method: is not for --set"),
        ("compare dispatch --set cases=3", "cases: is not for --set"),
        ("compare dispatch --out site.json", "is a file; name a folder"),
        ("import workflow a.dot --track r=site.json --out site.json", "already uses that file"),
        ("generate dispach", "did you mean 'dispatch'?"),
        ("generate dispatch --set executors=0", "executors: 0 is not allowed; use 1 or more"),
        ("compare dispatch --cases 0", "cases: 0 is not allowed"),
        ("import dispatch --tasks site.json --executors site.json --out new.json", "site.json: "),
    ],
)
def test_refused_input_gives_one_line_and_writes_nothing(arguments, message, cli, tmp_path):
    (tmp_path / "site.json").write_bytes(EXAMPLE.read_bytes())
    result = cli(*arguments.split())
    errors = [line for line in result.stderr.splitlines() if not line.startswith("Compiling")]
    assert (result.returncode, result.stdout, len(errors)) == (2, "", 1)
    assert message in errors[0]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [EXAMPLE.read_bytes()]


def test_ids_stay_text_in_the_terminal_and_the_picture(cli, tmp_path):
    odd = json.dumps("[/red]$\\x$\x1b[2J")
    (tmp_path / "odd.json").write_text(EXAMPLE.read_text().replace('"gate"', odd))
    result = cli("plan", "odd.json", "--plot", "odd.png")
    assert result.returncode == 0
    assert r"[/red]$\x$\x1b[2J" in result.stdout


def test_a_function_in_the_working_folder_is_a_method(cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "log = open('log.txt', 'w')\n"
        "def idle(instance, rng):\n    log.write('called')\n    return {'assignments': []}\n"
    )
    plan = json.loads(cli("plan", EXAMPLE, "--method", "mine:idle", "--json").stdout)
    assert (plan["method"], plan["metrics"]["assigned"]) == ("mine:idle", 0)
    assert (tmp_path / "log.txt").read_text() == "called"  # It never closed its file.


def python(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


def test_heavy_libraries_load_only_when_used():
    program = f"""
import sys, offloom.cli.main
def loaded(*names): print([name for name in names if name in sys.modules])
loaded("numpy", "numba", "pydantic", "offloom.dispatch")
offloom.plan({str(EXAMPLE)!r})
loaded("torch", "pandas", "matplotlib", "onnxruntime", "pyscipopt", "gymnasium", "offloom.ris")
"""
    assert python(program).stdout == "[]\n[]\n"


def test_a_missing_extra_names_its_install_command():
    result = python(f"""
import sys, offloom.cli.main
sys.modules["pyscipopt"], sys.argv[1:] = None, ["plan", {str(EXAMPLE)!r}, "--method", "exact"]
offloom.cli.main.main()
""")
    assert result.returncode == 2
    assert result.stderr.endswith('run: pip install ".[exact]"\n')
