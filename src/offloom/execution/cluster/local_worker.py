"""The program of one local worker. It ends with its scheduler, and so with its client."""

import asyncio
import json
import os
import sys

from distributed import Security, Worker

SETTINGS = "OFFLOOM_WORKER"
"""The environment variable for the settings. Other users could read them in arguments."""


async def _work(address: str, name: str, folder: str, key: str, certificate: str) -> None:
    security = Security(
        True, tls_ca_file=certificate, tls_worker_cert=certificate, tls_worker_key=key
    )
    async with Worker(
        address,
        name=name,
        host="127.0.0.1",
        protocol="tls",
        security=security,
        dashboard=False,
        dashboard_address="127.0.0.1:0",
        nthreads=1,
        memory_limit=0,
        local_directory=folder,
        death_timeout=30,
    ) as worker:
        await worker.finished()
        sys.stdout.flush()
        os._exit(0)  # Python would wait for a function that is still running.


if __name__ == "__main__":
    asyncio.run(_work(**json.loads(os.environ.pop(SETTINGS))))
