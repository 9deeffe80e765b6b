"""Shared links, streams, memory and begun work, slowly. It imports nothing from offloom.

A job is (workflow, task, frame), and `placed` maps each to (node, start, finish).
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from tests.workflow.reference import Reference, assert_same_metrics

SLACK = 1e-6


@dataclass
class Transfer:
    job: tuple
    """Whose input, output or result it is."""
    sender: str
    receiver: str
    bits: float
    leaves: float
    needed_by: list
    """No job, for a result."""
    arrives: float = math.nan


def fair_rates(needs):
    """Progressive filling. `needs` gives each flow's seconds a bit of each of its resources."""
    rates = {}
    while len(rates) < len(needs):
        taken, wanted = Counter(), Counter()
        for flow, need in needs.items():
            for resource, seconds in need.items():
                if flow in rates:
                    taken[resource] += seconds * rates[flow]
                else:
                    wanted[resource] += seconds
        full = min(wanted, key=lambda resource: (1 - taken[resource]) / wanted[resource])
        level = (1 - taken[full]) / wanted[full]
        rates = {flow: level for flow, need in needs.items() if full in need} | rates
    return rates


def drained(flows):
    """When each flow ends, given as (when it starts to drain, its bits, its needs)."""
    waiting = sorted(range(len(flows)), key=lambda flow: -flows[flow][0])
    now, left, ends = 0, {}, [None] * len(flows)
    while waiting or left:
        rates = fair_rates({flow: flows[flow][2] for flow in left})
        step, first = min(((left[x] / rates[x], x) for x in left), default=(math.inf, None))
        if waiting and flows[waiting[-1]][0] - now < step:
            step, first = max(flows[waiting[-1]][0] - now, 0), waiting.pop()
        now, left = now + step, {x: max(bits - step * rates[x], 0) for x, bits in left.items()}
        if first in left:
            ends[first] = now
            del left[first]
        else:
            left[first] = flows[first][1]
    return ends


