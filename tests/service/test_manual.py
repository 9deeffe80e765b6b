"""The manual's commands and the fleet example, against a real server."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from offloom.catalog import BUILT_IN

ROOT = Path(__file__).parents[2]
ADDRESS = "http://127.0.0.1:8000"


def outputs(server, program):
    page = (ROOT / "docs/serving.md").read_text("utf-8")
    lines = "".join(re.findall(r"^```bash\n(.*?)^```", page, re.M | re.S)).splitlines()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "no_proxy": "*"}
    for line in lines:
        assert ADDRESS in line
        if f"{program} " in line:
            command = ["bash", "-c", line.replace(ADDRESS, server.url)]
            yield subprocess.check_output(command, cwd=ROOT, env=variables, text=True)


def test_the_curl_examples(server):
    health, *plans, verdict, again = map(json.loads, outputs(server, "curl"))
    assert health == {"status": "ok"}
    assert [plan["problem"] for plan in plans] == list(BUILT_IN)
    assert verdict["ok"]
    assert again["metrics"]["sustainable"]


def test_the_fleet_spends_its_stock_over_the_rounds(server):
    [printed] = outputs(server, "fleet.py")
    rounds = re.findall(r"sent (\d+), .* stock (\d+)", printed)
    sent, stock = (list(map(int, column)) for column in zip(*rounds, strict=True))
    assert len(rounds) == 8
    assert min(sent) > 0
    assert stock[-1] == 6 * 7 - sum(sent) >= 0


def test_the_cameras_move_only_when_the_wifi_has_changed(server):
    [printed] = outputs(server, "cameras.py")
    rounds = re.findall(r"(\d+) Mbit/s: (.*?),.* moved: (.*)", printed)
    assert rounds[0][0] == rounds[1][0]
    assert rounds[1][1:] == ("on time", "nothing")
    assert rounds[-1][1] == "not on time"
    assert any("sweeper" in moved for *_, moved in rounds)
