"""The peer for makespans: a CP-SAT model of single-core machines that equal links all join."""

import numpy as np
from ortools.sat.python import cp_model

import offloom
from offloom.workflow.model.ordering import order_by

TICKS = 1_000_000
WORKERS = 8


def solve(instance, time_limit_s):
    """CP-SAT's makespan, and whether it proved it the least.

    It starts from HEFT's plan, has redundant load and cumulative constraints, and runs its whole
    portfolio on every core. Its answer is re-timed exactly, so rounding costs it nothing.
    """
    arrays, heft = instance.arrays, offloom.plan(instance, "heft")
    tasks, nodes = arrays.run_s.shape
    tick_s = heft.metrics["makespan_s"] / TICKS
    run = np.rint(arrays.run_s / tick_s).astype(int).tolist()
    route = arrays.routes[0, 1]
    horizon = TICKS + 2 * tasks

    model = cp_model.CpModel()
    makespan = model.new_int_var(0, horizon, "")
    start = [model.new_int_var(0, horizon, "") for _ in run]
    end = [model.new_int_var(0, horizon, "") for _ in run]
    length = [model.new_int_var_from_domain(cp_model.Domain.from_values(row), "") for row in run]
    on = [[model.new_bool_var("") for _ in row] for row in run]
    for task in range(tasks):
        model.add_exactly_one(on[task])
        model.add(length[task] == cp_model.LinearExpr.weighted_sum(on[task], run[task]))
        model.add(makespan >= end[task])
    spans = [model.new_interval_var(*x, "") for x in zip(start, length, end, strict=True)]
    model.add_cumulative(spans, [1] * tasks, nodes)
    for node in range(nodes):
        model.add_no_overlap(
            model.new_optional_fixed_size_interval_var(start[t], run[t][node], on[t][node], "")
            for t in range(tasks)
            if run[t][node]
        )
        model.add(sum(run[t][node] * on[t][node] for t in range(tasks)) <= makespan)

    node_hint, hinted_start, hinted_end = heft.schedule.node.tolist(), [0] * tasks, [0] * tasks
    parents = [[] for _ in run]
    for bits, parent, child in arrays.dependencies.tolist():
        delay = round((route.latency_s + bits * route.s_per_bit) / tick_s) if bits else 0
        parents[child].append((parent, delay * (node_hint[parent] != node_hint[child])))
        model.add(start[child] >= end[parent])
        if delay:
            together = model.new_bool_var("")
            model.add(start[child] >= end[parent] + delay).only_enforce_if(~together)
            model.add_hint(together, node_hint[parent] == node_hint[child])
            for one, other in zip(on[parent], on[child], strict=True):
                model.add_bool_or([~together, ~one, other])
                model.add_bool_or([together, ~one, ~other])

    free = [0] * nodes
    for task in order_by(arrays, heft.schedule.start_s).tolist():
        node = node_hint[task]
        arrivals = (hinted_end[parent] + delay for parent, delay in parents[task])
        hinted_start[task] = max([free[node] * bool(run[task][node]), *arrivals])
        hinted_end[task] = hinted_start[task] + run[task][node]
        free[node] = hinted_end[task] if run[task][node] else free[node]
        model.add_hint(start[task], hinted_start[task])
        model.add_hint(length[task], run[task][node])
        model.add_hint(end[task], hinted_end[task])
        for other in range(nodes):
            model.add_hint(on[task][other], other == node)
    model.add_hint(makespan, max(hinted_end))
    model.minimize(makespan)

    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = time_limit_s
    solver.parameters.num_workers = WORKERS
    status = solver.solve(model)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return heft.metrics["makespan_s"], False
    node = [[solver.value(x) for x in row].index(1) for row in on]
    starts, ends = (np.array([solver.value(x) for x in times]) for times in (start, end))
    found = offloom.workflow.evaluate(instance, node, order_by(arrays, starts, ends)).loss
    return min(found, heft.metrics["makespan_s"]), status == cp_model.OPTIMAL
