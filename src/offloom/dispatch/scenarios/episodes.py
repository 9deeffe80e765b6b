"""How episodes unfold, round by round. Every array has a leading axis of episodes, `e`."""

from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.dispatch.arrays import Round
from offloom.dispatch.model import cost as model
from offloom.dispatch.model.cost import HIGH_PRIORITY_WEIGHT

ABSENT, WAITING, ACTIVE, COMPLETED, EXPIRED = range(5)
_REWARD, _CHAINS, _QUALITY, _DEPLETED = range(4)


class Rules(NamedTuple):
    """The constants that a batch of episodes shares."""

    field_m: np.ndarray  # The lowest and the highest corner.
    levels_m: np.ndarray
    mu_per_m: float
    nu_per_m: float
    lossy_links: bool
    round_s: float
    refill_below: int
    expiry_penalty: float
    depletion_penalty: float


class Fleets(NamedTuple):
    """Each episode's executors, sensors and links. The fields are those of `Round`."""

    executor_m: np.ndarray
    speed_mps: np.ndarray
    stock: np.ndarray
    capacity: np.ndarray
    range_m: np.ndarray
    success: np.ndarray
    executor_type: np.ndarray
    sensor_m: np.ndarray
    link_quality: np.ndarray
    link_delay_s: np.ndarray


class Pools(NamedTuple):
    """Every task that an episode may see, by slot."""

    task_m: np.ndarray
    velocity_mps: np.ndarray
    weight: np.ndarray
    task_class: np.ndarray
    tolerance_s: np.ndarray
    lifetime_s: np.ndarray
    max_executors: np.ndarray


class EpisodeState(NamedTuple):
    """The random numbers that an episode will use, and what has happened in it so far."""

    random_draws: np.ndarray  # (E, rounds, slots): a task completes if this is below its chance.
    active_size: np.ndarray  # (E, rounds): how many tasks a refill before that round makes active.
    status: np.ndarray  # (E, slots)
    rounds_played: np.ndarray  # (E,)
    over: np.ndarray  # (E,)
    totals: np.ndarray  # (E, 4): reward, chains flown, their summed success, and depletion.


class Episodes(NamedTuple):
    """A batch of episodes. Checkpoints hold these tuples by position, so keep their order."""

    rules: Rules
    fleets: Fleets
    pools: Pools
    state: EpisodeState

    def overwrite(self, which: np.ndarray, fresh: "Episodes") -> None:
        """Replace the episodes at the places `which` with the `fresh` ones."""
        for group, fresh_group in zip(self[1:], fresh[1:], strict=True):
            for array, values in zip(group, fresh_group, strict=True):
                array[which] = values

    def metrics(self) -> dict[str, np.ndarray]:
        """Each episode's results so far. A ratio whose denominator is zero is given as 0."""
        status, weight = self.state.status, self.pools.weight
        reward, chains, quality, depleted = self.state.totals.T.copy()
        completed, activated = status == COMPLETED, status >= ACTIVE
        high = weight >= HIGH_PRIORITY_WEIGHT
        return {
            "reward": reward,
            "completed_weight": (weight * completed).sum(axis=1),
            "completion_rate": completed.sum(axis=1) / activated.sum(axis=1),
            "high_priority_rate": _share((completed & high).sum(1), (activated & high).sum(1)),
            "stock_used": _share(chains, chains + self.fleets.stock.sum(axis=1)),
            "depleted": depleted,
            "mean_success": _share(quality, chains),
        }


def begin(
    rules: Rules,
    fleets: Fleets,
    pools: Pools,
    pool_size: np.ndarray,
    active_size: np.ndarray,
    random_draws: np.ndarray,
) -> Episodes:
    """Episodes before their first round, with the first `active_size` tasks of each pool active."""
    count, _, slots = random_draws.shape
    slot = np.arange(slots)
    status = np.where(slot < active_size[:, :1], ACTIVE, WAITING) * (slot < pool_size[:, None])
    rounds_played, over = np.zeros(count, np.int64), np.zeros(count, bool)
    state = EpisodeState(
        random_draws, active_size, status, rounds_played, over, np.zeros((count, 4))
    )
    return Episodes(rules, fleets, pools, state)


def mean_metrics(episodes: Episodes) -> dict[str, float]:
    """The means over a batch, which for a batch of one are that episode's own results."""
    return {name: float(values.mean()) for name, values in episodes.metrics().items()}


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)


