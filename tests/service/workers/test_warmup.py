"""Once the server is healthy, no request waits for a kernel."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import json, logging, sys
from contextlib import suppress
from pathlib import Path
from numba.core.dispatcher import Dispatcher
import offloom
from offloom.service.allowed_methods import load_allowed_methods
from offloom.service.workers.warmup import warm_up

def loaded():
    return {
        (name, key, signature)
        for name, module in list(sys.modules.items()) if name.startswith("offloom.")
        for key, kernel in vars(module).items()
        if isinstance(kernel, Dispatcher) and kernel.__module__ == name
        for signature in kernel.signatures
    }

logging.disable(logging.WARNING)
documents = [json.loads(Path(path).read_text()) for path in sys.argv[1:]]
warm_up(load_allowed_methods({}))
documents += [
    offloom.generate(problem, 1, **sizes).to_dict()
    for problem, sizes in (
        ("dispatch", {"executors": 1}),
        ("dispatch", {"executors": 80, "tasks": 50, "pool_size": 50}),
        ("workflow", {}), ("ris", {"deadline_scale": 0.3}), ("ris", {"objective": "paper"}),
    )
]
documents += [document | {"version": 1} for document in documents[:4]]
floor = offloom.generate("workflow", 1, robots=3, tasks=4).to_dict() | {"network": "shared"}
under_way, cramped = json.loads(json.dumps([documents[1] | {"now_s": 0.01}, floor]))
under_way["workflows"][0]["tasks"][0]["progress"] = {"state": "running", "node": "robot"}
for node in cramped["nodes"]:
    node["memory_bytes"] = 4
for flow in cramped["workflows"]:
    for task in flow["tasks"]:
        task["memory_bytes"] = 1
documents += [floor, under_way, cramped, documents[4] | {"network": "independent"}]
warm = loaded()
assert warm
for document in documents:
    for method in set(offloom.methods(document["problem"])) - {"ao-sca"}:
        with suppress(offloom.InputError, offloom.NoPlanError):
            offloom.check(document, offloom.plan(document, method, time_limit_s=0.03))
    if document["problem"] == "workflow":
        start = offloom.plan(document, time_limit_s=0.03).to_dict()
        offloom.plan(document, start=start, migration_cost=0.1, time_limit_s=0.03).to_dict()
        untimed = [row | {"start_s": None, "finish_s": None} for row in start["schedule"]]
        offloom.check(document, {"schedule": untimed})
print(*sorted(map(str, loaded() - warm)), sep="\\n", end="")
"""


def test_other_instances_need_no_further_kernel(cases):
    examples = Path(__file__).parents[3] / "examples"
    files = ("dispatch/round", "workflow/robot", "workflow/classic", "ris/two_users")
    paths = [examples / f"{file}.json" for file in files]
    paths += [cases / "network/cameras.json", cases / "network/warehouse-1.json"]
    command = [sys.executable, "-c", SCRIPT, *paths]
    assert subprocess.check_output(command, text=True) == ""
