"""The four learners on `ris`: their tuning, their order, their reach and their speed.

Finished runs and trials are kept in `runs/ris`, so the command can be stopped and repeated.
"""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import offloom
from benchmarks.harness import duration, print_table, run_sections
from benchmarks.trained import SEEDS
from offloom.core.digests import digest
from offloom.core.io.files import read_json, write_json
from offloom.core.policy import MANIFEST
from offloom.learn.recipe import Job
from offloom.ris.schema import RisInstance
from offloom.ris.training.recipes import RECIPES

CASES = 1_000
FOLDER = Path("runs/ris")
TUNING_SEED, TUNING_STEPS = 100, 10_000
ACTOR_RATES = (2.5e-3, 5e-3, 1e-2)
SIZES = [{"users": 4}, {"users": 20}, {"users": 40}, {"antennas": 4}, {"antennas": 16}]
SIZES += [{"cells": 16}, {"cells": 256}]
CORNERS = [
    {"users": users, "antennas": antennas, "cells": cells}
    for users in (4, 40)
    for antennas in (4, 16)
    for cells in (16, 256)
]
CONSTANTS = [{"gain_at_1m": 1e-5}, {"gain_at_1m": 1e-3}, {"direct_scale": 0}, {"gpu_hz": 6e9}]
CONSTANTS += [{"bandwidth_hz": 2e6}, {"surface_power_max_w": 10}, {"power_max_w": 1}]
CONSTANTS += [{"surface_weight": 0.05}, {"objective": "paper"}, {"surface_to_bs_rician_db": -30}]
CONSTANTS += [{"kappa": 8e-27}, {"direct_scale": 1e4}]


def cases(count: int = CASES, **scenario: object) -> list[RisInstance]:
    return [offloom.generate("ris", seed, **scenario) for seed in range(count)]


def score(method: object, instances: Sequence[RisInstance]) -> np.ndarray:
    """[cases, (reward, feasible, senders)], from plans that must all be valid."""
    plans = [offloom.plan(instance, method) for instance in instances]
    if broken := [violation for plan in plans for violation in plan.violations()]:
        raise SystemExit(f"{method} made an invalid plan: {broken[0]}")
    return np.array(
        [[p.metrics["reward"], p.metrics["feasible"], p.outcome.offload.sum()] for p in plans]
    )


def cells(scores: np.ndarray, fast: np.ndarray) -> tuple[str, str, str, str]:
    """The reward, its ratio to that of `fast`, the share feasible and the senders."""
    reward, feasible, senders = scores.reshape(-1, 3).mean(0)
    return f"{reward:.4f}", f"{reward / fast[:, 0].mean():.3f}", f"{feasible:.1%}", f"{senders:.2f}"


CELLS = ("Reward", "Over fast", "Feasible", "Senders")


def with_error(values: np.ndarray) -> str:
    return f"{values.mean():.4f} ± {1.96 * values.std(ddof=1) / len(values) ** 0.5:.4f}"


def named(options: dict) -> str:
    return ", ".join(f"`{key}` {value}" for key, value in options.items()) or "the default"


def run(method: str, seed: int, preset: str = "quick", **settings: object) -> tuple[Path, float]:
    """A finished run, and the CPU seconds of the call that finished it, export included."""
    variant = [preset] * (preset != "quick") + [*map(str, settings.values())]
    folder = FOLDER / "-".join([method, *variant, str(seed)])
    record, finished = folder / "cpu-seconds.json", (folder / MANIFEST).exists()
    start = time.process_time()
    offloom.train(method, folder, problem="ris", preset=preset, seed=seed, settings=settings)
    if not finished:
        write_json(record, {"seconds": time.process_time() - start})
    return folder, read_json(record)["seconds"] if record.exists() else float("nan")


def trial(method: str, rate: float) -> float:
    """The reward of a short run, on the log's own scenarios. It is kept for the same code."""
    recipe = RECIPES[method]
    settings = recipe.configure("quick", {"steps": TUNING_STEPS, "actor_learning_rate": rate})
    key = digest([recipe.source_digests(), settings.model_dump(mode="json")])
    record = FOLDER / "tuning" / f"{method}-{key}.json"
    if not record.exists():
        job = Job("ris", method, settings, TUNING_SEED)
        record.parent.mkdir(parents=True, exist_ok=True)
        write_json(record, recipe.evaluate(recipe.build(job).learn(), job))
    return read_json(record)["reward"]


