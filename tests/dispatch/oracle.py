"""The round's rules, written from the paper on plain dicts and sharing no code with offloom."""

import itertools
import math
import random
from collections import Counter
from typing import NamedTuple


class Chain(NamedTuple):
    executor: str
    task: str
    sensor: str | None
    level: int
    success: float
    quality: float
    chance: float
    time_s: float
    travel_m: float


def random_round(seed, executors=5, tasks=4):
    """A round that uses every optional field now and then, with many ties."""
    rng = random.Random(seed)

    def place():
        return [rng.randrange(0, 101, 5), rng.randrange(0, 101, 5)]

    def sometimes(**fields):
        return {key: value for key, value in fields.items() if rng.random() < 0.6}

    def success():
        return rng.choice([1.0, rng.random(), {"a": rng.random(), "b": rng.random()}])

    document = {
        "problem": "dispatch",
        "rounds_left": rng.choice([1, 1, 2, 4]),
        "params": sometimes(
            mu_per_m=rng.choice([0, 0.02]), levels_m=[0, 10, 25], lossy_links=rng.random() < 0.5
        ),
        "sensors": [
            {"id": f"s{s}", "position_m": place(), **sometimes(coordinator="x")}
            for s in range(rng.choice([0, 2, 4]))
        ],
        "executors": [
            {"id": f"e{i}", "position_m": place(), "capacity": 4}
            | sometimes(
                stock=rng.choice([0.5, 1, 1.5, 3]),
                speed_mps=rng.uniform(10, 40),
                success=success(),
                range_m=rng.uniform(40, 120),
                coordinator="x",
            )
            for i in range(executors)
        ],
        "tasks": [
            {"id": f"t{j}", "position_m": place(), "class": rng.choice("abc")}
            | sometimes(
                weight=rng.uniform(0.2, 2),
                deadline_s=rng.uniform(1, 5),
                max_executors=rng.choice([1, 2, 5]),
            )
            for j in range(tasks)
        ],
    }
    if document["sensors"] and rng.random() < 0.7:
        document["links"] = [
            {"sensor": s["id"], "executor": e["id"]}
            | sometimes(quality=rng.uniform(0.2, 1), delay_s=rng.random())
            for s, e in itertools.product(document["sensors"], document["executors"])
            if rng.random() < 0.6
        ]
    document["params"] |= sometimes(
        launch_cost=rng.choice([0, 0.1]), cost_per_m=rng.choice([0, 0.003]), price_factor=0.8
    )
    document["executors"][:1] = [
        first | sometimes(launch_cost=0.3, cost_per_m=0) for first in document["executors"][:1]
    ]
    return document


def stock(executor):
    return executor.get("stock", executor.get("capacity", 1))


def feasible_chains(document):
    params = document.get("params", {})
    mu_per_m = params.get("mu_per_m", 0.8 / max(8, *params.get("levels_m", [8])))
    side_m = max(_sides(document.get("sensors", []) + document["tasks"]))
    nu_per_m = params.get("nu_per_m", 0.5 / max(100, side_m))
    for executor, task in itertools.product(document["executors"], document["tasks"]):
        apart = math.dist(executor["position_m"], task["position_m"])
        if stock(executor) < 1 or apart > executor.get("range_m", math.inf):
            continue
        base = executor.get("success", 0.9)
        base = base.get(task.get("class"), 0) if isinstance(base, dict) else base
        radii = enumerate(params.get("levels_m", [0.5, 2, 4, 6, 8]))
        for (sensor, link), (level, radius) in itertools.product(_feeds(document, executor), radii):
            travel = max(0, apart - radius)
            time_s = travel / executor.get("speed_mps", 30) + link.get("delay_s", 0)
            seen_from = math.dist(sensor["position_m"], task["position_m"]) if sensor else 0
            fading = mu_per_m * radius + nu_per_m * seen_from
            success, quality = base * math.exp(-fading), link.get("quality", 1)
            chance = success * quality if params.get("lossy_links", True) else success
            if time_s <= task.get("deadline_s", math.inf):
                ids = executor["id"], task["id"], sensor and sensor["id"], level
                yield Chain(*ids, success, quality, chance, time_s, travel)


