"""Empty plans, stored plans and `evaluate`."""

from pathlib import Path

import pytest

import offloom
from tests.dispatch import oracle

EXAMPLE = Path(__file__).parents[2] / "examples/dispatch/round.json"


@pytest.mark.parametrize("method", offloom.methods("dispatch"))
@pytest.mark.parametrize(("executors", "tasks"), [(0, 0), (0, 3), (3, 0), (20, 0)])
def test_nothing_to_do_gives_an_empty_plan(method, executors, tasks, tmp_path):
    plan = offloom.plan(oracle.random_round(1, executors, tasks), method, reserve=True)
    assert plan.to_dict()["assignments"] == []
    assert plan.metrics["coverage"] == 0
    assert len(plan.unserved()) == tasks


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"executor": "hwak"},
            r"assignments\[0\].executor: 'hwak' is unknown; did you mean 'hawk'",
        ),
        ({"level": 5}, "use 0 to 4"),
        ({"sensor": None}, "sensor: is missing"),
    ],
)
def test_a_plan_with_dangling_references_is_refused(change, message):
    given = {"executor": "hawk", "task": "gate", "sensor": "mast"} | change
    with pytest.raises(offloom.InputError, match=message):
        offloom.check(EXAMPLE, {"assignments": [given]})


def test_evaluate_scores_arrays_and_refuses_indices_out_of_range():
    plan = offloom.plan(EXAMPLE)
    assert offloom.dispatch.evaluate(EXAMPLE, plan.chains).coverage == plan.metrics["coverage"]
    assert offloom.dispatch.evaluate(plan.instance, []).coverage == 0
    for chains in ([[0, 2, 0, 0]], [[0, -1, 0, 0]], [[0, 0.5, 0, 0]], [0, 0]):
        with pytest.raises(offloom.InputError, match="each an index from 0"):
            offloom.dispatch.evaluate(plan.instance, chains)
