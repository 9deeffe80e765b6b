"""The OpenAPI document tells the truth about the server."""

import os
import subprocess
import sys

import jsonschema_rs
import pytest

import offloom
from offloom.catalog import BUILT_IN

# A schema cannot say that ids must match, or that a method belongs to another problem.
CONFIG = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "409", "422"]
"""


@pytest.mark.parametrize("problem", BUILT_IN)
def test_real_instances_and_plans_fit_their_schemas(server, problem):
    contract = server.client.get("/openapi.json").json()

    def fits(document, part):
        schema = part["content"]["application/json"]["schema"]
        validator = jsonschema_rs.validator_for(schema | {"components": contract["components"]})
        return validator.is_valid(document)

    planning, checking = (contract["paths"][path]["post"] for path in ("/v1/plan", "/v1/check"))
    instance = offloom.generate(problem).to_dict()
    plan = server.client.post("/v1/plan?time_limit_s=0.01", json=instance).json()
    pair = {"instance": instance, "plan": plan}
    assert fits(instance, planning["requestBody"])
    for start, fit in ((None, True), (plan, problem != "dispatch"), ("plan.json", False)):
        assert fits({"instance": instance, "start": start}, planning["requestBody"]) == fit
    assert fits(plan, planning["responses"]["200"])
    assert fits(pair, checking["requestBody"])
    assert fits(server.client.post("/v1/check", json=pair).json(), checking["responses"]["200"])
    for wrong in ({"problem": None}, {"version": 3}, {"colour": "red"}):
        assert not fits(instance | wrong, planning["requestBody"])


def test_schemathesis_finds_nothing(server, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    run = ["run", f"{server.url}/openapi.json", "--phases", "fuzzing", "-n", "10", "--seed", "0"]
    command = [sys.executable, "-m", "schemathesis.cli", *run, "--suppress-health-check", "all"]
    variables = os.environ | {"no_proxy": "*"}
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 5" in result.stdout
