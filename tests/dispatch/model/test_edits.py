"""An edit to `model/cost.py` alone changes what the methods choose and what the picture says."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import offloom

SOURCE = Path(offloom.__file__).parent
EDITS = {
    "return math.exp(-rate_per_m * distance_m)": "return 1 / (1 + rate_per_m * distance_m)",
    "costs[i, PER_M] * distance_m +": "costs[i, PER_M] * distance_m**2 +",
}
# Each executor serves one class. `dim` is 3 decay lengths from the sensor: its earning of
# 0.9·exp(-3) does not pay for a launch, and 0.9 / 4 does. Squaring the distance raises the cost of
# the flight to `far` from 0.1 to 10.
ROUND = {
    "problem": "dispatch",
    "params": {"levels_m": [0], "nu_per_m": 0.01, "launch_cost": 0.1, "cost_per_m": 0.001},
    "sensors": [{"id": "mast", "position_m": [0, 0]}],
    "executors": [
        {"id": "a", "position_m": [300, 0], "success": {"dim": 0.9}},
        {"id": "b", "position_m": [100, 0], "success": {"far": 0.9}},
    ],
    "tasks": [
        {"id": "dim", "position_m": [300, 0], "class": "dim"},
        {"id": "far", "position_m": [0, 0], "class": "far"},
    ],
}
SCRIPT = """
import json, sys
import offloom
from offloom.dispatch.methods.planner import subsets

def served(method, **options):
    return [row[1] for row in offloom.plan(document, method, **options).table().rows]

document = json.loads(sys.argv[1])
figure = offloom.plan(document).plot()
found = {
    "planner": served("planner"), "exact": served("exact"),
    "flow": served("mo"), "scip": served("mo", solver="scip"),
    "title": figure.axes[0].get_title(),
    "legend": [text.get_text() for text in figure.legends[0].get_texts()],
}
subsets.MOST_EXECUTORS = 0
print(json.dumps(found | {"search": served("planner")}))
"""


def test_every_method_and_the_picture_follow_an_edited_decay_and_cost(tmp_path):
    for method in ("planner", "exact", "mo"):
        assert offloom.plan(ROUND, method).unserved().keys() == {"dim"}
    shutil.copytree(SOURCE, tmp_path / "offloom", ignore=shutil.ignore_patterns("__pycache__"))
    model = tmp_path / "offloom/dispatch/model/cost.py"
    for old, new in EDITS.items():
        assert model.read_text("utf-8").count(old) == 1
        model.write_text(model.read_text("utf-8").replace(old, new), "utf-8")
    env = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", SCRIPT, json.dumps(ROUND)]
    found = json.loads(subprocess.check_output(command, cwd=tmp_path, env=env))
    assert found["planner"] == found["search"] == found["exact"] == ["dim"]
    assert found["flow"] == found["scip"] == ["dim", "far"]  # The strategies do not weigh costs.
    assert "coverage 11." in found["title"]  # 0.9 / 4, of a weight of 2.
    assert "unserved: it would earn less than the flight costs (1)" in found["legend"]
