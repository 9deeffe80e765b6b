"""The shipped workflow policies, and how any policy's output becomes a plan."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import offloom
from offloom.core.errors import NoPlanError
from offloom.core.io.files import read_json
from offloom.core.learned import shipped_folder
from offloom.core.policy import read_policy
from offloom.core.problem import Options
from offloom.workflow.methods.learned.policies import POLICIES, decide
from offloom.workflow.methods.scheduling.budget import Budget
from tests.workflow.cases import assorted, joined, layered, machines
from tests.workflow.islands import islands

STORED = Path(__file__).parents[2] / "stored/format-1/workflow"
each_method = pytest.mark.parametrize("method", POLICIES.learned)


class Rigged:
    """Stands in for a policy of the simultaneous game, with logits from a function."""

    method, details = "rigged", MappingProxyType({})

    def __init__(self, logits, **shapes):
        self.run, self.shapes = logits, shapes


@each_method
def test_shipped_policies_beat_greedy(method):
    instances = [offloom.generate("workflow", 20_000 + case) for case in range(40)]
    ours, greedy = (
        sum(offloom.plan(instance, name).metrics["loss"] for instance in instances)
        for name in (method, "greedy")
    )
    # So few instances leave 2% of doubt; the benchmark has the exact standing.
    assert ours < (0.94 if method == "maddpg" else 0.9) * greedy


@each_method
def test_plans_are_valid_for_any_size_and_every_feature(method):
    sizes = [(1, 1), (1, 30), (40, 3)]
    instances = [offloom.generate("workflow", 0, robots=r, tasks=t) for r, t in sizes]
    instances += [layered(0, 50, 1), layered(0, 50, 20)]
    instances += [assorted(seed, 4 + seed % 20, 1 + seed % 6) for seed in range(80)]
    for instance in instances:
        try:
            plan = offloom.plan(instance, method)
        except NoPlanError:
            with pytest.raises(NoPlanError):
                offloom.plan(instance)
            continue
        verdict = offloom.check(instance, plan)
        assert verdict.violations == []
        assert verdict.metrics["loss"] == pytest.approx(plan.metrics["loss"])


@each_method
def test_pins_and_run_time_tables_are_honoured(method):
    tasks = [
        {"id": "a", "runtime_s": {"m0": 1, "m1": 30}},
        {"id": "b", "runtime_s": {"m0": 30, "m1": 1}},
        {"id": "c", "runtime_s": {"m0": 1, "m1": 3}, "pin": ["m1"]},
    ]
    plan = offloom.plan(machines(2) | {"workflows": [{"id": "w", "tasks": tasks}]}, method)
    assert plan.schedule.node.tolist() == [0, 1, 1]


def test_public_workflows_get_valid_plans(shared_data):
    paths = sorted((shared_data / "workflows").iterdir())
    floor = offloom.generate("workflow", 0, robots=3)
    instances = [offloom.workflow.import_files(path, nodes=4) for path in paths]
    instances.append(offloom.workflow.import_files(paths[1:3], onto=floor))
    for instance in instances:
        for method in POLICIES.learned:
            assert offloom.check(instance, offloom.plan(instance, method)).violations == []


def test_a_pick_that_strands_a_task_is_taken_back():
    westward = Rigged(lambda observation, mask: [np.float32([[[1, 0]]])])
    plan = decide(westward, offloom.load(islands()), Options())
    assert plan.schedule.node.tolist() == [1, 1]
    assert offloom.check(islands(), plan).ok
    with pytest.raises(NoPlanError, match="of 'w' is stranded"):
        decide(westward, offloom.load(islands(bridgeable=False)), Options())


@pytest.mark.parametrize("allowed", [0, -np.inf, np.nan])
@pytest.mark.parametrize("forbidden", [np.inf, np.nan])
def test_a_forbidden_node_never_wins(allowed, forbidden):
    document = offloom.generate("workflow", 0, robots=2, tasks=3).to_dict()
    for task in document["workflows"][0]["tasks"]:
        task["pin"] = ["edge2"]
    rigged = Rigged(lambda observation, mask: [np.float32(np.where(mask, allowed, forbidden))])
    assert offloom.check(document, decide(rigged, offloom.load(document), Options())).valid


def test_each_agent_keeps_its_own_memory_from_zero():
    def next_node(observation, mask, memory):
        """Moves on by one node a step, and by two for an agent whose time weight is 1."""
        stride = 1 + observation[:, :, :1, 10]
        return [-abs(np.arange(mask.shape[2]) - memory), memory + stride]

    def chain(name, tasks, time_weight):
        listed = [{"id": f"t{n}", "runtime_s": {"edge": 9 - n}} for n in range(tasks)]
        return {"id": name, "tasks": listed, "time_weight": time_weight}

    instance = offloom.load(machines(7) | {"workflows": [chain("a", 2, 0), chain("b", 4, 1)]})
    policy = Rigged(next_node, memory=(1, "agents", 1))
    for _ in range(2):
        assert decide(policy, instance, Options()).schedule.node.tolist() == [0, 1, 0, 2, 4, 6]


def test_a_policy_of_another_shape_is_refused():
    with pytest.raises(offloom.InputError, match=r"method: .* does not score each node"):
        decide(Rigged(lambda observation, mask: [np.zeros(3)]), offloom.load(islands()), Options())


@pytest.mark.parametrize("details", [{}, {"width": "wide"}, {"width": -32}, {"width": 31}])
def test_weights_that_do_not_fit_their_manifest_are_refused(details):
    policy = read_policy(shipped_folder("workflow", "rmappo"), "workflow")
    policy.details = {"game": "turns"} | details
    with pytest.raises(offloom.InputError, match=r"method: .* does not score each node"):
        decide(policy, offloom.load(islands()), Options())


@pytest.mark.parametrize("weight", [np.nan, np.inf, 0])
def test_no_weights_make_a_plan_in_turns_invalid(weight):
    policy = read_policy(shipped_folder("workflow", "mappo"), "workflow")
    run = policy.run
    policy.run = lambda **inputs: [np.full_like(run(**inputs)[-1], weight)]
    for document in (islands(), joined(assorted(3, 20, 5))):
        assert offloom.check(document, decide(policy, offloom.load(document), Options())).valid


def test_a_policy_of_the_release_plays_the_simultaneous_game_as_it_did():
    plan = offloom.plan(STORED / "instance.json", STORED / "policy")
    stored = read_json(STORED / "policy-plan.json")["schedule"]
    assert plan.decisions()["schedule"] == [pytest.approx(entry) for entry in stored]


def test_an_unfinished_run_of_the_release_ends_with_the_policy_that_it_would_have(tmp_path):
    pytest.importorskip("torch")
    settings = {"episodes": 8, "envs": 2, "width": 4, "scenario": {"robots": 2, "tasks": 3}}
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    offloom.train("rmappo", run, seed=3, settings=settings)
    ours, stored = (offloom.plan(STORED / "instance.json", x) for x in (run, STORED / "policy"))
    assert ours.decisions() == stored.decisions()


def test_policies_are_small_and_load_only_when_used_and_without_pytorch():
    trained = shipped_folder("workflow", "mappo").parent
    assert sum(path.stat().st_size for path in trained.glob("*/*")) < 2e6
    script = (
        "import sys, offloom\n"
        "instance = offloom.generate('workflow', 0)\n"
        "for method in ('greedy', 'rmappo'):\n"
        "    offloom.plan(instance, method)\n"
        "    print(sorted({'torch', 'onnxruntime'} & set(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == ["[]", "['onnxruntime']"]


@pytest.mark.parametrize("method", ["rmappo", STORED / "policy"])
@pytest.mark.parametrize(("looks", "said"), [(0, "heft made the plan"), (6, "a quick rule placed")])
def test_a_policy_out_of_time_is_finished_by_a_rule_and_says_so(method, looks, said, monkeypatch):
    monkeypatch.setattr("offloom.workflow.methods.scheduling.budget._PORTION", 10_000)
    answers = iter([True] * looks)
    monkeypatch.setattr(Budget, "allows", lambda *_: next(answers, False))
    instance = offloom.generate("workflow", robots=30, tasks=20)
    plan = offloom.plan(instance, method, time_limit_s=60)
    assert offloom.check(instance, plan).valid
    assert said in plan.notices[-1]
