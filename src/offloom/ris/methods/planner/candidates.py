"""Solving one offload set: a start for the surface and the powers, a descent, and a score."""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import Deadline
from offloom.ris.arrays import Arrays, surface_off
from offloom.ris.methods.planner.descent import DescentSettings, descend
from offloom.ris.model.beams import add_beam, efficient_output, modes_of
from offloom.ris.model.channels import amplifier_inputs, amplifier_output, rescale
from offloom.ris.model.cost import is_late, late_saving_per_hz
from offloom.ris.model.evaluation import Evaluation, Rank, rank, run_model
from offloom.ris.model.linalg import squared_norm
from offloom.ris.model.screening import screen
from offloom.ris.model.surrogate import RadioState

# Of p_max, by sector. Reflected users leak through θ12 and load the amplifiers, so start quieter.
_FIRST_POWER = (0.2, 0.8)
_NEW_BEAM = 0.5
"""A newcomer's beam, against those already there."""


class Candidate(NamedTuple):
    """A scored plan, with the `late_ok` and `weights` of its `Subproblem`, to start again from."""

    rank: Rank
    outcome: Evaluation
    late_ok: np.ndarray
    weights: np.ndarray

    @property
    def offload(self) -> np.ndarray:
        return self.outcome.offload


def better(first: Candidate, second: Candidate) -> Candidate:
    """The candidate of lower rank, or the first on a tie."""
    return second if second.rank < first.rank else first


@kernel(vectorised=True)
def _set_senders(
    arrays: Arrays,
    offload: np.ndarray,
    order: np.ndarray,
    directions: np.ndarray,
    power_factors: np.ndarray,
    output_w: float,
    radio: RadioState,
    weights: np.ndarray,
) -> None:
    """Silence who left, and give each newcomer a power, a weight and the next direction.

    A newcomer who is far from the surface starts louder. The surface ends at `output_w`.
    """
    kept, senders, typical, kept_bits, kept_weight = 0, 0, 0.0, 0.0, 0.0
    for k in range(len(offload)):
        radio.power_w[k] *= offload[k]
        weights[k] *= offload[k]
        senders += offload[k]
        typical += offload[k] * math.sqrt(squared_norm(arrays.to_surface[k]))
        if radio.power_w[k] > 0.0:
            kept += 1
            kept_bits += arrays.users[k].data_bits
            kept_weight += weights[k]
    if kept == senders:
        return
    present = squared_norm(radio.theta[0]) + squared_norm(radio.theta[1])
    weight = _NEW_BEAM * math.sqrt(present / kept) if kept else 1.0
    for k in order:
        if offload[k] and radio.power_w[k] == 0.0:
            user, near = arrays.users[k], math.sqrt(squared_norm(arrays.to_surface[k]))
            share = _FIRST_POWER[user.sector] * (typical / senders / near if near else 1.0)
            wanted_w = user.power_max_w * share * power_factors[k]
            radio.power_w[k] = min(max(wanted_w, user.power_min_w), user.power_max_w)
            weights[k] = user.data_bits * (kept_weight / kept_bits if kept_bits else 1.0)
            if len(directions):
                add_beam(arrays, k, directions[kept % len(directions)], weight, radio.theta)
            kept += 1
    rescale(amplifier_inputs(arrays, radio.power_w), radio.theta, output_w)


def _pool_prices(arrays: Arrays, outcome: Evaluation, late_ok: np.ndarray) -> tuple[float, float]:
    """What one more hertz of each pool would save the senders who may miss a hard deadline."""
    site, prices = arrays.site, [0.0, 0.0]
    if site.hard_deadlines and outcome.score.late_users:
        for k in (late_ok & outcome.offload).nonzero()[0]:
            user, rate = arrays.users[k], outcome.compute_hz[k]
            if is_late(outcome.latency_s[k], user.deadline_s):
                kappa = site.offload_price * site.edge_kappa
                saved = late_saving_per_hz(user, site, len(late_ok), kappa, rate)
                prices[user.task] = max(prices[user.task], float(saved))
    return prices[0], prices[1]


