from functools import partial

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment, linprog

import offloom
from offloom.dispatch.methods.solvers.flow import best_assignment
from tests.dispatch import oracle

TABLE_2 = {
    "co": (2, 0.2, 0.10),
    "eo": (4, 0.5, 0.05),
    "mo": (8, 0.2, 0.05),
    "ao": (8, 0.5, 0.05),
    "maxo": (12, 0.3, 0.10),
}


def priced_weight(document, method):
    plan = offloom.plan(document, method)
    return oracle.priced_weight(document, oracle.chains_in(document, plan), oracle.prices_of(plan))


@pytest.mark.parametrize("seed", range(150))
def test_the_flow_equals_the_linear_program(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 30), rng.integers(1, 14)
    gain = rng.normal(0.5, 1, (rows, columns)).round(rng.choice([0, 1, 9]))
    places, budget = rng.integers(1, 4, columns), int(rng.integers(0, rows + 1))
    chosen = best_assignment(np.where(gain > 0, gain, -np.inf), places, budget)
    sent = np.flatnonzero(chosen >= 0)
    assert len(sent) <= budget
    assert (np.bincount(chosen[sent], minlength=columns) <= places).all()
    by_row, by_column = np.eye(rows).repeat(columns, axis=1), np.tile(np.eye(columns), rows)
    limits = np.vstack([by_row, by_column, np.ones(gain.size)]), [*[1] * rows, *places, budget]
    assert gain[sent, chosen[sent]].sum() == pytest.approx(-linprog(-gain.ravel(), *limits).fun)


@pytest.mark.parametrize("name", TABLE_2)
def test_a_strategy_equals_enumeration(name):
    budget, p_min, lambda_ = TABLE_2[name]
    for seed in range(30):
        document = oracle.random_round(seed)
        value = partial(oracle.surrogate, document, lambda_=lambda_)
        chains = [chain for chain in oracle.feasible_chains(document) if chain.success >= p_min]
        plans = oracle.every_plan(
            chains, lambda c, v=value: v([c]), oracle.dynamic_places(document)
        )
        best = max(value(plan) for plan in plans if len(plan) <= budget)
        assert offloom.plan(document, name).metrics["surrogate"] == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("name", TABLE_2)
def test_a_strategy_equals_scip_on_hundreds_of_rounds(name):
    generated = (offloom.generate("dispatch", seed=seed) for seed in range(80))
    mixed = (offloom.load(oracle.random_round(seed, 3 + seed % 20, 6)) for seed in range(120))
    for instance in (*generated, *mixed):
        flow, scip = (offloom.plan(instance, name, solver=solver) for solver in ("flow", "scip"))
        assert flow.metrics["surrogate"] == pytest.approx(scip.metrics["surrogate"], abs=1e-6)


def test_the_budget_grows_with_the_fleet():
    instance = offloom.generate("dispatch", executors=25, tasks=20)
    plan = offloom.plan(instance, "co")
    assert plan.to_dict()["strategy"] == {"budget": 5, "p_min": 0.2, "lambda": 0.1}
    assert plan.metrics["assigned"] == 5
    assert offloom.plan(instance, "co", budget=3).metrics["assigned"] == 3


def test_greedy_takes_chains_in_falling_order():
    for seed in range(20):
        document = offloom.generate("dispatch", seed=seed).to_dict()
        tasks = {task["id"]: task for task in document["tasks"]}
        places, taken = {name: task["max_executors"] for name, task in tasks.items()}, []
        for chain in sorted(
            oracle.feasible_chains(document),
            key=lambda c: (-tasks[c.task]["weight"] * c.success, c.travel_m),
        ):
            if oracle.fits([*taken, chain], places) and chain.executor not in {c[0] for c in taken}:
                taken.append(chain)
        assert set(oracle.chains_in(document, offloom.plan(document, "greedy"))) == set(taken)


