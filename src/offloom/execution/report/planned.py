"""What a plan predicts, in the terms in which a run follows and measures it."""

import numpy as np

from offloom.workflow.checks.explanations import held_jobs
from offloom.workflow.model.ordering import order_by
from offloom.workflow.plan import WorkflowPlan


def planned_steps(plan: WorkflowPlan) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each task's node, its start after its frame's release, and whether the plan holds it back.

    A stream's are those of a frame in its steady state, if it has one.
    """
    arrays, schedule = plan.instance.arrays, plan.schedule
    jobs, flows = np.arange(len(arrays.tasks)), arrays.tasks["workflow"]
    release_s = arrays.workflows["release_s"][flows]
    if plan.has_streams and plan.metrics["sustainable"]:
        state = plan.traffic.state
        jobs = plan.traffic.job_numbers(jobs, plan.traffic.counts[flows] // 2)
        release_s = state.frames["release_s"][state.jobs["frame"][jobs]]
    held = held_jobs(schedule, plan.totals.ready_s)[jobs]
    return schedule.node[jobs], schedule.start_s[jobs] - release_s, held


def planned_order(plan: WorkflowPlan) -> np.ndarray:
    """The tasks by their first start, parents first, and then those that take no time."""
    start_s, finish_s = (x[: len(plan.instance.arrays.tasks)] for x in plan.schedule[1:])
    return order_by(plan.instance.arrays, start_s, finish_s > start_s)


def planned_latencies_s(plan: WorkflowPlan) -> np.ndarray:
    """[workflow]; a stream's is its median."""
    latency_s = plan.totals.accounts["end_s"] - plan.instance.arrays.workflows["release_s"]
    for place, flow in enumerate(plan.instance.workflows):
        if flow.period_s:
            latency_s[place] = plan.metrics["streams"][flow.id]["median_latency_s"]
    return latency_s