class OffloadSetSolver:
    """Finds the surface, powers and rates for any offload set of one instance.

    It holds what all sets share, such as the link's eigenmodes and the screened users. Given a
    `pattern`, the phases are fixed and only the surface's overall gain is free.
    """

    def __init__(
        self, arrays: Arrays, time_limit: Deadline, pattern: np.ndarray | None = None
    ) -> None:
        self.arrays, self.time_limit, self.pattern = arrays, time_limit, pattern
        self.users, antennas, self.cells = arrays.sizes
        self.steer = pattern is None and self.cells > 0
        gains, modes = modes_of(arrays) if self.cells else (np.zeros(1), np.empty(0))
        self.gains: np.ndarray = gains
        self.modes = modes if self.steer else np.empty((0, antennas), complex)
        self.screened = screen(arrays, self.gains[0])
        self.output_w = efficient_output(arrays.site, self.gains[0])
        self.late_ok = np.array([not arrays.site.hard_deadlines] * self.users)
        self._order = (-arrays.users["data_bits"]).argsort(kind="stable")
        self._even = np.array([1.0] * self.users)

    def without_surface(self) -> "OffloadSetSolver":
        """A solver for the same users and time limit, whose candidates have no cells."""
        return OffloadSetSolver(self.arrays.without_surface(), self.time_limit)

    def all_local(self) -> Candidate:
        """The candidate in which nobody offloads."""
        return self.score(np.zeros(self.users, bool), np.zeros(self.users), surface_off(self.cells))

    def score(self, offload: np.ndarray, power_w: np.ndarray, theta: np.ndarray) -> Candidate:
        """Score decisions with no descent. `theta` is scaled down in place if over budget."""
        inputs_w = amplifier_inputs(self.arrays, power_w)
        if amplifier_output(inputs_w, theta) > self.arrays.site.surface_power_max_w:
            rescale(inputs_w, theta, self.arrays.site.surface_power_max_w)
        return self.wrap(run_model(self.arrays, offload, power_w, theta))

    def wrap(self, outcome: Evaluation) -> Candidate:
        """The candidate for decisions that are already scored."""
        weights = outcome.offload / max(np.count_nonzero(outcome.offload), 1)
        return Candidate(rank(self.arrays, outcome), outcome, self.late_ok, weights)

    def cold_start(
        self, offload: np.ndarray, settings: DescentSettings, rng: np.random.Generator | None = None
    ) -> Candidate:
        """Descend from a matched beam a user, each on its own eigenmode; with `rng`, on a mix."""
        senders = np.count_nonzero(offload)
        if not senders:
            return self.all_local()
        theta = surface_off(self.cells) if self.pattern is None else self.pattern.copy()
        radio = RadioState(theta, np.zeros(self.users), np.zeros(self.users))
        arrays, weights = self.arrays, np.zeros(self.users)
        modes, factors = self.modes[:senders], self._even
        if rng is not None:
            factors = np.exp(rng.normal(0, 0.7, self.users))
        if rng is not None and self.steer:
            gains = self.gains[: len(modes)] + 1e-6 * self.gains[0] + 1e-100
            mixing = rng.normal(size=(senders, 2 * len(modes))).view(complex)
            modes = (mixing / np.sqrt(gains)) @ modes
        _set_senders(arrays, offload, self._order, modes, factors, self.output_w, radio, weights)
        return self._descend(offload, self.late_ok, radio, weights, settings, math.inf)

    def warm_start(
        self,
        start: Candidate,
        offload: np.ndarray,
        settings: DescentSettings,
        to_beat: float = math.inf,
        late_ok: np.ndarray | None = None,
    ) -> Candidate:
        """Descend from another candidate, and stop early if the loss stays far above `to_beat`."""
        arrays, old = self.arrays, start.outcome
        was_off = self.cells and not old.score.surface_power_w
        if was_off or not np.count_nonzero(offload & start.offload):
            return self.cold_start(offload, settings)
        radio = RadioState(old.theta.copy(), old.power_w.copy(), np.zeros(self.users))
        weights = start.weights.copy()
        output_w = max(self.output_w, old.score.surface_power_w)
        _set_senders(arrays, offload, self._order, self.modes, self._even, output_w, radio, weights)
        to_beat -= self.screened["local_loss"] @ ~offload
        late_ok = start.late_ok if late_ok is None else late_ok
        price = _pool_prices(arrays, old, late_ok)
        return self._descend(offload, late_ok, radio, weights, settings, to_beat, price)

    def improve(self, best: Candidate, settings: DescentSettings) -> Candidate:
        """`best`, or what another descent on its offload set makes of it, if that is better."""
        return better(best, self.warm_start(best, best.offload, settings))

    def _descend(
        self,
        offload: np.ndarray,
        late_ok: np.ndarray,
        radio: RadioState,
        weights: np.ndarray,
        settings: DescentSettings,
        to_beat: float,
        price: tuple[float, float] = (0.0, 0.0),
    ) -> Candidate:
        arrays, steer, alarm = self.arrays, self.steer, self.time_limit.alarm
        descend(arrays, offload, late_ok, price, steer, settings, to_beat, radio, weights, alarm)
        outcome = run_model(self.arrays, offload, radio.power_w, radio.theta)
        return Candidate(rank(self.arrays, outcome), outcome, late_ok, weights)
