"""The tutorial's edits to the models apply, and change what a plan scores."""

import os
import shutil
import subprocess
import sys

import pytest

import offloom
from tests.test_docs import ROOT, blocks

[DIFF] = blocks(ROOT / "docs/tutorial.md", "diff")
EDITS = {part.split("/")[2]: part.splitlines() for part in DIFF.split("--- ")[1:]}
CASES = {
    "dispatch": ("ao", {"executors": 3}, "expected_weight"),
    "workflow": ("local", {"robots": 1, "tasks": 3}, "loss"),
    "ris": ("full-offload", {"users": 2, "cells": 4}, "energy_j"),
}
SCORE = "import offloom; print(offloom.check('site.json', 'plan.json').metrics[{!r}])"


@pytest.mark.parametrize("problem", CASES)
def test_an_edited_formula_changes_the_score_of_a_stored_plan(problem, tmp_path):
    (file, *lines), (method, options, metric) = EDITS[problem], CASES[problem]
    plan = offloom.plan(offloom.generate(problem, **options), method)
    plan.instance.save(tmp_path / "site.json")
    plan.save(tmp_path / "plan.json")
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    model = tmp_path / file
    for old, new in zip(lines[::2], lines[1::2], strict=True):
        assert model.read_text("utf-8").count(old[1:]) == 1
        model.write_text(model.read_text("utf-8").replace(old[1:], new[1:]), "utf-8")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "src"), "NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", SCORE.format(metric)]
    printed = subprocess.check_output(command, cwd=tmp_path, env=env)
    assert abs(float(printed) / plan.metrics[metric] - 1) > 1e-4
