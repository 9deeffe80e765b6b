"""The model again, slowly and from the file's own words. It imports nothing from offloom."""

import itertools
import math

import numpy as np
import pytest

RADIO = {
    "bandwidth_hz": 2e6,
    "tx_power_w": 0.5,
    "noise_w": 1e-13,
    "gain_at_1m": 1e-4,
    "path_loss_exponent": 3.5,
    "range_m": 120,
    "samples": 20,
}
OBJECTIVE = {
    "kind": "fair_cost",
    "deadlines": "hard",
    "alpha": 0.3,
    "late_weight": 20,
    "risk_weight": 5,
}


def filtered(track):
    """The textbook filter on (x, y, vx, vy)."""
    sensed = 4 if "velocity_mps" in track else 2
    readings = np.hstack([track["position_m"], track.get("velocity_mps", track["position_m"])])
    pushes = np.array(track.get("acceleration_mps2", np.zeros((len(readings), 2))))
    sp, sv = track.get("position_noise_m", 2), track.get("velocity_noise_mps", 0.5)
    cov = np.diag([sp**2] * 2 + [(sv if sensed == 4 else 30) ** 2] * 2)
    look, noise = np.eye(4)[:sensed], cov[:sensed, :sensed]
    state = look.T @ readings[0, :sensed]
    for dt, reading, push in zip(np.diff(track["time_s"]), readings[1:], pushes[1:], strict=True):
        move, drive = np.kron([[1, dt], [0, 1]], np.eye(2)), np.kron([[dt**2 / 2], [dt]], np.eye(2))
        state = move @ state + drive @ push
        cov = move @ cov @ move.T + track.get("acceleration_noise_mps2", 0.2) ** 2 * drive @ drive.T
        gain = cov @ look.T @ np.linalg.inv(look @ cov @ look.T + noise)
        state = state + gain @ (reading[:sensed] - look @ state)
        cov = (np.eye(4) - gain @ look) @ cov
    return state


