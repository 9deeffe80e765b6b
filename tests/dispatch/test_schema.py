import json
from pathlib import Path

import numpy as np
import pytest

import offloom

EXAMPLE = Path(__file__).parents[2] / "examples/dispatch/round.json"


def changed(path, value):
    document = place = json.loads(EXAMPLE.read_text())
    *parents, key = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in parents:
        place = place[step]
    place[key] = value
    return document


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("version", 3, "version: format version 3 is newer than this offloom reads (2); upgrade"),
        ("problem", "despatch", "problem: 'despatch' is unknown; did you mean 'dispatch'?"),
        ("tasks.0", [1, 2], "tasks[0]: [1, 2] is not allowed; write an object, {...}"),
        ("task", [], "task: unknown key; did you mean 'tasks'?"),
        ("tasks.1.deadline", 3, "tasks[1].deadline: unknown key; did you mean 'deadline_s'?"),
        ("tasks.0.weight", "1", "tasks[0].weight: '1' is not allowed; write a number"),
        ("tasks.0.weight", True, "tasks[0].weight: True is not allowed; write a number"),
        ("tasks.0.weight", 0, "tasks[0].weight: 0 is not allowed; use a value above 0"),
        ("tasks.0.weight", float("nan"), "tasks[0].weight: nan is not allowed; write a finite"),
        ("tasks.0.position_m", [1e300, 0], "tasks[0].position_m[0]: 1e+300 is not allowed"),
        ("tasks.0.position_m", [1, 2, 3], "tasks[0].position_m: has too many entries"),
        ("tasks.0.max_executors", 1.5, "tasks[0].max_executors: 1.5 is not allowed"),
        ("tasks.1.id", "gate", "tasks[1].id: 'gate' is also the id of tasks[0]"),
        ("tasks.0.extra", {"a": float("inf")}, "tasks[0].extra: holds inf"),
        ("executors.0.stock", 7, "executors[0].stock: 7 is more than the capacity of 6"),
        ("executors.0.success.map", 1.2, "executors[0].success.map: 1.2 is not allowed"),
        ("executors.1.success", "high", "executors[1].success: 'high' is not allowed"),
        ("links.0.executor", "hwak", "links[0].executor: 'hwak' is unknown; did you mean 'hawk'?"),
        ("links.1.executor", "hawk", "links[1]: joins 'mast' and 'hawk', as links[0] does"),
        ("links.0.quality", 0, "links[0].quality: 0 is not allowed; use a value above 0"),
        ("params", {"levels_m": [4, 2]}, "params.levels_m: [4.0, 2.0] is out of order"),
    ],
)
def test_bad_fields_are_named_with_their_fix(path, value, message):
    with pytest.raises(offloom.InputError) as refusal:
        offloom.load(changed(path, value))
    assert str(refusal.value).startswith(message)


def test_stock_and_capacity_default_to_each_other():
    fields = [{}, {"stock": 0.5}, {"stock": 4}, {"capacity": 3}]
    executors = [{"id": str(n), "position_m": [0, 0], **f} for n, f in enumerate(fields)]
    arrays = offloom.load({"problem": "dispatch", "executors": executors, "tasks": []}).arrays
    assert arrays.stock.tolist() == [1, 0.5, 4, 3]
    assert arrays.capacity.tolist() == [1, 1, 4, 3]


def test_an_instance_round_trips_with_its_extras(tmp_path):
    document = changed("tasks.0.extra", {"note": ["naïve", None, {"deep": None}]})
    offloom.load(document).save(tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text()) == document


def test_arrays_are_read_only_and_follow_a_changed_copy():
    instance = offloom.load(EXAMPLE)
    with pytest.raises(ValueError, match="read-only"):
        instance.arrays.weight[0] = 5
    assert np.array_equal(
        instance.model_copy(update={"tasks": instance.tasks[1:]}).arrays.weight, [0.5]
    )
