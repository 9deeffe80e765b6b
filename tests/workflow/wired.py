"""Flows on random wired networks, for offloom and for SimGrid. The tests and a benchmark use it."""

import functools
import itertools
import json
import subprocess
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import shortest_path

from offloom.workflow.model.simulator.simulation import Simulation, decisions_from
from offloom.workflow.plan import WorkflowPlan

SYSTEM_PYTHON = "/usr/bin/python3"
NO_SIMGRID = f"{SYSTEM_PYTHON} cannot import simgrid; install Debian's python3-simgrid"


def carrying(site, flows):
    """The site with a workflow for each (departure, sender, receiver, bits): an input to fetch."""
    workflows = [
        {
            "id": f"f{number}",
            "owner": a,
            "release_s": leave_s,
            "tasks": [{"id": "t", "runtime_s": {b: 0}, "input_bits": bits}],
        }
        for number, (leave_s, a, b, bits) in enumerate(flows)
    ]
    return {"problem": "workflow", **site, "workflows": workflows}


def random_network(rng, nodes):
    """A tree with a few more links, of 10 Mbit/s to 1 Gbit/s in each direction."""
    pairs = {(int(rng.integers(k)), k) for k in range(1, nodes)}
    pairs |= {tuple(sorted(rng.choice(nodes, 2, replace=False))) for _ in range(nodes // 4)}
    links = [
        {"from": f"n{a}", "to": f"n{b}", "rate_bps": 10 ** rng.uniform(7, 9)}
        for pair in sorted(pairs)
        for a, b in (pair, pair[::-1])
    ]
    return {"nodes": [{"id": f"n{k}"} for k in range(nodes)], "links": links}


def random_flows(rng, site, count, per_s, together=1):
    """Of 10 kbit to 10 Mbit, in the order in which they leave, so many at a time."""
    names = [node["id"] for node in site["nodes"]]
    leave_s = rng.exponential(together / per_s, count).cumsum().repeat(together)[:count]
    senders = rng.integers(len(names), size=count)
    receivers = (senders + rng.integers(1, len(names), count)) % len(names)
    rows = zip(leave_s.tolist(), senders, receivers, 10 ** rng.uniform(4, 7, count), strict=True)
    return [(time_s, names[a], names[b], int(bits)) for time_s, a, b, bits in rows]


def fetching_plan(instance):
    """The one plan for what `carrying` gives: each task starts when its input is there."""
    simulation = Simulation(instance.arrays, instance.conditions)
    simulation.play(decisions_from(instance.arrays.run_s.argmin(axis=1), 0.0))
    return WorkflowPlan(instance, simulation.schedule)


def arrivals_s(plan):
    """In the order of the flows that `carrying` was given."""
    by_name = {sent["workflow"]: sent["finish_s"] for sent in plan.transfers}
    return np.array([by_name[flow.id] for flow in plan.instance.workflows])


@functools.cache
def has_simgrid():
    command = [SYSTEM_PYTHON, "-I", "-c", "import simgrid"]
    return (
        Path(SYSTEM_PYTHON).exists() and not subprocess.run(command, capture_output=True).returncode
    )


def in_simgrid(site, flows, *settings):
    """The flows' arrivals, and the CPU time of SimGrid's simulation alone."""
    names = [node["id"] for node in site["nodes"]]
    place, s_per_bit = {name: k for k, name in enumerate(names)}, np.zeros((len(names),) * 2)
    for link in site["links"]:
        s_per_bit[place[link["from"]], place[link["to"]]] = 1e6 / link["rate_bps"]
    before = shortest_path(s_per_bit, return_predecessors=True)[1]

    def route(a, b):
        path = [b]
        while path[0] != a:
            path.insert(0, names[before[place[a], place[path[0]]]])
        return [a, b, [" ".join(hop) for hop in itertools.pairwise(path)]]

    given = {
        "nodes": names,
        "links": {f"{x['from']} {x['to']}": x["rate_bps"] for x in site["links"]},
        "routes": [route(a, b) for a, b in sorted({flow[1:3] for flow in flows})],
        "flows": flows,
    }
    command = [SYSTEM_PYTHON, "-I", Path(__file__).with_name("simgrid_flows.py"), *settings]
    done = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    return np.array(answer["arrive_s"]), answer["cpu_s"]
