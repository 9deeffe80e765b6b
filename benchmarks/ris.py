"""Figures for `ris`. Constants were tuned on seeds from 10,000 up; these runs use seeds from 0.

Quality: `gaps`, `stress`, `warm_start`. Timing: `speed`, `optimiser`, `time_limits`.
"""

import functools
import statistics
import time
import timeit
from collections.abc import Callable

import gymnasium
import numpy as np

import offloom
from benchmarks.harness import duration, print_table, run_sections, timed
from offloom.ris import evaluate, from_arrays, lower_bound

CASES = 300
BASELINES = ("random-surface", "no-surface", "all-local", "full-offload")
STRESS = {
    "links 20 dB weaker": {"gain_at_1m": 1e-6},
    "4 GHz GPU pool": {"gpu_hz": 4e9},
    "deadlines x 0.15": {"deadline_scale": 0.15},
}
LARGE = {"users": 40, "antennas": 16, "cells": 256}
# The largest sizes that the limits allow in each direction, and the largest of `ao-sca`.
EXTREMES = ((256, 128, 406), (256, 17, 4096), (14, 63, 4096), (6, 66, 4096), (256, 128, 3))


def scenarios(count: int, **options: object) -> list:
    return [offloom.generate("ris", seed, **options) for seed in range(count)]


def ranks(instances: list, method: str) -> np.ndarray:
    """A row for each plan: its late users and its -reward. Every plan must pass `check`."""
    verdicts = [offloom.check(each, offloom.plan(each, method)) for each in instances]
    assert all(verdict.valid for verdict in verdicts)
    return np.array([(v.metrics["late_users"], -v.metrics["reward"]) for v in verdicts])


def losses(ours: np.ndarray, theirs: np.ndarray) -> int:
    """How often theirs has fewer late users, or as many and a higher reward."""
    return sum(tuple(other) < tuple(own) for own, other in zip(ours, theirs, strict=False))


def gap(found: np.ndarray, best: np.ndarray) -> list[str]:
    """The mean and the worst excess of cost, where both are feasible."""
    both = (found[:, 0] == 0) & (best[:, 0] == 0)
    excess = found[both, 1] / best[both, 1] - 1
    return [f"{excess.mean():.2%}", f"{excess.max():.2%}"]


def summary(found: np.ndarray) -> list[str]:
    return [f"{-found[:, 1].mean():.4f}", f"{(found[:, 0] == 0).mean():.1%}"]


def gaps() -> None:
    instances = scenarios(CASES)
    found = {m: ranks(instances, m) for m in ("reference", "planner", "fast", *BASELINES)}
    best = found["reference"]
    print_table(
        f"{CASES} default scenarios",
        ("Method", "Reward", "Feasible", "Mean gap", "Worst gap"),
        (
            (f"`{m}`", *summary(x), *(gap(x, best) if m in ("planner", "fast") else ("", "")))
            for m, x in found.items()
        ),
    )
    shares = np.array([lower_bound(each) for each in instances]) / best[:, 1]
    print(f"\nThe lower bound is {shares.mean():.0%} of the reference's cost on average, and")
    print(f"{shares.min():.0%} to {shares.max():.0%} in single scenarios.")


def stress() -> None:
    def row(name: str) -> tuple:
        instances = scenarios(200, **STRESS[name])
        best, ours = ranks(instances, "reference"), ranks(instances, "planner")
        possible = best[:, 0] == 0
        beaten = sum(losses(ours, ranks(instances, method)) for method in BASELINES)
        beaten += losses(ours, ranks(instances[:5], "ao-sca"))
        met = [f"{(found[possible, 0] == 0).sum()}" for found in (ours, ranks(instances, "fast"))]
        proven = sum(lower_bound(each) == np.inf for each in instances)
        return name, proven, possible.sum(), *met, *gap(ours, best), beaten

    feasible = (f"`{method}` feasible" for method in ("reference", "planner", "fast"))
    columns = ("Setting", "Proven infeasible", *feasible, "Mean gap", "Worst gap", "Losses")
    print_table("Stress, 200 scenarios each", columns, map(row, STRESS))


def warm_start() -> None:
    """Each slot keeps the tasks and most of each channel, and mixes in some noise."""

    def slots(seed: int, kept: float) -> list:
        first, rng = offloom.generate("ris", seed), np.random.default_rng(seed)
        tasks = [user.model_dump(exclude={"to_bs", "to_surface"}) for user in first.users]
        radio = {"noise_w": 1e-9, "surface_noise_w": 1.5e-9, "surface_power_max_w": 0.01}
        channels, found = first.arrays.channels(), [first]
        sizes = [np.sqrt(np.mean(abs(x) ** 2, axis=1, keepdims=True) / 2) for x in channels]
        for _ in range(9):
            noises = (rng.normal(size=(*x.shape, 2)).view(complex)[..., 0] for x in channels)
            channels = [
                kept * x + np.sqrt(1 - kept**2) * size * noise
                for x, size, noise in zip(channels, sizes, noises, strict=True)
            ]
            found.append(from_arrays(*channels, tasks=tasks, **radio))
        return found

    def row(kept: float) -> tuple:
        excess = []
        for seed in range(30):
            first, *later = slots(seed, kept)
            previous = offloom.plan(first, "fast")
            for instance in later:
                previous = offloom.plan(instance, "fast", start=previous)
                plans = offloom.plan(instance, "fast"), previous, offloom.plan(instance)
                cold, warm, best = (plan.metrics["cost"] for plan in plans)
                excess.append((cold / best - 1, warm / best - 1))
        return kept, *(f"{mean:.2%}" for mean in np.mean(excess, axis=0))

    columns = ("Correlation between slots", "`fast`, cold", "`fast`, from the last plan")
    print_table(
        "Cost above `planner`, 30 runs of 10 slots", columns, map(row, (0.999, 0.99, 0.9, 0.0))
    )


