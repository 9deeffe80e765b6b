"""What people do without a planner: one cut for each robot alone, or Dask's own scheduling."""

import statistics
import time

import cloudpickle
import numpy as np
from distributed import get_worker

import offloom


def single_cuts(instance):
    """Each robot's best split with one server, as if no other robot were there."""
    document, ids = instance.to_dict(), instance.node_ids()
    for flow in document["workflows"]:
        alone, tasks = offloom.load(document | {"workflows": [flow]}), flow["tasks"]
        free = [len(task["runtime_s"]) > 1 for task in tasks]
        splits = [
            [
                server if movable and place >= cut else flow["owner"]
                for place, movable in enumerate(free)
            ]
            for server in ("edge", "cloud")
            for cut in range(len(tasks) + 1)
        ]
        best = min(
            splits, key=lambda x: offloom.workflow.evaluate(alone, [*map(ids.index, x)]).loss
        )
        for task, node in zip(tasks, best, strict=True):
            task["pin"] = [node]
    return offloom.plan(document, "greedy-shared")


def install_for_dask(client, instance, code, inputs):
    """Put the functions and inputs on the workers, so that Dask's graph need not carry them."""
    functions = {key: code.get(key) or code[key[1]] for key in instance.task_ids()}
    client.run(_install, cloudpickle.dumps((functions, inputs)))


def dask_latencies_s(client, instance, repeats):
    """The mean latency of each repeat.

    Only what must run on a robot is pinned, and Dask has seen the graph once before.
    """
    addresses = {x["name"]: at for at, x in client.scheduler_info(n_workers=-1)["workers"].items()}
    means_s = []
    for _ in range(1 + repeats):
        at_s, ends = time.monotonic() + 0.1, []
        for flow in instance.workflows:
            home = {"workers": [addresses[flow.owner]], "pure": False}
            last = client.submit(_begin, flow.id, at_s, key=_key("begin"), **home)
            for task in flow.tasks:
                able = [addresses[node] for node in task.runtime_s]
                last = client.submit(_step, flow.id, task.id, last, key=_key(task.id), workers=able)
            ends.append(client.submit(_end, last, at_s, key=_key("end"), **home))
        means_s.append(statistics.fmean(client.gather(ends)))
    return means_s[1:]


def _key(name):
    """Dask learns run times by the part of a key before the first dash."""
    return f"{name.replace('-', '_')}-{np.random.default_rng().integers(2**62):x}"


def _install(parcel, dask_worker):
    dask_worker.testbed = cloudpickle.loads(parcel)
    for function in dask_worker.testbed[0].values():
        getattr(function, "warm_up", int)()


def _begin(flow, at_s):
    time.sleep(max(at_s - time.monotonic(), 0))
    return get_worker().testbed[1].get(flow)


def _step(flow, task, given):
    return get_worker().testbed[0][flow, task](given)


def _end(_, at_s):
    return time.monotonic() - at_s
