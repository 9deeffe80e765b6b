"""Joining the user's cluster, or starting a local one, and finding each node's worker."""

import ipaddress
import logging
import ssl
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

from distributed import Client

from offloom.core.errors import InputError, short_repr
from offloom.execution.cluster.local import local_cluster
from offloom.execution.cluster.machines import Machines

ClusterLike = Any
"""A scheduler's address, a Dask client or a Dask cluster object; `None` for local workers."""


@contextmanager
def connect(
    cluster: ClusterLike, needed: Sequence[str], timeout_s: float, spare: Collection[str] = ()
) -> Iterator[Machines]:
    """The `needed` nodes, and those of the `spare` ones that have a worker."""
    with ExitStack() as stack:
        log = logging.getLogger("distributed")  # It would add tracebacks to our own messages.
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        client = stack.enter_context(
            local_cluster([*needed, *spare]) if cluster is None else _joined(cluster, timeout_s)
        )
        workers = client.scheduler_info(n_workers=-1)["workers"]
        addresses = {str(worker["name"]): address for address, worker in workers.items()}
        for name in filter(str.isdecimal, (*needed, *spare)):  # `dask worker` reads 007 as 7.
            if name not in addresses and (read := name.lstrip("0") or "0") in addresses:
                addresses[name] = addresses[read]
        for name in needed:
            if name not in addresses:
                raise InputError(
                    f"cluster: has no worker named {short_repr(name)}, only "
                    f"{short_repr(sorted(addresses))}; start one with `dask worker "
                    f"{client.scheduler.address} --name NODE`, or pin the tasks to other nodes"
                )
        used = {name: addresses[name] for name in (*needed, *spare) if name in addresses}
        for address in used.values():
            _require_private(address)
        yield stack.enter_context(Machines(client, used, timeout_s))


@contextmanager
def _joined(cluster: ClusterLike, timeout_s: float) -> Iterator[Client]:
    if isinstance(cluster, Client):
        _require_private(cluster.scheduler.address)
        yield cluster
        return
    address = getattr(cluster, "scheduler_address", cluster)
    _require_private(address)
    try:
        client = Client(cluster, timeout=timeout_s, set_as_default=False)
    except (OSError, TypeError, RuntimeError, ssl.SSLError) as error:
        raise InputError(
            f"cluster: cannot connect to {address} ({error}); check that `dask scheduler` runs "
            "there, and that Dask's configuration names this machine's TLS files"
        ) from None
    with client:
        yield client


def _require_private(address: Any) -> None:
    """Whoever reaches a Dask port can run code there, so only TLS may leave this machine."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        host, known = parts.hostname or "", parts.port and parts.scheme in ("tcp", "tls")
    except (TypeError, ValueError):
        known = False
    if not known or not host or _is(host, "is_unspecified"):
        raise InputError(
            f"cluster: {short_repr(address)} is not a machine's address; write tls://HOST:PORT"
        )
    if parts.scheme != "tls" and host != "localhost" and not _is(host, "is_loopback"):
        raise InputError(
            f"cluster: {address} is on another machine and not under TLS, so anyone on the network "
            "could run code there; start the scheduler and the workers with TLS, and give tls://"
        )


def _is(host: str, kind: str) -> bool:
    try:
        return getattr(ipaddress.ip_address(host), kind)
    except ValueError:  # A name.
        return False