class SharedReference(Reference):
    def __init__(self, document):
        super().__init__(document)
        for name, flow in self.flows.items():
            # A stream's frame 0 is its next one.
            while "period_s" in flow and flow.get("release_s", 0) < self.now - 1e-12:
                flow = flow | {"release_s": flow.get("release_s", 0) + flow["period_s"]}
            self.flows[name] = flow

    def resource(self, hop):
        """Its name in a plan's metrics."""
        link = self.links[hop]
        if "radio" not in link:
            return link.get("medium", " -> ".join(hop))
        homes = [home for end in hop for home in self.homes.get(end, [])]
        return f"radio at {homes[0] if homes else min(hop, key=list(self.nodes).index)}"

    def needs(self, a, b):
        need = Counter()
        for hop in self.routes[a, b]:
            need[self.resource(hop)] += 1 / self.links[hop]["rate_bps"]
        return need

    def window(self, a, b):
        """From when to when every radio on the route is in range."""
        opens, closes = 0, math.inf
        for hop in self.routes[a, b]:
            if self.shared and "radio" in self.links[hop]:
                gap, speed = (self.motions[hop[0]] - self.motions[hop[1]]).reshape(2, 2)
                if speed.any():
                    square = [
                        speed @ speed,
                        2 * gap @ speed,
                        gap @ gap - self.radio["range_m"] ** 2,
                    ]
                    first, last = self.now + np.sort(np.roots(square).real)
                    opens, closes = max(opens, first), min(closes, last)
        return opens, closes

    def release(self, job):
        flow = self.flows[job[0]]
        return flow.get("release_s", 0) + job[2] * flow.get("period_s", 0)

    def progress(self, job):
        return self.tasks[job[:2]].get("progress", {})

    def begun(self, job):
        """The start and finish of a task that is running or finished, and else None."""
        progress = self.progress(job)
        if progress.get("state") == "running":
            start = progress.get("start_s", self.now)
            return start, max(start + self.run(job[:2], progress["node"]), self.now)
        if progress.get("state") == "finished":
            finish = progress.get("finish_s", self.now)
            return progress.get("start_s", finish), finish
        return None

    def _run_left(self, job, placed):
        _, start, finish = placed[job]
        return max(finish - max(start, self.now), 0)

    def _unsent(self, placed):
        """What each job still needs and returns, with a label that is alike for shared data."""
        for job, (node, _, finish) in placed.items():
            task, flow = self.tasks[job[:2]], self.flows[job[0]]
            owner, undelivered = flow.get("owner", node), 1 - self.progress(job).get("delivered", 0)
            done = self.progress(job).get("state") == "finished"
            if job[:2] not in self.inner:
                bits = task.get("output_bits", 0) * (undelivered if done else 1)
                yield "result", Transfer(job, node, owner, bits, finish, [])
            if self.begun(job):
                continue
            bits = task.get("input_bits", 0) * undelivered
            yield "input", Transfer(job, owner, node, bits, self.release(job), [job])
            own = {(x["from"], x["to"]) for x in flow.get("dependencies", []) if "data_bits" in x}
            for key, bits in self.parents[job[:2]]:
                parent = (*key, job[2])
                bits *= undelivered if self.progress(parent).get("state") == "finished" else 1
                sender, _, made = placed[parent]
                label = "output" if self.shared and (key[1], job[1]) not in own else job
                yield label, Transfer(parent, sender, node, bits, made, [job])

    def transfers(self, placed):
        """Every transfer, with when it leaves and arrives."""
        merged = {}
        for label, new in self._unsent(placed):
            if new.bits > 0 and new.sender != new.receiver:
                old = merged.setdefault((label, new.job, new.receiver), new)
                old.bits, old.needed_by = max(old.bits, new.bits), {*old.needed_by, *new.needed_by}
        sent, flows = list(merged.values()), []
        for x in sent:
            x.leaves = max(x.leaves, self.now, self.window(x.sender, x.receiver)[0])
            x.arrives = x.leaves + self.send(x.sender, x.receiver, x.bits)
            latency = self._delay(self.routes[x.sender, x.receiver], 0)
            flows.append((x.leaves + latency, x.bits, self.needs(x.sender, x.receiver)))
        for x, end in zip(sent, drained(flows) if self.shared else [], strict=False):
            x.arrives = end
        return sent

    def earliest(self, placed, sent):
        """When each job has its data, its release and its node."""
        ready = {
            job: max(
                self.now,
                self.release(job),
                self.nodes[node].get("available_s", 0),
                *(placed[*parent, job[2]][2] for parent, _ in self.parents[job[:2]]),
            )
            for job, (node, _, _) in placed.items()
        }
        for x in sent:
            for job in x.needed_by:
                ready[job] = max(ready[job], x.arrives)
        return ready

    def faults(self, placed):
        """The kinds of constraint that the plan breaks."""
        counts = Counter(job[0] for job in {(w, frame) for w, _, frame in placed})
        if placed.keys() != {(*key, n) for key in self.tasks for n in range(counts[key[0]] or 1)}:
            return {"missing"}
        for job, (node, _, _) in placed.items():
            if (
                node != self.progress(job).get("node", placed[*job[:2], 0][0])
                or self.run(job[:2], node) == math.inf
            ):
                return {"node"}
        if any(
            self.send(x.sender, x.receiver, x.bits) == math.inf for _, x in self._unsent(placed)
        ):
            return {"node"}
        sent, held = self.transfers(placed), Counter()
        found = {"lost" for x in sent if x.arrives > self.window(x.sender, x.receiver)[1] + SLACK}
        ready, spans = self.earliest(placed, sent), defaultdict(list)
        for job, (node, start, finish) in placed.items():
            true = self.begun(job) or (start, start + self.run(job[:2], node))
            if abs(start - true[0]) > SLACK or abs(finish - true[1]) > SLACK:
                found.add("times")
            if not self.begun(job) and start < ready[job] - SLACK:
                found.add("early")
            if job[2] == 0 and self.progress(job).get("state") != "finished":
                held[node] += self.tasks[job[:2]].get("memory_bytes", 0)
            if self._run_left(job, placed) > SLACK:
                spans[node].append((start, finish - SLACK))
        for name, node in self.nodes.items():
            if held[name] > node.get("memory_bytes", math.inf):
                found.add("memory")
            most = max(
                (sum(s <= at < f for s, f in spans[name]) for at, _ in spans[name]), default=0
            )
            if most > node.get("cores", 1):
                found.add("cores")
        return found

    def frame_ends(self, placed, sent):
        """When each (workflow, frame) has run and returned its results."""
        ends = Counter()
        times = [(job, finish) for job, (_, _, finish) in placed.items()]
        for (name, _, frame), end in times + [(x.job, x.arrives) for x in sent if not x.needed_by]:
            ends[name, frame] = max(ends[name, frame], end)
        return ends

    def _loads(self, placed, sent, per_s):
        """The share of each node and resource that workflows take at these rates."""
        nodes, resources = dict.fromkeys(self.nodes, 0), Counter()
        for job, (node, _, _) in placed.items():
            if job[2] == 0:
                cores = self.nodes[node].get("cores", 1)
                nodes[node] += per_s[job[0]] * self._run_left(job, placed) / cores
        for x in sent:
            if self.shared and x.job[2] == 0:
                for resource, seconds in self.needs(x.sender, x.receiver).items():
                    resources[resource] += per_s[x.job[0]] * x.bits * seconds
        return nodes, resources

    def metrics(self, placed):
        sent, accounts = self.transfers(placed), []
        ends = self.frame_ends(placed, sent)
        for name, flow in self.flows.items():
            jobs = [(name, task["id"], 0) for task in flow["tasks"]]
            hosts = [placed[job][0] for job in jobs]
            spent = [
                (host, self.nodes[host].get("power_w", 0) * self._run_left(job, placed))
                for job, host in zip(jobs, hosts, strict=True)
            ]
            for x in sent:
                spent += self._sending(x.sender, x.receiver, x.bits) if x.job in jobs else []
            period = flow.get("period_s", 0)
            slowest = max(end - n * period for (w, n), end in ends.items() if w == name)
            accounts.append(self._priced(flow, hosts, slowest, spent))
        began = max(self.now, min(flow.get("release_s", 0) for flow in self.flows.values()))
        span = max(ends.values()) - began
        rates = {name: 1 / flow.get("period_s", math.inf) for name, flow in self.flows.items()}
        once = 1 / span if span > 0 else 0
        nodes, resources = self._loads(placed, sent, {w: hz or once for w, hz in rates.items()})
        steady = [load for loads in self._loads(placed, sent, rates) for load in loads.values()]
        metrics = self._summary(accounts) | {
            "sustainable": max(steady) <= 1 + 1e-9,
            "node_utilisation": nodes,
            "resource_utilisation": dict(resources),
        }
        if streams := [x[1] for x, hz in zip(accounts, rates.values(), strict=True) if hz]:
            del metrics["mean_latency_s"]  # It depends on which frames count as steady.
            metrics["worst_latency_s"] = max(streams)
        return metrics


