"""The quantities by which a round is like or unlike those that a policy was trained on."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from offloom.core.learned import Scope
from offloom.core.ranges import Ranges, hull, span
from offloom.dispatch.arrays import LAUNCH, PER_M
from offloom.dispatch.scenarios import sites
from offloom.dispatch.scenarios.generator import MAX_ROUNDS, Scenario
from offloom.dispatch.schema import MAX_TASKS, DispatchInstance

UNTYPED = "executors without a known type"
_FIELD = "the width of the field in m"
LAUNCH_COST = "the stated cost of a launch, in mean weights"
CROSSING_COST = "the stated cost of crossing the field, in mean weights"
_OF_TASKS = ("weight", "deadline_s", _FIELD)
_QUICK_PAIRS = 1024
"""Of executors x tasks: with more, SAGE's `quick` replay and batches take gigabytes."""
_DEFAULT = Scenario.model_fields
_OF_SITES: Ranges = {
    "executors": sites.EXECUTORS,
    UNTYPED: sites.EXECUTORS,
    "speed_mps": sites.SPEED_MPS,
    "capacity": sites.CAPACITY,
    "tasks": sites.TASKS,
    "rounds_left": (1, sites.ROUNDS[1]),
    "weight": sites.WEIGHT,
    "deadline_s": (0.0, math.inf),
    _FIELD: (0.0, sites.FIELD_M[1]),
    LAUNCH_COST: sites.LAUNCH_COST,
    CROSSING_COST: sites.CROSSING_COST,
}


def measure(instance: DispatchInstance) -> Ranges:
    """The round's sizes and scales. With nothing to decide, it has none."""
    round_ = instance.arrays
    if not len(round_.stock) or not len(round_.weight):
        return {}
    xs, ys = zip(*round_.executor_m.tolist(), *round_.task_m.tolist(), strict=True)
    width_m = max(max(xs) - min(xs), max(ys) - min(ys))
    dearest, mean_weight = round_.costs.max(axis=0).tolist(), float(round_.weight.mean())
    return _fleet(instance) | {
        LAUNCH_COST: (0.0, dearest[LAUNCH] / mean_weight),
        CROSSING_COST: (0.0, dearest[PER_M] * width_m / mean_weight),
        "tasks": (len(round_.weight),) * 2,
        "rounds_left": (round_.rounds_left,) * 2,
        "weight": span(round_.weight),
        "deadline_s": span(round_.deadline_s),
        _FIELD: (0.0, width_m),
    }


def trained_on(settings: Mapping[str, Any], instances: Sequence[DispatchInstance]) -> Ranges:
    """The range of each quantity over all rounds of training.

    Within an episode the tasks dwindle and their deadlines draw near, so those ranges start low.
    """
    s = Scenario.parse(settings.get("scenario", {}))
    drawn = {
        "executors": (s.executors,) * 2,
        UNTYPED: (0, 0),
        "speed_mps": (min(x[0] for x in s.speed_mps), max(x[1] for x in s.speed_mps)),
        "capacity": (min(x[0] for x in s.capacity), max(x[1] for x in s.capacity)),
        "tasks": (1, s.tasks[1]),
        "rounds_left": (1, s.rounds),
        "weight": (min(s.class_weight), max(s.class_weight)),
        "deadline_s": (0.0, s.tolerance_s[1]),
        _FIELD: (0.0, s.field_m),
    }
    if settings.get("varied_envs"):
        return hull([drawn, _OF_SITES])
    return hull(drawn | _overridden(fleet, s) for fleet in instances) or drawn


def _fleet(instance: DispatchInstance) -> dict[str, tuple[Any, ...]]:
    round_ = instance.arrays
    return {
        "executors": (len(round_.stock),) * 2,
        UNTYPED: (round_.executor_type.tolist().count(-1),) * 2,
        "speed_mps": span(round_.speed_mps),
        "capacity": span(round_.capacity),
    }


def _overridden(fleet: DispatchInstance, s: Scenario) -> dict[str, tuple[Any, ...]]:
    """What a user's fleet, and its tasks if it has any, put in the generator's place."""
    if not fleet.tasks:
        width_m = max(s.field_m, *(float(x.max() - x.min()) for x in fleet.arrays.executor_m.T))
        return _fleet(fleet) | {_FIELD: (0.0, width_m)}
    own, most = measure(fleet), min(len(fleet.tasks), s.tasks[1])
    return _fleet(fleet) | {name: own[name] for name in _OF_TASKS} | {"tasks": (1, most)}


def _settings_for(method: str, instance: DispatchInstance) -> dict[str, object]:
    """Sizes are rounded up to powers of 2, so that similar rounds get the same command."""
    round_, settings = instance.arrays, dict[str, object]()
    least, usual = _DEFAULT["tasks"].default
    tasks = max(usual, min(_round_up(len(round_.weight)), MAX_TASKS))
    if tasks > usual:
        settings["scenario.tasks"] = f"[{least},{tasks}]"
    if round_.rounds_left > _DEFAULT["rounds"].default:
        settings["scenario.rounds"] = min(_round_up(round_.rounds_left), MAX_ROUNDS)
    excess = _round_up(len(round_.stock)) * tasks // _QUICK_PAIRS
    if excess > 1 and method == "sage":
        settings["replay"] = max(100_000 // excess, 16)
    if excess > 16:
        settings["envs"] = max(512 // excess, 1)
    if excess > 16 and method == "sage":
        settings["batch"] = max(1024 // excess, 1)
    return settings


def _round_up(count: int) -> int:
    return 1 << (count - 1).bit_length()


SCOPE = Scope(measure, trained_on, _settings_for)
