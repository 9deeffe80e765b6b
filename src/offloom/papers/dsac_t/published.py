"""The figures that the paper reports."""

# Reward, share feasible and milliseconds for a decision.
TABLE_1 = {
    "dsac-t": (-2.828, 0.8167, 26.7),
    "sac": (-4.068, 0.7133, 51.6),
    "td3": (-5.135, 0.7067, 53.3),
    "ddpg": (-5.899, 0.6433, 49.4),
    "ao-sca": (-8.393, 0.6667, 41_865.0),
}
