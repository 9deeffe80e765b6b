import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import offloom
from offloom.ris import evaluate, from_arrays, lower_bound
from tests.ris import oracle

BASELINES = ("all-local", "full-offload", "random-surface", "no-surface")
QUICK = ("planner", "fast", *BASELINES)
SETTINGS = {
    "default": {},
    "weak links": {"gain_at_1m": 1e-6},
    "small pool": {"gpu_hz": 4e9},
    "tight deadlines": {"deadline_scale": 0.15},
    "paper": {"objective": "paper", "edge_kappa": 1e-28},
    "strong direct links": {"direct_scale": 3e3, "blocked_amplitude": 0.5},
}
CORNERS = {
    "zero channels": {"gain_at_1m": 0},
    "no direct paths": {"direct_scale": 0},
    "surface cut off": {"surface_to_bs_scale": 0},
    "nothing reaches the surface": {"to_surface_scale": 0, "surface_noise_w": 0},
    "one user": {"users": 1, "gpu_share": 1},
    "one antenna": {"antennas": 1},
    "one cell": {"cells": 1},
    "more users than antennas": {"users": 8, "antennas": 2, "gpu_share": 1},
    "no budget": {"surface_power_max_w": 0},
    "empty pool": {"gpu_hz": 0},
    "one power": {"power_min_w": 0.1},
    "free energy": {"local_weight": 0, "offload_weight": 0, "surface_weight": 0},
    "free lateness": {"objective": "paper", "latency_weight": 0},
    "hopeless deadlines": {"deadline_scale": 1e-4},
}
SMALL = {"users": 4, "antennas": 3, "cells": 8}


def rank(plan):
    hard = plan.instance.objective.kind == "deadline"
    return plan.metrics["late_users"] * hard, -plan.metrics["reward"]


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_planner_is_valid_and_loses_to_no_baseline(setting, verify):
    for seed in range(8):
        instance = offloom.generate("ris", seed, **SETTINGS[setting])
        plans = {method: offloom.plan(instance, method) for method in QUICK}
        for plan in plans.values():
            verify(plan)
        assert rank(plans["planner"]) <= min(rank(plans[method]) for method in BASELINES)


def test_the_presets_are_near_the_reference_and_it_is_above_the_bound():
    gaps = []
    for seed in range(10):
        instance = offloom.generate("ris", seed)
        plans = [offloom.plan(instance, method) for method in ("reference", "planner", "fast")]
        assert all(plan.metrics["feasible"] for plan in plans)
        best, *costs = (plan.metrics["cost"] for plan in plans)
        assert best / 2 < lower_bound(instance) <= best
        gaps.append(np.array(costs) / best - 1)
    assert (np.mean(gaps, axis=0) < [0.003, 0.02]).all()


def test_a_lone_user_gets_the_matched_beam_at_the_budget():
    """With one antenna and noiseless cells, the best SNR is budget ‖H‖² / noise at any power."""
    rng = np.random.default_rng(0)
    near, link = (rng.normal(0, 1e-3, (1, 12)).view(complex) for _ in range(2))
    task = {"task": "gpu", "data_bits": 4e5, "cycles_per_bit": 1e3, "deadline_s": 0.25}
    radio = {"noise_w": 1e-9, "surface_noise_w": 0, "surface_power_max_w": 0.01}
    outcome = offloom.plan(from_arrays(None, near, link, tasks=[task], **radio)).outcome
    snr = 0.01 * np.linalg.norm(link) ** 2 / 1e-9
    assert outcome.upload_s[0] == pytest.approx(4e5 / (16e6 * math.log2(1 + snr)), rel=1e-3)
    assert outcome.power_w[0] == pytest.approx(0.01, rel=0.02)


def test_scipy_on_the_independent_checker_finds_nothing_better():
    """Both GPU tasks must offload; SLSQP searches θ, the powers and the rates from many starts."""
    instance = offloom.generate(
        "ris",
        5,
        users=2,
        antennas=2,
        cells=2,
        gpu_share=1,
        gain_at_1m=1e-3,
        gpu_cycles_per_bit=4000,
    )
    document, rng = instance.to_dict(), np.random.default_rng(0)

    def judged(x):
        re, im = (100 * x[:8]).reshape(2, 2, 2)
        choices = zip(instance.ids, x[8:10] / 10, 1e10 * x[10:], strict=True)
        plan = {
            "decisions": {
                i: {"offload": True, "power_w": p, "compute_hz": f} for i, p, f in choices
            },
            "surface": {f"theta1{b + 1}": {"re": re[b], "im": im[b]} for b in range(2)},
        }
        metrics, latency_s, _ = oracle.judge(document, plan)
        slack = [1 - latency_s[user.id] / user.deadline_s for user in instance.users]
        return metrics["cost"], [*slack, 1 - 100 * metrics["surface_power_w"]]

    runs = [
        minimize(
            lambda x: judged(x)[0],
            np.r_[rng.normal(0, 0.5, 8), 0.5, 0.5, 0.8, 0.8],
            method="SLSQP",
            bounds=[(None, None)] * 8 + [(0.1, 1)] * 2 + [(0.01, 2.4)] * 2,
            constraints={"type": "ineq", "fun": lambda x: judged(x)[1]},
        )
        for _ in range(8)
    ]
    best = min(run.fun for run in runs if run.success)
    assert offloom.plan(instance).metrics["cost"] == pytest.approx(best, rel=3e-3)
    assert lower_bound(instance) <= best


