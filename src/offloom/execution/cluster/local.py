"""A cluster on this machine, with one worker process for each node."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import dask
from distributed import Client, LocalCluster, Security

from offloom.core.errors import InputError, short_repr
from offloom.core.threads import ONE_THREAD
from offloom.execution.cluster import local_worker
from offloom.execution.errors import RunError

MOST_WORKERS = 64
QUIET = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "logging.distributed": "critical",
}
"""Dask's settings for no web pages, no sampling of the running code, and no log."""

_STARTING_S = 120


@contextmanager
def local_cluster(names: Sequence[str]) -> Iterator[Client]:
    """Its connections use a key of its own, or any user of this machine could run code in it."""
    if len(names) > MOST_WORKERS:
        raise InputError(
            f"nodes: {len(names):,} need a worker, and at most {MOST_WORKERS} are started on this "
            "machine; give a cluster"
        )
    security = Security.temporary()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="offloom-"))
        stack.enter_context(dask.config.set(QUIET | {"temporary-directory": folder}))
        cluster = stack.enter_context(
            LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                protocol="tls",
                security=security,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=False,
            )
        )
        client = stack.enter_context(Client(cluster, security=security, set_as_default=False))
        secrets = {"key": security.tls_worker_key, "certificate": security.tls_worker_cert}
        shared = secrets | {"address": cluster.scheduler_address, "folder": folder}
        workers = {name: stack.enter_context(_worker(shared | {"name": name})) for name in names}
        _wait_for(workers, cluster)
        yield client


@contextmanager
def _worker(settings: dict[str, str]) -> Iterator[subprocess.Popen]:
    variables = {
        local_worker.SETTINGS: json.dumps(settings),
        "PYTHONPATH": os.pathsep.join(x or "." for x in sys.path),
        "PYTHONUNBUFFERED": "1",
        "DASK_INTERNAL_INHERIT_CONFIG": dask.config.serialize(dask.config.config),
    }
    # In a session of its own it outlives a Ctrl-C, for long enough to hand over its trace.
    process = subprocess.Popen(
        [sys.executable, "-P", local_worker.__file__],
        stdin=subprocess.DEVNULL,
        env={**ONE_THREAD, **os.environ, **variables},
        start_new_session=True,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _wait_for(workers: dict[str, subprocess.Popen], cluster: LocalCluster) -> None:
    until_s = time.monotonic() + _STARTING_S
    while waited := workers.keys() - {x.name for x in [*cluster.scheduler.running]}:
        for name in waited:
            if workers[name].poll() is not None or time.monotonic() > until_s:
                raise RunError(f"the local worker for {short_repr(name)} did not start")
        time.sleep(0.02)
