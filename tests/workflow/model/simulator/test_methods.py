"""Every method on shared links, with streams, memory and begun work mixed in."""

import pytest

import offloom
from tests.workflow.crowded import mixed
from tests.workflow.shared_reference import SharedReference, assert_same_figures, jobs

SEARCHES = ("planner", "exact")


@pytest.mark.parametrize("seed", range(16))
def test_plans_are_valid_scored_as_the_reference_scores_them_and_bounded(seed):
    document = mixed(seed, 3 + seed % 5)
    instance, reference, metrics = offloom.load(document), SharedReference(document), {}
    for method in offloom.methods("workflow"):
        options = {"steps": 20_000} if method in SEARCHES else {}
        plan = offloom.plan(instance, method, seed=seed, **options)
        written, metrics[method] = plan.to_dict(), plan.metrics
        verdict = offloom.check(instance, written)
        assert verdict.violations == [], method
        assert verdict.missed_deadlines == plan.missed_deadlines(), method
        assert not reference.faults(jobs(written)), method
        assert_same_figures(plan.metrics, reference, jobs(written))
        assert verdict.metrics["loss"] == pytest.approx(plan.metrics["loss"], rel=1e-9), method
    # Under hard deadlines a plan that misses more of them may cost less, and is not bounded.
    for found in (metrics[method] for method in SEARCHES):
        for method, other in metrics.items():
            if reference.standing(other)[0] <= reference.standing(found)[0]:
                assert found["lower_bound"] <= other["loss"] * (1 + 1e-9), method
