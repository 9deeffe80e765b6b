"""A plan for one round."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from offloom.core.errors import InputError, require_known
from offloom.core.plan import Plan, Table
from offloom.core.problem import Options
from offloom.core.schema import Flag
from offloom.dispatch.checks import explanations as diagnosis
from offloom.dispatch.checks import migration
from offloom.dispatch.checks import violations as checking
from offloom.dispatch.model import cost as model
from offloom.dispatch.schema import Assignment, DispatchInstance, DispatchPlanFile

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike


class DispatchOptions(Options):
    reserve: Flag = False


class DispatchPlan(Plan[DispatchInstance]):
    """`chains` has a row of (executor, task, sensor, level) for each assignment.

    `strategy` is the (budget, p_min, λ) that the plan was made under, if any. `stock_prices` is
    what the method charged each executor for its unit, if it weighed costs at all. `cut_short` says
    that the time limit stopped the method before it had a whole first plan.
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
        self.outcome = model.outcome(instance.arrays, chains)
        metrics = {
            "net_weight": self.outcome.net_weight,
            "expected_weight": self.outcome.expected_weight,
            "coverage": self.outcome.coverage,
            "assigned": len(chains),
            "travel_m": self.outcome.travel_m,
            "cost": self.outcome.cost,
        }
        if strategy:
            metrics["surrogate"] = model.surrogate(
                instance.arrays, chains, self.outcome.success, self.outcome.arrival_s, strategy[2]
            )
        super().__init__(instance, metrics)
        if cut_short:
            self.notices.append(
                "The time limit cut the method short, so the plan was finished in haste; "
                "raise time_limit_s for a better one."
            )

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
        return checking.violations(self)

    def unserved(self) -> dict[str, str]:
        """The reason why each task without a chain has none, by the task's id."""
        return diagnosis.unserved(self)

    def remarks(self) -> list[str]:
        counts = Counter(self.unserved().values())
        return [f"Unserved, {count:,}: {reason}." for reason, count in counts.most_common()]

    def migration_notices(self) -> list[str]:
        return migration.notices(self)

    def draw(self, figure: Figure) -> None:
        from offloom.dispatch.plot.picture import draw

        draw(self, figure)


def evaluate(instance: DispatchInstance, chains: ArrayLike) -> model.Outcome:
    """Score rows of (executor, task, sensor, level). `offloom.check` tests the constraints."""
    round_, rows = DispatchInstance.load(instance).arrays, np.asarray(chains)
    if not rows.size or (rows.shape[1:] == (4,) and rows.dtype.kind in "iu"):
        rows = rows.astype(np.int64, order="C").reshape(-1, 4)
        if model.in_range(round_, rows):
            return model.outcome(round_, rows)
    raise InputError("chains: give rows of (executor, task, sensor, level), each an index from 0")


def apply_reserve(plan: DispatchPlan, options: DispatchOptions) -> DispatchPlan:
    if not options.reserve:
        return plan
    chains = model.with_reserve(plan.instance.arrays, plan.chains)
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
