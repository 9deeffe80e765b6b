"""Broken plans and bad instances, with shared links, streams, memory and begun work."""

import json
import re
from collections import Counter

import numpy as np
import pytest

import offloom
from tests.workflow.cases import changed, drifting_robot
from tests.workflow.crowded import access_point, mixed
from tests.workflow.shared_reference import SharedReference, jobs

FLOW, GRAB, FIND = "workflows.0", "workflows.0.tasks.0", "workflows.0.tasks.1"
STREAMS = {"workflows.0.period_s": 4, "workflows.1.period_s": 4}
FINISHED = {"state": "finished", "node": "r0", "start_s": 0, "finish_s": 1}
RUNNING = {"state": "running", "node": "r0", "start_s": 0.5}


def site(changes):
    """Two robots grab for 1 s, and send a frame that takes 1 s alone to a server of two cores."""
    document = {"problem": "workflow", **access_point([8, 8]), "workflows": []}
    document["nodes"][3]["cores"] = 2
    for robot in ("r0", "r1"):
        tasks = [
            {"id": "grab", "runtime_s": {"robot": 1}, "output_bits": 8, "pin": [robot]},
            {"id": "find", "runtime_s": {"server": 1, "robot": 9}},
        ]
        arcs = [{"from": "grab", "to": "find"}]
        flow = {"id": robot, "owner": robot, "tasks": tasks, "dependencies": arcs}
        document["workflows"].append(flow)
    return changed(document, changes)


def schedule(frames=1):
    """Both offload at once, so both frames arrive at 3 s."""
    return [
        {"workflow": robot, "task": task, "frame": n, "node": node, "start_s": 4 * n + start_s}
        for n in range(frames)
        for robot in ("r0", "r1")
        for task, node, start_s in (("grab", robot, 0), ("find", "server", 3))
    ]


MODELS = {f"workflows.{k}.tasks.1.memory_bytes": 6 for k in (0, 1)}


@pytest.mark.parametrize(
    ("in_instance", "frames", "in_plan"),
    [
        ({}, 1, {}),
        ({}, 1, {"1.start_s": 2, "2.start_s": 1}),
        (STREAMS, 3, {}),
        (MODELS | {"nodes.3.memory_bytes": 12}, 1, {}),
        (
            {"now_s": 1, f"{GRAB}.progress": FINISHED},
            1,
            {"2.start_s": 1, "1.start_s": 2, "3.start_s": 3},
        ),
    ],
)
def test_check_accepts_sound_plans(in_instance, frames, in_plan):
    assert offloom.check(site(in_instance), {"schedule": changed(schedule(frames), in_plan)}).ok


@pytest.mark.parametrize(
    ("in_instance", "frames", "in_plan", "message"),
    [
        ({}, 1, {"1.start_s": 2.99}, "'find' of 'r0' starts at 2.99 s, before its input and"),
        (STREAMS, 3, {"9.start_s": 10}, "in frame 2 starts at 10 s, before its input and"),
        (STREAMS, 3, {"4.start_s": 3.5}, "before its workflow is released at 4 s"),
        (STREAMS, 3, {"5.node": "r0"}, "'find' of 'r0' is on more than one node"),
        (STREAMS, 3, {"5.frame": 2}, "in frame 1 is not in the schedule"),
        (STREAMS, 2, {}, "in frame 2 is not in the schedule"),
        (STREAMS | {"nodes.3.cores": 1}, 3, {}, "then runs 2 tasks on 1 core"),
        (MODELS | {"nodes.3.memory_bytes": 11}, 1, {}, "hold 12 bytes of memory, and it has 11"),
        ({"now_s": 0.5}, 1, {}, "before the present"),
        ({"now_s": 1, f"{GRAB}.progress": RUNNING}, 1, {}, "but it began at 0.5 s"),
        (
            {"now_s": 1, f"{FIND}.progress": {"state": "assigned", "node": "r0"}},
            1,
            {},
            "is not where it is assigned, 'r0'",
        ),
    ],
)
def test_check_names_what_is_broken(in_instance, frames, in_plan, message):
    verdict = offloom.check(site(in_instance), {"schedule": changed(schedule(frames), in_plan)})
    assert any(message in sentence for sentence in verdict.violations), verdict.violations


@pytest.mark.parametrize(("start_s", "valid"), [(6.5, True), (6.6, False)])
def test_a_result_must_be_back_before_the_robot_is_out_of_range(start_s, valid):
    """It leaves the range at 7.25 s. The task takes 0.6 s, and its result 0.089 s."""
    rows = [
        {"workflow": "w", "task": "a", "node": "r", "start_s": 0},
        {"workflow": "w", "task": "b", "node": "e", "start_s": start_s},
    ]
    verdict = offloom.check(drifting_robot() | {"network": "shared"}, {"schedule": rows})
    assert ["out of range from 7.25 s" in x for x in verdict.violations] == [True] * (not valid)


