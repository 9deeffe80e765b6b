"""Instances on shared links, which the tests and the benchmark share."""

import numpy as np

# Each stage's output in bits, and its run time on the GPU.
STAGES = {
    "grab": (1.6e6, None),
    "stem": (4e5, 0.005),
    "detect": (4e4, 0.012),
    "segment": (1e5, 0.008),
    "fuse": (8e3, 0.002),
}
ARCS = ["grab stem", "stem detect", "stem segment", "detect fuse", "segment fuse"]


def warehouse(seed, robots=6, frames=2, access_points=1, period_s=None, wifi_bps=None):
    """Robots send camera frames through five stages. Each access point has a medium and a GPU."""
    rng = np.random.default_rng(seed)
    wifi_bps = wifi_bps or rng.uniform(4e7, 1.2e8)
    nodes, links, workflows = [{"id": "cloud", "kind": "cloud", "cores": 8 * access_points}], [], []
    for k in range(access_points):
        nodes += [{"id": f"ap{k}"}, {"id": f"gpu{k}", "cores": 2}]
        links += [
            {"from": f"ap{k}", "to": f"gpu{k}", "rate_bps": 1e9},
            {"from": f"ap{k}", "to": "cloud", "rate_bps": 5e7, "latency_s": 0.02},
        ]
        links += [{"from": f"ap{k}", "to": f"ap{k - 1}", "rate_bps": 1e9}] * (k > 0)
    for number in range(robots):
        robot, k, slowness = f"r{number}", number % access_points, rng.uniform(4, 9)
        nodes.append({"id": robot, "kind": "robot", "power_w": 5})
        radio = {
            "rate_bps": wifi_bps * rng.uniform(0.7, 1.3),
            "latency_s": 0.002,
            "medium": f"wifi{k}",
        }
        links.append({"from": robot, "to": f"ap{k}"} | radio)
        for frame in range(frames):
            tasks = [
                {
                    "id": name,
                    "output_bits": bits * rng.uniform(0.7, 1.3),
                    "runtime_s": {robot: slowness * (gpu_s or 0.0005)}
                    | ({f"gpu{k}": gpu_s for k in range(access_points)} if gpu_s else {})
                    | ({"cloud": 0.7 * gpu_s} if gpu_s else {}),
                }
                for name, (bits, gpu_s) in STAGES.items()
            ]
            workflows.append(
                {
                    "id": f"{robot}-{frame}",
                    "owner": robot,
                    "release_s": 0.1 * frame,
                    "deadline_s": 0.15,
                    "time_weight": 0.9,
                    "tasks": tasks,
                    "dependencies": [
                        dict(zip(("from", "to"), x.split(), strict=True)) for x in ARCS
                    ],
                }
                | ({"period_s": period_s} if period_s else {})
            )
    site = {"problem": "workflow", "nodes": nodes, "links": links}
    return site | {"workflows": workflows, "objective": {"deadlines": "soft"}}
