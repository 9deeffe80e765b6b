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


def crowded(seed, tasks):
    """A few robots with small graphs, whose transfers take about as long as their runs."""
    rng = np.random.default_rng(seed)
    sizes = np.bincount(rng.integers(rng.integers(1, 4), size=tasks))
    nodes = [{"id": "server", "cpu_hz": rng.uniform(3e9, 9e9), "cores": int(rng.integers(1, 3))}]
    nodes.append({"id": "cloud", "kind": "cloud", "cpu_hz": 2e10, "cores": 4})
    links = [{"from": "server", "to": "cloud", "rate_bps": 5e7, "latency_s": 0.02}]
    workflows = []
    for number, size in enumerate(sizes[sizes > 0].tolist()):
        robot = f"r{number}"
        nodes.append({"id": robot, "kind": "robot", "cpu_hz": 1e9, "power_w": rng.uniform(0, 3)})
        radio = {"rate_bps": rng.uniform(1e7, 6e7), "latency_s": 0.002, "medium": "wifi"}
        links.append({"from": robot, "to": "server", "power_w": 1} | radio)
        listed = [
            {
                "id": f"t{k}",
                "cycles": rng.uniform(1e7, 2e8),
                "input_bits": rng.uniform(0, 3e6) * (k == 0 or rng.random() < 0.2),
                "output_bits": 10 ** rng.uniform(4, 6.5),
                "pin": [robot] if rng.random() < 0.2 else [robot, "server", "cloud"],
            }
            for k in range(size)
        ]
        pairs = {
            (int(rng.integers(k)), k) for k in range(1, size) for _ in range(rng.integers(1, 3))
        }
        arcs = [{"from": f"t{a}", "to": f"t{b}"} for a, b in sorted(pairs)]
        flow = {"id": f"w{number}", "owner": robot, "tasks": listed, "dependencies": arcs}
        workflows.append(flow | {"deadline_s": size * rng.uniform(0.05, 0.15), "time_weight": 0.9})
    return {"problem": "workflow", "nodes": nodes, "links": links, "workflows": workflows}
