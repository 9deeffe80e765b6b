"""The limits of an instance that a plan breaks."""

from offloom.core.errors import short_repr
from offloom.ris.arrays import TASKS, TOLERANCE
from offloom.ris.model.evaluation import Evaluation, pool_loads, user_energies
from offloom.ris.schema import RisInstance

_SLACK = 1 + TOLERANCE


def broken_limits(instance: RisInstance, outcome: Evaluation) -> list[str]:
    """A sentence for each limit on a power, rate, energy, pool or the surface that is broken."""
    users, site, offload = instance.arrays.users, instance.arrays.site, outcome.offload
    local_j = user_energies(instance.arrays, outcome)[0]
    found = []
    for applies, values, verb, unit, side, limit in (
        (offload, outcome.power_w, "sends at", "W", "below", "power_min_w"),
        (offload, outcome.power_w, "sends at", "W", "above", "power_max_w"),
        (~offload, outcome.compute_hz, "runs locally at", "Hz", "above", "local_max_hz"),
        (~offload, local_j, "spends", "J", "above", "local_energy_max_j"),
    ):
        bounds = users[limit]
        broken = values > bounds * _SLACK if side == "above" else values * _SLACK < bounds
        found += [
            f"user {short_repr(instance.users[k].id)} {verb} {values[k]:.7g} {unit}, "
            f"{side} its {limit} of {bounds[k]:.7g}"
            for k in (applies & broken).nonzero()[0]
        ]
    loads = pool_loads(instance.arrays, outcome)
    for task, load, pool in zip(TASKS, loads, site.pool_hz, strict=True):
        if load > pool * _SLACK:
            found.append(f"the {task} tasks take {load:.7g} Hz, above edge.{task}_hz of {pool:.7g}")
    if outcome.score.surface_power_w > site.surface_power_max_w * _SLACK:
        found.append(
            f"the surface radiates {outcome.score.surface_power_w:.7g} W, "
            f"above surface.power_max_w of {site.surface_power_max_w:.7g}"
        )
    return found
