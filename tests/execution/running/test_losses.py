"""Workers that die or freeze, and Ctrl-C. Each test has a cluster of its own to spoil."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

import offloom
from offloom.workflow import RunError, run
from tests.execution.sites import chain, here, site


def dying_on(node, number):
    def function():
        if here() == node:
            os.kill(os.getpid(), number)
        return here()

    return function


def test_streams_outlive_a_killed_server_unless_they_need_it():
    either = {"edge": 0.001, "rover": 0.01}
    instance = site(
        chain("movable", work=either, period_s=0.05),
        chain("ownerless", owner=None, work=either, period_s=0.05),
        chain("pinned", work="edge", period_s=0.05),
    )
    with pytest.raises(RunError) as raised:
        run(
            instance,
            offloom.plan(instance, "edge"),
            {"work": dying_on("edge", signal.SIGKILL)},
            frames=60,
        )
    assert str(raised.value) == "node 'edge' is lost: its worker has gone, so 'pinned' cannot go on"
    result = raised.value.result
    assert result.outputs == {"movable": {"work": "rover"}, "ownerless": {"work": "rover"}}
    assert result.changes[0].reasons == ["node 'edge' is lost: its worker has gone"]
    assert [x["frames"] for x in result.metrics["streams"].values()] == [60, 60]


def test_a_node_that_falls_silent_is_named_and_killed():
    instance, before = site(chain(work="rover")), set(psutil.Process().children())
    with pytest.raises(RunError, match="node 'rover' is lost: it has not answered for 2 s"):
        run(
            instance,
            offloom.plan(instance),
            {"work": dying_on("rover", signal.SIGSTOP)},
            timeout_s=2,
        )
    assert set(psutil.Process().children()) <= before


def test_ctrl_c_keeps_the_trace_and_leaves_no_worker(tmp_path):
    instance = offloom.load(site(chain(count="rover", period_s=0.02)))
    instance.save(tmp_path / "site.json")
    offloom.plan(instance).save(tmp_path / "plan.json")
    (tmp_path / "mine.py").write_text(
        "def count():\n    with open('calls', 'a') as f:\n        f.write('.')\n"
        "TASKS = {'count': count}\n"
    )
    arguments = ["run", "site.json", "plan.json", "--code", "mine:TASKS", "--out", "trace"]
    command = [sys.executable, "-m", "offloom", *arguments, "--frames", "1000000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as process:
        calls = tmp_path / "calls"
        while process.poll() is None and not (calls.exists() and calls.stat().st_size >= 5):
            time.sleep(0.05)
        workers = psutil.Process(process.pid).children()
        everyone = (psutil.Process(process.pid), *workers)
        listening = {
            x.laddr.ip for p in everyone for x in p.net_connections() if x.status == "LISTEN"
        }
        for number in (signal.SIGINT, signal.SIGTERM):  # The second must not spoil the saving.
            os.killpg(process.pid, number)
            time.sleep(0.05)
        errors = process.communicate(timeout=100)[1]
    assert (process.returncode, listening) == (130, {"127.0.0.1"})
    assert "Traceback" not in errors
    assert workers
    assert not any(worker.is_running() for worker in workers)
    stored = json.loads((tmp_path / "trace" / "trace.json").read_text())
    assert stored["interrupted"]
    assert len(stored["frames"]) >= 4


def test_results_that_are_lost_with_their_node_are_not_passed_over():
    def kill_later():
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGKILL)).start()

    instance = site(chain("early", owner="edge", early="edge"), chain("long", long="rover"))
    with pytest.raises(RunError, match=r"node 'edge' is lost.*'early'"):
        run(
            instance, offloom.plan(instance), {"early": kill_later, "long": lambda: time.sleep(1.5)}
        )