def cpu_seconds(call: Callable[[], object], repeats: int) -> float:
    """The median processor time of warm calls, which other programs disturb less than wall time."""
    call()
    return statistics.median(timeit.repeat(call, timer=time.process_time, repeat=repeats, number=1))


def plan_times(instances: list, method: str) -> list[float]:
    calls = (functools.partial(offloom.plan, each, method) for each in instances)
    return [cpu_seconds(call, 3) for call in calls]


def speed() -> None:
    default, large = scenarios(CASES), scenarios(20, **LARGE)
    runs = [("10, 8, 128", default, "planner"), ("10, 8, 128", default, "fast")]
    runs += [("40, 16, 256", large, "planner"), ("40, 16, 256", large, "fast")]
    runs += [("128, 64, 1024", scenarios(1, users=128, antennas=64, cells=1024), "fast")]
    rows = []
    for sizes, instances, method in runs:
        times = plan_times(instances, method)
        figures = statistics.mean(times), statistics.median(times), max(times)
        rows.append((sizes, f"`{method}`", len(times), *map(duration, figures)))
    columns = ("Users, antennas, cells", "Method", "Scenarios", "Mean", "Median", "Slowest")
    print_table("`offloom.plan`", columns, rows)

    instance, plan = default[0], offloom.plan(default[0])
    decisions = plan.outcome.offload, plan.outcome.power_w, plan.theta
    calls = {
        "`offloom.ris.evaluate`": functools.partial(evaluate, instance, *decisions),
        "`offloom.check`": functools.partial(offloom.check, instance, plan),
        "`offloom.load`, from a dict": functools.partial(offloom.load, instance.to_dict()),
        "`offloom.generate`": functools.partial(offloom.generate, "ris"),
    }
    rows = [(name, duration(cpu_seconds(call, 300))) for name, call in calls.items()]
    print_table("Other calls", ("Call", "Time"), rows)

    def steps_per_s(interface: str, count: int) -> str:
        make = (
            functools.partial(gymnasium.make_vec, num_envs=count) if count > 1 else gymnasium.make
        )
        env = make("offloom/Ris-v0", interface=interface)
        env.reset(seed=0)
        env.action_space.seed(0)
        step = functools.partial(env.step, env.action_space.sample())
        return f"{count / cpu_seconds(step, 60):,.0f}"

    rows = [(f"`{i}`", *(steps_per_s(i, n) for n in (1, 64, 256))) for i in ("compact", "paper")]
    print_table(
        "Environment steps a second", ("Interface", "Single", "64 at once", "256 at once"), rows
    )


def optimiser() -> None:
    """`planner` against `ao-sca`, in one run."""
    instances, rows, means = scenarios(12), [], []
    for method in ("planner", "ao-sca"):
        offloom.plan(offloom.generate("ris", users=2, cells=2), method)
        plans, times = zip(
            *(timed(functools.partial(offloom.plan, each, method)) for each in instances),
            strict=True,
        )
        found = np.array([(p.metrics["late_users"], -p.metrics["reward"]) for p in plans])
        rows.append((f"`{method}`", *summary(found), duration(statistics.mean(times))))
        means.append((found, statistics.mean(times)))
    (ours, ours_s), (theirs, theirs_s) = means
    print_table(
        "Against `ao-sca`, 12 scenarios", ("Method", "Reward", "Feasible", "Mean time"), rows
    )
    print(
        f"\n`planner` is {theirs_s / ours_s:,.0f} times as fast, and has the better plan in",
        end=" ",
    )
    print(f"{losses(theirs, ours)} of {len(instances)}.")


def time_limits() -> None:
    """How far each method runs past `time_limit_s`, in wall time. The policies share their code."""
    methods = ("planner", "fast", "reference", "ao-sca", *BASELINES, "dsac-t")
    for method in methods:
        offloom.plan(offloom.generate("ris", users=2, cells=2), method)

    def overrun(instance: object, method: str, limits_s: tuple[float, ...]) -> str:
        calls = (
            functools.partial(offloom.plan, instance, method, time_limit_s=s) for s in limits_s
        )
        try:
            plans, times = zip(*map(timed, calls), strict=True)
        except offloom.InputError:  # Too large for this method.
            return ""
        assert not any(plan.violations() for plan in plans)
        return f"{max(0.0, *np.subtract(times, limits_s)):.2f}"

    def row(sizes: tuple[int, int, int], name: str, **options: object) -> tuple:
        options |= dict(zip(("users", "antennas", "cells"), sizes, strict=True))
        instance = offloom.generate("ris", **options)
        limits_s = dict.fromkeys(methods, (0.001, 0.2, 0.7)) | {"ao-sca": (0.001, 0.7, 4.0)}
        return (
            ", ".join(map(str, sizes)),
            name,
            *(overrun(instance, m, limits_s[m]) for m in methods),
        )

    rows = [row(sizes, "default") for sizes in EXTREMES]
    rows += [row(sizes, "deadlines x 0.15", deadline_scale=0.15) for sizes in EXTREMES[:2]]
    rows += [row((256, 8, 16), "4 GHz GPU pool", gpu_hz=4e9), row((20, 8, 500), "default")]
    columns = ("Users, antennas, cells", "Setting", *(f"`{method}`" for method in methods))
    print_table("The worst overrun of `time_limit_s`, in seconds", columns, rows)


if __name__ == "__main__":
    run_sections(gaps, stress, warm_start, speed, optimiser, time_limits)
