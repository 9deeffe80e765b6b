"""The figures that the paper reports, as shares."""

# How much lower RMAPPO's loss, latency and energy are in the paper.
LEADS = {"mappo": (0.0575, 0.0815, 0.0286), "maddpg": (0.0948, 0.0354, 0.0402)}
# The change that fairness makes in the paper.
FAIRNESS_EFFECTS = {
    "mean_latency_s": ("latency", {"rmappo": 0.0277, "mappo": 0.0517, "maddpg": 0.0531}),
    "mean_energy_j": ("energy", {"rmappo": -0.0231, "mappo": -0.0186, "maddpg": 0.0068}),
}
