"""The price of a unit of stock: what keeping it for a later round is worth."""

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.dispatch.arrays import Round
from offloom.dispatch.model import cost as model
from offloom.dispatch.schema import Params

_LATER_SHARE = 0.75  # A task in hand beats a slightly better one that may never come.
_TEAM_DEPTH = 3
_MOST_PAIRS = 250_000


def prices(
    round_: Round, earning: np.ndarray, params: Params, price_factor: float | None
) -> np.ndarray:
    """Each executor's price. `earning` is each pair's `w·q`, and `price_factor` is the option."""
    factor = params.price_factor if price_factor is None else price_factor
    if factor is not None:
        return _scarcity_prices(round_, factor)
    return expected_prices(round_, earning, params)


@kernel
def _scarcity_prices(round_: Round, price_factor: float) -> np.ndarray:
    mean_weight, price = model.mean(round_.weight), np.empty(len(round_.stock))
    for i in range(len(price)):
        scarcity = max(0.0, 1 - np.floor(round_.stock[i]) / round_.rounds_left)
        price[i] = price_factor * mean_weight * scarcity
    return price


def expected_prices(round_: Round, earning: np.ndarray, params: Params) -> np.ndarray:
    """What each executor's unit would earn later, if later rounds bring tasks like the present.

    The stock that competes for an executor's tasks fills the best n places of each round, so one
    more unit earns what the nth best place does. An executor with a unit for every round pays 0.
    """
    executors, tasks = earning.shape
    if round_.rounds_left == 1 or not earning.size or params.later_tasks == 0:
        return np.zeros(executors)
    heavier = params.later_weight / round_.weight.mean() if params.later_weight else 1.0
    more = 1.0 if params.later_tasks is None else params.later_tasks / tasks
    # This round takes its share of the stock too, unless later tasks are the better ones.
    rounds = (round_.rounds_left - 1) * more + (min(more, 1.0) if heavier <= 1 else 0.0)
    stride = -(-earning.size // _MOST_PAIRS)
    sample = np.argsort(-round_.weight, kind="stable")[stride // 2 :: stride].copy()
    gains = _later_gains(round_, earning, sample, heavier)
    able = (gains[:, :, 0] > 0).astype(float)
    units = np.minimum(np.floor(round_.stock), round_.rounds_left)
    competing = able @ (units / np.maximum(able.sum(axis=1), 1) @ able)
    ranked = -np.sort(-gains.reshape(executors, -1), axis=1)
    place = np.ceil(competing / (rounds * stride) - 1e-9).clip(1, ranked.shape[1] + 1).astype(int)
    scarce = np.flatnonzero((units < round_.rounds_left) & (place <= ranked.shape[1]))
    price = np.zeros(executors)
    price[scarce] = _LATER_SHARE * ranked[scarce, place[scarce] - 1]
    return price


@kernel
def _later_gains(
    round_: Round, earning: np.ndarray, tasks: np.ndarray, heavier: float
) -> np.ndarray:
    """What each executor nets as the first, second and third of a team of its like at a task."""
    gains = np.zeros((len(earning), len(tasks), _TEAM_DEPTH))
    mean_weight = heavier * model.mean(round_.weight)
    for i in range(len(earning)):
        for n, j in enumerate(tasks):
            worth = heavier * earning[i, j]
            distance_m = model.distance(round_.executor_m, i, round_.task_m, j)
            cost = model.chain_cost(round_.costs, i, distance_m, worth, mean_weight)
            for member in range(min(_TEAM_DEPTH, round_.max_executors[j])):
                gains[i, n, member] = max(0.0, worth - cost)
                worth *= 1 - earning[i, j] / round_.weight[j]
    return gains
