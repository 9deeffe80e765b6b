"""Good requests get what Python gives."""

import json

import pytest

import offloom
from benchmarks.service_load import request
from offloom.catalog import BUILT_IN
from tests.workflow.islands import islands

SMALL = {"workflow": {"robots": 2, "tasks": 3}, "ris": {"users": 2, "antennas": 2, "cells": 2}}


@pytest.mark.parametrize("problem", BUILT_IN)
def test_every_method_gives_the_plan_of_offloom_plan(server, problem):
    for method in offloom.methods(problem):
        slow = problem == "workflow" or method in ("ao-sca", "reference")
        document = offloom.generate(problem, 3, **(SMALL[problem] if slow else {})).to_dict()
        served = server.client.post(f"/v1/plan?method={method}&seed=5", json=document)
        assert served.json() == offloom.plan(document, method, seed=5).to_dict(), method


def test_the_seed_and_the_options_of_a_method_reach_it(server):
    def served(document, **query):
        plan = server.client.post("/v1/plan", params=query, json=document).json()
        assert plan == offloom.plan(document, **query).to_dict()
        return plan

    site, round_ = (offloom.generate(problem, 1).to_dict() for problem in ("workflow", "dispatch"))
    assert served(site, method="random", seed=1) != served(site, method="random", seed=2**63 - 1)
    strategy = served(round_, method="MO", budget=1, p_min=1e-05, reserve=True)["strategy"]
    assert (strategy["budget"], strategy["p_min"]) == (1, 1e-05)


def test_a_run_is_offered_under_its_name(server, home, dispatch):
    served = server.client.post("/v1/plan?method=offered", json=dispatch).json()
    assert served == offloom.plan(dispatch, home / "offered").to_dict() | {"method": "offered"}
    listing = server.client.get("/v1/methods").json()
    assert list(listing["dispatch"]) == [*offloom.methods("dispatch"), "offered"]
    planner, heft = (listing["workflow"][name] for name in ("planner", "heft"))
    assert planner["options"] == ["seed", "time_limit_s", "steps", "migration_cost"]
    assert (planner["takes_start"], heft["takes_start"]) == (True, False)
    assert "offered" not in listing["ris"]


def test_a_run_that_favours_forbidden_nodes_never_gets_one(server, workflow):
    workflow["workflows"][0]["tasks"][1]["pin"] = ["cloud"]
    plan = server.client.post("/v1/plan?method=rigged", json=workflow).json()
    assert {row["task"]: row["node"] for row in plan["schedule"]}["detect"] == "cloud"
    assert offloom.check(workflow, plan).valid


def test_a_late_plan_comes_back_marked(server, workflow):
    on_time = server.client.post("/v1/plan", json=workflow)
    workflow["workflows"][0]["deadline_s"] = 0.01
    late = server.client.post("/v1/plan", json=workflow)
    assert [each.headers["Offloom-Missed-Deadlines"] for each in (on_time, late)] == ["0", "1"]


@pytest.mark.parametrize("deadlines", ["hard", "soft"])
def test_an_unsustainable_plan_comes_back_marked(server, cameras, deadlines):
    cameras["objective"] = {"deadlines": deadlines}
    for stream in cameras["workflows"]:
        del stream["deadline_s"]
    served = [server.client.post(f"/v1/plan?method={x}", json=cameras) for x in ("local", "heft")]
    assert [each.json()["metrics"]["sustainable"] for each in served] == [True, False]
    assert [each.headers["Offloom-Missed-Deadlines"] for each in served] == ["0", "1"]


@pytest.mark.parametrize("problem", BUILT_IN)
def test_an_earlier_plan_in_the_body_is_the_option_start(server, problem):
    document = offloom.generate(problem, 3, **SMALL.get(problem, {})).to_dict()
    earlier = offloom.plan(document).to_dict()
    for body in ({"instance": document}, {"instance": document, "start": None}):
        assert server.client.post("/v1/plan", json=body).json() == earlier
    body = {"instance": document, "start": earlier}
    for method, entry in server.client.get("/v1/methods").json()[problem].items():
        served = server.client.post(f"/v1/plan?method={method}", json=body).json()
        if entry["takes_start"]:
            assert served == offloom.plan(document, method, start=earlier).to_dict()
        else:
            assert served["error"].startswith("start: this method takes no earlier plan")


def test_a_high_cost_of_moving_keeps_the_earlier_placement(server, cameras):
    cameras["objective"] = {"deadlines": "soft"}
    earlier = server.client.post("/v1/plan?method=local", json=cameras).json()
    body = {"instance": cameras, "start": earlier}
    free, dear = (server.client.post(f"/v1/plan?migration_cost={x}", json=body) for x in (0, 1000))
    assert free.json()["placement"] != dear.json()["placement"] == earlier["placement"]


def test_no_plan_is_told_from_bad_input(server):
    cut_off = islands(bridgeable=False)
    with pytest.raises(offloom.NoPlanError) as raised:
        offloom.plan(cut_off, "heft")
    served = server.client.post("/v1/plan?method=heft", json=cut_off)
    assert (served.status_code, served.json()) == (409, {"error": str(raised.value)})


def test_check_gives_the_verdict(server, dispatch):
    plan = offloom.plan(dispatch).to_dict()
    twice = {"assignments": 2 * plan["assignments"]}
    for given, ok in ((plan, True), (twice, False)):
        served = server.client.post("/v1/check", json={"instance": dispatch, "plan": given})
        assert served.json() == {"ok": ok, "valid": ok, **vars(offloom.check(dispatch, given))}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_any_encoding_that_a_file_may_have_is_read(server, dispatch, encoding):
    served = server.client.post("/v1/plan", content=json.dumps(dispatch).encode(encoding))
    assert served.json() == offloom.plan(dispatch).to_dict()


def test_an_offer_of_http2_does_not_lose_the_body(server, dispatch, connect, reply):
    """Java's client makes one by default."""
    offer = b"\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    plain = request("POST", "/v1/plan", json.dumps(dispatch).encode())
    line = connect(server, b"")
    for message in (plain.replace(b"\r\n", offer, 1), plain):
        line.sendall(message)
        assert reply(line).document == offloom.plan(dispatch).to_dict()


def test_metrics_count_without_taking_labels_from_clients(server, dispatch):
    def counts():
        return [
            server.metric("offloom_plans_total", problem="dispatch", method="eo"),
            server.metric("offloom_requests_total", path="/v1/plan", status="422"),
            server.metric("offloom_request_seconds_count", path="other"),
        ]

    before = counts()
    server.client.post("/v1/plan?method=EO", json=dispatch)
    server.client.post("/v1/plan?method=zebra", json=dispatch)
    server.client.get("/zebra")
    assert counts() == [count + 1 for count in before]
    assert "zebra" not in server.client.get("/metrics").text


def test_notices_come_in_the_body_as_the_contract_says(server, dispatch, workflow):
    costly = dispatch | {"params": {"cost_per_m": 5}}
    unfair = workflow | {"objective": {"alpha": 50}}
    for document, method in ((dispatch, "mappo"), (costly, "offered"), (unfair, "rmappo")):
        plan = server.client.post(f"/v1/plan?method={method}", json=document).json()
        assert "offloom train" in plan["notices"][0]
        verdict = server.client.post("/v1/check", json={"instance": document, "plan": plan}).json()
        assert (verdict["valid"], verdict["notices"]) == (True, [])
    schemas = server.client.get("/openapi.json").json()["components"]["schemas"]
    for name in ("Verdict", *(f"{problem}.Plan" for problem in BUILT_IN)):
        assert schemas[name]["properties"]["notices"]["items"] == {"type": "string"}
