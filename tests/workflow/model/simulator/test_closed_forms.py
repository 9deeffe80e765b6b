"""Shared links against figures worked by hand, and against the sample files' known results."""

import json

import numpy as np
import pytest

import offloom
from tests.workflow.crowded import access_point
from tests.workflow.shared_reference import SharedReference, assert_same_figures, jobs
from tests.workflow.wired import arrivals_s, carrying


def arrivals(site, *flows):
    """Of flows given as (departure, sender, receiver, bits). The reference must find the same."""
    document = carrying(site, flows)
    plan = offloom.plan(document, "heft")
    sent = SharedReference(document).transfers(jobs(plan.to_dict()))
    assert sorted(x.arrives for x in sent) == pytest.approx(sorted(arrivals_s(plan)))
    return pytest.approx(arrivals_s(plan).tolist(), rel=1e-12)


def line(*rates_bps, **link):
    """Nodes a, b, c, ... in a row."""
    names = "abcdef"[: len(rates_bps) + 1]
    hops = zip(names, names[1:], rates_bps, strict=False)
    links = [{"from": a, "to": b, "rate_bps": rate} | link for a, b, rate in hops]
    return {"nodes": [{"id": name} for name in names], "links": links}


def test_a_lone_flow_waits_every_latency_and_runs_at_the_slowest_hop():
    assert arrivals(line(8, 2, 4, latency_s=0.25), (1, "a", "d", 10)) == [1 + 0.75 + 5]


def test_flows_share_a_link_equally_until_each_ends():
    assert arrivals(line(1), *((0, "a", "b", bits) for bits in (1, 2, 4))) == [3, 5, 7]
    assert arrivals(line(1), (0, "a", "b", 3), (1, "a", "b", 1)) == [4, 3]


def test_a_flow_takes_nothing_during_its_latency():
    assert arrivals(line(1, latency_s=2), (0, "a", "b", 2), (2, "a", "b", 2)) == [4, 6]


def test_only_a_medium_is_shared_between_the_directions():
    flows = (0, "a", "b", 1), (0, "b", "a", 1)
    assert arrivals(line(1), *flows) == [1, 1]
    assert arrivals(line(1, medium="air"), *flows) == [2, 2]


def test_what_a_limited_flow_leaves_goes_to_the_others():
    """The second link gives 1 each to two flows, so the third gets 9 of the first link's 10."""
    flows = (0, "a", "c", 5), (0, "b", "c", 5), (0, "a", "b", 18)
    assert arrivals(line(10, 2), *flows) == [5, 5, 2]


def test_the_bottleneck_moves_when_a_flow_ends():
    """The long flow has 1 of the first link, then 2 of the second, then 3 of the first."""
    flows = (0, "a", "c", 12), (0, "a", "b", 1), (0, "a", "b", 1), (0, "b", "c", 7)
    assert arrivals(line(3, 4), *flows) == [1 + 2 + 7 / 3, 1, 1, 3]


def test_a_slow_station_slows_a_fast_one_to_its_own_rate():
    flows = (0, "r0", "server", 9), (0, "r1", "server", 18)
    assert arrivals(access_point([1, 9]), *flows) == [10, 11]


def test_robot_to_robot_takes_the_air_twice():
    assert arrivals(access_point([6, 3]), (0, "r0", "r1", 6)) == [1 + 2]


def fan_out(*extras):
    """A robot's task of 1 s feeds three on the server, over 2 bit/s that take 3 W."""
    tasks = [{"id": "a", "runtime_s": {"r0": 1}, "output_bits": 4}]
    tasks += [{"id": name, "runtime_s": {"server": 0}} for name in "xyz"]
    arcs = [{"from": "a", "to": name} | x for name, x in zip("xyz", extras, strict=True)]
    flow = {"id": "w", "tasks": tasks, "dependencies": arcs}
    return {"problem": "workflow", **access_point([2], power_w=3), "workflows": [flow]}


