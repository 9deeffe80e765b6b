import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import offloom
from offloom.study.output import summary


def copy_of_mo(instance, rng):
    return offloom.plan(instance, "mo").to_dict() | {"metrics": {"coverage": 99}}


def fails_when_short_of_stock(instance, rng):
    if instance.arrays.stock.sum() < 40 and instance.rounds_left == 8:
        raise ZeroDivisionError("no stock")
    return {"assignments": []}


def twice_the_same(instance, rng):
    return {"assignments": 2 * offloom.plan(instance).to_dict()["assignments"]}


def test_a_function_meets_the_same_cases_and_is_scored_by_the_model():
    rows = offloom.compare("dispatch", ["mo", copy_of_mo], cases=6).rows
    rewards = rows.pivot(index="case", columns="method", values="reward")
    assert rewards["mo"].tolist() == rewards["copy_of_mo"].tolist()
    assert rewards["mo"].nunique() == 6


def test_failures_are_recorded_and_leave_no_flattering_mean():
    result = offloom.compare("dispatch", [fails_when_short_of_stock, twice_the_same, "co"], cases=3)
    assert result.table["failed"].tolist()[::2] == [1, 0]
    assert result.table["reward"].isna().tolist() == [True, True, False]
    remarks = " ".join(summary.remarks(result))
    assert "Case 1: ZeroDivisionError: no stock" in remarks
    assert "invalid plan: executor" in remarks


def test_intervals_agree_with_scipy():
    result = offloom.compare("dispatch", ["ao"], cases=12, scenario="HD")
    low, high = stats.ttest_1samp(result.rows["reward"], 0).confidence_interval()
    [line] = result.table.itertuples()
    assert (line.reward - line.reward_ci95, line.reward + line.reward_ci95) == pytest.approx(
        (low, high)
    )
    assert set(result.rows["scenario"]) == {"HD"}


def test_own_scenarios_instances_and_metrics(tmp_path):
    def scenario(seed):
        return offloom.generate("dispatch", seed=seed, tasks=4)

    metrics = {"idle": lambda instance, plan: len(instance.executors) - len(plan.chains)}
    drawn = offloom.compare("dispatch", ["co"], cases=2, seed=3, scenario=scenario, metrics=metrics)
    scenario(3).save(tmp_path / "a.json")
    given = offloom.compare([tmp_path / "a.json", scenario(4)], ["co"])
    assert drawn.rows["coverage"].tolist() == given.rows["coverage"].tolist()
    assert np.array_equal(drawn.rows["idle"], 12 - given.rows["assigned"])


def test_saved_results_hold_every_case(tmp_path):
    result = offloom.compare("dispatch", ["co", twice_the_same], cases=3, tasks=(4, 6))
    result.save(tmp_path)
    stored = json.loads((tmp_path / "comparison.json").read_text())
    assert (stored["version"], stored["settings"]["scenario"]) == (2, {"tasks": [4, 6]})
    assert len(stored["rows"]) == 6
    saved = pd.read_csv(tmp_path / "cases.csv")["reward"]
    assert saved.tolist() == pytest.approx(result.rows["reward"].tolist(), nan_ok=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["co", "CO"]}, "'co' appears twice"),
        ({"executers": 3}, "did you mean 'executors'"),
        ({"method_options": {"budget": 3}}, "method planner: budget: unknown key"),
    ],
)
def test_a_wrong_request_is_refused_before_any_case_runs(arguments, message):
    with pytest.raises(offloom.InputError, match=message):
        offloom.compare("dispatch", **arguments)


@pytest.mark.parametrize("name", ["reward", "error", "scenario"])
def test_a_metric_cannot_replace_a_column(name):
    with pytest.raises(offloom.InputError, match="is a column already"):
        offloom.compare("dispatch", ["co"], cases=3, metrics={name: lambda instance, plan: 0})
