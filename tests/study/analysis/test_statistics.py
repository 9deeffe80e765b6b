import math

import numpy as np
import pytest
from scipy import stats

from offloom.study.analysis.statistics import Estimate, holm, median_text

TRIES = 2000
# Three standard errors of a rate near 95% over so many tries.
SLACK = 3 * math.sqrt(0.05 * 0.95 / TRIES)


def simulated(rng, runs, cases, of_runs, of_cases):
    """Scores around 0, as the sum of a run's luck, a case's difficulty and noise."""
    return of_runs * rng.normal(size=(runs, 1)) + of_cases + rng.normal(size=(runs, cases))


@pytest.mark.parametrize("cases", [2, 5, 60])
def test_intervals_over_cases_cover_a_known_mean_at_their_rate(cases):
    draws = np.random.default_rng(cases).normal(3, 2, (TRIES, cases))
    covered = np.mean([found.low <= 3 <= found.high for found in map(Estimate.of, draws)])
    assert covered == pytest.approx(0.95, abs=SLACK)


@pytest.mark.parametrize(
    ("runs", "of_runs", "of_cases"), [(2, 0.5, 1), (3, 0, 3), (3, 0.5, 3), (3, 5, 1), (10, 1, 3)]
)
def test_intervals_over_training_runs_keep_their_rate(runs, of_runs, of_cases):
    rng = np.random.default_rng(runs)
    found = [
        Estimate.of(simulated(rng, runs, 40, of_runs, of_cases * rng.normal(size=40)))
        for _ in range(TRIES)
    ]
    assert 0.95 - SLACK <= np.mean([x.low <= 0 <= x.high for x in found]) < 0.995


def test_averaging_the_seeds_first_would_miss_the_mean_far_too_often():
    rng = np.random.default_rng(0)
    found = [Estimate.of(simulated(rng, 3, 40, 1, 0).mean(axis=0)) for _ in range(300)]
    assert np.mean([x.low <= 0 <= x.high for x in found]) < 0.5


@pytest.mark.parametrize(("runs", "other_runs"), [(1, 1), (3, 1), (3, 5)])
def test_equal_methods_are_called_different_one_time_in_twenty_at_most(runs, other_runs):
    rng, alarms = np.random.default_rng(other_runs), 0
    for _ in range(TRIES):
        shared = 10 * rng.normal(size=30)
        sides = (simulated(rng, n, 30, 0.5 * (n > 1), shared) for n in (runs, other_runs))
        found = Estimate.of(*sides)
        alarms += not found.low <= 0 <= found.high
    assert 0.01 < alarms / TRIES <= 0.05 + SLACK


@pytest.mark.parametrize("seed", range(5))
def test_the_paired_test_is_scipys(seed):
    first, second = np.random.default_rng(seed).normal([[0.5], [0]], 1, (2, 25))
    ours, theirs = Estimate.of(first, second), stats.ttest_rel(first, second)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))


def test_where_only_the_runs_differ_it_is_scipys_test_of_the_runs():
    by_run = np.array([0.3, 1.1, 0.8, 0.5])
    ours, theirs = Estimate.of(np.tile(by_run[:, None], 9)), stats.ttest_1samp(by_run, 0)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))


def test_p_is_five_percent_where_the_interval_ends():
    scores = simulated(np.random.default_rng(1), 3, 20, 1, np.arange(20))
    assert Estimate.of(scores - Estimate.of(scores).low).p == pytest.approx(0.05)


def test_values_without_spread_or_without_a_mean():
    assert [Estimate.of([1, 1], other).p for other in ([1, 1], [0, 0])] == [1, 0]
    for scores in ([2.0], [1, math.nan], [1, math.inf]):
        assert math.isnan(Estimate.of(scores).half_width)
        assert math.isnan(Estimate.of(scores).p)


def test_holms_adjustment_of_a_worked_example():
    adjusted = holm([0.01, 0.04, math.nan, 0.03, 0.005, 0.6])
    assert adjusted == pytest.approx([0.04, 0.09, math.nan, 0.09, 0.025, 0.6], nan_ok=True)


@pytest.mark.parametrize("count", [6, 20, 301])
def test_the_medians_interval_is_scipys(count):
    values = np.random.default_rng(0).permutation(count) + 1.0
    low, high = stats.quantile_test(values).confidence_interval()
    assert median_text(values).endswith(f"({low:g} to {high:g})")


def test_an_interval_prints_to_the_second_digit_of_its_width():
    assert str(Estimate.around(2.87812, 0.0681)) == "2.878 ± 0.068"
    assert str(Estimate.around(-0.0001, 1.2)) == "0.0 ± 1.2"
