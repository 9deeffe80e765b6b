"""The filter's setting for a recorded track, chosen by how well it forecasts the track's past."""

import numpy as np

from offloom.workflow.model.forecast import kalman_filter
from offloom.workflow.schema import Track

_DEFAULT_NOISE_M: float = Track.model_fields["position_noise_m"].default
# The ratio of position noise to acceleration noise sets the gains, so one of them is searched.
_NOISES_M = (_DEFAULT_NOISE_M, 20.0, 6.0, 0.6, 0.2, 0.06, 0.02, 0.006, 0.002, 0.0006, 0.0002)
_LEAST_READINGS = 6
_MOST_TRIALS = 200
_SAMPLES = 10


def fitted_position_noise_m(time_s: np.ndarray, position_m: np.ndarray, horizon_s: float) -> float:
    """The noise under which forecasts from earlier readings came nearest to the later ones."""
    horizon_s = min(horizon_s, (time_s[-1] - time_s[0]) / 3)
    starts = np.flatnonzero(time_s <= time_s[-1] - horizon_s)[2:]
    if len(time_s) < _LEAST_READINGS or not len(starts):
        return _DEFAULT_NOISE_M
    starts = starts[:: 1 + len(starts) // _MOST_TRIALS]
    ahead_s = np.linspace(0, horizon_s, _SAMPLES + 1)[1:]
    later_s = time_s[starts, None] + ahead_s
    truth_m = np.stack([np.interp(later_s, time_s, axis) for axis in position_m.T], axis=-1)

    def error_m(noise_m: float) -> float:
        position, velocity = kalman_filter(time_s, position_m, position_noise_m=noise_m)
        forecast_m = position[starts, None] + ahead_s[:, None] * velocity[starts, None]
        return round(float(np.linalg.norm(forecast_m - truth_m, axis=-1).mean()), 6)

    return min(_NOISES_M, key=error_m)
