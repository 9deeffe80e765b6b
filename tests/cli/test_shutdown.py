"""A full disk, a closed pipe or Ctrl-C ends a command without a traceback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import offloom

resource = pytest.importorskip("resource")


def run(arguments, stdout, folder):
    command = [sys.executable, "-m", "offloom", *arguments.split()]
    done = subprocess.run(command, cwd=folder, stdout=stdout, stderr=subprocess.PIPE, text=True)
    return done.returncode, [line for line in done.stderr.splitlines() if "Compiling" not in line]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_output_to_a_full_disk_is_one_message(tmp_path):
    with Path("/dev/full").open("w") as full:
        status, said = run("--help", full, tmp_path)
    assert (status, len(said)) == (2, 1)
    assert "No space left on device" in said[0]


def test_a_closed_pipe_loses_no_comparison(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    _, said = run("compare dispatch --method ao --cases 1 --workers 1 --out kept", writer, tmp_path)
    os.close(writer)
    assert said == ["Wrote the results to kept; open report.html"]
    assert offloom.Comparison.load(tmp_path / "kept").methods == ["ao"]


def test_a_picture_that_does_not_fit_is_refused(tmp_path):
    plan = offloom.plan(Path(__file__).parents[2] / "examples/dispatch/round.json")
    usual, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, most))
    try:
        with pytest.raises(offloom.InputError, match=r"map\.pdf: cannot be written"):
            plan.plot(tmp_path / "map.pdf")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (usual, most))
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_during_a_finaliser_still_stops_the_command():
    program = """
import signal, time, offloom.cli.main as cli
class Doomed:
    def __del__(self): signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
cli.app = lambda **_: [Doomed() is None, [time.sleep(0.01) for _ in range(1000)]]
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