def test_without_a_surface_the_planner_matches_enumeration():
    """At one fixed power, the offload set is the whole decision."""
    for seed in range(10):
        options = {"users": 6, "power_min_w": 0.1, "gpu_hz": 2.5e9, "direct_scale": 1e4}
        instance = offloom.generate("ris", seed, blocked_amplitude=1, **options)
        sets = itertools.product((0, 1), repeat=6)
        late, loss = min(rank(evaluate(instance, chosen, [0.1] * 6)) for chosen in sets)
        assert rank(offloom.plan(instance, "no-surface")) <= (late, loss * 1.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("corner", CORNERS)
def test_corner_cases_give_valid_plans(corner, verify):
    instance = offloom.generate("ris", 1, **SMALL | CORNERS[corner])
    plans = [offloom.plan(instance, method) for method in (*QUICK, "reference")]
    for plan in plans:
        verify(plan, rel=1e-6)
        assert offloom.check(instance, plan).missed_deadlines == plan.missed_deadlines()
    late, loss = min(map(rank, plans))
    assert late or lower_bound(instance) <= loss * (1 + 1e-9)


@given(st.data())
def test_any_scale_gives_valid_plans(data):
    names = ("noise_w", "surface_noise_w", "surface_power_max_w", "gain_at_1m", "bandwidth_hz")
    names += ("gpu_hz", "kappa", "edge_kappa", "deadline_scale", "local_max_hz", "surface_weight")
    defaults = offloom.catalog.find("ris").scenario_type()
    options = {n: getattr(defaults, n) * 10.0 ** data.draw(st.integers(-3, 2)) for n in names}
    options["objective"] = data.draw(st.sampled_from(["deadline", "paper"]))
    instance = offloom.generate("ris", data.draw(st.integers(0, 99)), **SMALL, **options)
    plans = {method: offloom.plan(instance, method) for method in QUICK}
    assert all(offloom.check(instance, plan).valid for plan in plans.values())
    late, loss = rank(plans["planner"])
    assert (late, loss * (1 - 1e-9)) <= min(rank(plans[m]) for m in ("all-local", "no-surface"))
    assert late or lower_bound(instance) <= loss * (1 + 1e-9)


@pytest.mark.parametrize(
    ("options", "local", "edge"),
    [
        ({"gpu_hz": 1e9}, "local_max_hz is 1.3e+09", "the gpu pool binds"),
        ({"gain_at_1m": 0}, "local_max_hz is 1.3e+09", "its link binds"),
        ({"gpu_hz": 0, "local_max_hz": 1e11}, "local_energy_max_j is 1", "the gpu pool binds"),
    ],
)
def test_an_infeasible_plan_names_who_is_late_and_what_binds(options, local, edge):
    instance = offloom.generate("ris", 0, users=2, gpu_cycles_per_bit=4000, **options)
    plan = offloom.plan(instance)
    [name] = (user.id for user in instance.users if user.task == "gpu")
    [reason] = plan.missed_deadlines()
    assert plan.metrics["late"] == [name]
    assert all(part in reason for part in (repr(name), local, edge))
    assert lower_bound(instance) == math.inf


def test_ao_sca_comes_near_the_planner(verify):
    pytest.importorskip("cvxpy")
    instance = offloom.generate("ris", 0, users=4, antennas=4, cells=16)
    plan, best = offloom.plan(instance, "ao-sca"), offloom.plan(instance, "reference")
    verify(plan)
    assert plan.metrics["feasible"]
    assert plan.metrics["cost"] < 1.2 * best.metrics["cost"]
    assert plan.metrics["cost"] < offloom.plan(instance, "random-surface").metrics["cost"]


@pytest.mark.parametrize("corner", CORNERS)
def test_ao_sca_survives_the_corner_cases(corner, verify):
    pytest.importorskip("cvxpy")
    instance = offloom.generate("ris", 1, **{**SMALL, "cells": 2, **CORNERS[corner]})
    verify(offloom.plan(instance, "ao-sca", time_limit_s=0.15), rel=1e-6)


def test_the_previous_plan_is_a_start(tmp_path, verify):
    instance = offloom.generate("ris", 2)
    best = offloom.plan(instance, "reference")
    best.save(tmp_path / "plan.json")
    assert offloom.plan(instance, "fast").metrics["cost"] > best.metrics["cost"] * 1.001
    for start in (best, best.to_dict(), tmp_path / "plan.json"):
        assert offloom.plan(instance, "fast", start=start).metrics["cost"] <= best.metrics["cost"]
    for users in (6, 14):  # Another slot, where users have left or come.
        plan = offloom.plan(other := offloom.generate("ris", 3, users=users), start=best)
        verify(plan)
        assert plan.metrics["cost"] < 1.05 * offloom.plan(other).metrics["cost"]
    with pytest.raises(offloom.InputError, match=r"start: surface.theta11: has 128 values"):
        offloom.plan(offloom.generate("ris", cells=64), start=best)


def test_any_time_limit_gives_a_valid_plan(verify):
    instance = offloom.generate("ris", 0, deadline_scale=0.12)
    for method, limit_s in itertools.product(("planner", "fast", "reference"), (1e-9, 0.05)):
        verify(offloom.plan(instance, method, time_limit_s=limit_s))


def test_a_start_that_is_no_plan_is_refused_as_input(two_users, by_hand):
    by_hand["surface"]["theta21"] = {"re": [0, 0], "im": [0, 0]}
    for start, message in ((by_hand, "start: theta21 differs"), (3, "start: 3 is not a plan")):
        with pytest.raises(offloom.InputError, match=message):
            offloom.plan(two_users, start=start)
