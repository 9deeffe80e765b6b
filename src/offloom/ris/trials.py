"""Trying an offload set: a start for the surface and the powers, a descent, and a verdict."""

from typing import NamedTuple

import numpy as np

from offloom.ris.arrays import Arrays, surface_off
from offloom.ris.beams import add_beam, modes_of
from offloom.ris.descent import Schedule, descend
from offloom.ris.model import NEVER_S, amplifier_inputs, amplifier_output, rescale
from offloom.ris.plan import Outcome, judge
from offloom.ris.screening import screen
from offloom.ris.surrogate import Radio

Rank = tuple[int, float]

# Of p_max. Reflected users leak through θ12 and load the amplifiers, so they start quieter.
_FIRST_POWER = np.array([0.2, 0.8])
_NEW_BEAM = 0.5


def rank(arrays: Arrays, outcome: Outcome) -> Rank:
    """Lower is better: the users who miss a hard deadline, and then -reward."""
    if not outcome.upload_s.max() < NEVER_S or not outcome.score.reward > -np.inf:
        return len(arrays.users) + 1, np.inf
    return outcome.score.late_users * arrays.site.hard_deadlines, -outcome.score.reward


class Trial(NamedTuple):
    rank: Rank
    outcome: Outcome
    excused: np.ndarray
    urgency: np.ndarray

    @property
    def offload(self) -> np.ndarray:
        return self.outcome.offload


class Bench:
    """Tries offload sets on one instance. Given a `pattern`, only the surface's gain is free."""

    def __init__(self, arrays: Arrays, pattern: np.ndarray | None = None) -> None:
        self.arrays, self.pattern = arrays, pattern
        self.users, _, self.cells = arrays.sizes
        self.gains, self.modes = modes_of(arrays) if self.cells else (np.zeros(1), np.empty(0))
        self.prospects = screen(arrays, self.gains[0])
        self.excused = np.full(self.users, not arrays.site.hard_deadlines)
        self.bits = arrays.users["data_bits"]
        self.steer = pattern is None and self.cells > 0

    def nobody(self) -> Trial:
        none = np.zeros(self.users)
        return self.as_is(np.zeros(self.users, bool), none, surface_off(self.cells))

    def as_is(self, offload: np.ndarray, power_w: np.ndarray, theta: np.ndarray) -> Trial:
        """No descent. The surface is turned down if it is over budget."""
        inputs_w = amplifier_inputs(self.arrays, power_w)
        if amplifier_output(inputs_w, theta) > self.arrays.site.surface_power_max_w:
            rescale(inputs_w, theta, self.arrays.site.surface_power_max_w)
        outcome = judge(self.arrays, offload, power_w, theta)
        urgency = offload / max(np.count_nonzero(offload), 1)
        return Trial(rank(self.arrays, outcome), outcome, self.excused, urgency)

    def cold(
        self, offload: np.ndarray, schedule: Schedule, rng: np.random.Generator | None = None
    ) -> Trial:
        """Start from one matched beam a user, each on its own eigenmode; with `rng`, at random."""
        senders = offload.nonzero()[0]
        if not len(senders):
            return self.nobody()
        power_w = self._first_powers(offload)
        theta = surface_off(self.cells) if self.pattern is None else self.pattern.copy()
        if rng is not None:
            shaken = power_w * np.exp(rng.normal(0, 0.7, self.users))
            power_w = self.within_range(shaken) * offload
        if self.steer:
            directions = self.modes[: len(senders)]
            if rng is not None:
                mixing = rng.normal(size=(len(senders), 2 * len(directions))).view(complex)
                directions = mixing @ (
                    directions * (self.gains[: len(directions), None] + 1e-300) ** -0.5
                )
            for place, k in enumerate(senders[self.bits[senders].argsort()[::-1]].tolist()):
                add_beam(self.arrays, k, directions[place % len(directions)], 1.0, theta)
        rescale(amplifier_inputs(self.arrays, power_w), theta, self.arrays.site.surface_power_max_w)
        urgency = self.bits * offload
        return self._descend(offload, self.excused, power_w, theta, urgency, schedule)

    def warm(
        self,
        start: Trial,
        offload: np.ndarray,
        schedule: Schedule,
        excused: np.ndarray | None = None,
    ) -> Trial:
        """Start from another trial. Each newcomer gets a beam on one of the weaker eigenmodes."""
        kept, theta = offload & start.offload, start.outcome.theta.copy()
        if not kept.any() or (self.cells and not start.outcome.score.surface_power_w):
            return self.cold(offload, schedule)
        power_w, urgency = start.outcome.power_w * kept, start.urgency * kept
        newcomers = (offload & ~kept).nonzero()[0]
        if len(newcomers):
            count = np.count_nonzero(kept)
            power_w[newcomers] = self._first_powers(offload)[newcomers]
            urgency[newcomers] = urgency.sum() * self.bits[newcomers] / self.bits[kept].sum()
            weight = _NEW_BEAM * np.sqrt(np.square(theta).sum() / count)
            for place, k in enumerate(newcomers.tolist() if self.steer else [], count):
                add_beam(self.arrays, k, self.modes[place % len(self.modes)], weight, theta)
        excused = start.excused if excused is None else excused
        return self._descend(offload, excused, power_w, theta, urgency, schedule)

    def within_range(self, power_w: np.ndarray) -> np.ndarray:
        users = self.arrays.users
        return np.minimum(np.maximum(power_w, users["power_min_w"]), users["power_max_w"])

    def _first_powers(self, offload: np.ndarray) -> np.ndarray:
        """Louder for users who are far from the surface."""
        users, near = self.arrays.users, np.sqrt(self.prospects["near_gain"]) + 1e-100
        typical = near @ offload / np.count_nonzero(offload)
        wanted_w = users["power_max_w"] * _FIRST_POWER[users["sector"]] * (typical / near)
        return self.within_range(wanted_w) * offload

    def _descend(
        self,
        offload: np.ndarray,
        excused: np.ndarray,
        power_w: np.ndarray,
        theta: np.ndarray,
        urgency: np.ndarray,
        schedule: Schedule,
    ) -> Trial:
        radio, urgency = Radio(theta, power_w, np.zeros(self.users)), urgency / urgency.sum()
        descend(self.arrays, offload, excused, self.steer, schedule, radio, urgency)
        outcome = judge(self.arrays, offload, power_w, theta)
        return Trial(rank(self.arrays, outcome), outcome, excused, urgency)
