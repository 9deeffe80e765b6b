"""Where the defaults of format version 2 would change a plan for a file of version 1."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from offloom.dispatch.arrays import default_decays, executor_costs
from offloom.dispatch.model import cost, stock
from offloom.dispatch.model.pairs import likeliest_pairs

if TYPE_CHECKING:
    from offloom.dispatch.plan import DispatchPlan

_MOST_CHAINS = 2_000_000  # Beyond this, pricing the stock again would delay the plan.
_CHANGED = "This file has format version 1, so"
_FIX = 'Write "version": 2 for the newer defaults, or set the field to keep it.'


def notices(plan: DispatchPlan) -> list[str]:
    """One sentence for each migrated field that matters to this plan."""
    gains = cost.marginal_weights(plan.instance.arrays.weight, plan.chains, plan.outcome.chance)
    found = (*_about_costs(plan, gains), *_about_stock(plan, gains), *_about_decays(plan))
    return [f"{_CHANGED} {notice}. {_FIX}" for notice in found]


def _about_costs(plan: DispatchPlan, gains: np.ndarray) -> Iterator[str]:
    instance, round_ = plan.instance, plan.instance.arrays
    params = instance.params.model_copy(update={"launch_cost": None, "cost_per_m": None})
    costs = executor_costs(instance.executors, params, round_.executor_m, round_.task_m)
    costs.setflags(write=False)
    paid = cost.outcome(round_._replace(costs=costs), plan.chains).chain_cost
    if wasteful := np.count_nonzero(gains < paid):
        yield (
            "params.launch_cost and params.cost_per_m are 0; at their defaults, "
            f"{wasteful:,} of the plan's flights would cost more than they add"
        )


def _about_stock(plan: DispatchPlan, gains: np.ndarray) -> Iterator[str]:
    params, round_, price = plan.instance.params, plan.instance.arrays, plan.stock_prices
    if price is None or not price.any():
        return
    sent = plan.chains[:, cost.EXECUTOR]
    idle = np.bincount(sent, minlength=len(price)) == 0
    if round_.link_quality.size * len(round_.weight) * len(round_.levels_m) > _MOST_CHAINS:
        differs = (idle & (round_.stock >= 1)).any() and not plan.outcome.completion.all()
    else:
        earning = likeliest_pairs(round_).score
        newer = stock.expected_prices(round_, earning, params)
        room = np.bincount(plan.chains[:, cost.TASK], minlength=len(round_.weight))
        # What a further chain adds is in proportion to what it would earn alone.
        share = [cost.residual_after(1.0, chance) for chance in plan.outcome.completion.tolist()]
        best = (earning * (share * (room < round_.max_executors))).max(axis=1)
        differs = (idle & (best > newer)).any() or (gains < newer[sent]).any()
    if differs:
        yield (
            f"params.price_factor is {params.price_factor:g}; the default, which keeps stock only "
            "where it is expected to earn more later, would spend the stock differently"
        )


def _about_decays(plan: DispatchPlan) -> Iterator[str]:
    params, round_ = plan.instance.params, plan.instance.arrays
    newer = default_decays(round_.levels_m, round_.sensor_m, round_.task_m)
    for name, default in zip(("mu_per_m", "nu_per_m"), newer, strict=True):
        kept = plan.instance.VERSION_1_FIELDS["params"][name]
        if getattr(params, name) == kept > 2 * default:
            yield f"params.{name} is {kept:g}; the default for a site of this size is {default:.3g}"
