"""What `check` accepts and refuses."""

from pathlib import Path

import numpy as np

import offloom
from tests.dispatch import oracle

EXAMPLE = Path(__file__).parents[3] / "examples/dispatch/round.json"


def test_check_accepts_exactly_the_chains_that_the_oracle_does():
    for seed in range(12):
        document = oracle.random_round(seed, executors=3, tasks=3)
        instance, feasible = (
            offloom.load(document),
            {c[:4] for c in oracle.feasible_chains(document)},
        )
        sensors = [sensor.id for sensor in instance.sensors] or [None]
        for i, j, s, level in np.ndindex(3, 3, len(sensors), 3):
            chain = f"e{i}", f"t{j}", sensors[s], level
            given = dict(zip(("executor", "task", "sensor", "level"), chain, strict=True))
            assert offloom.check(instance, {"assignments": [given]}).ok == (chain in feasible)


def test_check_names_overuse_and_ignores_claimed_metrics():
    chain = {"task": "yard", "sensor": "mast"}
    assignments = [chain | {"executor": name} for name in ("hawk", "wren", "wren")]
    verdict = offloom.check(EXAMPLE, {"assignments": assignments, "metrics": {"coverage": 9}})
    assert verdict.violations == [
        "executor 'wren' has 2 assignments, and may have 1",
        "task 'yard' has 3 executors, and may have 1",
    ]
    assert verdict.metrics["coverage"] < 1
