"""SAGE and MAPPO at run time."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Annotated, Self, TypeVar

import numpy as np
from pydantic import model_validator

from offloom.core.errors import InputError, prefix_errors
from offloom.core.learned import Learned, Policies
from offloom.core.problem import Options
from offloom.core.ranges import outside
from offloom.core.schema import Count, Index, NonNegative, Probability, Schema, whole
from offloom.core.search.deadline import Deadline
from offloom.dispatch.arrays import EXECUTOR_TYPES, Round
from offloom.dispatch.methods.baselines import greedy_chains
from offloom.dispatch.methods.learned import observations, summary
from offloom.dispatch.methods.learned.scope import SCOPE, UNTYPED, measure
from offloom.dispatch.methods.strategies import DYNAMIC_CAP, scaled_budget, solve_strategy
from offloom.dispatch.model.pairs import feasible_pairs, pairs_in_time
from offloom.dispatch.plan import DispatchOptions, DispatchPlan
from offloom.dispatch.schema import MAX_EXECUTORS, MAX_TASKS, DispatchInstance, check_pairs

if TYPE_CHECKING:
    from offloom.core.policy import Policy

DetailsT = TypeVar("DetailsT", bound=Schema)

_NETWORK_S_A_PAIR = 3e-7
"""About three times what the features and the network take, for an executor and a task."""
_CHAINS_A_PAIR = 30
"""So many chains of the summary's probe take as long to try."""
_GRACE_S = 0.1

_Executors = Annotated[int, *whole(1, MAX_EXECUTORS)]
_Tasks = Annotated[int, *whole(1, MAX_TASKS)]


class _SageDetails(Schema):
    strategies: tuple[tuple[Index, Probability, NonNegative], ...]
    fixed_cap: Count | None
    sizes: tuple[Count, Count] | None
    sample: tuple[_Executors, _Tasks] | None = None
    """The executors and tasks in its graph, for a policy that sees a sample and a summary."""

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        check_pairs(*self.sample or (1, 1))
        return self


class _MappoDetails(Schema):
    slots: _Tasks


@functools.lru_cache(maxsize=32)
def _details(policy: Policy, schema: type[DetailsT]) -> DetailsT:
    with prefix_errors("the policy's details"):
        return schema.parse(policy.details)


def sage(policy: Policy, instance: DispatchInstance, options: Options) -> DispatchPlan:
    """Run a SAGE policy: its network picks the strategy of highest Q, and the flow solves it."""
    details = _details(policy, _SageDetails)
    round_ = instance.arrays
    executors, tasks = len(round_.stock), len(round_.weight)
    if not executors or not tasks:
        return DispatchPlan(instance, np.empty((0, 4), np.int64))
    # Only the ablation without a graph has fixed sizes.
    fleet, places = details.sizes or (executors, tasks)
    if executors != fleet or tasks > places:
        raise InputError(
            f"method: this policy takes {fleet} executors and up to {places} tasks; for this size, "
            f"run: offloom train sage --set encoder=mlp --set scenario.executors={executors} "
            f"--set scenario.tasks={tasks} --out DIR"
        )
    with Deadline(options.time_limit_s) as deadline:
        in_time = _has_time(deadline, _pairs_seen(details, round_, places))
        choice = _best_action(policy, round_, places) if in_time else len(details.strategies) // 2
        budget, p_min, lambda_ = details.strategies[choice]
        strategy = scaled_budget(budget, executors), float(p_min), float(lambda_)
        chains = solve_strategy(round_, strategy, deadline, details.fixed_cap or DYNAMIC_CAP)
        plan = DispatchPlan(instance, chains, strategy, cut_short=deadline.stopped)
    return _note_idleness(policy, plan) if in_time else _note_fallback(plan, "a fixed strategy")


