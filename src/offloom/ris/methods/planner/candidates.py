"""Trying an offload set: a start for the surface and the powers, a descent, and a verdict."""

import math
from typing import NamedTuple

import numpy as np

from offloom.core.jit.kernel import kernel
from offloom.core.search.deadline import Deadline
from offloom.ris.arrays import TOLERANCE, Arrays, Site, surface_off
from offloom.ris.methods.planner.descent import Schedule, descend
from offloom.ris.model.beams import add_beam, modes_of
from offloom.ris.model.cost import (
    NEVER_S,
    amplifier_inputs,
    amplifier_output,
    rescale,
    surface_draw,
)
from offloom.ris.model.linalg import energy
from offloom.ris.model.screening import screen
from offloom.ris.model.surrogate import Radio
from offloom.ris.plan import Outcome, judge

Rank = tuple[int, float]

# Of p_max, by sector. Reflected users leak through θ12 and load the amplifiers, so start quieter.
_FIRST_POWER = (0.2, 0.8)
_LEAST_SNR = 4.0
_NEW_BEAM = 0.5
"""A newcomer's beam, against those already there."""


def rank(arrays: Arrays, outcome: Outcome) -> Rank:
    """Lower is better: the users who miss a hard deadline, and then -reward."""
    if not max(outcome.upload_s.tolist()) < NEVER_S or not outcome.score.reward > -math.inf:
        return len(arrays.users) + 1, math.inf
    return outcome.score.late_users * arrays.site.hard_deadlines, -outcome.score.reward


class Trial(NamedTuple):
    rank: Rank
    outcome: Outcome
    excused: np.ndarray
    urgency: np.ndarray

    @property
    def offload(self) -> np.ndarray:
        return self.outcome.offload


@kernel(vectorised=True)
def _admit(
    arrays: Arrays,
    offload: np.ndarray,
    order: np.ndarray,
    directions: np.ndarray,
    loudness: np.ndarray,
    output_w: float,
    radio: Radio,
    urgency: np.ndarray,
) -> None:
    """Silence who left, and give each newcomer a power, an urgency and the next direction.

    A newcomer who is far from the surface starts louder. The surface ends at `output_w`.
    """
    kept, senders, typical, kept_bits, kept_urgency = 0, 0, 0.0, 0.0, 0.0
    for k in range(len(offload)):
        radio.power_w[k] *= offload[k]
        urgency[k] *= offload[k]
        senders += offload[k]
        typical += offload[k] * math.sqrt(energy(arrays.to_surface[k]))
        if radio.power_w[k] > 0.0:
            kept += 1
            kept_bits += arrays.users[k].data_bits
            kept_urgency += urgency[k]
    if kept == senders:
        return
    present = energy(radio.theta[0]) + energy(radio.theta[1])
    weight = _NEW_BEAM * math.sqrt(present / kept) if kept else 1.0
    for k in order:
        if offload[k] and radio.power_w[k] == 0.0:
            user, near = arrays.users[k], math.sqrt(energy(arrays.to_surface[k]))
            share = _FIRST_POWER[user.sector] * (typical / senders / near if near else 1.0)
            wanted_w = user.power_max_w * share * loudness[k]
            radio.power_w[k] = min(max(wanted_w, user.power_min_w), user.power_max_w)
            urgency[k] = user.data_bits * (kept_urgency / kept_bits if kept_bits else 1.0)
            if len(directions):
                add_beam(arrays, k, directions[kept % len(directions)], weight, radio.theta)
            kept += 1
    rescale(amplifier_inputs(arrays, radio.power_w), radio.theta, output_w)


@kernel(vectorised=True)
def thrifty_output(site: Site, strongest: float) -> float:
    """The output at which the surface spends least on a bit, to within a factor of 2.

    A budget is only a cap: far above the static power, each doubling of the output doubles the
    draw and adds one bit to the rate.
    """
    output_w, snr = site.surface_power_max_w, strongest * site.surface_power_max_w / site.noise_w
    while site.surface_price and snr > _LEAST_SNR:
        now = surface_draw(site, output_w) / math.log1p(snr)
        if surface_draw(site, output_w / 2) / math.log1p(snr / 2) >= now:
            break
        output_w, snr = output_w / 2, snr / 2
    return output_w


def _pool_prices(arrays: Arrays, outcome: Outcome, excused: np.ndarray) -> tuple[float, float]:
    """What one more hertz of each pool would save the senders who may miss a hard deadline."""
    site, prices = arrays.site, [0.0, 0.0]
    if site.hard_deadlines and outcome.score.late_users:
        for k in (excused & outcome.offload).nonzero()[0]:
            user, rate = arrays.users[k], outcome.compute_hz[k]
            if outcome.latency_s[k] > user["deadline_s"] * (1 + TOLERANCE):
                lateness = site.latency_weight / (len(excused) * user["deadline_s"] * rate**2)
                saved = user["cycles"] * (
                    lateness - 2 * site.offload_price * site.edge_kappa * rate
                )
                prices[user["task"]] = max(prices[user["task"]], float(saved))
    return prices[0], prices[1]


