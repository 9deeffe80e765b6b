"""From an instance to its arrays, refusing what only the whole can show to be wrong."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from offloom.core.errors import InputError, index_ids, require_known, short_repr
from offloom.workflow.arrays import DEPENDENCY, KINDS, LINK, NOBODY, NODE, TASK, WORKFLOW, Arrays
from offloom.workflow.model import limits
from offloom.workflow.model.forecast import forecast_m
from offloom.workflow.model.network import connect, find_routes, out_of_range, usable_nodes
from offloom.workflow.model.ordering import index_dependencies
from offloom.workflow.model.progress import leave_what_remains
from offloom.workflow.model.radio_range import add_links_in_range
from offloom.workflow.model.resources import overlap_hops, resource_table

if TYPE_CHECKING:
    from offloom.workflow.schema import Dependency, Link, Task, WorkflowInstance

_MOST_CYCLE_TASKS_SHOWN = 20


def pack(instance: WorkflowInstance) -> Arrays:
    """The instance as arrays. Raises `InputError` for unknown ids, cycles and unrunnable tasks."""
    _refuse_oversize(instance)
    node_places = index_ids((node.id for node in instance.nodes), "nodes")
    nodes = _nodes(instance)
    workflows = _workflows(instance, node_places)
    tasks = np.array(
        [
            (task.input_bits, task.output_bits, place, 0, 0, 0, 0)
            for place, flow in enumerate(instance.workflows)
            for task in flow.tasks
        ],
        TASK,
    )
    dependencies, outgoing, order = index_dependencies(tasks, _dependencies(instance))
    if len(order) < len(tasks):
        raise _cycle_error(instance, tasks, dependencies, order)
    run_s = _run_times(instance, node_places)
    links = _listed_links(instance, node_places)
    routes = _routes(instance, nodes, links, workflows)
    goal = instance.objective.goal._replace(origin_s=float(instance.now_s))
    arrays = Arrays(
        nodes, workflows, tasks, run_s, dependencies, outgoing, order, links, routes, goal
    )
    for task in np.flatnonzero(~usable_nodes(arrays).any(axis=1))[:1]:
        raise _no_node_error(instance, arrays, task)
    leave_what_remains(instance, arrays, node_places)
    return arrays


def _routes(
    instance: WorkflowInstance, nodes: np.ndarray, links: np.ndarray, workflows: np.ndarray
) -> np.ndarray:
    """The routes, with radio links added to the listed `links`, as the instance's network says."""
    path_m = _finite_forecast_m(instance)
    if instance.network == "independent":
        return connect(nodes, links, path_m, instance.radio)
    add_links_in_range(instance, nodes, links, workflows)
    routes = find_routes(nodes, links)
    overlap_hops(links, routes, resource_table(instance, nodes, links).of_link)
    return routes


def _refuse_oversize(instance: WorkflowInstance) -> None:
    tasks = sum(len(flow.tasks) for flow in instance.workflows)
    dependencies = sum(len(flow.dependencies) for flow in instance.workflows)
    for count, most, things in (
        (tasks, limits.MAX_TASKS, "tasks"),
        (dependencies, limits.MAX_DEPENDENCIES, "dependencies"),
        (tasks * len(instance.nodes), limits.MAX_TASK_NODE_PAIRS, "pairs of a task and a node"),
    ):
        if count > most:
            raise InputError(
                f"workflows: there are {count:,} {things} and the limit is {most:,}; "
                "plan them in parts"
            )


def _nodes(instance: WorkflowInstance) -> np.ndarray:
    samples = instance.radio.samples
    for place, node in enumerate(instance.nodes):
        if node.future_m is not None and len(node.future_m) < samples:
            raise InputError(
                f"nodes[{place}].future_m: has {len(node.future_m)} positions; "
                f"give at least one for each of the {samples} sample times (radio.samples)"
            )
    rows = [
        (n.available_s, n.power_w, n.joule_weight, KINDS.index(n.kind), n.cores, 0, n.positioned)
        for n in instance.nodes
    ]
    return np.array(rows, NODE)


def _finite_forecast_m(instance: WorkflowInstance) -> np.ndarray:
    with np.errstate(all="ignore"):
        path_m = forecast_m(instance)
    for place in np.flatnonzero(~np.isfinite(path_m).all(axis=(1, 2)))[:1]:
        raise InputError(f"nodes[{place}].track: gives no finite forecast; check its units")
    return path_m


def _workflows(instance: WorkflowInstance, node_places: dict[str, int]) -> np.ndarray:
    index_ids((flow.id for flow in instance.workflows), "workflows")
    rows, end = [], 0
    for place, flow in enumerate(instance.workflows):
        if flow.owner is not None:
            require_known(flow.owner, node_places, f"workflows[{place}].owner")
        owner = NOBODY if flow.owner is None else node_places[flow.owner]
        first, end, release_s = end, end + len(flow.tasks), flow.release_s
        if flow.period_s and release_s < instance.now_s:  # Its next frame.
            release_s = instance.now_s + (release_s - instance.now_s) % flow.period_s
        rows.append((release_s, flow.deadline_s or np.inf, flow.time_weight, owner, first, end))
    return np.array(rows, WORKFLOW)


def _pairs(
    arcs: Sequence[Link | Dependency], places: dict[str, int], field: str
) -> list[tuple[int, int]]:
    """The ends of links or dependencies as numbers. No pair may repeat."""
    seen: dict[tuple[int, int], int] = {}
    for place, arc in enumerate(arcs):
        if arc.source not in places or arc.target not in places:
            require_known(arc.source, places, f"{field}[{place}].from")
            require_known(arc.target, places, f"{field}[{place}].to")
        earlier = seen.setdefault((places[arc.source], places[arc.target]), place)
        if earlier != place:
            raise InputError(
                f"{field}[{place}]: repeats {field}[{earlier}], from {short_repr(arc.source)} "
                f"to {short_repr(arc.target)}; keep one"
            )
    return list(seen)