def jobs(plan):
    """`placed`, from a plan file."""
    return {
        (x["workflow"], x["task"], x.get("frame", 0)): (x["node"], x["start_s"], x["finish_s"])
        for x in plan["schedule"]
    }


def assert_same_transfers(plan, reference):
    """A plan file lists the transfers that the reference finds for its schedule, to 1e-9."""
    ours = [
        (
            x["workflow"],
            x["task"],
            x.get("frame", 0),
            x["from"],
            x["to"],
            x["bits"],
            x["finish_s"],
            x["start_s"],
        )
        for x in plan["transfers"]
    ]
    theirs = [
        (*x.job, x.sender, x.receiver, x.bits, x.arrives, x.leaves)
        for x in reference.transfers(jobs(plan))
    ]
    assert [x[:5] for x in sorted(ours)] == [x[:5] for x in sorted(theirs)]
    figures = ([x[5:] for x in sorted(rows)] for rows in (ours, theirs))
    np.testing.assert_allclose(*figures, rtol=1e-9)


def assert_same_figures(metrics, reference, placed):
    """Idle media aside, the metrics are the reference's."""
    busy = {name: load for name, load in metrics["resource_utilisation"].items() if load}
    expected = reference.metrics(placed)
    expected["resource_utilisation"] = +Counter(expected["resource_utilisation"])
    assert_same_metrics(metrics | {"resource_utilisation": busy}, expected)
