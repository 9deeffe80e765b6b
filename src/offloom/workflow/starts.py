"""Where the planner begins: HEFT, greedy, an earlier plan, and variations on the list scheduler."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from offloom.core.errors import naming
from offloom.core.files import PathLike, read_json
from offloom.core.limits import LARGEST
from offloom.core.plan import Plan
from offloom.workflow.annealing import Incumbent, new_incumbent, offer
from offloom.workflow.arrays import NOBODY
from offloom.workflow.baselines import greedy_recipe, heft_recipe
from offloom.workflow.budget import Budget
from offloom.workflow.listing import Rule, list_schedule, order_by, plain_rule, ranks_s
from offloom.workflow.model import ACCOUNT, empty_schedule, judge
from offloom.workflow.packing import usable_nodes
from offloom.workflow.reach import routable_nodes
from offloom.workflow.schema import WorkflowInstance, WorkflowPlanFile
from offloom.workflow.timeline import new_timeline

_MOST_VARIATIONS = 200
_OVERHEAD_STEPS = 4_000


class Starts:
    """Runs list schedulers, and keeps the best schedule."""

    def __init__(self, instance: WorkflowInstance, budget: Budget) -> None:
        self._instance, self._arrays, self._budget = instance, instance.arrays, budget
        tasks, nodes = self._arrays.run_s.shape
        self.best: Incumbent = new_incumbent(tasks)
        self._timeline, self._schedule = new_timeline(tasks, nodes), empty_schedule(tasks)
        self._accounts = np.zeros(len(instance.workflows), ACCOUNT)
        self._stranding = False

    def attempt(self, rule: Rule, order: np.ndarray) -> tuple[float, float]:
        """Gives the schedule's standing."""
        arrays = self._arrays
        pairs = (len(order) + len(arrays.dependencies) // 4) * len(arrays.nodes)
        self._budget.taken += _OVERHEAD_STEPS + pairs
        if list_schedule(arrays, rule, order, self._timeline, self._schedule) != NOBODY:
            self._stranding = True
            return np.inf, np.inf
        late, loss = judge(arrays, self._schedule, self._accounts)
        offer(self.best, self._schedule, late, loss)
        return late, loss

    def try_baselines(self) -> None:
        self.attempt(*heft_recipe(self._arrays))
        self.attempt(*greedy_recipe(self._arrays))

    def try_one_node(self) -> None:
        """Each workflow whole on its quickest node: where transfers are dear, far from HEFT."""
        arrays = self._arrays
        rule, order = greedy_recipe(arrays)
        run_s = np.where(usable_nodes(arrays), np.minimum(arrays.run_s, LARGEST), LARGEST)
        quickest = np.add.reduceat(run_s, arrays.workflows["first_task"]).argmin(axis=1)
        rule.tier[np.arange(len(order)), quickest[arrays.tasks["workflow"]]] = -1
        self.attempt(rule, order)

    def try_earlier(self, earlier: Plan | Mapping[str, Any] | PathLike) -> None:
        """Keep the nodes and the order of every task that is still there, and fit in the rest."""
        rule, _ = greedy_recipe(self._arrays)
        numbers = {ids: number for number, ids in enumerate(self._instance.task_ids())}
        nodes = {node.id: place for place, node in enumerate(self._instance.nodes)}
        turn = np.full((2, len(numbers)), np.inf)
        for place, entry in enumerate(_read_earlier(earlier).schedule):
            task = numbers.get((entry.workflow, entry.task))
            if task is not None:
                turn[:, task] = entry.start_s or 0, place
                if entry.node in nodes:
                    rule.tier[task, nodes[entry.node]] = -1
        self.attempt(rule, order_by(self._arrays, *turn, -ranks_s(self._arrays)))

    def try_variations(self, rng: np.random.Generator, share: float) -> None:
        """Climb over the list scheduler's settings until this share of the budget is spent."""
        arrays = self._arrays
        flows, flow_of = arrays.workflows, arrays.tasks["workflow"]
        rank_s = ranks_s(arrays)
        top_s = np.maximum.reduceat(rank_s, flows["first_task"])
        ahead = rank_s / np.maximum(top_s, 1e-300)[flow_of]
        span_s = np.where(np.isfinite(flows["deadline_s"]), flows["deadline_s"], top_s)
        by_rank = arrays.goal.makespan and np.isinf(flows["deadline_s"]).all()
        rule = plain_rule(arrays, by_cost=not arrays.goal.makespan)

        # Logarithms of factors on: interleaving, foresight, each span, and each weight on time.
        kept, kept_standing = np.zeros(2 + 2 * len(flows)), (np.inf, np.inf)
        for variation in range(_MOST_VARIATIONS):
            if self._budget.used >= share and kept_standing[1] < np.inf:
                break
            changed = rng.random(len(kept)) < max(0.15, 2 / len(kept))
            settings = kept + rng.normal(0, 0.5, len(kept)) * changed * (variation > 0)
            overlap, foresight = np.minimum([0.2, 0.4] * np.exp(settings[:2]), 1)
            stretch, haste = np.exp(settings[2:]).reshape(2, -1)
            if by_rank:
                keys = [-rank_s * rng.lognormal(0, rng.uniform(0, 0.3) ** 2, len(rank_s))]
            else:
                due_s = (span_s * stretch)[flow_of] * (1 - overlap * ahead)
                keys = [flows["release_s"][flow_of] + due_s, -rank_s]
                rule.haste[:] = (flows["time_weight"] + 0.05) * (haste - 1)
                np.maximum(rule.haste, -flows["time_weight"], out=rule.haste)
                rule.tail_s[:] = foresight * span_s[flow_of] * _after(arrays, ahead)
            if self._stranding:
                rule.tier[:] = ~routable_nodes(self._instance, rng)
            standing = self.attempt(rule, order_by(arrays, *keys))
            if standing <= kept_standing:
                kept, kept_standing = settings, standing


def _after(arrays: Any, ahead: np.ndarray) -> np.ndarray:
    """For each task, the largest value among its children."""
    most = np.zeros(len(ahead))
    np.maximum.at(most, arrays.dependencies["parent"], ahead[arrays.dependencies["child"]])
    return most


def _read_earlier(earlier: Plan | Mapping[str, Any] | PathLike) -> WorkflowPlanFile:
    with naming("start"):
        if isinstance(earlier, Plan):
            earlier = earlier.to_dict()
        return WorkflowPlanFile.parse(
            earlier if isinstance(earlier, Mapping) else read_json(earlier)
        )
