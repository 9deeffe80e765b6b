"""These run on a copy of the package, in new processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import offloom
from offloom.core.stream import below, new_stream

PROGRAM = """
import logging
logging.basicConfig(level="INFO")
from offloom.caller import twice
print(twice())
"""


@pytest.fixture
def package(tmp_path):
    source, copy = Path(offloom.__file__).parent, tmp_path / "offloom"
    shutil.copytree(source / "core", copy / "core", ignore=shutil.ignore_patterns("__pycache__"))
    header = "from offloom.core.kernel import kernel\n"
    (copy / "__init__.py").touch()
    (copy / "constant.py").write_text("VALUE = 1\n")
    (copy / "callee.py").write_text(
        f"{header}from offloom.constant import VALUE\n@kernel\ndef once():\n    return VALUE\n"
    )
    (copy / "caller.py").write_text(
        f"{header}from offloom import callee\n@kernel\ndef twice():\n    return 2 * callee.once()\n"
    )
    return copy


def run(package, program=PROGRAM, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", program]
    done = subprocess.run(
        command, cwd=package.parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), "Compiling" in done.stderr


def test_an_edit_two_imports_away_renews_the_cache(package):
    assert run(package) == ("2", True)
    assert run(package) == ("2", False)
    (package / "constant.py").write_text("VALUE = 5\n")
    assert run(package) == ("10", True)


def test_kernels_run_with_nowhere_to_cache(package):
    blocked = package / "__pycache__"
    blocked.touch()  # A file in the folder's place stops even a privileged user.
    for _ in range(2):
        assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ("2", True)


def test_compiled_plans_equal_interpreted_ones(tmp_path):
    program = """
import offloom
for executors in (7, 14):
    instance = offloom.generate("dispatch", executors=executors, tasks=4, rounds=1)
    print([offloom.plan(instance, m).chains.tolist() for m in ("planner", "mo", "greedy")])
"""
    here = tmp_path / "any"
    assert run(here, program, NUMBA_DISABLE_JIT="1")[0] == run(here, program, PYTHONHASHSEED="1")[0]


def test_the_stream_is_uniform():
    stream = new_stream(0)
    pairs = [10 * below(stream, 10) + below(stream, 10) for _ in range(20_000)]
    assert stats.chisquare(np.bincount(pairs, minlength=100)).pvalue > 0.01
