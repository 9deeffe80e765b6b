"""Seeded instances as users write them, far from the generator's defaults."""

import numpy as np

import offloom

# Each constant's default, and the powers of ten by which it may differ.
_CONSTANTS = {
    "radio": {"bandwidth_hz": (16e6, -2, 1), "noise_w": (1e-9, -3, 1)},
    "edge": {"cpu_hz": (24e9, -2, 0), "gpu_hz": (48e9, -2, 0), "kappa": (1e-29, -1, 2)},
    "surface": {
        "noise_w": (1.5e-9, -3, 1),
        "power_max_w": (0.01, -2, 4),
        "static_power_w": (0.5, -3, 1),
    },
    "objective": {
        "local_weight": (0.5, -2, 1),
        "offload_weight": (2, -2, 2),
        "surface_weight": (0.5, -2, 1),
        "latency_weight": (1, -2, 2),
    },
}
_DEVICE = {"local_max_hz": (1.3e9, -1, 0.5), "power_max_w": (0.1, -1, 1), "kappa": (1e-27, -1, 1)}


def handwritten(seed):
    rng = np.random.default_rng(seed)
    users = rng.choice([1, 2, 3, 4, 6, 9, 14])
    antennas, cells = rng.choice([1, 1, 2, 4, 8]), rng.choice([1, 2, 8, 32])

    def unusual(constants):
        return {
            name: usual * 10 ** rng.uniform(low, high)
            for name, (usual, low, high) in constants.items()
            if rng.random() < 0.35
        }

    def link(shape, low, high):
        """One link in ten is missing."""
        re, im = rng.normal(0, 10 ** rng.uniform(low, high), (2, *shape)) * (rng.random() > 0.1)
        return {"re": re.tolist(), "im": im.tolist()}

    document = {section: unusual(constants) for section, constants in _CONSTANTS.items()}
    document["objective"]["kind"] = ("deadline", "paper")[seed % 2]
    document["surface"]["to_bs"] = link((antennas, cells), -4, -2.5)
    document["users"] = [
        unusual(_DEVICE)
        | {
            "id": f"u{k}",
            "sector": str(rng.choice(["reflect", "transmit"])),
            "task": str(rng.choice(["cpu", "gpu"])),
            "data_bits": 10 ** rng.uniform(4.5, 6 + 1.5 * (rng.random() < 0.15)),
            "cycles_per_bit": 10 ** rng.uniform(2, 3.5),
            "deadline_s": 10 ** rng.uniform(-1, 0.3),
            "to_bs": link((antennas,), -7, -3.5),
            "to_surface": link((cells,), -4, -2.5),
        }
        for k in range(users)
    ]
    return offloom.load({"problem": "ris", **document})