@pytest.mark.parametrize("seed", range(60))
def test_planner_and_exact_equal_enumeration(seed):
    document = oracle.random_round(seed, *((5, 4) if seed % 2 else (3, 9)))
    places = {task["id"]: task.get("max_executors", 3) for task in document["tasks"]}
    plans = oracle.every_plan(oracle.feasible_chains(document), lambda c: c.chance, places)
    prices = oracle.prices_of(offloom.plan(document))
    best = max(oracle.priced_weight(document, plan, prices) for plan in plans)
    assert priced_weight(document, "planner") == pytest.approx(best, abs=1e-8)
    assert priced_weight(document, "exact") == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize("seed", range(40))
def test_the_planner_is_optimal_at_twelve_executors(seed):
    options = {"rounds": 1 + seed % 4, "tasks": 20 if seed % 5 == 0 else 8}
    document = offloom.generate("dispatch", seed=seed, **options).to_dict()
    assert priced_weight(document, "planner") == pytest.approx(priced_weight(document, "exact"))


def test_the_search_is_near_optimal_at_24_executors():
    sizes = {"sensors": 16, "executors": 24, "tasks": 16, "scenario": "HD,BL", "rounds": 4}
    documents = [offloom.generate("dispatch", seed=seed, **sizes).to_dict() for seed in range(8)]
    gaps = [1 - priced_weight(d, "planner") / priced_weight(d, "exact") for d in documents]
    assert -1e-9 < np.mean(gaps) < 5e-4


@pytest.mark.parametrize("method", ["planner", "maxo"])
@pytest.mark.parametrize("executors", [9, 60])
def test_ties_go_to_the_least_travel(method, executors):
    rng = np.random.default_rng(executors)
    bases, jobs = rng.uniform(0, 2000, (executors, 2)), rng.uniform(0, 2000, (90, 2))
    document = {
        "problem": "dispatch",
        "executors": [{"id": f"e{i}", "position_m": xy} for i, xy in enumerate(bases.tolist())],
        "tasks": [
            {"id": f"t{j}", "position_m": xy, "max_executors": 1}
            for j, xy in enumerate(jobs.tolist())
        ],
    }
    flights = np.linalg.norm(bases[:, None] - jobs, axis=2) - 0.5
    least = flights[linear_sum_assignment(flights)].sum()
    assert offloom.plan(document, method).metrics["travel_m"] == pytest.approx(least, rel=1e-4)


def test_the_search_repeats_for_a_seed_and_gives_a_valid_plan_in_any_time():
    instance = offloom.generate("dispatch", executors=80, tasks=50, rounds=1)
    assert offloom.plan(instance, seed=4).to_dict() == offloom.plan(instance, seed=4).to_dict()
    hurried = offloom.plan(instance, time_limit_s=1e-9)
    assert offloom.check(instance, hurried).ok
    assert hurried.metrics["coverage"] > offloom.plan(instance, "greedy").metrics["coverage"]


def everyone_to_the_first_task(instance, rng):
    return {"assignments": [{"executor": e.id, "task": "t"} for e in instance.executors]}


@pytest.mark.parametrize("method", ["maxo", "greedy", everyone_to_the_first_task])
@pytest.mark.parametrize(("rounds_left", "stock", "kept"), [(2, 1.9, 1), (1, 1, 2), (2, 2, 2)])
def test_reserve_holds_back_only_the_last_unit(method, rounds_left, stock, kept):
    document = {
        "problem": "dispatch",
        "rounds_left": rounds_left,
        "executors": [
            {"id": "weak", "position_m": [0, 0], "success": 0.5},
            {"id": "strong", "position_m": [0, 0], "stock": stock},
        ],
        "tasks": [{"id": "t", "position_m": [5, 5]}],
    }
    assert offloom.plan(document, method).metrics["assigned"] == 2
    sent = [row[0] for row in offloom.plan(document, method, reserve=True).table().rows]
    assert sent == ["weak", "strong"][-kept:]
