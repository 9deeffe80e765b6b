"""Starting, refusing to start, and stopping."""

import signal
import socket
import subprocess
import sys
from unittest.mock import Mock

import psutil
import pytest

from benchmarks.service_load import request
from benchmarks.service_process import serving, wait_for
from offloom import InputError
from offloom.core.learned import shipped_folder
from offloom.service.allowed_methods import load_allowed_methods
from offloom.service.server import listen
from offloom.service.settings import name_runs, read_token


def until_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(gone, processes)))


def test_from_warming_up_to_sigterm(search, reply, dispatch):
    with serving("--workers", 1) as server:
        wait_for(lambda: len(server.family()) > 2)
        fork_server = server.family()[1]
        fork_server.suspend()
        for early in (server.client.get("/health"), server.client.post("/v1/plan", json=dispatch)):
            assert (early.status_code, early.headers["Retry-After"]) == (503, "1")
        fork_server.resume()
        server.until_ready()
        assert server.client.get("/health").json() == {"status": "ok"}
        if psutil.LINUX:
            assert fork_server.num_threads() == 1, "a thread may hold a lock as a worker is forked"

        accepted = [search(server, "time_limit_s=1"), search(server, "method=heft")]
        wait_for(lambda: server.metric("offloom_queued_requests"))
        family = server.family()
        for process in family:  # As a service manager does.
            process.terminate()
        assert [reply(line).status for line in accepted] == [200, 200]
        assert server.process.wait(30) == 0
        until_gone(family)
        assert "Traceback" not in server.log


def test_a_token_a_lost_fork_server_and_sigkill(connect, workflow, hard_workflow):
    with serving("--workers", 1, env={"OFFLOOM_TOKEN": "sesame"}) as server:
        server.until_ready()
        assert server.client.get("/health").status_code == 200
        for path in ("/v1/plan", "/v1/check", "/v1/methods", "/metrics", "/openapi.json"):
            for wrong in ("", "Bearer", "Bearer sesam", "Bearer sesame2", "Basic sesame"):
                refused = server.client.get(path, headers={"Authorization": wrong})
                assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
        server.client.headers.update({"Authorization": "bearer sesame", "Host": "fleet.test"})
        assert server.client.get("/openapi.json").json()["security"]

        _, fork_server, *_ = old = server.family()
        [worker] = server.workers()
        fork_server.kill(), worker.kill()
        until_gone(old[1:])
        server.until_logged(r"(?s)Ready.*Ready")
        assert server.client.post("/v1/plan?method=heft", json=workflow).status_code == 200

        endless = request("POST", f"/v1/plan?steps={10**15}", hard_workflow)
        connect(server, endless.replace(b"\r\n", b"\r\nAuthorization: Bearer sesame\r\n", 1))
        wait_for(lambda: server.metric("offloom_busy_workers"))
        family = server.family()
        server.process.kill()
        until_gone(family)


def test_ctrl_c_while_warming_up_leaves_nothing():
    with serving() as server:
        wait_for(lambda: len(server.family()) > 2)
        family = server.family()
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
        until_gone(family)
        assert "Traceback" not in server.log


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0"])
def test_only_loopback_is_served_without_a_token(host, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda address, family: Mock(address=address))
    with pytest.raises(InputError, match="needs a bearer token; set OFFLOOM_TOKEN"):
        listen(host, 0, has_token=False)
    assert listen(host, 0, has_token=True)
    assert listen("localhost", 80, has_token=False).address == ("127.0.0.1", 80)


def test_a_port_in_use_is_one_line(server, cli):
    result = cli("serve", "--port", server.port)
    assert result.returncode == 2
    assert result.stderr.endswith("(Address already in use); choose another --port or --host\n")


def test_a_missing_extra_is_one_line():
    script = "import sys; sys.modules['uvicorn'] = None; import offloom.__main__"
    command = [sys.executable, "-c", f"{script}; offloom.__main__.main()", "serve", "--port", "0"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert line.endswith('pip install ".[serve]"')


def test_the_token_comes_from_a_file_or_else_the_environment(tmp_path, monkeypatch):
    file = tmp_path / "token"
    file.write_text("from-file\n")
    monkeypatch.setenv("OFFLOOM_TOKEN", "from-variable")
    assert (read_token(file), read_token(None)) == (b"from-file", b"from-variable")
    monkeypatch.setenv("OFFLOOM_TOKEN", "")
    with pytest.raises(InputError, match="OFFLOOM_TOKEN: holds no usable token"):
        read_token(None)


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        (["{sage}"], "'sage' is a built-in method of dispatch"),
        (["a={sage}", "A={sage}"], "two runs are called 'A'"),
        (["a b={sage}"], "'a b' cannot name a method"),
        (["a={sage}/.."], "holds no policy.json"),
    ],
)
def test_a_bad_run_stops_the_start(runs, words):
    sage = shipped_folder("dispatch", "sage")
    with pytest.raises(InputError, match=words):
        load_allowed_methods(name_runs(run.format(sage=sage) for run in runs))