def _dependencies(instance: WorkflowInstance) -> np.ndarray:
    rows, first = [], 0
    for place, flow in enumerate(instance.workflows):
        places = index_ids((task.id for task in flow.tasks), f"workflows[{place}].tasks")
        pairs = _pairs(flow.dependencies, places, f"workflows[{place}].dependencies")
        for (parent, child), given in zip(pairs, flow.dependencies, strict=True):
            bits = flow.tasks[parent].output_bits if given.data_bits is None else given.data_bits
            rows.append((bits, first + parent, first + child))
        first += len(flow.tasks)
    return np.array(rows, DEPENDENCY)


def _listed_links(instance: WorkflowInstance, node_places: dict[str, int]) -> np.ndarray:
    links = np.zeros((len(node_places),) * 2, LINK)
    pairs = np.array(_pairs(instance.links, node_places, "links"), np.int64).reshape(-1, 2)
    senders, receivers = pairs.T
    for place in np.flatnonzero(senders == receivers)[:1]:
        raise InputError(
            f"links[{place}]: joins {short_repr(instance.links[place].source)} to itself; remove it"
        )
    rows = np.array([(x.rate_bps, x.latency_s, x.power_w, 1, False) for x in instance.links], LINK)
    links[receivers, senders] = rows
    links[senders, receivers] = rows
    return links


def _run_times(instance: WorkflowInstance, node_places: dict[str, int]) -> np.ndarray:
    cycles = [task.cycles for flow in instance.workflows for task in flow.tasks]
    cpu_hz = [node.cpu_hz for node in instance.nodes]
    run_s = np.array(cycles, float)[:, None] / np.array(cpu_hz, float)  # None becomes NaN.
    run_s[np.isnan(run_s)] = np.inf
    of_kind = {kind: np.flatnonzero([n.kind == kind for n in instance.nodes]) for kind in KINDS}
    keys = {*node_places, *KINDS}
    rows = iter(run_s)
    for outer, flow in enumerate(instance.workflows):
        for inner, (task, row) in enumerate(zip(flow.tasks, rows, strict=False)):
            if not task.runtime_s and task.pin is None:
                continue
            field = f"workflows[{outer}].tasks[{inner}]"
            for key in sorted(task.runtime_s.keys() - keys):
                require_known(key, [*node_places, *KINDS], f"{field}.runtime_s")
            for kind in task.runtime_s.keys() & KINDS:
                row[of_kind[kind]] = task.runtime_s[kind]
            for key, seconds in task.runtime_s.items():
                if key in node_places:
                    row[node_places[key]] = seconds
            _apply_pin(task, row, node_places, field)
    return run_s


def _apply_pin(task: Task, run_s: np.ndarray, node_places: dict[str, int], field: str) -> None:
    if task.pin is not None:
        barred = np.ones(len(run_s), bool)
        for place, name in enumerate(task.pin):
            require_known(name, node_places, f"{field}.pin[{place}]")
            barred[node_places[name]] = False
        run_s[barred] = np.inf


def _cycle_error(
    instance: WorkflowInstance, tasks: np.ndarray, dependencies: np.ndarray, order: np.ndarray
) -> InputError:
    # Every task left out of the order has a parent left out, so walking up must come round.
    stuck = dependencies[~np.isin(dependencies["parent"], order)]
    parent_of = dict(zip(stuck["child"].tolist(), stuck["parent"].tolist(), strict=True))
    task = min(parent_of)
    walked: dict[int, None] = {}
    while task not in walked:
        walked[task] = None
        task = parent_of[task]
    path = list(walked)
    ids = instance.task_ids()
    names = [short_repr(ids[step][1]) for step in (task, *reversed(path[path.index(task) :]))]
    if len(names) > _MOST_CYCLE_TASKS_SHOWN:
        names[_MOST_CYCLE_TASKS_SHOWN - 2 : -2] = [f"({len(names) - _MOST_CYCLE_TASKS_SHOWN} more)"]
    return InputError(
        f"workflows[{tasks['workflow'][task]}].dependencies: form a cycle, "
        f"{' -> '.join(names)}; remove one of them"
    )


def _no_node_error(instance: WorkflowInstance, arrays: Arrays, number: int) -> InputError:
    outer = arrays.tasks["workflow"][number]
    inner = number - arrays.workflows["first_task"][outer]
    flow = instance.workflows[outer]
    task = flow.tasks[inner]
    able = [instance.nodes[node].id for node in np.flatnonzero(np.isfinite(arrays.run_s[number]))]
    among = "no node in its pin" if task.pin else "no node"
    if able and (too_far := out_of_range(instance, arrays).get(arrays.workflows[outer].owner)):
        reason = f"its owner cannot run it, and {too_far}; add a link, or raise the range"
    elif able:
        reason = (
            f"its owner {short_repr(flow.owner)} has no route to any node that can run it "
            f"({short_repr(able)}); add a link, or positions for a radio link"
        )
    elif task.cycles is not None:
        reason = f"it gives cycles, but {among} has cpu_hz; add that, or runtime_s"
    else:
        reason = f"it gives no cycles, and {among} is in its runtime_s; add one of them"
    return InputError(
        f"workflows[{outer}].tasks[{inner}]: no node can run {short_repr(task.id)}: {reason}"
    )
