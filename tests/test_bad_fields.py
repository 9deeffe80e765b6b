"""Any wrong value in any field of an instance or a plan is refused, or planned without NaN."""

import copy
import json
from contextlib import suppress
from pathlib import Path

import pytest

import offloom

EXAMPLES = Path(__file__).parents[1] / "examples"
FILES = ["dispatch/round.json", "workflow/robot.json", "ris/two_users.json"]
VALUES = [None, True, "x", "", -1, 0, 0.5, 1e-320, 1e29, 1e300, float("nan"), [], [[1, 2]], {}]


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(1, len(value))):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


def spoiled(document):
    for *parents, key in paths(document):
        for value in VALUES:
            place = changed = copy.deepcopy(document)
            for step in parents:
                place = place[step]
            place[key] = value
            yield changed


@pytest.mark.parametrize("file", FILES)
def test_spoiled_instances_and_plans(file):
    document = json.loads((EXAMPLES / file).read_text())
    planned = 0
    for instance in spoiled(document):
        with suppress(offloom.InputError, offloom.NoPlanError):
            plan = offloom.plan(instance)
            json.dumps(plan.to_dict(), allow_nan=False)
            assert offloom.check(instance, plan).valid, instance
            planned += 1
    assert planned > 10
    for plan in spoiled(offloom.plan(document).to_dict()):
        with suppress(offloom.InputError):
            json.dumps(offloom.check(document, plan).metrics, allow_nan=False)


def test_a_vanishing_pool_is_refused():
    document = json.loads((EXAMPLES / FILES[2]).read_text()) | {"edge": {"gpu_hz": 1e-320}}
    with pytest.raises(offloom.InputError, match="use 0 for no pool"):
        offloom.load(document)
