"""What `check` finds in anyone's plan."""

import numpy as np
import pytest

import offloom
from tests.workflow.cases import assorted, changed, drifting_robot, joined
from tests.workflow.reference import Reference, placements

FLOW = "workflows.0"


def test_an_unreachable_node_is_named():
    [remark] = offloom.plan(changed(drifting_robot(), {"links": []})).remarks()
    assert "no workflow can reach node 'c'" in remark


@pytest.mark.parametrize(
    ("in_instance", "in_plan", "message"),
    [
        ({}, {"1.task": "a"}, "task 'a' of 'w' is listed 2 times"),
        ({}, {"0.node": "e"}, "task 'a' of 'w' is on 'e', which is not in its pin"),
        ({"nodes.1.cpu_hz": None}, {}, "is on 'e', which has no run time for it"),
        ({"nodes.1.position_m": None}, {}, "is on 'e', which its owner has no route to"),
        ({"nodes.1.position_m": None, f"{FLOW}.owner": None}, {}, "has no route from 'r'"),
        ({}, {"1.finish_s": 1.0}, "is said to finish at 1 s"),
        ({}, {"1.start_s": 0.6, "1.finish_s": 1.2}, "before its input and its parents' data"),
        ({f"{FLOW}.release_s": 0.1}, {}, "before its workflow is released"),
        ({"nodes.1.available_s": 1}, {}, "before 'e' is available"),
        (
            {f"{FLOW}.dependencies": []},
            {"1.node": "r", "1.start_s": 0.4, "1.finish_s": 3.4},
            "on 'r', which then runs 2 tasks on 1 core",
        ),
    ],
)
def test_check_names_what_is_broken(in_instance, in_plan, message):
    schedule = changed(offloom.plan(drifting_robot(), "edge").to_dict()["schedule"], in_plan)
    verdict = offloom.check(changed(drifting_robot(), in_instance), {"schedule": schedule})
    assert any(message in sentence for sentence in verdict.violations), verdict.violations


def test_check_agrees_with_the_reference_on_damaged_plans():
    rng, verdicts = np.random.default_rng(0), []
    for seed in range(25):
        document = joined(assorted(seed, 12, 3))
        instance, reference = offloom.load(document), Reference(document)
        plan = offloom.plan(instance, steps=1)
        for _ in range(20):
            damaged = plan.to_dict()
            row = damaged["schedule"][rng.integers(12)]
            row["node"] = str(rng.choice([row["node"], "n0", "n1"]))
            row["start_s"] += rng.choice([-1e-5, 1e-5, rng.normal()])
            row["finish_s"] = row["start_s"] + min(
                reference.run((row["workflow"], row["task"]), row["node"]), 99
            )
            verdicts.append(offloom.check(instance, damaged).valid)
            assert verdicts[-1] == reference.is_valid(placements(damaged))
    assert 50 < sum(verdicts) < 450


def test_a_function_may_give_nodes_alone():
    def on_the_robot(instance, rng):
        return {
            "schedule": [{"workflow": w, "task": t, "node": "r"} for w, t in instance.task_ids()]
        }

    assert offloom.plan(drifting_robot(), on_the_robot).metrics["makespan_s"] == 3.5


@pytest.mark.parametrize("in_plan", [{"0.task": "z"}, {"0.node": "z"}, {"0.start_s": None}])
def test_a_malformed_plan_is_refused(in_plan):
    schedule = changed(offloom.plan(drifting_robot(), "edge").to_dict()["schedule"], in_plan)
    with pytest.raises(offloom.InputError, match=r"schedule\[0\]"):
        offloom.check(drifting_robot(), {"schedule": schedule})
