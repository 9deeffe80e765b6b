"""The simulator, run on true positions and drawn run times, and stopped at each release."""

import math
import zlib

import numpy as np

from offloom.core.schema import read_only
from offloom.workflow.arrays import CLOUD, LINK, NOBODY, ROBOT, Conditions
from offloom.workflow.env.arrivals.motion import Motion
from offloom.workflow.model.conditions import pack_conditions
from offloom.workflow.model.metrics import add_spending, new_spending
from offloom.workflow.model.network import connect, find_routes, radio_users, reconnect
from offloom.workflow.model.resources import hop_table, overlap_hops, resource_table
from offloom.workflow.model.simulator.events import advance, next_event_s, requeue, restart
from offloom.workflow.model.simulator.fair_share import reroute
from offloom.workflow.model.simulator.scoring import add_costs, close_accounts
from offloom.workflow.model.simulator.simulation import Simulation
from offloom.workflow.model.simulator.state import STARTED
from offloom.workflow.model.simulator.usage import Usage, usage_of
from offloom.workflow.schema import WorkflowInstance

_RUN_TIMES = 7
_MOST_STEPS = 2_000
"""After so many steps without a release the radios keep their rates, or a robot that leaves for
good would never finish its transfer."""


class World:
    """What really happens to an instance, with so many frames of each workflow.

    A radio link is never cut here: beyond its range it only grows slow, and counts as a risk.
    """

    def __init__(self, instance: WorkflowInstance, counts: np.ndarray, seed: int) -> None:
        self.instance, self.motion = instance, Motion(instance, seed)
        arrays, given = instance.arrays, instance.conditions or pack_conditions(instance)
        lasting = given._replace(
            hops=hop_table(given.hops["resource"]),
            resources=given.resources + len(arrays.nodes),  # Room for other media and routes.
            longest_route=given.longest_route + 2,
        )
        self.simulation = Simulation(arrays, read_only(lasting), counts)
        self.state, self.spending = self.simulation.state, new_spending(arrays)
        self._draw_run_times(seed)
        self._radios = np.array(radio_users(instance))
        self._moves = self.motion.moves and bool(self._radios[arrays.nodes["kind"] == ROBOT].any())
        self._step, self._charged = -1, 0
        self._usages: list[Usage] = []
        self._opens_s = np.zeros(arrays.links.shape)
        self.out_of_range = 0
        """How many transfers have left over a radio link that was out of range."""
        self.unstarted = np.zeros(0, np.int64)
        """The jobs that have been decided, and have not started."""
        self._uncharged = self.unstarted
        self.state.jobs["node"][: len(arrays.tasks)] = arrays.run_s.argmin(axis=1)  # If begun.
        self.state.accounts["end_s"] = arrays.workflows["release_s"]
        restart(self.simulation.arrays, self.simulation.conditions, self.state)

    def _draw_run_times(self, seed: int) -> None:
        """Log-normal, with the given mean. A workflow's depend only on the seed and its id."""
        arrays, jobs, frames = self.simulation.arrays, self.state.jobs, self.state.frames
        scale = np.ones(len(arrays.tasks))
        for place, flow in enumerate(self.instance.workflows):
            variance = np.log1p(np.square([task.runtime_spread for task in flow.tasks]))
            if variance.any():
                rng = np.random.default_rng([seed, _RUN_TIMES, zlib.crc32(flow.id.encode())])
                normal = rng.standard_normal((self.simulation.counts[place], len(variance)))
                luck = np.exp(normal * np.sqrt(variance) - variance / 2)
                tasks = arrays.workflows[place].first_task + np.arange(len(variance))
                if flow.period_s:
                    jobs["luck"][frames["offset"][frames["workflow"] == place, None] + tasks] = luck
                else:
                    scale[tasks] = luck[0]
        self.simulation.arrays = read_only(arrays._replace(run_s=arrays.run_s * scale[:, None]))

    def take_up(self, decided: np.ndarray, planned: Conditions | None) -> None:
        """Go on with what has been written into `state.jobs`, of which these are newly decided.

        Transfers wait for a radio link as long as the plan's conditions say that it is to open.
        """
        if planned and self._moves and (planned.hops["opens_s"] > planned.now_s).any():
            self._opens_s, self._step = planned.hops["opens_s"], -1
        self._uncharged = np.append(
            self._uncharged, decided[decided < len(self.instance.arrays.tasks)]
        )
        jobs = np.append(self.unstarted, decided)
        self.unstarted = jobs[self.state.jobs["stage"][jobs] != STARTED]
        requeue(self.state, self.unstarted)

    def play_until(self, until_s: float) -> None:
        """Play all that happens before then, rating the radios anew in each step of the motion."""
        clock, step_s, began_s = self.state.clock[0], self.motion.step_s, self.instance.now_s
        for _ in range(_MOST_STEPS if self._moves else 0):
            draining = self.state.links.routes["flows"][
                : self.state.links.counts["routes"][0]
            ].any()
            time_s = clock.now_s if draining else max(next_event_s(self.state), clock.now_s)
            if time_s >= until_s:
                break
            if time_s >= began_s + (self._step + 1) * step_s:
                self._step = max(self._step + 1, math.floor((time_s - began_s) / step_s))
                self._connect((self._step + 0.5) * step_s)
            self._advance(min(began_s + (self._step + 1) * step_s, until_s))
        self._advance(until_s)

    def finish(self) -> None:
        """Play to the end, and fill in the accounts."""
        self.play_until(np.inf)
        close_accounts(self.simulation.arrays, self.state)
        if self._usages:
            self.simulation.recorded = Usage(*map(np.concatenate, zip(*self._usages, strict=True)))

    def _advance(self, until_s: float) -> None:
        """What starts meanwhile is charged at the present rates."""
        arrays, state = self.simulation.arrays, self.state
        advance(arrays, self.simulation.conditions, state, until_s)
        if until_s < np.inf:
            state.clock[0].now_s = max(until_s, state.clock[0].now_s)
        started = state.jobs["stage"][self._uncharged] == STARTED
        jobs, sent = (
            state.jobs[self._uncharged[started]],
            self.simulation.transfers[self._charged :],
        )
        add_costs(arrays, state, jobs, sent)
        add_spending(arrays, jobs, sent, self.spending)
        if self._moves and self.simulation.conditions.shared:
            self._usages.append(
                usage_of(arrays, state.links, self.simulation.transfers, self._charged)
            )
            beyond = arrays.routes["reliability"][sent["sender"], sent["receiver"]] == 0
            self.out_of_range += int((beyond & (sent["leave_s"] < until_s)).sum())
        self._uncharged, self._charged = self._uncharged[~started], self._charged + len(sent)

    def _connect(self, time_s: float) -> None:
        """Each robot joins the best edge server then, and transfers under way follow it."""
        arrays, radio = self.simulation.arrays, self.instance.radio
        nodes, links = arrays.nodes.copy(), arrays.links.copy()
        nodes["positioned"], path_m = self._radios, self.motion.positions_m(time_s)[:, None].copy()
        links[links["radio"]] = np.zeros((), LINK)
        routes = connect(nodes, links, path_m, radio)
        stations = self._radios & (nodes["kind"] != CLOUD)
        cut = (routes["via"] == NOBODY) & stations & (stations & (nodes["kind"] == ROBOT))[:, None]
        if cut.any():
            links["radio"] |= cut | cut.T
            links = reconnect(nodes, links, routes, path_m, radio)[0]
            routes = find_routes(nodes, links)
        of_link = resource_table(self.instance, nodes, links, lasting=True).of_link
        hops = hop_table(of_link)
        hops["opens_s"] = self._opens_s
        if self.simulation.conditions.shared:
            overlap_hops(links, routes, of_link)
        self.simulation.arrays = read_only(arrays._replace(nodes=nodes, links=links, routes=routes))
        self.simulation.conditions = read_only(self.simulation.conditions._replace(hops=hops))
        reroute(self.simulation.arrays, self.simulation.conditions, self.state.links)
