"""Bad requests get a 4xx and one sentence, and reach nothing that was not offered."""

import json
import urllib.request

import pytest

import offloom
from benchmarks.service_load import request
from offloom.service.workers.messages import WorkRequest
from offloom.service.workers.solver import Solver

ROUND = b'{"problem": "dispatch", "executors": [], "tasks": [%b]}'
TASK = b'{"id": "a", "position_m": [0, 0], %b}'
BAD_BODIES = {
    "cut short": b'{"problem": ',
    "not an object": b"[1]",
    "not text": b"\xff\xfe\xfd",
    "no problem": b"{}",
    "unknown problem": b'{"problem": "dispach"}',
    "repeated key": ROUND % (TASK % b'"id": "b"'),
    "mistyped key": ROUND % (TASK % b'"wieght": 1'),
    "NaN": ROUND % (TASK % b'"weight": NaN'),
    "overflow": ROUND % (TASK % b'"weight": 1e999'),
    "long number": ROUND % (TASK % (b'"weight": ' + b"9" * 5000)),
    "half a surrogate": ROUND % (TASK % b'"extra": "\\ud800"'),
    "deep extra": ROUND % (TASK % (b'"extra": ' + b"[" * 300 + b"]" * 300)),
    "deep nesting": b"[" * 50_000,
    "too many executors": json.dumps(
        {
            "problem": "dispatch",
            "executors": [{"id": str(n), "position_m": [0, 0]} for n in range(5_001)],
            "tasks": [],
        }
    ).encode(),
}


def refusal(response):
    return response.status_code, response.json()["error"]


