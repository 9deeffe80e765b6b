"""The varied instances that the shipped policies train on: factory floors, and compute clusters."""

import itertools
import math
from typing import Any

import numpy as np

from offloom.workflow.arrays import Arrays
from offloom.workflow.scenarios.batch_generator import draw
from offloom.workflow.scenarios.generator import Scenario
from offloom.workflow.schema import WorkflowInstance

MOST_ROBOTS, MOST_SERVERS, MOST_TASKS = 50, 16, 100
MOST_NODES = MOST_ROBOTS + 5
ALPHAS = (0.0, 1.0)
TIGHTEST, MOST_TRAFFIC = 0.5, 10.0
"""Nearly all have deadlines and transfer times within these, as sums over that of run times."""

_FLOOR_SHARE = 0.7
_MOST_FLOOR_TASKS = 500


def draw_mixed(seed: int, count: int) -> list[Arrays]:
    """Instances of one family and one number of tasks, so that a batch of them needs no padding."""
    rng = np.random.default_rng(seed)
    if rng.random() < _FLOOR_SHARE:
        return draw(rng.integers(2**62, size=count).tolist(), _floor(rng)).arrays
    tasks, makespan = _count(rng, 8, MOST_TASKS), rng.random() < 0.85
    return [WorkflowInstance.parse(cluster(rng, tasks, makespan)).arrays for _ in range(count)]


def _spread(rng: np.random.Generator, least: float, most: float) -> float:
    """A number whose logarithm is uniform."""
    return least * (most / least) ** rng.random()


def _count(rng: np.random.Generator, least: int, most: int) -> int:
    return int(_spread(rng, least, most + 1))


def _floor(rng: np.random.Generator) -> Scenario:
    """The generator's floor at any size. One in four has other constants too."""
    if rng.random() < 3 / 4:
        robots = _count(rng, 6, MOST_ROBOTS)
        return Scenario.parse({"robots": robots, "tasks": _count(rng, 8, 12)})
    robots, usual = _count(rng, 1, MOST_ROBOTS // 2), Scenario()
    options = {
        "robots": robots,
        "tasks": _count(rng, 1, min(40, _MOST_FLOOR_TASKS // robots)),
        "edge_positions_m": rng.uniform(50, 350, (_count(rng, 2, 8), 2)).tolist(),
        "kind": "makespan" if rng.random() < 0.2 else "fair_cost",
        "alpha": rng.uniform(*ALPHAS),
        "energy_weight": _spread(rng, 0.05, 2),
        "late_weight": _spread(rng, 5, 200),
        "most_time_weight": rng.uniform(0.2, 1),
    }
    for name, factor in (
        ("deadline_s_per_gigacycle", _spread(rng, 0.5, 4)),
        ("input_bits", _spread(rng, 0.05, 2)),
        ("output_bits", _spread(rng, 0.1, 4)),
        ("robot_cpu_hz", _spread(rng, 0.5, 2)),
        ("cloud_cpu_hz", _spread(rng, 0.5, 4)),
    ):
        options[name] = np.multiply(getattr(usual, name), factor).tolist()
    return Scenario.parse(options)


def cluster(rng: np.random.Generator, tasks: int, makespan: bool) -> dict[str, Any]:
    """An instance's document: wired machines, and workflows without owners."""
    names = [f"m{number}" for number in range(_count(rng, 2, MOST_SERVERS))]
    unevenness = 1.0 if rng.random() < 0.2 else _spread(rng, 1.5, 8)
    cores = [1, 2, 4] if rng.random() < 0.15 else [1]
    nodes = [
        {"id": name, "cpu_hz": _spread(rng, 1, unevenness), "cores": int(rng.choice(cores))}
        | {"power_w": _spread(rng, 0.1, 2), "energy_weight": float(not makespan)}
        for name in names
    ]
    # A typical task takes a second on the slowest machine, and sends one bit.
    rate_bps, jitter = _spread(rng, 0.5, 1000), rng.choice([1, 1, 3])
    links = [
        {"from": a, "to": b, "rate_bps": rate_bps * _spread(rng, 1, jitter)}
        for a, b in itertools.combinations(names, 2)
    ]
    count = 1 if makespan and rng.random() < 0.8 else _count(rng, 2, tasks // 3)
    sizes = 1 + rng.multinomial(tasks - count, np.full(count, 1 / count))
    tables = names if rng.random() < 0.15 else []
    flows: list[dict[str, Any]] = [
        _graph(rng, size, tables) | {"id": f"w{k}"} for k, size in enumerate(sizes.tolist())
    ]
    for flow in flows if not makespan else ():
        flow["time_weight"] = rng.uniform(0.2, 1)
        if rng.random() < 0.5:
            flow["deadline_s"] = sum(task["cycles"] for task in flow["tasks"]) * _spread(
                rng, TIGHTEST, 3
            )
        if rng.random() < 0.3:
            flow["release_s"] = rng.uniform(0, tasks / len(names))
    objective = {"kind": "makespan" if makespan else "fair_cost"}
    site = {"network": "independent", "nodes": nodes, "links": links}
    return site | {"objective": objective, "workflows": flows}


def _graph(rng: np.random.Generator, tasks: int, tables: list[str]) -> dict[str, Any]:
    """Stages of like tasks, which fan out, run side by side, mix or merge.

    Each task has a run time of its own on each machine in `tables`.
    """
    widest = max(1, round(tasks ** rng.uniform(0.3, 0.9)))
    between, within = rng.uniform(0, 1.5), _spread(rng, 0.03, 1)
    listed: list[dict[str, Any]] = []
    arcs: set[tuple[int, int]] = set()
    before = range(0)
    while len(listed) < tasks:
        first = len(listed)
        width = [1, len(before) or widest, widest, rng.integers(widest) + 1][rng.integers(4)]
        stage = range(first, min(first + width, tasks))
        sizes = np.exp(rng.normal(0, between, 2) + rng.normal(0, within, (len(stage), 2)))
        mixing, skipping = rng.choice([0, 0, 1, 2]), rng.random() < 0.25
        for place, (cycles, bits) in enumerate(sizes.tolist()):
            listed.append({"id": str(first + place), "cycles": cycles, "output_bits": bits})
            if tables:
                run_s = cycles * rng.uniform(0.3, 1.5, len(tables))
                listed[-1]["runtime_s"] = dict(zip(tables, run_s.tolist(), strict=True))
            if before:
                each = len(before) / len(stage)
                parents = [*before[int(place * each) : math.ceil((place + 1) * each)]]
                parents += rng.integers(before.start, first, mixing).tolist() if mixing else []
                parents += [int(rng.integers(first))] if skipping else []
                arcs.update((parent, first + place) for parent in parents)
        before = stage
    dependencies = [{"from": str(a), "to": str(b)} for a, b in sorted(arcs)]
    return {"tasks": listed, "dependencies": dependencies}
