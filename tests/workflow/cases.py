"""Instances that the tests and the benchmark share."""

import functools
import itertools
import operator
from pathlib import Path

import numpy as np

import offloom

CLASSIC = Path(__file__).parents[2] / "examples" / "workflow" / "classic.json"
NETWORKS = ("independent", "shared")


def machines(count, rate_bps=1.0, cpu_hz=None):
    """Single-core machines, all linked alike, for the least makespan."""
    names = [f"m{number}" for number in range(count)]
    speeds = [{"cpu_hz": hz} for hz in cpu_hz] if cpu_hz else [{}] * count
    return {
        "problem": "workflow",
        "network": "independent",
        "objective": {"kind": "makespan"},
        "nodes": [{"id": name} | speed for name, speed in zip(names, speeds, strict=True)],
        "links": [
            {"from": a, "to": b, "rate_bps": rate_bps} for a, b in itertools.combinations(names, 2)
        ],
    }


def layered(seed, tasks, nodes):
    """Layers of about sqrt(tasks), with a run time for each task on each machine."""
    rng, width = np.random.default_rng(seed), round(tasks**0.5)
    site = machines(nodes)
    names = [node["id"] for node in site["nodes"]]
    run_s = rng.uniform(10, 100, (tasks, 1)) * rng.uniform(0.5, 1.5, (tasks, nodes))
    flow = {
        "id": "layers",
        "tasks": [
            {"id": f"t{number}", "runtime_s": dict(zip(names, row, strict=True))}
            for number, row in enumerate(run_s.tolist())
        ],
        "dependencies": [
            {"from": f"t{(child // width - 1) * width + up}", "to": f"t{child}", "data_bits": bits}
            for child in range(width, tasks)
            for up, bits in zip(
                rng.choice(width, rng.integers(1, 4), replace=False),
                rng.uniform(0, 100, 3).tolist(),
                strict=False,
            )
        ],
    }
    return site | {"workflows": [flow]}


def assorted(seed, tasks, nodes, network="independent"):
    """An instance that uses every feature at random, drawn again until it loads."""
    rng = np.random.default_rng(seed)
    while True:
        document = _assorted(rng, tasks, nodes) | {"network": network}
        try:
            offloom.load(document)
        except offloom.InputError:
            continue
        return document


def handwritten(seed, tasks, network="independent"):
    """Robots, servers and a cloud as people describe them: every constant spans decades."""
    rng = np.random.default_rng(seed)

    def decades(low, high):
        return float(10 ** rng.uniform(low, high))

    def maybe(share, **fields):
        return fields if rng.random() < share else {}

    def link(a, b):
        extras = maybe(0.5, latency_s=decades(-4, 0)) | maybe(0.5, power_w=decades(-1, 1))
        return {"from": a, "to": b, "rate_bps": decades(4, 10)} | extras

    robots = [f"robot{k}" for k in range(rng.integers(1, 4))]
    servers = [f"server{k}" for k in range(rng.choice([1, 1, 2, 3, 8]))]
    nodes = [
        {"id": name, "kind": "robot", "cpu_hz": decades(7, 10), "power_w": decades(-2, 2)}
        | maybe(0.3, battery=decades(-2, 0))
        for name in robots
    ] + [
        {"id": name, "cpu_hz": decades(8, 11), "cores": int(rng.choice([1, 1, 4, 64]))}
        | maybe(0.2, available_s=decades(-2, 1))
        | maybe(0.2, power_w=decades(0, 3), energy_weight=1)
        for name in servers
    ]
    nodes.append({"id": "cloud", "kind": "cloud", "cpu_hz": decades(9, 13), "cores": 1000})
    pairs = [(robot, str(rng.choice(servers))) for robot in robots] + [
        (s, "cloud") for s in servers
    ]
    links = [link(a, b) for a, b in pairs] + [link(b, a) for a, b in pairs if rng.random() < 0.5]
    sizes, flows = np.bincount(rng.integers(rng.integers(1, 5), size=tasks)), []
    for number, size in enumerate(sizes[sizes > 0].tolist()):
        owner = str(rng.choice(robots))
        listed = [
            {"id": f"t{k}", "cycles": decades(6, 11)}
            | maybe(0.7, input_bits=decades(2, 8))
            | maybe(0.9, output_bits=decades(2, 9))
            | maybe(0.1, pin=[owner])
            for k in range(size)
        ]
        arcs = [
            {"from": f"t{a}", "to": f"t{b}"}
            for a, b in itertools.combinations(range(size), 2)
            if rng.random() < min(0.6, 3 / size)
        ]
        flows.append(
            {"id": f"w{number}", "owner": owner, "tasks": listed, "dependencies": arcs}
            | maybe(0.8, deadline_s=size * decades(-1, 2))
            | maybe(0.2, release_s=decades(-1, 1))
            | maybe(0.3, time_weight=float(rng.choice([0, 0.01, 0.99, 1])))
        )
    objective = maybe(0.4, kind="makespan") | maybe(0.2, deadlines="soft")
    objective |= maybe(0.2, alpha=decades(-2, 1.5)) | maybe(0.2, late_weight=decades(-2, 4))
    site = {"problem": "workflow", "network": network, "nodes": nodes, "links": links}
    return site | {"workflows": flows, "objective": objective}