class Bench:
    """Tries offload sets on one instance. Given a `pattern`, only the surface's gain is free."""

    def __init__(
        self, arrays: Arrays, time_limit: Deadline, pattern: np.ndarray | None = None
    ) -> None:
        self.arrays, self.time_limit, self.pattern = arrays, time_limit, pattern
        self.users, antennas, self.cells = arrays.sizes
        self.steer = pattern is None and self.cells > 0
        gains, modes = modes_of(arrays) if self.cells else (np.zeros(1), np.empty(0))
        self.gains: np.ndarray = gains
        self.modes = modes if self.steer else np.empty((0, antennas), complex)
        self.prospects = screen(arrays, self.gains[0])
        self.output_w = thrifty_output(arrays.site, self.gains[0])
        self.excused = np.array([not arrays.site.hard_deadlines] * self.users)
        self._order = (-arrays.users["data_bits"]).argsort(kind="stable")
        self._even = np.array([1.0] * self.users)

    def nobody(self) -> Trial:
        return self.as_is(np.zeros(self.users, bool), np.zeros(self.users), surface_off(self.cells))

    def as_is(self, offload: np.ndarray, power_w: np.ndarray, theta: np.ndarray) -> Trial:
        """No descent. The surface is turned down if it is over budget."""
        inputs_w = amplifier_inputs(self.arrays, power_w)
        if amplifier_output(inputs_w, theta) > self.arrays.site.surface_power_max_w:
            rescale(inputs_w, theta, self.arrays.site.surface_power_max_w)
        return self.adopt(judge(self.arrays, offload, power_w, theta))

    def adopt(self, outcome: Outcome) -> Trial:
        """A plan that was made elsewhere."""
        urgency = outcome.offload / max(np.count_nonzero(outcome.offload), 1)
        return Trial(rank(self.arrays, outcome), outcome, self.excused, urgency)

    def cold(
        self, offload: np.ndarray, schedule: Schedule, rng: np.random.Generator | None = None
    ) -> Trial:
        """Start from one matched beam a user, each on its own eigenmode; with `rng`, on a mix."""
        senders = np.count_nonzero(offload)
        if not senders:
            return self.nobody()
        theta = surface_off(self.cells) if self.pattern is None else self.pattern.copy()
        radio = Radio(theta, np.zeros(self.users), np.zeros(self.users))
        directions, loudness, urgency = self.modes[:senders], self._even, np.zeros(self.users)
        if rng is not None:
            loudness = np.exp(rng.normal(0, 0.7, self.users))
        if rng is not None and self.steer:
            gains = self.gains[: len(directions)] + 1e-6 * self.gains[0] + 1e-100
            mixing = rng.normal(size=(senders, 2 * len(directions))).view(complex)
            directions = (mixing / np.sqrt(gains)) @ directions
        _admit(
            self.arrays, offload, self._order, directions, loudness, self.output_w, radio, urgency
        )
        return self._descend(offload, self.excused, radio, urgency, schedule, math.inf)

    def warm(
        self,
        start: Trial,
        offload: np.ndarray,
        schedule: Schedule,
        to_beat: float = math.inf,
        excused: np.ndarray | None = None,
    ) -> Trial:
        """Start from another trial, and give up early on a loss that stays far above `to_beat`."""
        was_off = self.cells and not start.outcome.score.surface_power_w
        if was_off or not np.count_nonzero(offload & start.offload):
            return self.cold(offload, schedule)
        radio = Radio(
            start.outcome.theta.copy(), start.outcome.power_w.copy(), np.zeros(self.users)
        )
        urgency = start.urgency.copy()
        output_w = max(self.output_w, start.outcome.score.surface_power_w)
        _admit(self.arrays, offload, self._order, self.modes, self._even, output_w, radio, urgency)
        allowance = to_beat - self.prospects["local_loss"] @ ~offload
        excused = start.excused if excused is None else excused
        price = _pool_prices(self.arrays, start.outcome, excused)
        return self._descend(offload, excused, radio, urgency, schedule, allowance, price)

    def _descend(
        self,
        offload: np.ndarray,
        excused: np.ndarray,
        radio: Radio,
        urgency: np.ndarray,
        schedule: Schedule,
        allowance: float,
        price: tuple[float, float] = (0.0, 0.0),
    ) -> Trial:
        stop = self.time_limit.alarm
        descend(
            self.arrays,
            offload,
            excused,
            price,
            self.steer,
            schedule,
            allowance,
            radio,
            urgency,
            stop,
        )
        outcome = judge(self.arrays, offload, radio.power_w, radio.theta)
        return Trial(rank(self.arrays, outcome), outcome, excused, urgency)
