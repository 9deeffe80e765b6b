"""Where nodes really are as time passes, and what their sensors have said so far."""

from typing import Any

import numpy as np

from offloom.workflow.model.forecast import state_now
from offloom.workflow.schema import Node, Track, WorkflowInstance

_DEFAULT_STEP_S = 0.5
_MOST_READINGS = 200
"""The filter has long forgotten any earlier ones."""
_SAME_S = 1e-6
_SENSORS = 6


class Motion:
    """A node follows `future_m` in straight lines and then keeps its velocity.

    One without `future_m` moves as forecast. Times count from the instance's `now_s`.
    """

    def __init__(self, instance: WorkflowInstance, seed: int) -> None:
        self._nodes, self._seed = instance.nodes, seed
        given = instance.radio.horizon_s or any(node.future_m for node in instance.nodes)
        self.step_s = instance.horizon_s / instance.radio.samples if given else _DEFAULT_STEP_S
        self._paths_m = []
        for node in instance.nodes:
            position_m, velocity_mps = state_now(node)
            ahead_m = node.future_m or [position_m + velocity_mps * self.step_s]
            self._paths_m.append(np.vstack([position_m, ahead_m]))
        self._moving = [bool((path_m != path_m[0]).any()) for path_m in self._paths_m]
        self.moves = any(self._moving)
        self._noise: dict[int, np.ndarray] = {}

    def positions_m(self, time_s: float) -> np.ndarray:
        """[node, 2]"""
        return np.array([self._state(node, time_s)[0] for node in range(len(self._nodes))])

    def seen(self, time_s: float) -> list[Node]:
        """The nodes as they are known at this time."""
        return [self._seen(place, node, time_s) for place, node in enumerate(self._nodes)]

    def _state(self, node: int, time_s: Any) -> tuple[np.ndarray, np.ndarray]:
        """The position and velocity at one time or many."""
        path_m, steps = self._paths_m[node], np.asarray(time_s) / self.step_s
        leg = np.minimum(np.maximum(np.ceil(steps - _SAME_S) - 1, 0), len(path_m) - 2).astype(int)
        along_m = path_m[leg + 1] - path_m[leg]
        return path_m[leg] + (steps - leg)[..., None] * along_m, along_m / self.step_s

    def _seen(self, place: int, node: Node, time_s: float) -> Node:
        update: dict[str, Any] = {"future_m": None}
        if self._moving[place] and time_s > _SAME_S:
            if node.track and node.future_m:
                update["track"] = self._track(place, node.track, time_s)
            else:
                position_m, velocity_mps = (tuple(x.tolist()) for x in self._state(place, time_s))
                update |= {"track": None, "position_m": position_m, "velocity_mps": velocity_mps}
        return node.model_copy(update=update)

    def _track(self, place: int, track: Track, time_s: float) -> Track:
        """The track, with a noisy reading at each sample time until now, and one now."""
        count = int(np.ceil(time_s / self.step_s - _SAME_S)) or 1
        samples = np.arange(max(count - _MOST_READINGS, 0), count)
        times_s = np.append((samples[:-1] + 1) * self.step_s, time_s)
        position_m, velocity_mps = self._state(place, times_s)
        before_mps = self._state(place, times_s - self.step_s)[1]
        if place not in self._noise:
            rng = np.random.default_rng([self._seed, _SENSORS, place])
            self._noise[place] = rng.standard_normal((len(self._paths_m[place]), 3, 2))
        noise = self._noise[place].take(samples, axis=0, mode="wrap")
        readings = {
            "time_s": track.time_s[-1] + times_s,
            "position_m": position_m + track.position_noise_m * noise[:, 0],
            "velocity_mps": velocity_mps + track.velocity_noise_mps * noise[:, 1],
            "acceleration_mps2": (velocity_mps - before_mps) / self.step_s
            + track.acceleration_noise_mps2 * noise[:, 2],
        }
        update = {}
        for field, new in readings.items():
            if (old := getattr(track, field)) is not None:
                added = new.tolist() if field == "time_s" else [*map(tuple, new.tolist())]
                update[field] = [*old[-_MOST_READINGS:], *added][-_MOST_READINGS:]
        return track.model_copy(update=update)
