"""What a user should hear about an imported instance."""

import logging
from collections.abc import Collection

import numpy as np

from offloom.dispatch.arrays import Round
from offloom.dispatch.model.cost import decay
from offloom.dispatch.schema import DispatchInstance

_POOR_SENSING = 0.05

_log = logging.getLogger(__name__)


def describe(instance: DispatchInstance, given: Collection[str]) -> None:
    """Log the counts, and the round's constants that were not `given` as options."""
    counts = (len(instance.tasks), len(instance.executors), len(instance.sensors))
    _log.info("Read %d tasks, %d executors and %d sensors.", *counts)
    round_ = instance.arrays
    constants = {
        "rounds_left": str(instance.rounds_left),
        "levels_m": str(list(instance.params.levels_m)),
        "mu_per_m": f"{round_.mu_per_m:.3g}",
    } | ({"nu_per_m": f"{round_.nu_per_m:.3g}"} if instance.sensors else {})
    if used := [f"{name} = {value}" for name, value in constants.items() if name not in given]:
        _log.warning("defaults used: %s", ", ".join(used))
    if instance.sensors:
        _warn_about_sensors(round_)


def _warn_about_sensors(round_: Round) -> None:
    if unlinked := int((~round_.link_quality.any(axis=1)).sum()):
        _log.warning("%d executors have no link to a sensor, so they can serve nothing.", unlinked)
    nearest_m = np.full(len(round_.task_m), np.inf)
    for sensor_m in round_.sensor_m:
        nearest_m = np.minimum(nearest_m, np.hypot(*(round_.task_m - sensor_m).T))
    if decay(round_.nu_per_m, typical_m := float(np.median(nearest_m))) < _POOR_SENSING:
        _log.warning(
            "A typical task is %.0f m from the nearest sensor, where nu_per_m = %g leaves "
            "under %d%% of its chance; lower it to suit your sensors.",
            *(typical_m, round_.nu_per_m, 100 * _POOR_SENSING),
        )
