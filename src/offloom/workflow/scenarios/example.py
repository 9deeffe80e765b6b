"""Two robots, one nearly flat, send camera frames through a perception pipeline beside a server."""

from typing import Any

from offloom.workflow.schema import WorkflowInstance

_FRAMES = 4
_FRAME_INTERVAL_S = 0.1


def _frame(robot: str, number: int) -> dict[str, Any]:
    stages = ["capture detect", "capture segment", "detect fuse", "segment fuse", "fuse steer"]
    return {
        "id": f"{robot}-{number}",
        "owner": robot,
        "release_s": round(number * _FRAME_INTERVAL_S, 6),
        "deadline_s": 0.8,
        "tasks": [
            {"id": "capture", "cycles": 2e7, "output_bits": 1e6, "pin": [robot]},
            {"id": "detect", "cycles": 6e8, "output_bits": 2e4},
            {"id": "segment", "cycles": 4e8, "output_bits": 2e5},
            {"id": "fuse", "cycles": 1e8, "output_bits": 1e4},
            {"id": "steer", "cycles": 1e7, "pin": [robot]},
        ],
        "dependencies": [dict(zip(("from", "to"), x.split(), strict=True)) for x in stages],
    }


def example() -> WorkflowInstance:
    """The instance that `offloom demo` plans."""
    robot = {"kind": "robot", "cpu_hz": 1.5e9, "power_w": 6}
    nodes = [
        {"id": "full", **robot, "battery": 0.9, "position_m": [30, 10], "velocity_mps": [-1, 1]},
        {"id": "flat", **robot, "battery": 0.05, "position_m": [-20, 25], "velocity_mps": [1.5, 0]},
        {"id": "server", "cpu_hz": 3e9, "cores": 4, "power_w": 150, "position_m": [0, 0]},
    ]
    frames = [_frame(owner, number) for owner in ("full", "flat") for number in range(_FRAMES)]
    return WorkflowInstance.parse({"nodes": nodes, "workflows": frames})
