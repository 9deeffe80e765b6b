"""Once the server is healthy, no request waits for a kernel."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import json, sys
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
warm = loaded()
assert warm
for document in documents:
    for method in set(offloom.methods(document["problem"])) - {"ao-sca"}:
        with suppress(offloom.InputError, offloom.NoPlanError):
            offloom.check(document, offloom.plan(document, method, time_limit_s=0.03))
print(*sorted(map(str, loaded() - warm)), sep="\\n", end="")
"""


def test_other_instances_need_no_further_kernel():
    examples = Path(__file__).parents[3] / "examples"
    files = ("dispatch/round", "workflow/robot", "workflow/classic", "ris/two_users")
    command = [sys.executable, "-c", SCRIPT, *(examples / f"{file}.json" for file in files)]
    assert subprocess.check_output(command, text=True) == ""