@pytest.mark.parametrize(
    ("own", "bits"), [({}, [4]), ({"data_bits": 4}, [4, 4]), ({"data_bits": 0}, [4])]
)
def test_an_output_crosses_and_costs_once_unless_a_dependency_has_its_own(own, bits):
    plan = offloom.plan(fan_out({}, own, {}))
    assert [sent["bits"] for sent in plan.transfers] == bits
    assert plan.metrics["makespan_s"] == pytest.approx(1 + sum(bits) / 2)
    assert plan.metrics["node_energy_j"]["r0"] == pytest.approx(3 * sum(bits) / 2)


@pytest.mark.parametrize("shares", [(0.75, 0.25, 1), (0.25, 0.75, 1), (1, 0.5, 0.25)])
def test_a_common_output_is_sent_until_every_child_has_it(shares):
    document = fan_out({}, {}, {}) | {"now_s": 2}
    document["nodes"][0]["energy_weight"] = 1
    first, *children = document["workflows"][0]["tasks"]
    first["progress"] = {"state": "finished", "node": "r0", "finish_s": 1}
    for child, share in zip(children, shares, strict=True):
        child["progress"] = {"state": "assigned", "node": "server", "delivered": share}
    plan = offloom.plan(document)
    assert [sent["bits"] for sent in plan.transfers] == [3]
    assert plan.metrics["loss"] == pytest.approx((3.5 + 4.5) / 2)


def test_a_transfer_waits_until_the_robot_comes_into_range():
    robot = {"id": "r", "kind": "robot", "position_m": [-150, 0], "velocity_mps": [10, 0]}
    site = {"nodes": [robot, {"id": "e", "position_m": [0, 0]}]}
    plan = offloom.plan(carrying(site, [(1, "r", "e", 1e6)]))
    apart_m = 120 - 10 * np.arange(0.5, 10.1, 0.5)
    rate_bps = np.mean(2e6 * np.log2(1 + 0.5 * 1e-4 * apart_m**-3.5 / 1e-13))
    [sent] = plan.transfers
    assert (sent["start_s"], sent["finish_s"]) == pytest.approx((3, 3 + 1e6 / rate_bps))


@pytest.mark.parametrize(
    ("number", "best", "local"), [(1, 0.074513, 11.05), (2, 0.101320, 14.56), (3, 0.100557, 13.00)]
)
def test_the_warehouses_have_their_known_losses(number, best, local, cases):
    path = cases / "network" / f"warehouse-{number}.json"
    verdict = offloom.check(path, path.with_stem(f"{path.stem}-plan"))
    assert verdict.ok
    assert verdict.metrics["miss_rate"] == 0
    assert verdict.metrics["loss"] == pytest.approx(best, abs=5e-7)
    instance = offloom.load(path)
    flows = instance.arrays.workflows[instance.arrays.tasks["workflow"]]
    by_release = flows["release_s"].argsort(kind="stable")
    at_home = offloom.workflow.evaluate(instance, flows["owner"], by_release)
    assert at_home.loss == pytest.approx(local, abs=0.005)


def test_at_most_four_cameras_send_their_frames_and_none_is_late(cases):
    document = json.loads((cases / "network" / "cameras.json").read_text())
    plan = offloom.plan(document)
    assert offloom.check(document, plan.to_dict()).ok
    assert plan.metrics["sustainable"]
    assert {x["miss_rate"] for x in plan.metrics["streams"].values()} == {0}
    assert (
        0
        < len({x["from"] for x in plan.transfers if x["bits"] >= 1e6 and x["from"][0] == "r"})
        <= 4
    )
    reference, placed = SharedReference(document), jobs(plan.to_dict())
    assert not reference.faults(placed)
    assert_same_figures(plan.metrics, reference, placed)
    blind = offloom.plan(document | {"network": "independent"})
    verdict = offloom.check(document, {"placement": blind.placement})
    assert not verdict.ok
    assert verdict.metrics["resource_utilisation"]["wifi"] > 72 / 60
