"""The paper's equations with full matrices and explicit combiners. No offloom code is used."""

from collections import defaultdict

import numpy as np

RADIO = {"bandwidth_hz": 16e6, "noise_w": 1e-9}
EDGE = {"cpu_hz": 24e9, "gpu_hz": 48e9, "kappa": 1e-29}
SURFACE = {"noise_w": 1.5e-9, "power_max_w": 0.01, "static_power_w": 0.5, "efficiency": 0.4}
WEIGHTS = {"local_weight": 0.5, "offload_weight": 2, "surface_weight": 0.5, "latency_weight": 1}
REFERENCES = {"local_ref_j": 0.25, "offload_ref_j": 1, "surface_ref_j": 0.02}
DEVICE = {"local_max_hz": 1.3e9, "power_min_w": 0.01, "power_max_w": 0.1, "kappa": 1e-27}
SLACK = 1 + 1e-6


def complex_of(parts):
    return np.array(parts["re"]) + 1j * np.array(parts["im"])


def scattering_matrix(plan, cells):
    """Equation (1)."""
    blocks = defaultdict(lambda: np.zeros((cells, cells)))
    blocks |= {name: np.diag(complex_of(parts)) for name, parts in plan["surface"].items()}
    return np.block(
        [[blocks["theta11"], blocks["theta12"]], [blocks["theta12"], blocks["theta22"]]]
    )


def radio(instance, plan):
    """Each user's rate by (2) and (3), and the surface's output by (7)."""
    surface, station = SURFACE | instance["surface"], RADIO | instance.get("radio", {})
    link = complex_of(surface["to_bs"])
    antennas, cells = link.shape
    theta = scattering_matrix(plan, cells)
    facing = link @ theta[:cells]
    powers, channels = [], []
    output_w = surface["noise_w"] * np.linalg.norm(theta, "fro") ** 2
    for user in instance["users"]:
        halves = [complex_of(user["to_surface"]), np.zeros(cells)]
        incident = np.concatenate(halves if user["sector"] == "reflect" else halves[::-1])
        powers.append(plan["decisions"][user["id"]]["power_w"])
        channels.append(complex_of(user["to_bs"]) + facing @ incident)
        output_w += powers[-1] * np.linalg.norm(theta @ incident) ** 2
    rates = []
    for k, (power, channel) in enumerate(zip(powers, channels, strict=True)):
        if not power:
            rates.append(0.0)
            continue
        others = [(powers[j], channels[j]) for j in range(len(powers)) if j != k]
        disturbance = station["noise_w"] * np.eye(antennas)
        disturbance = disturbance + surface["noise_w"] * facing @ facing.conj().T
        disturbance = disturbance + sum(p * np.outer(h, h.conj()) for p, h in others)
        combiner = np.linalg.solve(disturbance, channel).conj()
        sinr = (power * abs(combiner @ channel) ** 2) / (
            sum(p * abs(combiner @ h) ** 2 for p, h in others)
            + station["noise_w"] * np.linalg.norm(combiner) ** 2
            + surface["noise_w"] * np.linalg.norm(combiner @ facing) ** 2
        )
        rates.append(station["bandwidth_hz"] * np.log1p(sinr) / np.log(2))
    return rates, output_w, theta.any()


def judge(instance, plan):
    """The metrics by (4) to (13), and whether every limit of (11) holds."""
    surface, edge = SURFACE | instance["surface"], EDGE | instance.get("edge", {})
    goal = WEIGHTS | REFERENCES | instance.get("objective", {})
    rates, output_w, is_on = radio(instance, plan)
    valid = output_w <= surface["power_max_w"] * SLACK
    joules, loads, latency, uploads, excess = defaultdict(float), defaultdict(float), {}, [0], []
    for given, rate in zip(instance["users"], rates, strict=True):
        user, choice = DEVICE | given, plan["decisions"][given["id"]]
        work, hertz = user["data_bits"] * user["cycles_per_bit"], choice["compute_hz"]
        latency[user["id"]] = work / hertz
        if choice["offload"]:
            uploads.append(user["data_bits"] / rate)
            latency[user["id"]] += uploads[-1]
            joules["offload"] += choice["power_w"] * uploads[-1] + edge["kappa"] * work * hertz**2
            loads[user["task"]] += hertz
            valid &= user["power_min_w"] / SLACK <= choice["power_w"] <= user["power_max_w"] * SLACK
        else:
            joules["local"] += (spent := user["kappa"] * work * hertz**2)
            valid &= spent <= user.get("local_energy_max_j", 1) * SLACK
            valid &= 0 < hertz <= user["local_max_hz"] * SLACK and choice["power_w"] == 0
        excess.append(latency[user["id"]] / user["deadline_s"] - 1)
    valid &= all(load <= edge[f"{task}_hz"] * SLACK for task, load in loads.items())
    draw_w = surface["static_power_w"] + output_w / surface["efficiency"]
    joules["surface"] = is_on * draw_w * max(uploads)
    parts = ("local", "offload", "surface")
    cost = sum(goal[f"{part}_weight"] * joules[part] / goal[f"{part}_ref_j"] for part in parts)
    violation = np.maximum(excess, 0).mean()
    metrics = {f"{part}_energy_j": joules[part] for part in parts} | {
        "cost": cost,
        "violation": violation,
        "reward": -cost - goal["latency_weight"] * violation,
        "energy_j": sum(joules.values()),
        "surface_power_w": output_w,
        "feasible": max(excess) <= 1e-6,
    }
    return metrics, latency, valid