def test_check_agrees_with_the_reference_on_damaged_plans():
    rng, found = np.random.default_rng(0), Counter()
    for seed in range(100, 132):
        document = mixed(seed, 6)
        instance, reference = offloom.load(document), SharedReference(document)
        sound = offloom.plan(instance, "random").to_dict()["schedule"]
        for _ in range(8 if len(sound) < 100 else 0):
            rows = [dict(row) for row in sound]
            row = rows[rng.integers(len(rows))]
            shift_s = rng.choice([-1e-5, 1e-5, rng.normal()])
            row.update(start_s=row["start_s"] + shift_s, finish_s=row["finish_s"] + shift_s)
            if rng.random() < 0.3:
                row["node"] = str(rng.choice(list(reference.nodes)))
                run_s = reference.run((row["workflow"], row["task"]), row["node"])
                row["finish_s"] = row["start_s"] + min(run_s, 1e9)
            faults = reference.faults(jobs({"schedule": rows}))
            assert offloom.check(instance, {"schedule": rows}).valid == (not faults), seed
            found.update(faults or ["none"])
    assert min(found[kind] for kind in ("none", "early", "node", "times", "cores")) >= 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({f"{FLOW}.period_s": 0}, "workflows[0].period_s: 0 is not allowed; use a value above 0"),
        ({f"{FLOW}.period_s": -1}, "workflows[0].period_s: -1 is not allowed"),
        (STREAMS | {f"{FLOW}.period_s": 1e-9}, "workflows[0].period_s: a plan would list"),
        ({"network": "share"}, "network: 'share'"),
        ({"radio": {"enforce_range": True}}, "radio.enforce_range: unknown key"),
        ({"links.0.medium": ""}, "links[0].medium:"),
        ({"now_s": -1}, "now_s: -1 is not allowed"),
        ({f"{FIND}.memory_bytes": -1}, "tasks[1].memory_bytes: -1 is not allowed"),
        (
            MODELS | {f"nodes.{k}.memory_bytes": 2 + k for k in range(4)},
            "tasks[1].memory_bytes: 'find' holds 6 bytes, and of the nodes that can run it",
        ),
        (
            {"now_s": 1, f"{GRAB}.progress": RUNNING | {"node": "r1"}},
            "tasks[0].progress.node: 'grab' is running on 'r1', which is not in its pin",
        ),
        (
            {"now_s": 1, f"{FIND}.progress": {"state": "assigned", "node": "ap"}},
            "tasks[1].progress.node: 'find' is assigned on 'ap', which has no run time",
        ),
        ({f"{GRAB}.progress": RUNNING | {"node": "r9"}}, "progress.node: 'r9' is unknown"),
        ({f"{GRAB}.progress": RUNNING}, "progress.start_s: 0.5 is not between"),
        ({f"{GRAB}.progress": RUNNING | {"finish_s": 1}}, "is running but has a finish_s"),
        ({f"{GRAB}.progress": FINISHED | {"start_s": 2}}, "has a finish_s before its start_s"),
        ({"now_s": 1, f"{FIND}.progress": RUNNING}, "its parent 'grab' is not finished"),
        (STREAMS | {"now_s": 1, f"{GRAB}.progress": RUNNING}, "progress: 'r0' is a stream"),
        (
            {"now_s": 1, f"{FLOW}.release_s": 2, f"{GRAB}.progress": RUNNING},
            "'r0' is released at 2 s, after now_s",
        ),
        (
            {"now_s": 1, f"{FLOW}.dependencies": []}
            | {f"{task}.progress": RUNNING for task in (GRAB, FIND)},
            "nodes[0].cores: 'r0' has 1, but 2 tasks are running on it",
        ),
    ],
)
def test_a_bad_instance_is_refused_by_its_field(changes, message):
    with pytest.raises(offloom.InputError, match=re.escape(message)):
        offloom.load(site(changes))


@pytest.mark.parametrize("deadlines", ["hard", "soft"])
def test_streams_that_nothing_can_sustain_get_a_plan_that_is_marked_so(deadlines):
    document = site(dict.fromkeys(STREAMS, 1.6) | {"objective": {"deadlines": deadlines}})
    plan = offloom.plan(document, steps=20_000)
    verdict = offloom.check(document, plan.to_dict())
    assert (verdict.valid, verdict.ok, verdict.metrics["sustainable"]) == (True, False, False)
    [sentence] = verdict.missed_deadlines
    assert "125.0% of the medium 'wifi'" in sentence
    assert "such as 0.5 a second" in sentence


def test_the_command_writes_that_plan_and_exits_with_1(cli, write, tmp_path):
    path = write(json.dumps(site(dict.fromkeys(STREAMS, 1.6))), "site.json")
    done = cli("plan", path, "--method", "heft", "--out", "plan.json")
    assert done.returncode == 1
    assert "cannot be sustained" in done.stdout + done.stderr
    assert json.loads((tmp_path / "plan.json").read_text())["metrics"]["sustainable"] is False
