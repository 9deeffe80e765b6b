"""Why a user misses its deadline, in words."""

from offloom.core.errors import short_repr
from offloom.ris.arrays import TASKS, TOLERANCE
from offloom.ris.model.cost import computing_energy, timely_rate
from offloom.ris.model.evaluation import Evaluation, pool_loads
from offloom.ris.schema import RisInstance

_SLACK = 1 + TOLERANCE


def why_late(instance: RisInstance, outcome: Evaluation, k: int, least_upload_s: float) -> str:
    """By how much a user is late, and what stands in its way locally and at the edge."""
    user, latency_s = instance.users[k], outcome.latency_s[k]
    return (
        f"user {short_repr(user.id)} is {latency_s - user.deadline_s:.3g} s late "
        f"({latency_s:.3g} s {'at the edge' if outcome.offload[k] else 'locally'}, "
        f"deadline {user.deadline_s:.3g} s): "
        f"{_local_obstacle(instance, k)}; {_edge_obstacle(instance, outcome, k, least_upload_s)}"
    )


def _local_obstacle(instance: RisInstance, k: int) -> str:
    user, cycles = instance.users[k], instance.arrays.users["cycles"][k]
    needed_hz = timely_rate(cycles, user.deadline_s, 0.0)
    needed_j = computing_energy(user.kappa, cycles, needed_hz)
    if needed_hz > user.local_max_hz * _SLACK:
        return f"locally it needs {needed_hz:.3g} Hz, and local_max_hz is {user.local_max_hz:.3g}"
    if needed_j > user.local_energy_max_j * _SLACK:
        budget_j = user.local_energy_max_j
        return f"locally it needs {needed_j:.3g} J, and local_energy_max_j is {budget_j:.3g}"
    return f"locally it would be on time at {needed_hz:.3g} Hz, for {needed_j:.3g} J"


def _edge_obstacle(instance: RisInstance, outcome: Evaluation, k: int, least_s: float) -> str:
    user, arrays = instance.users[k], instance.arrays
    task, offloaded = TASKS.index(user.task), outcome.offload[k]
    upload_s = outcome.upload_s[k] if offloaded else least_s
    if upload_s >= user.deadline_s:
        if offloaded:
            return f"its link binds, as the upload alone takes {upload_s:.3g} s"
        return "its link binds, as no upload can end in time, even with the radio to itself"
    needed_hz = timely_rate(arrays.users["cycles"][k], user.deadline_s, upload_s)
    pool_hz = arrays.site.pool_hz[task]
    free_hz = pool_hz - pool_loads(arrays, outcome)[task] + outcome.compute_hz[k] * offloaded
    if needed_hz > free_hz:
        return (
            f"the {user.task} pool binds, as it needs at least {needed_hz:.3g} Hz there and the "
            f"others leave {max(free_hz, 0):.3g} of {pool_hz:.3g}"
        )
    if offloaded:
        return f"the {user.task} pool has room for the {needed_hz:.3g} Hz that it needs"
    return (
        f"the {user.task} pool has {free_hz:.3g} Hz free, which needs an upload within "
        f"{user.deadline_s - arrays.users['cycles'][k] / free_hz:.3g} s on the shared radio"
    )
