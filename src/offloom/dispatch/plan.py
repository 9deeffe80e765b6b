"""A plan for one round."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from offloom.core.errors import InputError, require_known
from offloom.core.plan import Plan, Table
from offloom.core.problem import Options
from offloom.core.schema import Flag
from offloom.dispatch.checks import explanations, migration, violations
from offloom.dispatch.model import cost
from offloom.dispatch.model.stock import with_reserve
from offloom.dispatch.schema import Assignment, DispatchInstance, DispatchPlanFile

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike


class DispatchOptions(Options):
    """The options that every method of `dispatch` takes."""

    reserve: Flag = False
    """Drop the weakest chain if the plan spends the last unit of stock before the last round."""


class DispatchPlan(Plan[DispatchInstance]):
    """Who goes where in one round, as `offloom.plan` returns it.

    Attributes
    ----------
    chains
        Integers of shape (n, 4): a row of (executor, task, sensor, level) for each assignment.
    metrics
        `net_weight`, `expected_weight`, `coverage`, `assigned`, `travel_m` and `cost`; under a
        strategy, `surrogate` too.
    strategy
        The (budget, p_min, λ) that the plan was made under, if any.
    stock_prices
        What the method charged each executor for a unit of stock, if it weighed costs at all.
    cut_short
        Whether the time limit stopped the method before it had a whole first plan.

    Examples
    --------
    >>> import offloom
    >>> offloom.plan("examples/dispatch/round.json").chains.tolist()
    [[0, 0, 0, 1], [1, 1, 0, 0]]
    """

    def __init__(
        self,
        instance: DispatchInstance,
        chains: np.ndarray,
        strategy: tuple[int, float, float] | None = None,
        *,
        stock_prices: np.ndarray | None = None,
        cut_short: bool = False,
    ) -> None:
        self.chains, self.strategy = chains, strategy
        self.stock_prices, self.cut_short = stock_prices, cut_short
        self.reserved = False
        values = cost.totals(instance.arrays, chains, strategy[2] if strategy else 0.0)
        names = cost.METRICS if strategy else cost.METRICS[:-1]
        super().__init__(instance, dict(zip(names, values, strict=False)))
        if cut_short:
            self.notices.append(
                "The time limit cut the method short, so the plan was finished in haste; "
                "raise time_limit_s for a better one."
            )

    @cached_property
    def outcome(self) -> cost.Outcome:
        """The figures of each task and each chain."""
        return cost.outcome(self.instance.arrays, self.chains)

    @classmethod
    def read(cls, instance: DispatchInstance, document: Mapping[str, Any]) -> Self:
        file = DispatchPlanFile.parse(document)
        places = {
            name: {thing.id: place for place, thing in enumerate(getattr(instance, f"{name}s"))}
            for name in ("executor", "task", "sensor")
        }
        rows = [
            _chain(instance, places, assignment, f"assignments[{n}]")
            for n, assignment in enumerate(file.assignments)
        ]
        given = file.strategy
        strategy = (given.budget, given.p_min, given.lambda_) if given else None
        return cls(instance, np.array(rows, np.int64).reshape(-1, 4), strategy)

    def decisions(self) -> dict[str, Any]:
        assignments = [
            dict(zip(("executor", "task", "sensor", "level", "arrival_s"), row, strict=False))
            for row in self.table().rows
        ]
        if not self.strategy:
            return {"assignments": assignments}
        strategy = dict(zip(("budget", "p_min", "lambda"), self.strategy, strict=True))
        return {"strategy": strategy, "assignments": assignments}

    def table(self) -> Table:
        executors, tasks = self.instance.executors, self.instance.tasks
        sensors: list[Any] = [sensor.id for sensor in self.instance.sensors] or [None]
        outcome = self.outcome
        figures = outcome.arrival_s, outcome.flight_m, outcome.chance, outcome.chain_cost
        rows = [
            (executors[i].id, tasks[j].id, sensors[s], level, *numbers)
            for (i, j, s, level), *numbers in zip(
                self.chains.tolist(), *(column.tolist() for column in figures), strict=True
            )
        ]
        columns = "executor", "task", "sensor", "level", "arrival_s", "travel_m", "success", "cost"
        return Table(columns, rows)

    def violations(self) -> list[str]:
        return violations.violations(self)

    def unserved(self) -> dict[str, str]:
        """Say why each task without a chain has none.

        Returns
        -------
        dict
            The reason in words, by the task's id. Served tasks are left out.

        Examples
        --------
        >>> import offloom
        >>> tasks = [{"id": "gate", "position_m": [0, 0]}]
        >>> offloom.plan({"problem": "dispatch", "executors": [], "tasks": tasks}).unserved()
        {'gate': 'no executor has stock'}
        """
        return explanations.unserved(self)

    def remarks(self) -> list[str]:
        counts = Counter(self.unserved().values())
        return [f"Unserved, {count:,}: {reason}." for reason, count in counts.most_common()]

    def migration_notices(self) -> list[str]:
        return migration.notices(self)

    def draw(self, figure: Figure) -> None:
        from offloom.dispatch.plot.picture import draw

        draw(self, figure)


def evaluate(instance: DispatchInstance, chains: ArrayLike) -> cost.Outcome:
    """Score a plan given as rows of indices, in microseconds.

    It does not test the constraints; `offloom.check` does.

    Parameters
    ----------
    instance
        A round: an instance, its dict or its path. Pass a loaded instance for speed.
    chains
        A row of (executor, task, sensor, level) for each assignment. Each is an index from 0, in
        the order of the file. Without sensors, the sensor is 0.

    Returns
    -------
    Outcome
        The totals, such as `net_weight`, and the figures of each task and each chain.

    Raises
    ------
    InputError
        If the instance is refused, or a row is not four indices that exist in it.

    Examples
    --------
    >>> outcome = evaluate("examples/dispatch/round.json", [[0, 0, 0, 1], [1, 1, 0, 0]])
    >>> round(outcome.coverage, 2)
    0.58
    """
    round_, rows = DispatchInstance.load(instance).arrays, np.asarray(chains)
    if not rows.size or (rows.shape[1:] == (4,) and rows.dtype.kind in "iu"):
        rows = rows.astype(np.int64, order="C").reshape(-1, 4)
        executors, sensors = round_.link_quality.shape
        sizes = executors, len(round_.weight), sensors, len(round_.levels_m)
        if not np.count_nonzero(rows.view(np.uint64) >= sizes):  # A negative index becomes huge.
            return cost.outcome(round_, rows)
    raise InputError("chains: give rows of (executor, task, sensor, level), each an index from 0")


def apply_reserve(plan: DispatchPlan, options: DispatchOptions) -> DispatchPlan:
    """Apply the `reserve` option to any method's plan."""
    if not options.reserve:
        return plan
    chains = with_reserve(plan.instance.arrays, plan.chains)
    if len(chains) == len(plan.chains):
        return plan
    kept = DispatchPlan(plan.instance, chains, plan.strategy, stock_prices=plan.stock_prices)
    kept.notices, kept.cut_short, kept.reserved = plan.notices, plan.cut_short, True
    return kept


def _chain(
    instance: DispatchInstance, places: dict[str, dict[str, int]], given: Assignment, path: str
) -> tuple[int, int, int, int]:
    require_known(given.executor, places["executor"], f"{path}.executor")
    require_known(given.task, places["task"], f"{path}.task")
    if given.sensor is not None:
        require_known(given.sensor, places["sensor"], f"{path}.sensor")
    elif instance.sensors:
        raise InputError(f"{path}.sensor: is missing; name the sensor that feeds this executor")
    if given.level >= (levels := len(instance.params.levels_m)):
        raise InputError(
            f"{path}.level: {given.level} is not an index into levels_m; use 0 to {levels - 1}"
        )
    sensor = places["sensor"][given.sensor] if given.sensor else 0
    return places["executor"][given.executor], places["task"][given.task], sensor, given.level
