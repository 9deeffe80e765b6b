"""The world at one moment as an ordinary instance, and a plan for that put back into the world."""

from collections import defaultdict

import numpy as np

from offloom.workflow.checks.explanations import held_jobs
from offloom.workflow.env.arrivals.world import World
from offloom.workflow.model.simulator.state import INPUT, RETURN, STARTED
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.schema import Progress, Task, Workflow


class View:
    """Follows the workflows that have been released and are not yet over."""

    def __init__(self, world: World) -> None:
        self._world, self._instance, self._state = world, world.instance, world.state
        self.under_way: list[int] = []
        self._sent, self._counted = np.zeros(0, np.int64), 0
        """The transfers of those workflows, among the first `_counted`."""

    def workflows(self) -> dict[int, Workflow]:
        """Each workflow under way by its number, with the progress of its tasks."""
        state, now_s = self._state, self._state.clock[0].now_s
        sent = np.append(self._sent, np.arange(self._counted, state.clock[0].transfers))
        self._counted, frames = (
            state.clock[0].transfers,
            state.jobs["frame"][state.transfers["job"][sent]],
        )
        sending = set(frames[np.isinf(state.transfers["arrive_s"][sent])].tolist())
        self.under_way = [x for x in self.under_way if x in sending or not self._has_run(x, now_s)]
        once = [x for x in self.under_way if not self._instance.workflows[x].period_s]
        self._sent = sent[np.isin(frames, once)]
        incoming, results = self._delivered(now_s)
        return {place: self._workflow(place, now_s, incoming, results) for place in self.under_way}

    def nodes_in_use(self, place: int) -> np.ndarray:
        """The nodes that a workflow's tasks were last given."""
        row = self._instance.arrays.workflows[place]
        return self._state.jobs["node"][row.first_task : row.end_task]

    def _has_run(self, place: int, now_s: float) -> bool:
        row = self._instance.arrays.workflows[place]
        jobs = self._state.jobs[row.first_task : row.end_task]
        finished = (jobs["stage"] == STARTED) & (jobs["finish_s"] < now_s)
        return not self._instance.workflows[place].period_s and bool(finished.all())

    def _delivered(self, now_s: float) -> tuple[dict[int, float], dict[int, float]]:
        """By task: the share that has arrived of the data sent to it, and of its result."""
        state, children = self._state, self._instance.arrays.dependencies["child"]
        incoming: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(2))
        results = {}
        for number in self._sent.tolist():
            sent, share = state.transfers[number], self._share_arrived(number, now_s)
            row = sent.row
            if row == RETURN:
                results[sent.job] = share
            elif row == INPUT:
                incoming[sent.job] += share * sent.bits, sent.bits
            while row >= 0:
                incoming[children[row]] += share * sent.bits, sent.bits
                row = state.next_row[row]
        return {task: float(done / bits) for task, (done, bits) in incoming.items()}, results

    def _share_arrived(self, number: int, now_s: float) -> float:
        state, sent = self._state, self._state.transfers[number]
        timer = state.timers.place[len(state.jobs) + number]
        if sent.arrive_s < np.inf:
            return 1.0
        if not self._world.simulation.conditions.shared:
            takes_s = state.timers.entries[timer].time_s - sent.leave_s
            return float(min((now_s - sent.leave_s) / takes_s, 1)) if takes_s > 0 else 0.0
        if timer:  # It still waits out its latency.
            return 0.0
        route = state.links.routes[sent.route]
        served = route.served_bits + route.rate_bps * (now_s - route.since_s)
        return float(np.clip(1 - (state.links.marks[number].key - served) / sent.bits, 0, 1))

    def _workflow(
        self, place: int, now_s: float, incoming: dict[int, float], results: dict[int, float]
    ) -> Workflow:
        flow, arrays = self._instance.workflows[place], self._instance.arrays
        first, jobs = arrays.workflows[place].first_task, self._state.jobs
        tasks: list[Task] = []
        for number, task in enumerate(flow.tasks, first):
            job, row = jobs[number], arrays.tasks[number]
            node, progress = self._instance.nodes[job.node].id, None
            if flow.period_s:
                tasks.append(task.model_copy(update={"pin": [node]}))
                continue
            if job.stage != STARTED:
                given = arrays.dependencies[row.first_in : row.end_in]
                parents = jobs[given["parent"][given["bits"] > 0]]
                fed = ((parents["stage"] == STARTED) & (parents["finish_s"] < now_s)).any()
                if fed or task.progress or (flow.owner and row.input_bits > 0):
                    progress = {"state": "assigned", "delivered": incoming.get(number, 1.0)}
            else:
                progress = {"state": "running", "start_s": float(job.start_s)}
                if job.finish_s < now_s:
                    progress |= {"state": "finished", "finish_s": float(job.finish_s)}
                    progress["delivered"] = results.get(number, 1.0)
            made = progress and Progress.model_validate({"node": node, **progress})
            tasks.append(task.model_copy(update={"progress": made}))
        return flow.model_copy(update={"tasks": tasks})

    def follow(self, plan: WorkflowPlan, places: list[int], new: list[int]) -> None:
        """Give the world a plan's nodes, order and holds. It is for the workflows at `places`."""
        jobs, frames = self._state.jobs, self._state.frames
        rows, schedule = self._instance.arrays.workflows[places], plan.schedule
        sizes = rows["end_task"] - rows["first_task"]
        tasks = np.arange(sizes.sum()) + (rows["end_task"] - sizes.cumsum()).repeat(sizes)
        hold_s = np.where(held_jobs(schedule, plan.totals.ready_s), schedule.start_s, -np.inf)
        repeats = (self._state.frames_per_s[places] > 0).repeat(sizes)
        chosen = np.flatnonzero(~repeats & (jobs["stage"][tasks] != STARTED))
        for field, values in (
            ("node", schedule.node),
            ("rank", schedule.start_s),
            ("hold_s", hold_s),
        ):
            jobs[field][tasks[chosen]] = values[chosen]
        jobs["reserved"][tasks[chosen]] = True
        decided = [tasks[~repeats & np.isin(places, new).repeat(sizes)]]
        for seen, place in enumerate(places):
            if self._state.frames_per_s[place] > 0:
                # Every frame does as one from the middle of the plan, and none holds a core idle.
                planned, row = plan.traffic.state.frames, plan.instance.arrays.workflows[seen]
                own = planned[planned["workflow"] == seen]
                model = own[len(own) // 2]
                source = model.offset + np.arange(row.first_task, row.end_task)
                own = frames[frames["workflow"] == place]
                target = own["offset"][:, None] + tasks[row.first_task : row.end_task]
                later_s = own["release_s"][:, None] - model.release_s
                jobs["node"][target] = schedule.node[source]
                jobs["rank"][target] = schedule.start_s[source] + later_s
                jobs["hold_s"][target] = hold_s[source] + later_s
                decided += [target.ravel()] * (place in new)
        self.under_way += new
        self._world.take_up(np.concatenate(decided), plan.instance.conditions)
