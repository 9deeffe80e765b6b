"""Random instances with media, radios, streams, memory and begun work, and decisions for them."""

import copy
import itertools

import numpy as np

import offloom
from tests.workflow.cases import assorted, handwritten, joined
from tests.workflow.shared_reference import SharedReference, jobs


def with_media(document, rng):
    """Most links use one of two media."""
    links = [
        link | ({"medium": f"air{rng.integers(2)}"} if rng.random() < 0.6 else {})
        for link in document["links"]
    ]
    return document | {"links": links}


def in_round_numbers(document):
    """With figures that make events fall at the same instant."""
    document = copy.deepcopy(document)
    for node in document["nodes"]:
        node.update(cpu_hz=1e9, available_s=round(node.get("available_s", 0)))
    for number, link in enumerate(document["links"]):
        # Each rate has its own latency, so that few routes tie.
        link.update(rate_bps=2e6 * 2 ** (number % 3), latency_s=0.25 * (number % 2))
    for flow in document["workflows"]:
        flow["release_s"] = round(flow.get("release_s", 0))
        for task in flow["tasks"]:
            task["cycles"] = round(task["cycles"], -9)
            task.update({x: round(task.get(x, 0), -6) for x in ("input_bits", "output_bits")})
    return document


def with_streams(document, rng):
    """Most workflows repeat, about as often as their frames take on a plain plan."""
    document = copy.deepcopy(document)
    flows = document["workflows"]
    span_s = max(offloom.plan(document, "heft").metrics["makespan_s"], 0.1)
    for flow in [flows[0], *(x for x in flows if rng.random() < 0.6)]:
        flow["period_s"] = span_s * float(rng.choice([0.5, 0.75, 1, 1.5]))
    return document


def with_memory(document, rng):
    """Each node has little more memory than some plan needs."""
    document = copy.deepcopy(document)
    placement = offloom.plan(document, "random", seed=int(rng.integers(99))).placement
    held = {node["id"]: int(rng.integers(4)) for node in document["nodes"]}
    tasks = [task for flow in document["workflows"] for task in flow["tasks"]]
    for task, row in zip(tasks, placement, strict=True):
        task["memory_bytes"] = int(rng.integers(5))
        held[row["node"]] += task["memory_bytes"]
    for node in document["nodes"]:
        node |= {"memory_bytes": held[node["id"]]} if rng.random() < 0.8 else {}
    return document


def under_way(document, rng):
    """The instance at some moment of a plan. Its robots stand still, so their links stay."""
    document = copy.deepcopy(document)
    for node in document["nodes"]:
        node.pop("velocity_mps", None)
    placed = jobs(offloom.plan(document, "random", seed=int(rng.integers(99))).to_dict())
    ends_s = [finish_s for (*_, frame), (*_, finish_s) in placed.items() if frame == 0]
    now_s = document["now_s"] = float(rng.choice(ends_s) * rng.choice([0.7, 1, 1.2]))
    for flow in document["workflows"]:
        if "period_s" in flow or flow.get("release_s", 0) > now_s:
            continue
        for task in flow["tasks"]:
            node, start_s, finish_s = placed[flow["id"], task["id"], 0]
            progress = {"node": node, "delivered": float(rng.choice([0, 1, rng.random()]))}
            if finish_s <= now_s:
                progress |= {"state": "finished", "start_s": start_s, "finish_s": finish_s}
            elif start_s <= now_s:
                progress |= {"state": "running", "start_s": start_s}
            elif rng.random() < 0.6:
                progress |= {"state": "assigned"}
            else:
                continue
            task["progress"] = progress
    return document