def joined(document):
    """With a switch that links every node, so that no task can be stranded."""
    links = [{"from": "hub", "to": node["id"], "rate_bps": 1e7} for node in document["nodes"]]
    nodes = [*document["nodes"], {"id": "hub"}]
    return document | {"nodes": nodes, "links": document["links"] + links}


def islands(pins):
    """Tasks a and b feed a join, on two machines without a link."""
    tasks = [{"id": name, "cycles": 1, "output_bits": 1} | pin for name, pin in pins.items()]
    arcs = [{"from": "a", "to": "join"}, {"from": "b", "to": "join"}]
    flow = {"id": "w", "tasks": tasks, "dependencies": arcs}
    return machines(2, cpu_hz=[1, 1]) | {"links": [], "workflows": [flow]}


def _assorted(rng, tasks, nodes):
    def some(**fields):
        """Each field with its chance: (chance, value)."""
        return {key: value for key, (chance, value) in fields.items() if rng.random() < chance}

    def pick(options):
        return options[rng.integers(len(options))]

    names, between = [f"n{number}" for number in range(nodes)], rng.uniform
    document = {"problem": "workflow", "nodes": [], "links": [], "workflows": []}
    for name in names:
        place = {
            "position_m": between(0, 150, 2).tolist(),
            "velocity_mps": between(-6, 6, 2).tolist(),
        }
        document["nodes"].append(
            {"id": name, "kind": pick(["robot", "robot", "edge", "edge", "cloud"])}
            | (place if rng.random() < 0.8 else {})
            | some(cpu_hz=(0.95, between(0.5e9, 4e9)), cores=(0.3, pick([2, 3])))
            | some(available_s=(0.2, between(0, 2)), power_w=(0.8, between(0, 3)))
            | some(battery=(0.5, between(0.1, 1)), energy_weight=(0.3, between(0, 2)))
        )
    for a, b in itertools.permutations(names, 2):
        if rng.random() < 0.3:
            link = {"from": a, "to": b, "rate_bps": between(2e6, 5e7)}
            document["links"].append(
                link | some(latency_s=(0.5, between(0, 0.2)), power_w=(0.5, 1))
            )
    sizes = np.bincount(rng.integers(rng.integers(1, max(4, tasks // 4)), size=tasks))
    for number, size in enumerate(sizes[sizes > 0]):
        listed = [
            {"id": f"t{task}", "cycles": between(2e8, 3e9) * (rng.random() > 0.1)}
            | some(input_bits=(0.5, between(0, 6e6)), output_bits=(0.7, between(0, 6e6)))
            | some(runtime_s=(0.3, {pick([*names, "edge", "robot"]): pick([0, 0.5, 1, 2])}))
            | some(pin=(0.15, sorted({pick(names), pick(names)})))
            for task in rng.permutation(size)
        ]
        arcs = [
            {"from": f"t{a}", "to": f"t{b}"} | some(data_bits=(0.3, pick([0, 1e6, 2e7])))
            for a, b in itertools.combinations(range(size), 2)
            if rng.random() < min(0.4, 3 / size)
        ]
        document["workflows"].append(
            {"id": f"w{number}", "tasks": listed, "dependencies": arcs}
            | some(owner=(0.7, pick(names)), release_s=(0.3, between(0, 2)))
            | some(deadline_s=(0.7, between(0.4, 1.2) * size), time_weight=(0.6, pick([0, 0.2, 1])))
        )
    document["objective"] = some(
        kind=(0.3, "makespan"),
        deadlines=(0.3, "soft"),
        alpha=(0.4, pick([0, 2])),
        late_weight=(0.2, 0),
    )
    return document


def drifting_robot():
    """A robot leaves its edge server's range, with two tasks to do."""
    robot = {"id": "r", "kind": "robot", "cpu_hz": 1e9, "power_w": 0.3}
    tasks = [
        {"id": "a", "cycles": 5e8, "output_bits": 2e6, "pin": ["r"]},
        {"id": "b", "cycles": 3e9, "runtime_s": {"c": 0.2}, "input_bits": 4e6, "output_bits": 1e6},
    ]
    flow = {"id": "w", "owner": "r", "deadline_s": 3, "dependencies": [{"from": "a", "to": "b"}]}
    return {
        "problem": "workflow",
        "network": "independent",
        "radio": {"horizon_s": 10},
        "nodes": [
            robot | {"position_m": [62, 0], "velocity_mps": [8, 0]},
            {"id": "e", "cpu_hz": 5e9, "power_w": 1.25, "energy_weight": 1, "position_m": [0, 0]},
            {"id": "c", "kind": "cloud", "power_w": 5},
        ],
        "links": [{"from": "e", "to": "c", "rate_bps": 2e7, "latency_s": 0.05}],
        "workflows": [flow | {"tasks": tasks}],
    }


def changed(document, changes):
    for path, value in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        functools.reduce(operator.getitem, steps, document)[last] = value
    return document