@kernel
def current_round(episodes: Episodes, e: int) -> Round:
    """The round that episode e faces. Its `stock` is a view, which `play_round` changes."""
    rules, fleets, pools, state = episodes
    slot, count, seen, pool_size = np.empty(state.status.shape[1], np.int64), 0, 0, 0
    for place, status in enumerate(state.status[e]):
        seen, pool_size = seen + (status >= ACTIVE), pool_size + (status != ABSENT)
        if status == ACTIVE:
            slot[count] = place
            count += 1
    task_m, weight, deadline_s = np.empty((count, 2)), np.empty(count), np.empty(count)
    task_class, max_executors = np.empty(count, np.int64), np.empty(count, np.int64)
    for j, place in enumerate(slot[:count]):
        task_m[j, 0], task_m[j, 1] = pools.task_m[e, place, 0], pools.task_m[e, place, 1]
        weight[j], task_class[j] = pools.weight[e, place], pools.task_class[e, place]
        deadline_s[j] = min(pools.tolerance_s[e, place], pools.lifetime_s[e, place])
        max_executors[j] = pools.max_executors[e, place]
    return Round(
        fleets.executor_m[e],
        fleets.speed_mps[e],
        fleets.stock[e],
        fleets.capacity[e],
        fleets.range_m[e],
        np.zeros((fleets.stock.shape[1], 4)),  # Episodes follow the paper, where flying is free.
        fleets.success[e],
        fleets.executor_type[e],
        task_m,
        weight,
        task_class,
        deadline_s,
        max_executors,
        slot[:count],
        fleets.sensor_m[e],
        fleets.link_quality[e],
        fleets.link_delay_s[e],
        rules.levels_m,
        rules.mu_per_m,
        rules.nu_per_m,
        rules.lossy_links,
        state.random_draws.shape[1] - state.rounds_played[e],
        seen / pool_size,
    )


@kernel
def play_round(episodes: Episodes, e: int, round_: Round, chains: np.ndarray) -> float:
    """Apply a valid plan for `round_`, which is episode e's current one, and return the reward."""
    rules, fleets, pools, state = episodes
    outcome = model.outcome(round_, chains)
    for n in range(len(chains)):
        i, s = chains[n, model.EXECUTOR], chains[n, model.SENSOR]
        fleets.stock[e, i] -= 1
        state.totals[e, _CHAINS] += 1
        state.totals[e, _QUALITY] += round_.link_quality[i, s] * outcome.success[n]
    expired_weight = _resolve_tasks(episodes, e, round_.slot, outcome.completion)
    reward = outcome.coverage - rules.expiry_penalty * expired_weight
    state.rounds_played[e] += 1
    if state.rounds_played[e] == state.random_draws.shape[1]:
        state.over[e] = True
    elif _depleted(fleets.stock[e]):
        state.over[e], state.totals[e, _DEPLETED] = True, 1.0
        reward -= rules.depletion_penalty * _waiting_weight(state.status[e], pools.weight[e])
    else:
        size = state.active_size[e, state.rounds_played[e]]
        state.over[e] = _refill(state.status[e], rules.refill_below, size) == 0
    state.totals[e, _REWARD] += reward
    return reward


@kernel
def _resolve_tasks(episodes: Episodes, e: int, slots: np.ndarray, completion: np.ndarray) -> float:
    """Complete, age and move the active tasks, and return the weight that expires."""
    rules, _, pools, state = episodes
    expired_weight = 0.0
    for j, slot in enumerate(slots):
        if state.random_draws[e, state.rounds_played[e], slot] < completion[j]:
            state.status[e, slot] = COMPLETED
            continue
        pools.lifetime_s[e, slot] -= rules.round_s
        if pools.lifetime_s[e, slot] <= 0:
            state.status[e, slot] = EXPIRED
            expired_weight += pools.weight[e, slot]
        for axis in range(2):
            velocity = pools.velocity_mps[e, slot, axis]
            moved = pools.task_m[e, slot, axis] + velocity * rules.round_s
            place, turn = _reflect(moved, rules.field_m[0, axis], rules.field_m[1, axis])
            pools.task_m[e, slot, axis], pools.velocity_mps[e, slot, axis] = place, turn * velocity
    return expired_weight


@kernel
def _reflect(place: float, low: float, high: float) -> tuple[float, float]:
    """Fold a coordinate back into the field; the second value is -1 if the motion reverses."""
    if low <= place <= high:
        return place, 1.0
    width = high - low
    folded = (place - low) % (2 * width)
    return (low + folded, 1.0) if folded <= width else (low + 2 * width - folded, -1.0)


@kernel
def _depleted(stock: np.ndarray) -> bool:
    most = 0.0
    for units in stock:
        most = max(most, units)
    return most < 1


@kernel
def _waiting_weight(status: np.ndarray, weight: np.ndarray) -> float:
    waiting = 0.0
    for slot in range(len(status)):
        waiting += weight[slot] * (status[slot] == WAITING)
    return waiting


@kernel
def _refill(status: np.ndarray, below: int, size: int) -> int:
    """With fewer than `below` tasks active, activate up to `size`. Return how many are active."""
    active = 0
    for task_status in status:
        active += task_status == ACTIVE
    for slot in range(len(status) if active < below else 0):
        if status[slot] == WAITING and active < size:
            status[slot] = ACTIVE
            active += 1
    return active