def mixed(seed, tasks):
    """An instance on shared links. The seed's last bits choose what else it has."""
    rng = np.random.default_rng(seed)
    while True:
        draw = int(rng.integers(10**9))
        if seed & 1:
            document = handwritten(draw, tasks, "shared")
        else:
            document = joined(assorted(draw, tasks, int(rng.integers(2, 5)), "shared"))
            document |= {"radio": {}} if rng.random() < 0.5 else {}
        if len(document["nodes"]) <= 7:  # The reference tries every route.
            break
    document = with_media(document, rng)
    for bit, change in ((2, with_streams), (4, under_way), (8, with_memory)):
        document = change(document, rng) if seed & bit else document
    return document


def passing_robots(seed, tasks):
    """Robots drive into and out of the range of two edge servers, and of each other."""
    rng = np.random.default_rng(seed)
    document = assorted(seed, tasks, 5, "shared") | {"radio": {"horizon_s": 12}}
    for number, node in enumerate(document["nodes"]):
        at_m = rng.uniform(-130, 130, 2)
        node.update(kind="edge", cpu_hz=4e9, position_m=(at_m / 3).tolist(), velocity_mps=[0, 0])
        if number > 1:
            towards = -at_m * rng.uniform(0.03, 0.25) + rng.normal(0, 3, 2)
            node.update(kind="robot", position_m=at_m.tolist(), velocity_mps=towards.tolist())
    for task in (task for flow in document["workflows"] for task in flow["tasks"]):
        task.pop("pin", None)
    return document | {"links": [{"from": "n0", "to": "n1", "rate_bps": 2e7, "latency_s": 0.01}]}


def any_decisions(document, rng):
    """A plan file without times: each task on a node that it may use, parents first."""
    reference, rows = SharedReference(document), {}
    while len(rows) < len(reference.tasks):
        free = [
            key
            for key, parents in reference.parents.items()
            if key not in rows and all(parent in rows for parent, _ in parents)
        ]
        key = free[rng.integers(len(free))]
        usable = [name for name in reference.nodes if reference.run(key, name) < np.inf]
        node = reference.progress(key).get("node", str(rng.choice(usable)))
        rows[key] = {"workflow": key[0], "task": key[1], "node": node}
    return {"schedule": list(rows.values())}


def access_point(rates_bps, **link):
    """Robots r0, r1, ... on one medium, and a server behind it on a wire that never limits."""
    robots = [f"r{number}" for number in range(len(rates_bps))]
    return {
        "nodes": [{"id": x, "kind": "robot"} for x in robots] + [{"id": "ap"}, {"id": "server"}],
        "links": [
            {"from": name, "to": "ap", "rate_bps": rate_bps, "medium": "wifi"} | link
            for name, rate_bps in zip(robots, rates_bps, strict=True)
        ]
        + [{"from": "ap", "to": "server", "rate_bps": 1e12}],
    }


def dense(seed, count):
    """A site and many flows at once, on a line of switches with rates that span decades."""
    rng = np.random.default_rng(seed)
    spread, names = rng.choice([0, 0.5, 3, 6]), [f"n{k}" for k in range(8)]
    pairs = [*itertools.pairwise(names[:4]), *((x, names[rng.integers(4)]) for x in names[4:])]
    site = {
        "nodes": [{"id": x, "kind": "robot" if x in names[4:] else "edge"} for x in names],
        "links": [
            {"from": a, "to": b, "rate_bps": 1e6 * 10 ** rng.uniform(0, spread)}
            | ({"latency_s": rng.uniform(0, 0.3)} if rng.random() < 0.3 else {})
            | ({"medium": f"air{rng.integers(2)}"} if rng.random() < 0.3 else {})
            for a, b in pairs
        ],
    }
    leave_s, bits = rng.uniform(0, count / 4, count), 10 ** rng.uniform(3, 7, count)
    if seed % 2:
        leave_s, bits = leave_s.round(), 1e6 * rng.integers(1, 4, count)
    ends = (rng.choice(names, 2, replace=False).tolist() for _ in range(count))
    return site, [(t, *x, b) for t, x, b in zip(leave_s.tolist(), ends, bits.tolist(), strict=True)]
