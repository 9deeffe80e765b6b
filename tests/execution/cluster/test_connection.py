import importlib
import socket
import sys

import numpy as np
import pytest

import offloom
from offloom import InputError
from offloom.execution.cluster import connection
from offloom.workflow import run
from tests.execution.sites import chain, site

INSTANCE = site(chain(a="edge"))


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("tcp://192.0.2.1:8786", "not under TLS"),
        ("robots.example:8786", "not under TLS"),
        ("tcp://127.0.0.1.example:8786", "not under TLS"),
        ("tls://0.0.0.0:8786", "is not a machine's address"),
        ("inproc://x/1", "is not a machine's address"),
        (":8786", "is not a machine's address"),
        ("localhost", "is not a machine's address"),
        (8786, "is not a machine's address"),
    ],
)
def test_an_unsafe_address_is_refused_without_a_connection(address, message):
    with pytest.raises(InputError, match=message):
        connection._require_private(address)


def test_a_scheduler_that_is_not_there_is_named():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound.getsockname()[1]}"
        with pytest.raises(InputError, match=f"cannot connect to {address}"):
            run(INSTANCE, offloom.plan(INSTANCE), {"a": int}, cluster=address, timeout_s=0.2)


def test_local_workers_admit_nobody_without_their_key(cluster):
    with pytest.raises(InputError, match="cannot connect"):
        run(
            INSTANCE,
            offloom.plan(INSTANCE),
            {"a": int},
            None,
            cluster.scheduler.address,
            timeout_s=0.5,
        )


def test_workers_get_the_latest_edit_of_a_module_that_they_lack(cluster, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_tasks.py").write_text(
        "import own_helper\nTASKS = {'a': lambda: own_helper.f()}"
    )
    for answer in ("first", "and then the second"):
        (tmp_path / "own_helper.py").write_text(f"def f():\n    return {answer!r}")
        importlib.invalidate_caches()
        result = run(INSTANCE, offloom.plan(INSTANCE), "own_tasks:TASKS", cluster=cluster)
        assert result.outputs["job"]["a"] == answer
        del sys.modules["own_tasks"], sys.modules["own_helper"]


def test_large_arrays_are_sent_once_and_come_unchanged_to_each_run(cluster):
    weights = np.arange(10**5)

    def kept(dask_worker):
        return {id(x) for x in getattr(dask_worker, "offloom_code", {}).values()}

    seen = [cluster.run(kept)]
    for step in (1, 2):
        code = {"a": lambda step=step: np.add(weights, step, out=weights)[0]}
        assert (
            run(INSTANCE, offloom.plan(INSTANCE), code, cluster=cluster).outputs["job"]["a"] == step
        )
        seen.append(cluster.run(kept))
    assert seen[0] != seen[1] == seen[2]


def test_workers_never_import_offloom(cluster):
    code = {"a": lambda: [name for name in __import__("sys").modules if name.startswith("offloom")]}
    assert run(INSTANCE, offloom.plan(INSTANCE), code, cluster=cluster).outputs["job"]["a"] == []
