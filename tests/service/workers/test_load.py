"""Caps on time, memory and the queue, and workers that are lost."""

import functools
import resource
import time

import psutil
import pytest

import offloom
from benchmarks.service_load import request
from benchmarks.service_process import wait_for


def until(server, busy, queued=0):
    gauges = ("offloom_busy_workers", "offloom_queued_requests")
    wait_for(lambda: tuple(map(server.metric, gauges)) == (busy, queued))


def until_replaced(server, old, count):
    """Until `count` of the `old` workers are gone, and as many new ones stand in for them."""
    wait_for(lambda: sum(not worker.is_running() for worker in old) == count)
    wait_for(lambda: len(server.workers()) == len(old))


def test_overload_is_shed_and_the_cap_stops_what_runs(server, search, reply, dispatch):
    workers = server.workers()
    running = [search(server), search(server)]
    until(server, busy=2)
    queued = [search(server), search(server)]
    until(server, busy=2, queued=2)

    shed = server.client.post("/v1/plan", json=dispatch)
    assert (shed.status_code, shed.headers["Retry-After"]) == (503, "1")
    assert "queue is full" in shed.json()["error"]
    assert server.client.get("/health").status_code == 200

    assert [reply(line).status for line in (*queued, *running)] == [503, 503, 504, 504]
    until_replaced(server, workers, 2)
    assert server.client.post("/v1/plan", json=dispatch).status_code == 200


def test_a_client_that_hangs_up_frees_its_place_and_its_core(server, search, reply):
    hung_up = functools.partial(server.metric, "offloom_requests_total", status="499")
    workers, before = server.workers(), hung_up()
    running = [search(server), search(server)]
    until(server, busy=2)
    leaving, staying = search(server), search(server, "method=heft")
    until(server, busy=2, queued=2)
    for line in (leaving, *running):
        line.close()
    assert reply(staying).document["method"] == "heft"
    wait_for(lambda: hung_up() == before + 3)
    until_replaced(server, workers, 2)


def test_dead_workers_are_replaced_whether_busy_or_idle(server, search, reply, dispatch):
    workers, line = server.workers(), search(server)
    until(server, busy=1)
    for worker in workers:
        worker.kill()
    assert reply(line).status == 500
    until_replaced(server, workers, 2)
    assert server.client.post("/v1/plan", json=dispatch).json() == offloom.plan(dispatch).to_dict()


@pytest.mark.skipif(not psutil.LINUX, reason="the limit on memory holds on Linux")
def test_a_small_body_cannot_claim_much_memory(server):
    def things(count):
        return [{"id": str(n), "position_m": [n, 0]} for n in range(count)]

    workers = server.workers()
    document = {"problem": "dispatch", "executors": things(3_000), "tasks": things(3_000)}
    served = server.client.post("/v1/plan", json=document)
    assert served.status_code == 413
    assert "--max-memory-mib" in served.json()["error"]
    until_replaced(server, workers, 1)


def test_unfinished_bodies_are_bounded_in_bytes_and_in_time(server, connect, reply):
    unfinished = request("POST", "/v1/plan", b" " * 2**20)[:-10_000]
    lines = [connect(server, unfinished) for _ in range(17)]
    assert server.metric("offloom_held_body_bytes") <= 16 * 2**20
    statuses = [reply(line).status for line in lines]
    assert set(statuses) == {408, 503}


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux can change another process's limits")
def test_a_worker_lost_while_no_file_can_be_opened_is_replaced_afterwards(server, dispatch):
    workers, process = server.workers(), server.family()[0]
    limits = process.rlimit(resource.RLIMIT_NOFILE)
    process.rlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        workers[0].kill()
        time.sleep(0.3)
    finally:
        process.rlimit(resource.RLIMIT_NOFILE, limits)
    until_replaced(server, workers, 1)
    assert server.client.post("/v1/plan", json=dispatch).status_code == 200
    assert "Warming up again" not in server.log
