"""Four robots with cameras share one access point, behind which are a server, its GPU and a cloud.

Alone, a robot does best to send its raw frames, but four such streams ask more than the Wi-Fi
carries. The GPU's memory holds three of the four detectors, and on board a detector is too slow.
"""

from itertools import pairwise
from typing import Any

from offloom.workflow.schema import WorkflowInstance

# Each robot's battery, and the rate of its Wi-Fi when it has the air to itself.
_ROBOTS = {"picker": (0.9, 1e8), "tugger": (0.7, 1e8), "lifter": (0.2, 1e8), "sweeper": (0.8, 8e7)}


def _camera(robot: str) -> dict[str, Any]:
    """Ten frames a second, each of which must steer the robot within 0.15 s."""
    shrink_s = {robot: 0.05, "server": 0.006, "cloud": 0.006}
    detect_s = {robot: 0.13, "server": 0.09, "gpu": 0.015, "cloud": 0.01}
    track_s = {robot: 0.006, "server": 0.004, "cloud": 0.004}
    tasks: list[dict[str, Any]] = [
        {"id": "capture", "runtime_s": {robot: 0.008}, "output_bits": 3.2e6},
        {"id": "shrink", "runtime_s": shrink_s, "output_bits": 6e5},
        {"id": "detect", "runtime_s": detect_s, "output_bits": 2e4, "memory_bytes": 2.5e9},
        {"id": "track", "runtime_s": track_s, "output_bits": 4e3},
    ]
    return {
        "id": robot,
        "owner": robot,
        "period_s": 0.1,
        "deadline_s": 0.15,
        "tasks": tasks,
        "dependencies": [{"from": a["id"], "to": b["id"]} for a, b in pairwise(tasks)],
    }


def example() -> WorkflowInstance:
    """The instance that `offloom demo` plans, which `examples/workflow/cameras.json` also holds."""
    robot = {"kind": "robot", "cores": 2, "power_w": 8}
    wifi = {"latency_s": 0.002, "power_w": 1, "medium": "wifi"}
    nodes = [
        *({"id": name, **robot, "battery": battery} for name, (battery, _) in _ROBOTS.items()),
        {"id": "ap"},  # No task has a run time here, so it only forwards.
        {"id": "server", "cores": 4, "power_w": 15},
        {"id": "gpu", "memory_bytes": 8e9, "power_w": 200},
        {"id": "cloud", "kind": "cloud", "cores": 8},
    ]
    links = [
        *(
            {"from": name, "to": "ap", "rate_bps": bps, **wifi}
            for name, (_, bps) in _ROBOTS.items()
        ),
        {"from": "ap", "to": "server", "rate_bps": 1e9},
        {"from": "server", "to": "gpu", "rate_bps": 1e11},
        {"from": "ap", "to": "cloud", "rate_bps": 2e8, "latency_s": 0.025},
    ]
    workflows = [_camera(name) for name in _ROBOTS]
    return WorkflowInstance.parse({"nodes": nodes, "links": links, "workflows": workflows})
