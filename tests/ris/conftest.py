import json
from pathlib import Path

import pytest

from tests.ris import oracle

EXAMPLES = Path(__file__).parents[2] / "examples" / "ris"


@pytest.fixture
def examples():
    return EXAMPLES


@pytest.fixture
def two_users():
    return json.loads((EXAMPLES / "two_users.json").read_text())


@pytest.fixture
def by_hand():
    return json.loads((EXAMPLES / "two_users_plan.json").read_text())


@pytest.fixture
def verify():
    """Assert that the independent checker finds a plan valid, with the same metrics."""

    def check(plan, rel=1e-9, valid=True):
        stored = json.loads(json.dumps(plan.to_dict(), allow_nan=False))
        metrics, latency_s, found_valid = oracle.judge(plan.instance.to_dict(), stored)
        assert found_valid == valid == (not plan.violations())
        assert plan.metrics["latency_s"] == pytest.approx(latency_s, rel=rel)
        assert {k: plan.metrics[k] for k in metrics} == pytest.approx(metrics, rel=rel, abs=1e-14)

    return check
