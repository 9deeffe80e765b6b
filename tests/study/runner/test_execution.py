"""The same scores wherever the work runs, and none lost to a kill."""

import importlib.util
import os
import random
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import offloom
from offloom.core.learned import shipped_folder
from offloom.study.runner import execution

BUDGET = 1


def noisy(instance, rng):
    return offloom.plan(instance, "mo", budget=BUDGET + int(rng.integers(4)) + random.randrange(3))


def scores(**execution):
    methods = {"planner": "planner", "noisy": noisy, "run": shipped_folder("dispatch", "sage")}
    rows = offloom.compare(
        "dispatch", methods, cases=12, sweep={"executors": [8, 14]}, **execution
    ).rows
    assert rows["error"].isna().all()
    return rows.drop(columns="decision_ms")


def test_one_process_and_two_agree_even_on_a_variable_set_since_the_import(monkeypatch):
    before = scores(workers=1)
    monkeypatch.setitem(globals(), "BUDGET", 5)
    alone = scores(workers=1)
    assert not alone.equals(before)
    assert scores(workers=2).equals(alone)


def test_a_policys_notices_come_back_from_the_workers():
    site, policy = Path(__file__).parents[3] / "examples/dispatch/round.json", "mappo"
    expected = offloom.plan(site, policy).notices
    assert expected
    assert offloom.compare(site, [policy], workers=2).notices == {policy: expected}


def test_a_function_that_keeps_state_sees_every_case(monkeypatch):
    monkeypatch.setattr(execution, "_SECONDS_ALONE", 0)
    draws = []

    def recording(instance, rng):
        draws.append(rng.random())
        return {"assignments": []}

    offloom.compare("dispatch", ["co", recording], cases=5, scenario="HD")
    assert len(set(draws)) == 5 * 8  # A fresh stream in each round.
    assert draws[0] != np.random.default_rng(0).random()  # The generator's own.


def test_a_function_that_cannot_travel_runs_here(caplog):
    lock = threading.Lock()

    def locked(instance, rng):
        with lock:
            return {"assignments": []}

    with caplog.at_level("INFO", "offloom"):
        table = offloom.compare("dispatch", [locked], cases=3, workers=2).table
    assert (table["failed"].item(), table["completed_weight"].item()) == (0, 0)
    assert "cannot be sent" in caplog.text


def test_a_killed_worker_loses_nothing_and_a_case_that_always_kills_is_a_failure(tmp_path):
    cases = [offloom.generate("dispatch", seed, executors=seed + 1) for seed in range(5)]

    def fatal(instance, rng):
        once = len(instance.executors) == 2 and not (tmp_path / "died").exists()
        if once:
            (tmp_path / "died").touch()
        if once or len(instance.executors) == 4:
            os.kill(os.getpid(), signal.SIGKILL)
        return offloom.plan(instance)

    rows = offloom.compare(cases, [fatal], workers=2).rows
    assert (tmp_path / "died").exists()
    assert rows["error"].notna().tolist() == [False, False, False, True, False]
    assert "process died" in rows["error"][3]
    expected = offloom.compare(cases, ["planner"]).rows
    assert rows["coverage"].drop(3).tolist() == expected["coverage"].drop(3).tolist()


SLOW = """
import os, time, offloom

def method(instance, rng):
    with open("calls", "a") as calls:
        print(os.getpid(), file=calls)
    time.sleep(0.15)
    return offloom.plan(instance, "ao")
"""


def running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_study_resumes_and_leaves_no_worker(stop, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    calls = tmp_path / "calls"
    calls.touch()
    command = [sys.executable, "-m", "offloom", "compare", "dispatch", "--method", "slow:method"]
    command += ["--set", "rounds=1", "--cases", "14", "--workers", "2", "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as study:
        while len(calls.read_text().split()) < 8:
            assert study.poll() is None
            time.sleep(0.02)
        study.send_signal(stop)
        said = study.communicate(timeout=30)[1]  # The pipe closes with the last worker.
    assert "Traceback" not in said
    assert not any(map(running, calls.read_text().split()))
    subprocess.run([*command, "--resume"], cwd=tmp_path, check=True, capture_output=True)
    assert len(calls.read_text().split()) <= 14 + 2  # The two that were under way.
    resumed = offloom.Comparison.load(tmp_path / "out").rows["reward"]
    whole = offloom.compare("dispatch", ["ao"], cases=14, rounds=1).rows["reward"]
    assert resumed.tolist() == whole.tolist()


@pytest.mark.parametrize("address", ["local", "LOCAL", "auto", "", " ", "local://", "host", ":1"])
def test_an_address_at_which_ray_could_start_a_head_never_reaches_ray(address, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(offloom.InputError, match=r"ray: .*(--disable-usage-stats|one character)"):
        offloom.compare("dispatch", ray=address)


# In its loopback mode Ray's command refuses a second node, which nothing else there minds.
START = """
import types
from ray.scripts import scripts

allowed = vars(scripts.ray_constants) | {"ENABLE_RAY_CLUSTER": True}
scripts.ray_constants = types.SimpleNamespace(**allowed)
scripts.main()
"""


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    """Two Ray nodes of one core each, on loopback."""
    if not importlib.util.find_spec("ray"):
        pytest.skip("the cluster extra is not installed")
    home = tmp_path_factory.mktemp("ray")
    # Without this file, Ray's head asks the cloud metadata services where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Even then the head posts that reporting is off, unless it has nowhere to post to.
    monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", "")
    # Loopback mode. Otherwise each process finds its address by routing towards a public server.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, nodes = f"127.0.0.1:{port}", []
    start = [sys.executable, "-c", START, "start", "--block", "--num-cpus=1"]
    start += ["--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
    try:
        for role in (
            ["--head", f"--port={port}", "--include-dashboard=false", "--disable-usage-stats"],
            [f"--address={address}"],
        ):
            env = os.environ | {"PYTHONUNBUFFERED": "1", "NODE": str(len(nodes))}
            node = subprocess.Popen(
                start + role, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True
            )
            nodes.append(node)
            assert any("block forever" in line for line in node.stdout)
        yield address
    finally:
        for node in nodes:
            os.killpg(node.pid, signal.SIGKILL)
            node.communicate()


ON_RAY = """
import os, sys, time, offloom
from tests.study.runner.test_execution import scores

def dies_once(instance, rng):
    if not os.path.exists(sys_argv[2]):
        open(sys_argv[2], "w").close()
        os._exit(1)
    # Hold this node until the other has a case too, or a quick one could take them all.
    open(sys_argv[2] + os.environ["NODE"], "w").close()
    while not all(os.path.exists(sys_argv[2] + node) for node in "01"):
        time.sleep(0.05)
    return offloom.plan(instance)

sys_argv = sys.argv
assert scores(ray=sys.argv[1]).equals(scores(workers=1))
node = {"node": lambda instance, plan: int(os.environ["NODE"])}
rows = offloom.compare("dispatch", [dies_once], cases=200, metrics=node, ray=sys.argv[1]).rows
assert rows["error"].isna().all()
assert set(rows["node"]) == {0, 1}
"""


def test_a_cluster_of_two_nodes_gives_the_same_scores_and_outlives_a_worker(cluster, tmp_path):
    command = [sys.executable, "-c", ON_RAY, cluster, tmp_path / "died"]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[3], capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "died").exists()
