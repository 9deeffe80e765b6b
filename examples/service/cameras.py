"""Plan four robots' camera streams again and again as one's Wi-Fi fades, with `offloom serve`.

    python examples/service/cameras.py http://127.0.0.1:8000

Each request carries the last answer, so that a task moves only where that pays.
"""

import json
import os
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

SITE = Path(__file__).parents[1] / "workflow" / "cameras.json"
ROBOT, RATES_MBPS = "sweeper", (80, 80, 50, 30, 15, 2)


def main(url: str) -> None:
    connection, headers = HTTPConnection(urlsplit(url).netloc), {}
    if token := os.environ.get("OFFLOOM_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    instance, plan = json.loads(SITE.read_text()), None
    [wifi] = (link for link in instance["links"] if link["from"] == ROBOT)
    for rate_mbps in RATES_MBPS:
        wifi["rate_bps"] = rate_mbps * 1e6
        body = json.dumps({"instance": instance, "start": plan}).encode()
        connection.request("POST", "/v1/plan?migration_cost=0.01", body, headers)
        response = connection.getresponse()
        earlier, plan = plan, json.load(response)
        if response.status != 200:
            sys.exit(f"{response.status}: {plan['error']}")

        state = "on time" if response.headers["Offloom-Missed-Deadlines"] == "0" else "not on time"
        worst_ms = 1e3 * plan["metrics"]["worst_latency_s"]
        moved = ", ".join(
            f"{row['workflow']}'s {row['task']} to {row['node']}"
            for row in plan["placement"]
            if earlier and row not in earlier["placement"]
        )
        print(
            f"{rate_mbps} Mbit/s: {state}, {worst_ms:.0f} ms at worst; moved: {moved or 'nothing'}"
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1])
    except ConnectionError as error:
        sys.exit(f"{sys.argv[1]}: {error.strerror or error}; is `offloom serve` running there?")
