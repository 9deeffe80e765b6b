"""Measuring links, with the simulator standing in for the network."""

import numpy as np
import pytest

import offloom
from offloom.execution.profiling import links
from offloom.execution.profiling.topology import pairs_to_measure
from offloom.workflow.importers.site import site_alone


def simulated(document, seed=0):
    """A `Send` whose transfers are timed by the model, with 3% of noise."""
    rng = np.random.default_rng(seed)

    def send(sizes):
        flows = [
            {
                "id": str(k),
                "owner": a,
                "tasks": [{"id": "-", "runtime_s": {b: 0}, "input_bits": 8 * size + 1}],
            }
            for k, ((a, b), size) in enumerate(sizes.items())
        ]
        plan = offloom.plan(document | {"workflows": flows}, "heft")
        ids, latency_s = plan.instance.node_ids(), plan.instance.arrays.routes["latency_s"]
        back_s = [latency_s[ids.index(b), ids.index(a)] for a, b in sizes]
        return [*(plan.totals.accounts["end_s"] + back_s) * rng.uniform(0.97, 1.03, len(sizes))]

    return send


def network(*listed):
    names = dict.fromkeys(name for link in listed for name in link[:2])
    kinds = {"r": "robot", "c": "cloud"}
    return {
        "problem": "workflow",
        "nodes": [{"id": name, "kind": kinds.get(name[0], "edge")} for name in names],
        "links": [
            {"from": a, "to": b, "rate_bps": 1e6 * mbps, "latency_s": 5e-4}
            | ({"medium": medium} if medium else {})
            for a, b, mbps, medium in listed
        ],
    }


@pytest.mark.parametrize("seed", range(3))
def test_rates_latencies_and_media_are_found(seed):
    truth = network(
        ("r1", "edge", 50, "a"),
        ("r2", "edge", 8, "a"),
        ("r3", "edge", 45, "b"),
        ("r4", "edge", 200, "b"),
        ("edge", "cloud", 20, None),
    )
    send, measured = simulated(truth, seed), {}
    for link in truth["links"]:
        for ends in ((link["from"], link["to"]), (link["to"], link["from"])):
            measured[ends] = links.measure_link(send, ends, 10**5, 0.1)
            assert measured[ends] == pytest.approx((link["rate_bps"], 5e-4), rel=0.06)
    media = links.find_media(send, measured)
    groups = sorted(sorted(max(ends) for ends in group) for group in media)
    assert groups == [["r1", "r1", "r2", "r2"], ["r3", "r3", "r4", "r4"]]
    entries = links.link_entries(truth["links"][:2], measured, media, lambda _: 0)
    assert [x.get("medium") for x in entries[::2]] == ["a", "a", "medium-1", "medium-1", None]


@pytest.mark.parametrize(
    ("listed", "workers", "pairs"),
    [
        ("r1-e r2-e e-c", "r1 r2 e c", "r1-e e-r2 e-c"),
        ("r1-ap r2-ap ap-e ap-c", "r1 r2 e c", "r1-e r2-e e-c"),
        ("r1-ap ap-switch switch-e e-gpu", "r1 e gpu", "r1-e e-gpu"),
        ("r1-ap r2-ap r3-ap", "r1 r2 r3", "r1-r2 r1-r3 r2-r3"),
        ("r1-x r2-y e-c", "r1 r2 e c", "r1-e r2-e e-c"),
        ("r1-e", "r1", ""),
    ],
)
def test_nodes_without_a_worker_or_a_link_are_bridged(listed, workers, pairs):
    site = site_alone(network(*((*pair.split("-"), 1, None) for pair in listed.split())))
    assert {"-".join(pair) for pair in pairs_to_measure(site, workers.split())} == {*pairs.split()}
