"""Three robots behind one access point, an edge server and a cloud, each a network namespace.

It needs root and iproute2. The namespaces have no route out of this machine.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from distributed import Client, Security

from offloom.core.threads import ONE_THREAD

ROBOTS = "r0", "r1", "r2"
HOSTS = "client", "edge", "cloud", *ROBOTS
ADDRESS = {host: f"10.78.0.{number}" for number, host in enumerate(HOSTS, 1)}
SCHEDULER = f"tls://{ADDRESS['client']}:8786"
CLOUD_MBPS = 20
_SWITCH = "switch"


def on(host, *command):
    return ["ip", "netns", "exec", f"offloom-{host}", *map(str, command)]


def _do(host, line):
    subprocess.run(on(host, *line.split()), check=True)


@contextlib.contextmanager
def network():
    """Whatever a robot sends or receives passes one queue, as on a half-duplex channel."""
    with contextlib.ExitStack() as stack:
        for host in (_SWITCH, *HOSTS):
            subprocess.run(["ip", "netns", "add", f"offloom-{host}"], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", f"offloom-{host}"])
            _do(host, "sysctl -qw net.ipv6.conf.default.disable_ipv6=1")
        for name, kind in (("lan", "bridge"), ("air", "ifb")):
            _do(_SWITCH, f"ip link add name {name} up type {kind}")
        for host in HOSTS:
            pair = f"type veth peer name wire netns offloom-{host}"
            _do(_SWITCH, f"ip link add name to-{host} up master lan {pair}")
            _do(host, f"ip address add {ADDRESS[host]}/24 dev wire")
            _do(host, "ip link set wire gso_max_segs 1 up")  # Or a queue would see 64 kB packets.
            _do(host, "ip link set lo up")
        for robot in ROBOTS:
            _do(_SWITCH, f"tc qdisc add dev to-{robot} clsact")
            for way in ("ingress", "egress"):
                redirect = "u32 match u32 0 0 action mirred egress redirect dev air"
                _do(_SWITCH, f"tc filter add dev to-{robot} {way} protocol ip {redirect}")
        yield


def shape(air_mbps, cloud_mbps=CLOUD_MBPS):
    queues = (
        (_SWITCH, "air", air_mbps),
        (_SWITCH, "to-cloud", cloud_mbps),
        ("cloud", "wire", cloud_mbps),
    )
    for host, device, mbps in queues:
        _do(host, f"tc qdisc replace dev {device} root tbf rate {mbps}mbit burst 8k latency 100ms")


@contextlib.contextmanager
def cluster():
    """Dask's own programs under TLS, as the manual starts them. Call it on the client's host."""
    with contextlib.ExitStack() as stack:
        yield Cluster(stack)


class Cluster:
    def __init__(self, stack):
        self._stack, self.processes, made = stack, {}, Security.temporary()
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        own = {"key": str(self._folder / "key.pem"), "cert": str(self._folder / "cert.pem")}
        Path(own["key"]).write_text(made.tls_client_key)
        Path(own["cert"]).write_text(made.tls_client_cert)
        tls = {"ca-file": own["cert"], "scheduler": own, "worker": own, "client": own}
        settings = {
            "distributed": {
                "comm": {"require-encryption": True, "default-scheme": "tls", "tls": tls},
                "scheduler": {"http": {"routes": []}},
                "worker": {"http": {"routes": []}, "profile": {"enabled": False}},
            },
            "logging": {"distributed": "critical"},
        }
        (self._folder / "dask.yaml").write_text(yaml.safe_dump(settings))
        self._start("client", "scheduler", "--protocol", "tls")
        client = Client(SCHEDULER, security=made, timeout=60, set_as_default=False)
        self.client = stack.enter_context(client)
        self.start_workers(*HOSTS[1:])

    def start_workers(self, *hosts):
        for host in hosts:
            self._start(host, "worker", SCHEDULER, "--name", host, "--nthreads", 2, "--no-nanny")
        self.client.wait_for_workers(len(HOSTS) - 1, timeout=60)

    def _start(self, host, *arguments):
        quiet = "--host", ADDRESS[host], "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        variables = {"DASK_CONFIG": str(self._folder / "dask.yaml"), "TESTBED_HOST": host}
        variables["PYTHONPATH"] = os.pathsep.join(sys.path)  # For the functions of Dask's graph.
        command = on(host, sys.executable, "-m", "dask", *arguments, *quiet)
        process = subprocess.Popen(
            command, env=os.environ | ONE_THREAD | variables, cwd=self._folder
        )
        self.processes[host] = process
        self._stack.callback(lambda: (process.kill(), process.wait()))