def _pairs_seen(details: _SageDetails, round_: Round, places: int) -> int:
    if details.sample is None:
        return len(round_.stock) * places
    executors, tasks = details.sample
    chains = min(places, summary.PROBED_TASKS) * len(round_.sensor_m) * len(round_.levels_m)
    return executors * (tasks + chains // _CHAINS_A_PAIR)


def _best_action(policy: Policy, round_: Round, places: int) -> int:
    details = _details(policy, _SageDetails)
    if details.sample:
        seen = summary.observe_sample(round_, *details.sample)
    else:
        graph = observations.blank_graph(1, len(round_.stock), places)
        observations.fill_graph(round_, graph, 0)
        seen = graph._asdict()
    [q] = policy.run(**{name: seen[name] for name in policy.shapes if name in seen})
    if q.size != len(details.strategies):
        raise InputError(f"the policy's details: list {q.size} strategies, one for each action")
    return int(q.argmax())


def mappo(policy: Policy, instance: DispatchInstance, options: Options) -> DispatchPlan:
    """Run a MAPPO policy: each executor asks for the task that its actor rates highest."""
    round_, slots = instance.arrays, _details(policy, _MappoDetails).slots
    if not len(round_.stock) or not len(round_.weight):
        return DispatchPlan(instance, np.empty((0, 4), np.int64))
    if (needed := int(round_.slot.max()) + 1) > slots:
        raise InputError(
            f"method: this policy takes {slots} task slots, and the tasks fill {needed}; for this "
            f"size, run: offloom train mappo --problem dispatch --set scenario.pool_size={needed} "
            "--out DIR"
        )
    if len(set(round_.slot.tolist())) < len(round_.slot):
        raise InputError("tasks: two of them share a slot; give each its own, or give none")
    with Deadline(options.time_limit_s) as deadline:
        if not _has_time(deadline, len(round_.stock) * slots):
            chains = greedy_chains(round_, deadline)
            plan = DispatchPlan(instance, chains, cut_short=deadline.stopped)
            return _note_fallback(plan, "greedy")
        pairs = pairs_in_time(round_, round_.lossy_links, 0.0, 0.0, deadline)
        cut_short = deadline.stopped
    view = observations.blank_view(1, len(round_.stock), slots)
    observations.fill_agents(round_, pairs, view.observation[0], view.mask[0])
    typed = observations.with_types(view.observation, _types(policy, round_), round_.speed_mps)
    [logits] = policy.run(observation=typed, mask=view.mask)
    picks = logits[0].argmax(axis=1).astype(np.int64)
    chains = observations.picked_chains(round_, pairs, picks)
    return _note_idleness(policy, DispatchPlan(instance, chains, cut_short=cut_short))


def _has_time(deadline: Deadline, pairs: int) -> bool:
    """Whether to run the network, which cannot be stopped halfway."""
    return pairs * _NETWORK_S_A_PAIR < max(deadline.left_s, _GRACE_S)


def _note_fallback(plan: DispatchPlan, rule: str) -> DispatchPlan:
    plan.notices.append(
        f"The time limit is too short for the policy's network at this size, so {rule} made the "
        "plan; raise time_limit_s."
    )
    return plan


def _types(policy: Policy, round_: Round) -> np.ndarray:
    """Each executor's type, which picks its actor. An untyped one goes by its speed's rank.

    Actors trained in mixed fleets share out the work, and the heavy one mostly waits for the
    others. So a fleet must not count as all heavy for being slower than the paper's. A policy
    that was trained on executors without types keeps the speeds by which it told them apart.
    """
    kind = round_.executor_type
    if (policy.trained_on or {}).get(UNTYPED) != (0, 0) or -1 not in kind.tolist():
        return kind
    speeds = np.sort(round_.speed_mps)
    places = sum(speeds.searchsorted(round_.speed_mps, side) for side in ("left", "right"))
    return np.where(kind < 0, places * len(EXECUTOR_TYPES) // (2 * len(speeds)), kind)


def _note_idleness(policy: Policy, plan: DispatchPlan) -> DispatchPlan:
    """Add a notice if the policy sends nobody although it could.

    Waiting can be deliberate in an episode like those of its training, so that gets no notice.
    """
    instance = plan.instance
    if len(plan.chains) or plan.cut_short:
        return plan
    in_scope = policy.trained_on and not outside(measure(instance), policy.trained_on)
    in_episode = instance.tasks[0].slot is not None
    if not (in_scope and in_episode) and feasible_pairs(instance.arrays).any():
        plan.notices.append(
            f"The {policy.method} policy sends nobody, although some tasks can be served; "
            "use the planner."
        )
    return plan


POLICIES = Policies(
    "dispatch",
    {
        "sage": Learned("The paper's graph network and DQN, which pick a strategy.", sage),
        "mappo": Learned("The paper's multi-agent baseline: each executor picks a task.", mappo),
    },
    SCOPE,
    DispatchOptions,
)