@pytest.mark.parametrize("body", BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_gets_the_message_of_a_bad_file(server, tmp_path, body):
    file = tmp_path / "site.json"
    file.write_bytes(body)
    with pytest.raises(offloom.InputError) as raised:
        offloom.plan(file)
    status, message = refusal(server.client.post("/v1/plan", content=body))
    assert (status, f"{file}: {message}") == (422, str(raised.value))


@pytest.mark.parametrize(
    "query",
    [
        {"method": "planer"},
        {"seed": -1},
        {"seed": 1.5},
        {"seed": "one"},
        {"sead": 1},
        {"time_limit_s": -1.0},
        {"time_limit_s": float("nan")},
        {"method": "greedy", "budget": 2},
    ],
    ids=str,
)
def test_a_bad_query_gets_the_message_of_a_bad_option(server, dispatch, query):
    with pytest.raises(offloom.InputError) as raised:
        offloom.plan(dispatch, **query)
    served = server.client.post("/v1/plan", params=query, json=dispatch)
    assert refusal(served) == (422, str(raised.value))


@pytest.mark.parametrize("start", [{}, {"schedule": [{"task": 1}]}, {"assignments": []}], ids=str)
def test_a_bad_start_gets_the_message_of_a_bad_option(server, workflow, start):
    with pytest.raises(offloom.InputError) as raised:
        offloom.plan(workflow, start=start)
    served = server.client.post("/v1/plan", json={"instance": workflow, "start": start})
    assert refusal(served) == (422, str(raised.value))


def test_a_request_names_no_folder_and_no_module(server, home, dispatch):
    for method in ("private", "./offered", str(home / "offered"), "mine:decide", "rigged"):
        served = server.client.post("/v1/plan", params={"method": method}, json=dispatch)
        assert served.status_code == 422
        assert " is unknown; " in served.json()["error"]
    # The command line would refuse this, and so tell that a folder of that name exists.
    assert server.client.post("/v1/plan?method=mo", json=dispatch).json()["method"] == "mo"
    for path in ("/v1/methods", "/openapi.json", "/metrics"):
        assert home.name not in server.client.get(path).text
        assert "run7" not in server.client.get(path).text


def test_a_request_names_no_file(server, home):
    site = json.loads((home / "site.json").read_text())
    plan = json.loads((home / "plan.json").read_text())
    for path, body, start in (
        ("/v1/plan?start=plan.json", site, "start: is not taken in the query"),
        ("/v1/plan", {"instance": site, "start": "plan.json"}, "start: 'plan.json' is not"),
        ("/v1/plan", {"instance": "site.json", "start": plan}, "instance: 'site.json' is not"),
        ("/v1/plan", site | {"start": "plan.json"}, "start: unknown key"),
        ("/v1/plan", "site.json", "holds 'site.json'"),
        ("/v1/check", {"instance": "site.json", "plan": plan}, "instance: 'site.json' is not"),
        ("/v1/check", {"instance": site, "plan": "plan.json"}, "plan: 'plan.json' is not"),
    ):
        status, message = refusal(server.client.post(path, json=body))
        assert (status, message[: len(start)]) == (422, start)


@pytest.mark.parametrize(
    ("verb", "path", "given", "status", "words"),
    [
        ("POST", "/v1/plan", {}, 422, "the body is empty"),
        ("POST", "/v1/plan?seed=1&seed=2", {"json": {}}, 422, "'seed' appears twice"),
        ("POST", "/v1/plan?time_limit_s=3", {"json": {}}, 422, "use at most 2.7"),
        ("POST", "/v1/plan", {"files": {"file": b"{}"}}, 415, "--data-binary"),
        ("POST", "/v1/plan", {"headers": {"Content-Encoding": "gzip"}}, 415, "compressed"),
        ("POST", "/v1/plan", {"content": b"[" + b"{}," * 70_000}, 413, "65,536 objects"),
        ("POST", "/v1/plan", {"json": {"start": {}}}, 422, "instance: is missing"),
        ("POST", "/v1/plan", {"json": {"instance": {}}}, 422, "instance: problem:"),
        ("POST", "/v1/plan", {"json": {"instance": {}, "plan": {}}}, 422, "'plan' is unknown"),
        ("POST", "/v1/plan", {"json": {"instance": {}, "start": []}}, 422, "write an object"),
        ("POST", "/v1/check", {"json": {"instance": {}}}, 422, "plan: is missing"),
        ("POST", "/v1/check", {"json": {"instance": {}, "plan": {}}}, 422, "instance: problem:"),
        ("POST", "/v1/check?seed=1", {"json": {}}, 422, "send no query"),
        ("POST", "/v1/plans", {"json": {}}, 404, "did you mean '/v1/plan'?"),
        ("GET", "/docs", {}, 404, "is unknown"),
        ("GET", "/v1/plan", {}, 405, "only POST"),
        ("POST", "/v1/plan", {"headers": {"Origin": "https://page.test"}}, 403, "Origin"),
        ("GET", "/v1/methods", {"headers": {"Host": "localhost.page.test"}}, 403, "Host"),
        ("GET", "/v1/methods", {"headers": {"Host": "127.0.0.1.page.test:80"}}, 403, "Host"),
    ],
)
def test_a_misshapen_request_is_told_the_fix(server, verb, path, given, status, words):
    served = server.client.request(verb, path, **given)
    assert served.status_code == status
    assert words in served.json()["error"]


def test_a_body_declared_too_large_is_refused_unread(server, connect, reply):
    head = b"POST /v1/plan HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n"
    refused = reply(connect(server, head))
    assert (refused.status, refused.will_close) == (413, True)


def test_a_chunked_body_is_refused_before_it_ends(server, connect, reply):
    head = b"POST /v1/plan HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    line = connect(server, head + b"10000\r\n%b\r\n" % (b" " * 0x10000) * 17)
    assert "larger than the limit of 1 MiB" in reply(line).document["error"]


def test_a_client_that_writes_all_before_it_reads_still_sees_the_refusal(server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413"):
        direct.open(f"{server.url}/v1/plan", b" " * 30_000_000)


def test_endless_headers_are_refused(server, connect, reply):
    line = connect(server, request("GET", "/health")[:-2] + b"Padding: " + b"x" * 66_000)
    refused = reply(line)
    assert (refused.status, refused.will_close) == (431, True)


@pytest.mark.parametrize(
    ("message", "status"), [(b"\x16\x03\x01", 400), (request("CONNECT", "/health"), 405)]
)
def test_what_is_not_a_plain_request_is_refused(server, connect, reply, message, status):
    assert reply(connect(server, message)).status == status


def test_a_fault_tells_the_client_nothing_of_the_server(dispatch, caplog):
    answer = Solver({}, 2**20).answer(WorkRequest(json.dumps(dispatch).encode(), "plan", "mo", {}))
    assert (answer.status, answer.retiring) == (500, True)
    assert "allowed_methods.py" in caplog.text
    assert b".py" not in answer.body
