"""The strategies' MILP as the paper writes it, solved by SCIP. It is a check on the flow."""

from collections.abc import Hashable

import numpy as np

from offloom.core.errors import import_extra
from offloom.core.search.deadline import Deadline
from offloom.dispatch.arrays import Round
from offloom.dispatch.methods.solvers.set_packing import Items, best_packing, check_variables
from offloom.dispatch.methods.strategies import DYNAMIC_CAP, solve_strategy, task_places
from offloom.dispatch.model.cost import outcome, surrogate_terms
from offloom.dispatch.plan import DispatchPlan
from offloom.dispatch.schema import DispatchInstance


def paper_milp(
    instance: DispatchInstance, strategy: tuple[int, float, float], deadline: Deadline
) -> DispatchPlan:
    """Eq. 16 to 23, with a binary variable for each chain that passes the filters of 22 and 23."""
    import_extra("pyscipopt", "exact")
    round_ = instance.arrays
    chains, values = _allowed_chains(round_, *strategy[1:])
    # The flow's plan is there to return if SCIP runs out of time.
    fallback = solve_strategy(round_, strategy, deadline) if deadline.limit_s else None
    cut_short = deadline.stopped
    limits: dict[Hashable, float] = {"budget": strategy[0]}
    limits |= {("task", n): int(most) for n, most in enumerate(task_places(round_, DYNAMIC_CAP))}
    limits |= {("stock", n): float(np.floor(stock)) for n, stock in enumerate(round_.stock)}
    executors, tasks = chains[:, :2].T.tolist()

    def uses(n: int) -> list[Hashable]:
        i, j = executors[n], tasks[n]
        return [("pair", i, j), ("executor", i), ("task", j), ("stock", i), "budget"]

    chosen, proven = best_packing(Items(values, round_.weight[tasks], uses), limits, deadline)
    if proven or fallback is None:
        return DispatchPlan(instance, chains[sorted(chosen)], strategy)
    plan = DispatchPlan(instance, fallback, strategy, cut_short=cut_short)
    plan.notices.append("SCIP reached the time limit, so this plan is the flow's.")
    return plan


def _allowed_chains(round_: Round, p_min: float, lambda_: float) -> tuple[np.ndarray, np.ndarray]:
    """The chains that pass the filters, and their terms in the surrogate."""
    links = int(np.count_nonzero(round_.link_quality))
    shape = links, len(round_.weight), len(round_.levels_m)
    check_variables(int(np.prod(shape)), 'use solver="flow", which is as exact')
    link, j, k = np.indices(shape).reshape(3, -1)
    i, s = np.divmod(np.flatnonzero(round_.link_quality)[link], round_.link_quality.shape[1])
    chains = np.column_stack([i, j, s, k]).astype(np.int64)
    scored = outcome(round_, chains)
    allowed = (scored.distance_m <= round_.range_m[i]) & (scored.success >= p_min)
    allowed &= scored.arrival_s <= round_.deadline_s[j]
    return chains[allowed], surrogate_terms(round_, chains, scored, lambda_)[allowed]
