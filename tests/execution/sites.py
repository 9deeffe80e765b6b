"""Small instances for real workers, and functions that say where they ran."""

import itertools

from distributed import Worker

NODES = "rover", "edge", "cloud"


def site(*workflows, **more):
    nodes = [
        {"id": "rover", "kind": "robot"},
        {"id": "edge", "cores": 2},
        {"id": "cloud", "kind": "cloud"},
    ]
    links = [{"from": a, "to": b, "rate_bps": 1e9} for a, b in itertools.pairwise(NODES)]
    return {"problem": "workflow", "nodes": nodes, "links": links, "workflows": [*workflows]} | more


def chain(name="job", owner="rover", run_s=0.001, **fields):
    """Keywords that give a node, or times by node, are its tasks. The others are the workflow's."""
    tasks = [
        {"id": key, "runtime_s": x if isinstance(x, dict) else {x: run_s}, "output_bits": 800}
        for key, x in fields.items()
        if isinstance(x, str | dict)
    ]
    arcs = [{"from": a["id"], "to": b["id"]} for a, b in itertools.pairwise(tasks)]
    own = {key: x for key, x in fields.items() if not isinstance(x, str | dict)}
    return {"id": name, "tasks": tasks, "dependencies": arcs, **own} | (
        {"owner": owner} if owner else {}
    )


def random_workflow(name, rng, owner):
    count = int(rng.integers(1, 9))
    arcs = [(a, b) for b in range(count) for a in range(b) if rng.random() < 0.4]
    rng.shuffle(arcs)
    tasks = [
        {
            "id": f"t{k}",
            "runtime_s": {x: rng.uniform(0.001, 0.004) for x in NODES},
            "output_bits": rng.uniform(1e3, 1e6),
            "input_bits": 0 if any(b == k for _, b in arcs) else 1e3,
        }
        for k in range(count)
    ]
    arcs = [{"from": f"t{a}", "to": f"t{b}"} for a, b in arcs]
    return {"id": name, "tasks": tasks, "dependencies": arcs} | ({"owner": owner} if owner else {})


def in_one_process(workflow, code, given):
    """The childless tasks' outputs, for tasks that are listed parents first."""
    outputs, arcs = {}, workflow["dependencies"]
    for task in workflow["tasks"]:
        arguments = [outputs[x["from"]] for x in arcs if x["to"] == task["id"]]
        outputs[task["id"]] = code[task["id"]](*(arguments or given))
    return {name: x for name, x in outputs.items() if all(arc["from"] != name for arc in arcs)}


def here():
    """The name of the worker that calls this, by Dask's own account."""
    [worker] = Worker._instances
    return worker.name