def tuning() -> None:
    rows = ((method, *(f"{trial(method, x):.4f}" for x in ACTOR_RATES)) for method in RECIPES)
    print_table("Tuning: reward by the actor's rate", ("Method", *map(str, ACTOR_RATES)), rows)


def untrained(method: str, seed: int, instances: Sequence[RisInstance], preset: str) -> np.ndarray:
    """The scores of the network that a run starts from."""
    settings = RECIPES[method].configure(preset)
    learner = RECIPES[method].build(Job("ris", method, settings, seed))
    seen = np.array_split([settings.observe(each) for each in instances], 20)
    actions = iter(np.concatenate([learner.decide(part) for part in seen]))
    return score(lambda instance, rng: settings.plan(instance, next(actions), rng), instances)


def order() -> None:
    instances = cases()
    fast = score("fast", instances)

    def rows():
        first = None
        for method in RECIPES:
            folders, seconds = zip(*(run(method, seed) for seed in SEEDS), strict=True)
            scores = np.array([score(folder, instances) for folder in folders])
            rewards = scores[..., 0].mean(0)
            first = rewards if first is None else first
            by_seed = "; ".join(cells(each, fast)[1] for each in scores)
            gap = with_error(rewards - first)
            yield method, *cells(scores, fast), by_seed, gap, f"{max(seconds):.0f}"
            scores = np.array([untrained(method, seed, instances, "quick") for seed in SEEDS])
            yield f"{method}, untrained", *cells(scores, fast), "", "", ""
        for method in ("planner", "fast", "random-surface", "full-offload"):
            yield method, *cells(score(method, instances), fast), "", "", ""

    columns = ("Method", *CELLS, "Over fast, by seed", "Reward less dsac-t's", "CPU s")
    print_table("The quick preset", columns, rows())


def variants() -> None:
    """The flat networks with every seed, and the others with the first."""
    instances = cases()
    fast = score("fast", instances)

    def rows():
        for preset, seeds in (("flat", SEEDS), ("compact", SEEDS[:1])):
            for method in RECIPES:
                folders, seconds = zip(*(run(method, x, preset) for x in seeds), strict=True)
                scores = np.array([score(folder, instances) for folder in folders])
                start = np.array([untrained(method, x, instances, preset) for x in seeds])
                ends = cells(start, fast)[0], f"{max(seconds):.0f}"
                yield preset, method, len(seeds), *cells(scores, fast), *ends

    columns = ("Preset", "Method", "Seeds", *CELLS, "Untrained reward", "CPU s")
    print_table("Other networks", columns, rows())


def _against_fast(title: str, scenarios: Sequence[dict], count: int) -> None:
    def rows():
        for scenario in scenarios:
            instances = cases(count, **scenario)
            fast = score("fast", instances)
            found = (cells(score(method, instances), fast) for method in RECIPES)
            yield named(scenario), *(f"{x[1]} ({x[2]})" for x in found), cells(fast, fast)[2]

    print_table(f"{title}: over fast (feasible)", ("Scenario", *RECIPES, "fast, feasible"), rows())


def sizes() -> None:
    """The shipped policies, with one size changed and then with all at an extreme."""
    _against_fast("Other sizes", SIZES + CORNERS, 200)


def constants() -> None:
    _against_fast("Other constants", CONSTANTS, 100)


def _cpu_seconds(instance: RisInstance, method: str) -> float:
    offloom.plan(instance, method)
    times = []
    for _ in range(9):
        start = time.process_time()
        offloom.plan(instance, method)
        times.append(time.process_time() - start)
    return statistics.median(times)


def timing() -> None:
    """A whole decision through `offloom.plan`, on loaded instances."""

    def rows():
        for scenario in ({}, *SIZES, CORNERS[-1]):
            times = [
                [_cpu_seconds(x, m) for m in ("dsac-t", "fast")] for x in cases(20, **scenario)
            ]
            ours, fast = np.median(times, 0)
            yield named(scenario), duration(ours), duration(fast), f"{ours / fast:.2f}"

    print_table("Time for a decision", ("Scenario", "dsac-t", "fast", "Ratio"), rows())


if __name__ == "__main__":
    run_sections(tuning, order, variants, sizes, constants, timing)
