"""Set packing through SCIP, for any spread of values and within a time limit."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from offloom.core.errors import InputError, import_extra
from offloom.core.search.deadline import Deadline
from offloom.dispatch.methods.solvers.assignment import WEIGHT_RESOLUTION

MAX_VARIABLES = 300_000

# SCIP cannot be stopped while it copies, presolves or frees a model. Together these take up to this
# many times as long as building the model did, so that much time is kept in hand.
_OVERHEAD_FACTOR = 1.5


class Items(NamedTuple):
    """Item n earns `values[n]` at a task of weight `weights[n]`, and takes each of `uses(n)`."""

    values: np.ndarray
    weights: np.ndarray
    uses: Callable[[int], Sequence[Hashable]]


def check_variables(count: int, fix: str) -> None:
    """Refuse a model that is too large for SCIP, and tell the user the `fix`."""
    if count > MAX_VARIABLES:
        raise InputError(
            f"method: this round needs more than {MAX_VARIABLES:,} variables in SCIP; {fix}"
        )


def best_packing(
    items: Items, limits: Mapping[Hashable, float], deadline: Deadline, tight: bool = False
) -> tuple[list[int], bool]:
    """The most valuable items, and whether that is proven. A resource's limit is 1 by default.

    `tight` says that the relaxation is nearly integral, so that all but branching wastes time.
    Items far lighter than the heaviest are chosen again, among what the heavy ones leave.
    """
    left = defaultdict(lambda: 1.0, limits)
    kept: list[int] = []
    rest = np.arange(len(items.values))
    while len(rest):
        chosen, proven = _solve(items, rest, left, deadline, tight)
        if not proven:
            return kept + chosen, False
        light = items.weights < items.weights[rest].max() * WEIGHT_RESOLUTION
        heavy = [n for n in chosen if not light[n]]
        for resource, count in Counter(use for n in heavy for use in items.uses(n)).items():
            left[resource] -= count
        kept, rest = kept + heavy, rest[light[rest]]
    return kept, True


def _solve(
    items: Items,
    rest: np.ndarray,
    limits: Mapping[Hashable, float],
    deadline: Deadline,
    tight: bool,
) -> tuple[list[int], bool]:
    scip = import_extra("pyscipopt", "exact")
    values, weights = items.values[rest], items.weights[rest]
    if values.max() <= 0:
        return [], True
    began_s = time.perf_counter()

    def spare_s() -> float:
        return deadline.left_s - _OVERHEAD_FACTOR * (time.perf_counter() - began_s)

    program = scip.Model()
    program.hideOutput()
    if tight:
        for switch in (program.setPresolve, program.setSeparating):
            switch(scip.SCIP_PARAMSETTING.OFF)
        program.setHeuristics(scip.SCIP_PARAMSETTING.FAST)
    # SCIP's tolerances are absolute, so the lightest task, and not the heaviest, is brought to 1.
    scale = min(weights.max() / weights.min(), 1 / WEIGHT_RESOLUTION)
    scaled = np.maximum(values / values.max(), -1) * scale
    variables, users = [], defaultdict(list)
    for n, value in zip(rest.tolist(), scaled.tolist(), strict=True):
        variables.append(variable := program.addVar(vtype="B", obj=value))
        for resource in items.uses(n):
            users[resource].append(variable)
        if deadline.limit_s and spare_s() <= 0:
            return [], False
    for resource, sharing in users.items():
        program.addCons(scip.quicksum(sharing) <= limits[resource])
        if deadline.limit_s and spare_s() <= 0:
            return [], False
    program.setMaximize()
    program.setParam("limits/time", float(np.clip(spare_s(), 0, 1e20)))
    program.optimize()
    if program.getStatus() == "userinterrupt":
        raise KeyboardInterrupt
    if not program.getNSols():
        return [], False
    solution = program.getBestSol()
    chosen = [n for n, x in zip(rest.tolist(), variables, strict=True) if solution[x] > 0.5]
    return chosen, program.getStatus() == "optimal"
