"""The HTTP service on loopback: equal plans, speed beside an empty endpoint, health and memory."""

import itertools
import json
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np

import offloom
from benchmarks.harness import duration, print_table, run_sections
from benchmarks.service_load import Tally, drive, for_seconds, request
from benchmarks.service_peer import serving_peer
from benchmarks.service_process import Server, serving, wait_for
from offloom.catalog import BUILT_IN
from offloom.core.io.files import json_text

FIRST_SEED = 500_000
SOAK_REQUESTS, SOAK_STAGES = 100_000, 5
# The reference methods take minutes at the papers' sizes.
SMALL = {"workflow": {"robots": 2, "tasks": 3}, "ris": {"users": 3, "antennas": 2, "cells": 4}}
SLOW_METHODS = ("exact", "reference", "ao-sca")


@contextmanager
def warm_server(*options: object) -> Iterator[Server]:
    with serving(*options) as server:
        server.until_ready()
        yield server


def body_of(problem: str, seed: int = FIRST_SEED, **scenario: object) -> bytes:
    return json.dumps(offloom.generate(problem, seed, **scenario).to_dict()).encode()


def percentiles(seconds: list[float], *ranks: float) -> list[str]:
    return [duration(value) for value in np.percentile(seconds, ranks)]


def equality() -> None:
    def equal(server: Server, problem: str, method: str, seed: int) -> bool:
        body = body_of(problem, seed, **(SMALL.get(problem, {}) if method in SLOW_METHODS else {}))
        served = server.client.post(f"/v1/plan?method={method}&seed={seed}", content=body)
        return served.json() == offloom.plan(json.loads(body), method, seed=seed).to_dict()

    rows = []
    with warm_server() as server:
        for problem in BUILT_IN:
            methods, seeds = offloom.methods(problem), range(FIRST_SEED, FIRST_SEED + 3)
            same = [equal(server, problem, *case) for case in itertools.product(methods, seeds)]
            rows.append((f"`{problem}`", len(methods), len(same), sum(same)))
    print_table("Equal plans", ("Problem", "Methods", "Plans", "Equal"), rows)


def speed() -> None:
    """The two servers take short turns, so that both meet the same noise."""
    message, rows = request("POST", "/v1/plan?method=mo", body_of("dispatch")), []
    with warm_server() as server, serving_peer() as peer_port:
        ports = {"empty FastAPI": peer_port, "offloom, `mo`": server.port}
        for port in ports.values():
            drive(port, [message] * 500, 4, Tally())
        for connections in (1, 4, 16):
            tallies = {name: Tally() for name in ports}
            for _, name in itertools.product(range(10), ports):
                drive(ports[name], for_seconds(message, 0.25), connections, tallies[name])
            for name, tally in tallies.items():
                assert set(tally.statuses) == {200}, tally.statuses
                share = tally.rate / tallies["empty FastAPI"].rate
                times = percentiles(tally.seconds, 50, 99)
                rows.append((connections, name, *times, f"{tally.rate:,.0f}", f"{share:.2f}"))
    columns = ("Connections", "Server", "Median", "99th percentile", "A second", "Share of rate")
    print_table("A paper-size `dispatch` round", columns, rows)


def variants() -> None:
    """Our pool beside two libraries' pools, in turns."""
    message, rows = request("POST", "/v1/plan?method=mo", body_of("dispatch")), []
    endless = request("POST", f"/v1/plan?steps={10**15}", body_of("workflow"))
    with ExitStack() as stack:
        servers = {}
        for name in ("offloom", "pebble", "loky"):
            how = {"module": "benchmarks.service_variants", "env": {"VARIANT": name}}
            servers[name] = stack.enter_context(serving("--workers", 2, "--time-cap-s", 0.5, **how))
            servers[name].until_ready()
            drive(servers[name].port, [message] * 500, 4, Tally())
        tallies = {name: (Tally(), Tally(), Tally()) for name in servers}
        for _, name in itertools.product(range(20), servers):
            for connections, tally in zip((1, 16), tallies[name], strict=False):
                drive(servers[name].port, for_seconds(message, 0.15), connections, tally)
        for _, name in itertools.product(range(7), servers):
            assert drive(servers[name].port, [endless] * 2, 2, Tally()).statuses == {504: 2}
            drive(servers[name].port, [message], 1, tallies[name][2])
    for name, (one, many, after_cap) in tallies.items():
        assert {*one.statuses, *many.statuses, *after_cap.statuses} == {200}
        medians = (percentiles(tally.seconds, 50)[0] for tally in (one, after_cap))
        rows.append((name, *medians, f"{many.rate:,.0f}"))
    columns = ("Server", "Median", "Median just after the cap", "A second, 16 connections")
    print_table("Other pools", columns, rows)