def _sides(things):
    axes = zip(*(thing["position_m"] for thing in things), strict=True)
    return [max(axis) - min(axis) for axis in axes] or [0, 0]


def _feeds(document, executor):
    sensors = {sensor["id"]: sensor for sensor in document.get("sensors", [])}
    if not sensors:
        return [(None, {})]
    if "links" in document:
        own = (link for link in document["links"] if link["executor"] == executor["id"])
        return [(sensors[link["sensor"]], link) for link in own]
    group = executor.get("coordinator")
    return [(sensor, {}) for sensor in sensors.values() if sensor.get("coordinator") == group]


def chains_in(document, plan):
    """The plan's chains; it fails if any hard constraint is broken."""
    feasible = {chain[:4]: chain for chain in feasible_chains(document)}
    chains = [
        feasible[given["executor"], given["task"], given["sensor"], given["level"]]
        for given in plan.to_dict()["assignments"]
    ]
    assert len({chain.executor for chain in chains}) == len(chains)
    assert fits(chains, {task["id"]: task.get("max_executors", 3) for task in document["tasks"]})
    return chains


def fits(chains, places):
    return all(count <= places[task] for task, count in Counter(c.task for c in chains).items())


def expected_weight(document, chains):
    return sum(
        task.get("weight", 1)
        * (1 - math.prod(1 - c.chance for c in chains if c.task == task["id"]))
        for task in document["tasks"]
    )


def cost(document, chains):
    executors, tasks = ({x["id"]: x for x in document[key]} for key in ("executors", "tasks"))
    crossing_m = max(10_000, math.hypot(*_sides(document["executors"] + document["tasks"])))
    total = 0
    for chain in chains:
        executor, task = executors[chain.executor], tasks[chain.task]
        worth = min(_mean_weight(document), task.get("weight", 1) * chain.chance)
        rates = document.get("params", {}) | executor
        apart = math.dist(executor["position_m"], task["position_m"])
        total += rates.get("launch_cost", 0.1 * worth)
        total += apart * rates.get("cost_per_m", 0.2 * worth / crossing_m)
    return total


def _mean_weight(document):
    return sum(task.get("weight", 1) for task in document["tasks"]) / len(document["tasks"])


def priced_weight(document, chains, prices=None):
    """The planner's objective. Without `prices` by executor, stock is priced by its scarcity."""
    if prices is None:
        factor, left = document["params"]["price_factor"], document.get("rounds_left", 1)
        prices = {
            e["id"]: factor * _mean_weight(document) * max(0, 1 - math.floor(stock(e)) / left)
            for e in document["executors"]
        }
    spent = cost(document, chains) + sum(prices[chain.executor] for chain in chains)
    return expected_weight(document, chains) - spent


def prices_of(plan):
    """What the planner charged for stock where it follows no formula, and otherwise None."""
    if plan.instance.params.price_factor is None:
        ids = (executor.id for executor in plan.instance.executors)
        return dict(zip(ids, plan.stock_prices, strict=True))
    return None


def surrogate(document, chains, lambda_):
    tasks = {task["id"]: task for task in document["tasks"]}
    return sum(
        tasks[c.task].get("weight", 1) * c.quality * c.success
        - lambda_ * c.time_s / tasks[c.task].get("deadline_s", math.inf)
        for c in chains
    )


def dynamic_places(document):
    fleet = document["executors"]
    ratio = sum(stock(e) / e.get("capacity", max(1, stock(e))) for e in fleet) / len(fleet) + 1e-9
    cap = 1 + (ratio >= 0.3) + (ratio >= 0.6)
    return {
        task["id"]: min(
            task.get("max_executors", 3),
            3,
            cap + (task.get("weight", 1) >= 0.65 or task.get("deadline_s", math.inf) <= 3),
        )
        for task in document["tasks"]
    }


def every_plan(chains, merit, places):
    """Every valid plan that uses each pair's chain of most `merit`."""
    best = {}
    for chain in sorted(chains, key=lambda chain: (merit(chain), -chain.travel_m)):
        best.setdefault(chain.executor, {})[chain.task] = chain
    for picks in itertools.product(*([None, *own.values()] for own in best.values())):
        if fits(plan := [chain for chain in picks if chain], places):
            yield plan
