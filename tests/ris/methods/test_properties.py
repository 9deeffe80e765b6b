"""What holds for every method, on seeded scenarios."""

import numpy as np
import pytest

import offloom

NAMES = ["z", "10", "9", "=1+1", "Ünal 仓", 'a "b"\n']
every_method = pytest.mark.parametrize("method", offloom.methods("ris"))


def draw_options(seed):
    """Small scenarios, from slack to hopeless."""
    rng = np.random.default_rng(seed)
    return {
        "users": rng.integers(1, 7),
        "antennas": rng.integers(1, 5),
        "cells": rng.integers(1, 17),
        "gain_at_1m": 10 ** rng.uniform(-5.5, -3),
        "gpu_hz": 10 ** rng.uniform(9, 10.5),
        "cpu_hz": 10 ** rng.uniform(8, 10),
        "local_max_hz": 10 ** rng.uniform(8.5, 9.5),
        "cpu_cycles_per_bit": rng.uniform(400, 4000),
        "objective": ("deadline", "paper")[seed % 2],
    }


def instances(method):
    if method == "ao-sca":  # It takes a thousand times as long as the others.
        pytest.importorskip("cvxpy")
        return [offloom.generate("ris", 0, users=2, antennas=2, cells=2)]
    return [offloom.generate("ris", seed, **draw_options(seed)) for seed in range(8)]


@every_method
def test_a_plan_passes_check_and_survives_its_files(method, tmp_path):
    for instance in instances(method):
        plan = offloom.plan(instance, method)
        instance.save(tmp_path / "site.json")
        plan.save(tmp_path / "plan.json")
        assert offloom.load(tmp_path / "site.json") == instance
        verdict = offloom.check(tmp_path / "site.json", tmp_path / "plan.json")
        assert (verdict.violations, verdict.metrics) == ([], plan.metrics)
        assert verdict.missed_deadlines == plan.missed_deadlines()
        plan.notices.clear()  # They speak of the method, which reading does not run.
        assert type(plan).read(instance, plan.to_dict()).to_dict() == plan.to_dict()


@every_method
def test_renaming_the_users_changes_nothing(method):
    for instance in instances(method):
        document = instance.to_dict()
        for user, name in zip(document["users"], NAMES, strict=False):
            user["id"] = name
        plan, renamed = offloom.plan(instance, method), offloom.plan(document, method)
        np.testing.assert_equal(renamed.outcome, plan.outcome)
        assert list(renamed.to_dict()["decisions"]) == NAMES[: len(instance.users)]


@pytest.mark.parametrize("limit", ["gpu_hz", "cpu_hz", "local_max_hz"])
def test_a_larger_pool_or_a_faster_device_never_worsens_the_reference(limit):
    """The reference is a search, so it gets 1% of slack."""
    gained = 0
    for seed in range(12):
        options = draw_options(seed)
        ranks = []
        for factor in (1, 3):
            instance = offloom.generate("ris", seed, **options | {limit: options[limit] * factor})
            metrics = offloom.plan(instance, "reference").metrics
            late = metrics["late_users"] * (options["objective"] == "deadline")
            ranks.append((late, -metrics["reward"]))
        (late, loss), after = ranks
        assert after <= (late, loss * 1.01)
        gained += after < (late, loss * 0.999)
    assert gained
