"""A real `offloom serve` on a free loopback port, for the benchmarks and the tests."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

T = TypeVar("T")

_COMPILING_S = 600


def wait_for(condition: Callable[[], T], patience_s: float = 30) -> T:
    give_up = time.monotonic() + patience_s
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"still false after {patience_s} s")
        time.sleep(0.01)
    return result


@dataclass
class Server:
    process: subprocess.Popen
    log_file: Path
    client: httpx.Client
    port: int = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self) -> str:
        return self.log_file.read_text("utf-8")

    def until_logged(self, pattern: str) -> re.Match:
        def found() -> re.Match | None:
            if self.process.poll() is not None:
                raise RuntimeError(f"the server ended:\n{self.log}")
            return re.search(pattern, self.log)

        return wait_for(found, _COMPILING_S)

    def until_ready(self) -> None:
        self.until_logged("Ready")

    def family(self) -> list[psutil.Process]:
        """The server, the fork server, its watchdog and the workers."""
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def workers(self) -> list[psutil.Process]:
        """The children of the fork server, but for the first, which is its watchdog."""
        [fork_server] = psutil.Process(self.process.pid).children()
        _watchdog, *workers = sorted(fork_server.children(), key=lambda child: child.create_time())
        return workers

    def metric(self, name: str, **labels: str) -> float:
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )


@contextmanager
def serving(
    *options: object,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    module: str = "offloom",
) -> Iterator[Server]:
    """A server that listens, but may still be warming up."""
    command = [sys.executable, "-m", module, "serve", "--port", "0", *map(str, options)]
    variables = {name: value for name, value in os.environ.items() if name != "OFFLOOM_TOKEN"}
    with (
        tempfile.NamedTemporaryFile() as log,
        httpx.Client(trust_env=False, timeout=120) as client,
        subprocess.Popen(command, stderr=log, env={**variables, **(env or {})}, cwd=cwd) as process,
    ):
        try:
            server = Server(process, Path(log.name), client)
            server.port = int(server.until_logged(r"Listening on \S+:(\d+)\n")[1])
            client.base_url = server.url
            yield server
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