class Reference:
    """The paper's model, in which no transfer slows another. `shared_reference` has the rest."""

    def __init__(self, document):
        self.shared, self.now = document.get("network") != "independent", document.get("now_s", 0)
        self.nodes = {node["id"]: {"kind": "edge"} | node for node in document["nodes"]}
        self.flows = {flow["id"]: flow for flow in document["workflows"]}
        self.tasks = {(f["id"], t["id"]): t for f in self.flows.values() for t in f["tasks"]}
        self.goal = OBJECTIVE | document.get("objective", {})
        dues = [
            max(f.get("release_s", 0) - self.now, 0) + (10 if "period_s" in f else f["deadline_s"])
            for f in self.flows.values()
            if "deadline_s" in f or "period_s" in f
        ]
        self.radio = RADIO | {"horizon_s": max(dues, default=10)} | document.get("radio", {})
        self.parents = {key: [] for key in self.tasks}
        for name, flow in self.flows.items():
            for arc in flow.get("dependencies", []):
                bits = arc.get("data_bits", self.tasks[name, arc["from"]].get("output_bits", 0))
                self.parents[name, arc["to"]].append(((name, arc["from"]), bits))
        self.inner = {parent for arcs in self.parents.values() for parent, _ in arcs}
        wired = [{x["from"], x["to"]} for x in document.get("links", [])]
        deaf = set().union(*wired) if self.shared and "radio" not in document else set()
        self.motions, self.homes = {}, {}
        self.links = self._radio_links(deaf)
        for ends in (("to", "from"), ("from", "to")):
            for link in document.get("links", []):
                self.links[link[ends[0]], link[ends[1]]] = {"sure": 1} | link
        self.routes = {(a, b): self._route(a, b) for a in self.nodes for b in self.nodes}

    def _radio_links(self, deaf):
        radio, paths, links = self.radio, {}, {}
        times = np.linspace(0, radio["horizon_s"], radio["samples"] + 1)[1:, None]
        for name, node in self.nodes.items():
            if name in deaf and node["kind"] == "robot":
                continue
            if "track" in node:
                state = filtered(node["track"])
            elif "position_m" in node:
                state = np.array([*node["position_m"], *node.get("velocity_mps", [0, 0])])
            else:
                continue
            self.motions[name], paths[name] = state, state[:2] + times * state[2:]

        def in_range(a, b):
            """From when to when, counted from now; None if never or too late."""
            gap, speed = (self.motions[a] - self.motions[b]).reshape(2, 2)
            beyond = gap @ gap - radio["range_m"] ** 2
            if not speed.any():
                return None if beyond > 0 else (0, np.inf)
            roots = np.sort(np.roots([speed @ speed, 2 * gap @ speed, beyond]))
            if np.iscomplex(roots).any() or roots[1] <= 0 or roots[0] > max(radio["horizon_s"], 10):
                return None
            return max(roots[0].real, 0), roots[1].real

        def link(a, b):
            apart = np.linalg.norm(paths[a] - paths[b], axis=1)
            if self.shared and (window := in_range(a, b)):
                span = min((window[1] - window[0]) * (1 - 1e-9), radio["horizon_s"])
                gap = self.motions[a] - self.motions[b]
                at = window[0] + times * span / radio["horizon_s"]
                apart = np.linalg.norm(gap[:2] + at * gap[2:], axis=1)
            elif self.shared:
                apart = np.full(len(times), np.inf)
            gain = radio["gain_at_1m"] * np.maximum(apart, 1) ** -radio["path_loss_exponent"]
            rates = radio["bandwidth_hz"] * np.log2(
                1 + radio["tx_power_w"] * gain / radio["noise_w"]
            )
            sure = np.mean(apart <= radio["range_m"])
            return {
                "rate_bps": rates.mean(),
                "sure": sure,
                "power_w": radio["tx_power_w"],
                "radio": 1,
            }

        robots, edges = (
            [n for n in paths if self.nodes[n]["kind"] == k] for k in ("robot", "edge")
        )
        for robot in robots:
            heard = [edge for edge in edges if not self.shared or in_range(robot, edge)]
            home = sorted(heard, key=lambda edge: -link(robot, edge)["rate_bps"])
            if self.shared:
                work = min(map(self._ahead, self._owned_by(robot)), default=0)
                waits = {edge: in_range(robot, edge) for edge in home}
                home.sort(key=lambda x: max(waits[x][0], work) if waits[x][1] > work else np.inf)
            home = home[:1]
            self.homes[robot] = home
            for other in home + [
                peer for peer in robots if peer != robot and link(robot, peer)["sure"]
            ]:
                links[robot, other] = links[other, robot] = link(robot, other)
        return links

    def _owned_by(self, robot):
        return [flow for flow in self.flows.values() if flow.get("owner") == robot]

    def _ahead(self, flow):
        """How long until its release, or a stream's next."""
        ahead = flow.get("release_s", 0) - self.now
        return ahead % flow["period_s"] if ahead < 0 and "period_s" in flow else max(ahead, 0)

    def _route(self, a, b):
        """The hops from a to b, or None."""
        if a == b:
            return []
        if "radio" in self.links.get((a, b), {}):
            return [(a, b)]
        relays = [
            n for n, node in self.nodes.items() if node["kind"] != "robot" and n not in (a, b)
        ]
        paths = (
            list(itertools.pairwise([a, *middle, b]))
            for count in range(len(relays) + 1)
            for middle in itertools.permutations(relays, count)
        )
        paths = (hops for hops in paths if all(hop in self.links for hop in hops))
        return min(paths, key=lambda hops: round(self._delay(hops, 1e6), 11), default=None)

    def _delay(self, hops, bits):
        return sum(
            self.links[h].get("latency_s", 0) + bits / self.links[h]["rate_bps"] for h in hops
        )

    def send(self, a, b, bits):
        if bits == 0 or a is None or b is None:
            return 0
        return math.inf if self.routes[a, b] is None else self._delay(self.routes[a, b], bits)

    def run(self, key, name):
        task, node, owner = self.tasks[key], self.nodes[name], self.flows[key[0]].get("owner")
        if name not in task.get("pin", [name]) or self.send(owner, name, 1) == math.inf:
            return math.inf
        for entry in (name, node["kind"]):
            if entry in task.get("runtime_s", {}):
                return task["runtime_s"][entry]
        return (
            task["cycles"] / node["cpu_hz"] if "cycles" in task and "cpu_hz" in node else math.inf
        )

    def ready(self, key, name, placed):
        flow = self.flows[key[0]]
        fetch = self.send(flow.get("owner"), name, self.tasks[key].get("input_bits", 0))
        arrivals = [
            placed[p][2] + self.send(placed[p][0], name, bits) for p, bits in self.parents[key]
        ]
        return max(
            flow.get("release_s", 0) + fetch, self.nodes[name].get("available_s", 0), *arrivals
        )

    def is_valid(self, placed):
        """`placed` maps each (workflow, task) to (node, start, finish)."""
        return placed.keys() == self.tasks.keys() and all(
            abs(finish - start - self.run(key, name)) <= 1e-6
            and start >= self.ready(key, name, placed) - 1e-6
            and (
                finish - start <= 1e-6
                or sum(n == name and s <= start < f - 1e-6 for n, s, f in placed.values())
                <= self.nodes[name].get("cores", 1)
            )
            for key, (name, start, finish) in placed.items()
        )

    def _weight(self, name):
        node = self.nodes[name]
        return node.get("energy_weight", (node["kind"] == "robot") / node.get("battery", 1))

    def _sending(self, a, b, bits):
        """Each sender on the route, with its joules."""
        hops = self.routes[a, b] if bits else []
        return [
            (hop[0], self.links[hop].get("power_w", 0) * bits / self.links[hop]["rate_bps"])
            for hop in hops
        ]

    def _account(self, flow, placed):
        owner, end, spent = flow.get("owner"), 0, []
        for task in flow["tasks"]:
            key = flow["id"], task["id"]
            name, start, finish = placed[key]
            back = 0 if key in self.inner else task.get("output_bits", 0)
            end = max(end, finish + self.send(name, owner, back))
            spent.append((name, self.nodes[name].get("power_w", 0) * (finish - start)))
            sent = [(placed[parent][0], name, bits) for parent, bits in self.parents[key]]
            if owner is not None:
                sent += [(owner, name, task.get("input_bits", 0)), (name, owner, back)]
            spent += [part for transfer in sent for part in self._sending(*transfer)]
        return self._priced(
            flow, [placed[flow["id"], t["id"]][0] for t in flow["tasks"]], end, spent
        )

    def _priced(self, flow, hosts, end, spent):
        routes = [self.routes[flow["owner"], name] for name in hosts if "owner" in flow]
        risk = sum(1 - math.prod(self.links[hop]["sure"] for hop in x) for x in routes) / len(hosts)
        latency = end - flow.get("release_s", 0)
        share, deadline = flow.get("time_weight", 0.5), flow.get("deadline_s", math.inf)
        cost = share * latency + (1 - share) * sum(self._weight(n) * joules for n, joules in spent)
        cost += (
            self.goal["late_weight"] * max(0, latency / deadline - 1)
            + self.goal["risk_weight"] * risk
        )
        return end, latency, spent, latency > deadline + 1e-6, risk, cost

    def metrics(self, placed):
        return self._summary([self._account(flow, placed) for flow in self.flows.values()])

    def _summary(self, accounts):
        ends, latencies, spent, late, risks, costs = zip(*accounts, strict=True)
        power, count = 1 + self.goal["alpha"], len(costs)
        fair = (sum(cost**power for cost in costs) / count) ** (1 / power)
        energy = {n: sum(j for x in spent for m, j in x if m == n) for n in self.nodes}
        mean = sum(costs) / count
        return {
            "loss": max(max(ends) - self.now, 0) if self.goal["kind"] == "makespan" else fair,
            "makespan_s": max(ends),
            "mean_latency_s": sum(latencies) / count,
            "mean_energy_j": sum(energy.values()) / count,
            "miss_rate": sum(late) / max(sum("deadline_s" in f for f in self.flows.values()), 1),
            "reliability": 1 - sum(risks) / count,
            "cost_std": math.sqrt(sum((cost - mean) ** 2 for cost in costs) / count),
            "node_energy_j": energy,
        }

    def standing(self, metrics):
        return metrics["miss_rate"] * (self.goal["deadlines"] == "hard"), metrics["loss"]

    def best(self, placed=None):
        """The best standing over every order and every choice of nodes; infinite if none works."""
        placed = placed or {}
        if len(placed) == len(self.tasks):
            return self.standing(self.metrics(placed))
        best = math.inf, math.inf
        for key, name in itertools.product(self.tasks.keys() - placed.keys(), self.nodes):
            if all(parent in placed for parent, _ in self.parents[key]):
                run, cores = self.run(key, name), self.nodes[name].get("cores", 1)
                busy = sorted(f for n, s, f in placed.values() if n == name and f > s)
                free = busy[-cores] if len(busy) >= cores and run > 0 else 0
                start = max(self.ready(key, name, placed), free)
                if start + run < math.inf:
                    best = min(best, self.best(placed | {key: (name, start, start + run)}))
        return best


def placements(plan):
    return {
        (row["workflow"], row["task"]): (row["node"], row["start_s"], row["finish_s"])
        for row in plan["schedule"]
    }


def assert_same_metrics(ours, theirs):
    for name, value in theirs.items():
        assert ours[name] == pytest.approx(value, rel=1e-7, abs=1e-9), name
