"""A run and a policy on the paper's interface that format version 1 wrote keep their meaning.

`paper-plans.json` holds the run's settings, and what that release planned once it had finished it.
"""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import offloom
from offloom.cli.options import parse_settings
from offloom.ris.training.recipes import RECIPES

STORED = Path(__file__).parents[2] / "stored/format-1/ris"
THEN = json.loads((STORED / "paper-plans.json").read_text("utf-8"))
FORMER_READING = {"pools": "full", "scaling": "down"}


def assert_plans_as_it_did(folder):
    instances = [offloom.generate("ris", seed, users=3, antennas=2, cells=4) for seed in range(5)]
    plans = [offloom.plan(instance, folder) for instance in instances]
    assert [plan.metrics["reward"] for plan in plans] == pytest.approx(THEN["rewards"], rel=1e-4)
    rates, outputs = np.array(THEN["compute_hz"]), THEN["surface_power_w"]
    assert np.array([plan.outcome.compute_hz for plan in plans]) == pytest.approx(rates, rel=1e-4)
    assert [plan.metrics["surface_power_w"] for plan in plans] == pytest.approx(outputs, rel=1e-4)


def test_a_stored_policy_spends_its_pools_and_scales_its_surface_as_it_did():
    assert_plans_as_it_did(STORED / "paper-policy")


def test_an_unfinished_run_ends_in_the_policy_that_it_would_have(tmp_path):
    folder = shutil.copytree(STORED / "paper-run", tmp_path / "run")
    settings = THEN["settings"] | FORMER_READING
    offloom.train("td3", folder, problem="ris", preset="paper", seed=3, settings=settings)
    assert_plans_as_it_did(folder)


def test_the_compact_preset_is_the_former_quick_one():
    record = json.loads((STORED / "run/run.json").read_text("utf-8"))["settings"]
    details = json.loads((STORED / "policy/policy.json").read_text("utf-8"))["details"]
    changes = parse_settings([f"{key}={value}" for key, value in details["changes"].items()])
    sizes = {"scenario": {"users": 3, "antennas": 2, "cells": 4}}
    recipe = RECIPES["dsac-t"]
    assert details["preset"] == "quick"
    today = recipe.configure("compact", changes, sizes)
    assert today.model_dump() == recipe.settings.parse(record).model_dump()


def test_the_command_for_another_size_keeps_the_former_reading():
    with pytest.raises(offloom.InputError, match="takes only") as refusal:
        offloom.plan(offloom.generate("ris"), STORED / "paper-policy")
    words = shlex.split(str(refusal.value).partition("train one with: ")[2])
    assert {"pools=full", "scaling=down"} <= set(words)
