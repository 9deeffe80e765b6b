"""An edit to a term in `model/cost.py` reaches the planner, the bound and the picture.

Each edit here does what other constants would do, so the unedited code gives the right answer.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import offloom

SIZES = {"users": 3, "antennas": 2, "cells": 2, "gpu_share": 0.7, "gain_at_1m": 1e-3}
EDITS = {
    "site.static_power_w + output_w / site.efficiency": (
        "2 * site.static_power_w + 2 * output_w / site.efficiency"
    ),
    "return site.efficiency": "return site.efficiency / 2",
    "return kappa * cycles": "return 3 * kappa * cycles",
    "return RATE_EXPONENT * kappa": "return 3 * RATE_EXPONENT * kappa",
    "(kappa * cycles))": "(3 * kappa * cycles))",
    "sooner - RATE_EXPONENT": "sooner - 3 * RATE_EXPONENT",
    "user.deadline_s * kappa)": "user.deadline_s * 3 * kappa)",
}
SAME_AS = {"static_power_w": 1.0, "efficiency": 0.2, "kappa": 3e-27, "edge_kappa": 3e-29}


def figures(**constants):
    """The planner's cost and rates, the bound, and the end of each user's bar of energy."""
    found = []
    for objective in ("deadline", "paper"):
        instance = offloom.generate("ris", 1, objective=objective, **SIZES, **constants)
        plan = offloom.plan(instance, "fast")
        plan.draw(figure := Figure())
        bars = figure.axes[1].collections[2].get_paths()
        found += [plan.metrics["cost"], *plan.outcome.compute_hz.tolist()]
        found += [offloom.ris.lower_bound(instance), *(bar.vertices[:, 0].max() for bar in bars)]
    return found


def test_the_planner_the_bound_and_the_picture_follow_edited_terms(tmp_path):
    package, skipped = (
        Path(offloom.__file__).parent,
        shutil.ignore_patterns("__pycache__", "*.onnx"),
    )
    model = shutil.copytree(package, tmp_path / "offloom", ignore=skipped) / "ris/model/cost.py"
    text = model.read_text("utf-8")
    for old, new in EDITS.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    model.write_text(text, "utf-8")
    env = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_DISABLE_JIT": "1"}
    edited = json.loads(subprocess.check_output([sys.executable, __file__], env=env))
    assert edited == pytest.approx(figures(**SAME_AS), rel=1e-6)
    assert edited != pytest.approx(figures(), rel=0.1)


if __name__ == "__main__":
    print(json.dumps(figures()))