def health() -> None:
    large = body_of("dispatch", executors=1_000, tasks=5_000, pool_size=5_000)
    loads = {
        "`workflow` plans with `time_limit_s=2`": ("time_limit_s=2", body_of("workflow")),
        f"`dispatch` plans of {len(large) / 1e6:.1f} MB": ("time_limit_s=2", large),
        "Bodies of 15 MB that are refused once parsed": (
            "",
            b'{"a": [%b0]}' % (b"0.5," * 3_750_000),
        ),
    }
    rows = []
    with warm_server() as server:
        clients = 2 * len(server.workers())
        for title, (query, body) in loads.items():
            heavy = for_seconds(request("POST", f"/v1/plan?{query}", body), 3)
            with ThreadPoolExecutor(1) as background:
                load = background.submit(drive, server.port, heavy, clients, Tally())
                wait_for(lambda: server.metric("offloom_busy_workers"))
                probes = Tally()
                while not load.done():
                    drive(server.port, [request("GET", "/health")], 1, probes)
                    time.sleep(0.005)
            assert set(probes.statuses) == {200}, probes.statuses
            assert max(load.result().statuses) < 500, load.result().statuses
            rows.append((title, len(probes.seconds), *percentiles(probes.seconds, 50, 99, 100)))
    columns = ("Load", "Probes", "Median", "99th percentile", "Slowest")
    print_table("Health while every worker is busy", columns, rows)


def mixed_requests(rng: random.Random) -> Iterator[bytes]:
    """About half are good. The others differ each time, so that no cache can hide a leak."""
    bodies = {
        "dispatch": [body_of("dispatch", FIRST_SEED + n) for n in range(30)],
        "workflow": [body_of("workflow", FIRST_SEED + n, **SMALL["workflow"]) for n in range(10)],
        "ris": [body_of("ris", FIRST_SEED + n, **SMALL["ris"]) for n in range(10)],
    }
    methods = {
        "dispatch": ("mo", "ao", "planner", "greedy", "sage", "mappo"),
        "workflow": ("heft", "greedy", "rmappo"),
        "ris": ("fast", "all-local"),
    }
    checks = {
        body: b'{"instance": %b, "plan": %b}'
        % (body, json_text(offloom.plan(json.loads(body), methods[name][0]).to_dict()).encode())
        for name in bodies
        for body in bodies[name]
    }
    values = (b"-1", b"1e400", b"NaN", b"null", b'"text"', b"[]", b"{}", b"true", b"1e30", b"0")

    def damaged(body: bytes) -> bytes:
        at = rng.randrange(len(body))
        key = body.rfind(b'": ', 0, at) + 3
        end = max(key, body.find(b",", key))
        return rng.choice(
            (
                body[:at],
                body[:at] + rng.randbytes(1) + body[at + 1 :],
                body[:key] + rng.choice(values) + body[end:],
                body[:key] + rng.choice(values) + body[end:],
                b'{"problem": ' + b"[" * at,
            )
        )

    while True:
        [problem] = rng.choices(list(bodies), (6, 1, 1))
        body, word = rng.choice(bodies[problem]), f"{rng.getrandbits(40):x}"
        plan = f"/v1/plan?method={rng.choice(methods[problem])}&seed={rng.getrandbits(32)}"
        kinds = (
            (40, "POST", plan, body, False),
            (5, "POST", "/v1/check", checks[body], False),
            (5, "GET", rng.choice(("/health", "/v1/methods", "/metrics")), b"", False),
            (30, "POST", plan, body, True),
            (10, "POST", "/v1/check", checks[body], True),
            (5, "POST", f"/v1/plan?{rng.choice(('method', 'seed', word))}=x{word}", body, False),
            (5, "GET", f"/{word}", b"", False),
        )
        [(_, verb, target, content, damage)] = rng.choices(kinds, [kind[0] for kind in kinds])
        yield request(verb, target, damaged(content) if damage else content)


def soak() -> None:
    requests, tally, rows = mixed_requests(random.Random(0)), Tally(), []
    with warm_server() as server:
        for _ in range(SOAK_STAGES):
            drive(server.port, itertools.islice(requests, SOAK_REQUESTS // SOAK_STAGES), 8, tally)
            processes = (server.family()[0], *server.workers())
            front, *workers = (process.memory_info().rss / 1e6 for process in processes)
            classes = [
                sum(count for status, count in tally.statuses.items() if status // 100 == first)
                for first in (2, 4, 5)
            ]
            counts = (f"{count:,}" for count in (len(tally.seconds), *classes))
            replaced = int(server.metric("offloom_replaced_workers_total"))
            rows.append((*counts, f"{front:.1f}", f"{max(workers):.1f}", replaced))
    columns = ("Requests", "2xx", "4xx", "5xx", "Server (MB)", "Largest worker (MB)", "Replaced")
    print_table("Mixed good and bad requests", columns, rows)


if __name__ == "__main__":
    run_sections(equality, speed, variants, health, soak)
