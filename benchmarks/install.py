"""offloom as a stranger installs it: into clean environments, outside the checkout.

It needs git, a package index and about 4 GB under the temporary folder, and stops at the first
failure. The URL installs the last commit; the wheel is built from the files as they are.
"""

import functools
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path

from benchmarks.harness import duration, print_table, run_sections, timed

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PINS = ("--constraint", ROOT / "constraints.txt")

EVERY_POLICY = """
import importlib.util, offloom, offloom.catalog
assert importlib.util.find_spec("torch") is None and "site-packages" in offloom.__file__
for problem in offloom.catalog.BUILT_IN:
    instance = offloom.generate(problem)
    for name, method in offloom.catalog.find(problem).methods.items():
        if method.learned:
            assert offloom.check(instance, offloom.plan(instance, name)).valid
            print(problem, name)
"""
TABLES = (
    "--tasks",
    "examples/dispatch/tasks.csv",
    "--executors",
    "examples/dispatch/executors.csv",
)
# The modules that each extra must make importable.
FEATURES = {
    "exact": "pyscipopt, offloom.ris.methods.ao_sca",
    "cluster": "ray, offloom.study.runner.execution",
    "train": "onnxscript, sklearn.cluster, offloom.learn.run, offloom.dispatch.training.recipes, "
    "offloom.workflow.training.recipes, offloom.ris.training.recipes",
    "serve": "offloom.service.server",
    "dev": "pytest, hypothesis, mypy, ruff, importlinter, playwright, schemathesis",
    "bench": "ortools.sat.python.cp_model, stable_baselines3",
}
REFUSED_WITHOUT = {
    "exact": ("plan", "examples/dispatch/round.json", "--method", "exact"),
    "cluster": ("compare", "dispatch", "--ray", "{address}"),
    "train": ("train", "sage", "--out", "run"),
    "serve": ("serve", "--port", "0"),
}


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    scratch = tempfile.TemporaryDirectory()
    shutil.copytree(ROOT / "examples", Path(scratch.name, "examples"))
    return scratch


def _path(name: str) -> Path:
    return Path(_scratch().name, name)


def _run(*command: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["NUMBA_CACHE_DIR"] = str(_path("kernels"))
    words = list(map(str, command))
    done = subprocess.run(words, cwd=_path(""), env=variables, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{' '.join(words)}: status {done.returncode}\n{done.stdout}{done.stderr}")
    return done


def _pip(environment: Path, *arguments: object) -> None:
    python = environment / "bin/python"
    _run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *arguments)


@functools.cache
def _wheel() -> Path:
    _run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "built", ROOT)
    [wheel] = _path("built").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    tracked = set(_run("git", "-C", ROOT / "src", "ls-files").stdout.splitlines())
    if odd := sorted(packed ^ tracked):
        sys.exit(f"only one of the wheel and git has: {', '.join(odd)}")
    return wheel


def _install(*arguments: object) -> Path:
    """A new environment, always in one place, so that equal sources share compiled kernels."""
    environment = _path("clean")
    venv.create(environment, clear=True, symlinks=True)
    _pip(environment, *arguments)
    return environment


def _use(environment: Path) -> list[object]:
    """Run the demo and every policy, import tables and write a report."""
    offloom = environment / "bin/offloom"
    _, demo_s = timed(lambda: _run(offloom, "demo"))
    policies = _run(environment / "bin/python", "-c", EVERY_POLICY).stdout.splitlines()
    if len(policies) != len(list(ROOT.glob("src/offloom/*/trained/*/policy.onnx"))):
        sys.exit(f"only these policies ran: {', '.join(policies)}")
    _run(offloom, "import", "dispatch", *TABLES, "--out", "site.json")
    _run(offloom, "compare", "dispatch", "--cases", 2, "--workers", 1, "--fresh", "--out", "study")
    return [duration(demo_s), len(policies)]


def sources() -> None:
    """The second demo finds the first one's kernels."""
    given = {
        f"A wheel of {_wheel().stat().st_size / 1e6:.1f} MB": _wheel(),
        "A `git+file://` URL": f"git+{ROOT.as_uri()}",
    }
    rows = ([name, *_use(_install(*PINS, source))] for name, source in given.items())
    print_table("Without PyTorch", ("Source", "Demo", "Policies run"), rows)


def _refusal(python: Path, extra: str) -> str:
    with socket.socket() as ours:  # An address where no cluster can be.
        ours.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*ours.getsockname())
        words = [word.format(address=address) for word in REFUSED_WITHOUT[extra]]
        said = _run(python, "-m", "offloom", *words, status=2).stderr
    refusal = re.sub(r"^Compiling.*", "", said).strip()
    if "\n" in refusal or f"[{extra}]" not in refusal:
        sys.exit(f"{extra}: its absence gave: {refusal}")
    return refusal


def _try_extra(base: Path, extra: str) -> list[object]:
    environment = shutil.copytree(base, _path(extra), symlinks=True, copy_function=os.link)
    python = environment / "bin/python"
    refusal = _refusal(python, extra) if extra in REFUSED_WITHOUT else "-"
    _pip(environment, *PINS, f"{_wheel()}[{extra}]")
    _run(python, "-c", f"import {FEATURES[extra]}")
    shutil.rmtree(environment)
    return [f"`{extra}`", refusal]


def extras() -> None:
    base = _install(*PINS, _wheel())
    # Each copy then finds the bytecode of these.
    _run(base / "bin/python", "-c", "import offloom.cli.main, offloom.study.comparison, numba")
    rows = (_try_extra(base, extra) for extra in PROJECT["optional-dependencies"])
    print_table("Each extra installs alone", ("Extra", "Without it"), rows)


def oldest() -> None:
    """Every dependency at its lower bound."""
    bounded = (re.fullmatch(r"([\w-]+)>=([\d.]+)", line) for line in PROJECT["dependencies"])
    lowest = [f"{found[1]}=={found[2]}" for found in bounded if found]
    row = [len(lowest), *_use(_install(_wheel(), *lowest))]
    print_table("The oldest libraries", ("Libraries", "Demo", "Policies run"), [row])


if __name__ == "__main__":
    run_sections(sources, extras, oldest)
