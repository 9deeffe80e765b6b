"""Pipelines for the testbed: of tasks that sleep, and of a real network on slowed machines."""

import itertools
import os
import time

import numpy as np

import offloom
from benchmarks.execution.testbed import ROBOTS

SLOWER = {"r": 10, "e": 2, "c": 1.5}
"""How many times this machine's CPU time a robot, the edge and the cloud take for real work."""


def site(robots):
    nodes = [{"id": name, "kind": "robot", "cpu_hz": 1e9} for name in ROBOTS[:robots]]
    nodes += [{"id": "edge", "cores": 2, "cpu_hz": 4e9}]
    nodes += [{"id": "cloud", "kind": "cloud", "cores": 2, "cpu_hz": 6e9}]
    links = [{"from": x["id"], "to": "edge", "rate_bps": 5e7} for x in nodes if x["id"] != "edge"]
    return {"problem": "workflow", "nodes": nodes, "links": links}


def _kind():
    return os.environ["TESTBED_HOST"][0]


class Sleeping:
    """Its output is as large as told, and begins with the time on the machine's clock."""

    def __init__(self, seconds, size):
        self.seconds, self.size = dict(zip("rec", seconds, strict=True)), int(size)

    def __call__(self, *_):
        time.sleep(self.seconds[_kind()])
        output = np.zeros(max(self.size // 8, 1))
        output[0] = time.monotonic()
        return output


class Slowed:
    """Does the real work, and then sleeps until it has taken as long as a slower machine would."""

    def __init__(self, stage):
        self.stage = stage

    def warm_up(self):
        self.stage.warm_up()

    def __call__(self, given):
        start_s, cpu_s = time.perf_counter(), time.thread_time()
        output = self.stage(given)
        due_s = start_s + SLOWER[_kind()] * (time.thread_time() - cpu_s)
        time.sleep(max(due_s - time.perf_counter(), 0))
        return output


def chain(robots, code, **workflow):
    """Each robot runs these tasks in turn, the first and the last on itself."""
    names = [*code]
    flows = [
        {
            "id": robot,
            "owner": robot,
            "tasks": [
                {"id": x} | ({"pin": [robot]} if x in (names[0], names[-1]) else {}) for x in names
            ],
            "dependencies": [{"from": a, "to": b} for a, b in itertools.pairwise(names)],
            **workflow,
        }
        for robot in ROBOTS[:robots]
    ]
    return site(robots) | {"workflows": flows}


def sleeping(seed, robots):
    """A camera pipeline, whose data shrinks from stage to stage."""
    rng = np.random.default_rng(seed)
    size, code = rng.uniform(200e3, 600e3), {}
    code["capture"] = Sleeping([0.005] * 3, size)
    for name in ("shrink", "detect", "track"):
        size, robot_s = size * rng.uniform(0.15, 0.6), rng.uniform(0.05, 0.15)
        code[name] = Sleeping(robot_s / np.array([1, rng.uniform(4, 8), rng.uniform(8, 12)]), size)
    code["track"].size = 2000
    code["steer"] = Sleeping([0.002] * 3, 8)
    return chain(robots, code), code, {}


def network(model, robots, **options):
    """The model's own stages, on a different picture for each robot."""
    instance = offloom.workflow.import_files(model, onto=site(robots), **options)
    stages = offloom.workflow.onnx_code(instance, model)
    slowed = {id(stage): Slowed(stage) for stage in stages.values()}
    shapes = instance.workflows[0].tasks[0].extra["onnx"]["shapes"]
    inputs = {
        flow.id: {x: np.random.default_rng(seed).random(y, np.float32) for x, y in shapes.items()}
        for seed, flow in enumerate(instance.workflows)
    }
    return instance, {key: slowed[id(stage)] for key, stage in stages.items()}, inputs
