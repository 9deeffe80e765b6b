"""The choice of routes."""

import pytest

import offloom
from tests.workflow.cases import NETWORKS


def _sent_between(network, links, kinds):
    """Which nodes spend energy on 1 Mbit from the first node to the last."""
    tasks = [{"id": x, "cycles": 0, "output_bits": 1e6, "pin": [x]} for x in "az"]
    document = {
        "problem": "workflow",
        "network": network,
        "nodes": [{"id": name, "kind": kind, "cpu_hz": 1} for name, kind in kinds.items()],
        "links": [{"from": a, "to": b, "rate_bps": r, "power_w": 1} for (a, b), r in links.items()],
        "workflows": [{"id": "w", "tasks": tasks, "dependencies": [{"from": "a", "to": "z"}]}],
    }
    energy_j = offloom.plan(document, "heft").metrics["node_energy_j"]
    return "".join(name for name, joules in energy_j.items() if joules)


@pytest.mark.parametrize("network", NETWORKS)
def test_routes_break_ties_by_hops_then_by_node_and_never_pass_a_robot(network):
    edges = dict.fromkeys("abcz", "edge")
    square = {"ac": 2e6, "cz": 2e6, "ab": 2e6, "bz": 2e6}
    assert _sent_between(network, square, edges) == "ab"
    assert _sent_between(network, square | {"az": 1e6}, edges) == "a"
    assert _sent_between(network, square | {"az": 0.9e6}, edges) == "ab"
    assert _sent_between(network, square, edges | {"b": "robot"}) == "ac"
