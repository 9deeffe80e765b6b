"""What must hold for any round, and for every method in the registry."""

import json
import random
import re

import pytest

import offloom
from tests.dispatch import oracle

METHODS = offloom.methods("dispatch")
ROUNDS = [oracle.random_round(seed, 4 + 3 * (seed % 3), 2 + seed % 5) for seed in range(10)]
# More executors than the planner solves by subsets.
ROUNDS.append(offloom.generate("dispatch", executors=16, rounds=1, max_executors=2).to_dict())


def renamed(document):
    """Ids, classes and coordinators get names that sort in another order."""

    def other(name):
        return f'"{random.Random(name[1]).random()} é, {name[1]}"'

    return json.loads(re.sub(r'"([set]\d+|[abcx])"', other, json.dumps(document)))


@pytest.mark.parametrize("method", METHODS)
def test_every_plan_passes_check_and_comes_back_from_its_file(method, tmp_path):
    assigned = 0
    for n, document in enumerate(ROUNDS):
        plan = offloom.plan(document, method, reserve=n % 2 == 0)
        plan.instance.save(tmp_path / "round.json")
        plan.save(tmp_path / "plan.json")
        assert offloom.load(tmp_path / "round.json").to_dict() == document | {"version": 2}
        assert json.loads((tmp_path / "plan.json").read_text()) == plan.to_dict()
        verdict = offloom.check(tmp_path / "round.json", tmp_path / "plan.json")
        assert (verdict.violations, verdict.metrics) == ([], plan.metrics)
        assigned += len(oracle.chains_in(document, plan))
    assert assigned > 0


@pytest.mark.parametrize("method", METHODS)
def test_new_names_change_nothing(method):
    for document in ROUNDS:
        plan, other = offloom.plan(document, method), offloom.plan(renamed(document), method)
        assert other.to_dict() == renamed(plan.to_dict())
        assert other.unserved() == renamed(plan.unserved())
        assert other.instance.tasks[0].id != plan.instance.tasks[0].id


@pytest.mark.parametrize("change", [{"stock": 4}, {"speed_mps": 90}, {"range_m": 500}])
def test_a_better_executor_never_worsens_the_optimum(change):
    def optimum(document):
        plan = offloom.plan(document, "exact")
        return oracle.priced_weight(document, oracle.chains_in(document, plan))

    gains = []
    for seed in range(20):
        document = oracle.random_round(seed)
        document["params"]["price_factor"] = 0.8
        fleet = [e | change if i % 2 else e for i, e in enumerate(document["executors"])]
        gains.append(optimum(document | {"executors": fleet}) - optimum(document))
    assert min(gains) > -1e-8
    assert max(gains) > 0.01


def test_a_plan_that_arrives_after_ages_passes_check():
    executor = {"id": "e", "position_m": [0, 0], "speed_mps": 1e-30}
    tasks = [{"id": "t", "position_m": [50, 0]}]
    plan = offloom.plan({"problem": "dispatch", "executors": [executor], "tasks": tasks})
    assert plan.to_dict()["assignments"][0]["arrival_s"] > 1e31
    assert offloom.check(plan.instance, plan).ok
