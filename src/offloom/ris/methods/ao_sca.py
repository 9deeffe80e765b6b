"""Alternating optimisation by successive convex approximation, the paper's optimiser.

With the MMSE combiners fixed, a sender's SINR is |a|² / b, where a is linear in the step's
variables and b is a sum of squares of linear terms. At the current point, marked 0,

    ln(1 + SINR) ≥ ln(1 + SINR0) + q0 (1 - (b / b0) / (2 Re(a / a0) - 1)),  q = SINR / (1 + SINR).

This concave bound is tight there, and allows far longer steps than the weighted-MSE bound does.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from offloom.core.errors import InputError
from offloom.core.problem import Options
from offloom.core.search.deadline import Deadline
from offloom.ris.arrays import REFLECT, from_planes, to_planes
from offloom.ris.methods.baselines import offload_everyone
from offloom.ris.methods.planner.candidates import Candidate, OffloadSetSolver, better
from offloom.ris.model import cost
from offloom.ris.model.channels import amplifier_inputs
from offloom.ris.model.evaluation import Evaluation
from offloom.ris.model.receiver import receive
from offloom.ris.plan import RisPlan
from offloom.ris.schema import RisInstance

_MOST_ROUNDS = 60
_SETTLED = 1e-3
_SECOND_CHANCES = 3
_STEP_LENGTHS = (1.0, 2.0, 4.0, 0.5, 0.2)
_MOST_COEFFICIENTS = 200_000
# About four times what it takes to set a step up and run one iteration, for each pair of senders.
_POWER_STEP_S_A_PAIR, _SURFACE_STEP_S_A_PAIR, _SURFACE_STEP_S_A_COEFFICIENT = 1.2e-4, 1e-3, 3.2e-5
_GRACE_S = 0.2
_TOLERANCES = {"tol_gap_abs": 1e-5, "tol_gap_rel": 1e-5, "tol_feas": 1e-6}


def ao_sca(instance: RisInstance, options: Options) -> RisPlan:
    """From `full-offload`, alternate convex steps on the powers and the surface with flips."""
    users, _, cells = instance.arrays.sizes
    if users**2 * cells > _MOST_COEFFICIENTS:
        raise InputError(
            f"ao-sca: {users} users and {cells} cells would take too long; keep users² x cells to "
            f"{_MOST_COEFFICIENTS:,}, or use the planner"
        )
    with Deadline(options.time_limit_s) as time_limit:
        best = _alternate(OffloadSetSolver(instance.arrays, time_limit), options.seed)
    return RisPlan(instance, best.outcome)


def _alternate(solver: OffloadSetSolver, seed: int) -> Candidate:
    first = offload_everyone(solver.arrays, seed)
    best = solver.score(first.offload, first.power_w, first.theta)
    for _ in range(_MOST_ROUNDS):
        enough = best.rank[0], best.rank[1] * (1 - _SETTLED)
        best = _radio_steps(solver, best)
        flips = sorted(_flips(solver, best), key=lambda each: each.rank)
        best = min([best, *flips[:1]], key=lambda each: each.rank)
        # A flip looks bad until the radio has adapted to it, so the best few get that chance.
        for flipped in flips[:_SECOND_CHANCES]:
            if best.rank >= enough:
                best = better(best, _radio_steps(solver, _radio_steps(solver, flipped)))
        if best.rank >= enough or solver.time_limit.expired:
            break
    return best


def _radio_steps(solver: OffloadSetSolver, best: Candidate) -> Candidate:
    """CVXPY cannot be interrupted, so under a time limit a step is taken only if it should fit."""
    surface_s = _SURFACE_STEP_S_A_PAIR + _SURFACE_STEP_S_A_COEFFICIENT * solver.cells
    for step, pair_s in ((_power_step, _POWER_STEP_S_A_PAIR), (_surface_step, surface_s)):
        senders = np.count_nonzero(best.offload)
        solving_s = solver.time_limit.left_s + _GRACE_S - pair_s * (senders + 1) ** 2
        if senders and not solver.time_limit.expired and solving_s > 0:
            best = step(_Expansion(solver, best.outcome, solving_s), solver, best)
    return best


class _Expansion:
    """The senders' combiners and signal terms at the current point."""

    def __init__(self, solver: OffloadSetSolver, outcome: Evaluation, solving_s: float) -> None:
        self.solving_s = solving_s
        arrays = self.arrays = solver.arrays
        self.outcome, self.senders = outcome, outcome.offload.nonzero()[0]
        self.power_w, self.upload_s = outcome.power_w[self.senders], outcome.upload_s[self.senders]
        self.direct, self.near, link = arrays.channels()
        channels, combiners, self.q = receive(arrays, self.senders, outcome.power_w, outcome.theta)
        self.theta = from_planes(outcome.theta)[:2]
        self.combiners = combiners.conj()
        self.signals = self.combiners @ channels.T * np.sqrt(self.power_w)
        self.cascade = self.combiners @ link
        self.station_noise = np.sqrt(arrays.site.noise_w) * np.linalg.norm(combiners, axis=1)
        self.cell_noise = np.sqrt(arrays.site.surface_noise_w) * abs(self.cascade)
        self.root_b = abs(self.signals.diagonal()) * np.sqrt((1 - self.q) / self.q)

    def time_prices(self) -> np.ndarray:
        """The cost of a second more of each upload. A late sender's is raised until it leads."""
        site, users = self.arrays.site, self.arrays.users[self.senders]
        rates = self.outcome.compute_hz[self.senders]
        late = cost.is_late(self.outcome.latency_s[self.senders], users["deadline_s"])
        weight = site.latency_weight / len(self.arrays.users)
        if site.hard_deadlines:
            weight += -self.outcome.score.reward
        computing = cost.computing_energy_slope(site.offload_price * site.edge_kappa, rates)
        waiting = np.where(late, cost.lateness_slope(weight, 1, users["deadline_s"]), computing)
        return site.offload_price * cost.sender_draw(self.power_w) + waiting

    def solve(self, own: Any, others: Sequence[Any], output: Any, loss: Any, limits: list) -> bool:
        """Minimise the cost. `own` is Re(a / a0), and |others[k]|² is b / b0.

        `output` is the share of the amplifiers' budget in use.
        """
        site, score = self.arrays.site, self.outcome.score
        spoiled = cp.hstack([cp.quad_over_lin(b, 2 * own[k] - 1) for k, b in enumerate(others)])
        rate = 1 + cp.multiply(self.q / -np.log1p(-self.q), 1 - spoiled)
        stretch, airtime_s = cp.Variable(len(self.q)), self.upload_s.max()
        surface = site.surface_price * score.surface_energy_j
        efficiency = cost.marginal_efficiency(site, score.surface_power_w)
        amplifying = site.surface_price * airtime_s * site.surface_power_max_w / efficiency
        loss += (self.time_prices() * self.upload_s) @ stretch + amplifying * output
        loss += surface * cp.max(cp.multiply(self.upload_s / airtime_s, stretch))
        limits = [*limits, cp.inv_pos(rate) <= stretch, output <= 1]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # A rough answer is judged like any other.
            problem = cp.Problem(cp.Minimize(loss / (1e-100 - score.reward)), limits)
            try:
                problem.solve(cp.CLARABEL, time_limit=self.solving_s, **_TOLERANCES)
            except cp.SolverError:
                return False
        return stretch.value is not None


def _power_step(at: _Expansion, solver: OffloadSetSolver, best: Candidate) -> Candidate:
    site = solver.arrays.site
    users, gains = solver.arrays.users[at.senders], abs(at.theta) ** 2
    amplitude = cp.Variable(len(users))  # √(p / p0).
    noise = np.sqrt(at.station_noise**2 + at.cell_noise**2 @ gains.sum(axis=0)) / at.root_b
    leaks = abs(at.signals) * (1 - np.eye(len(users))) / at.root_b[:, None]
    others = [cp.hstack([cp.multiply(leaks[k], amplitude), noise[k]]) for k in range(len(users))]
    gain = gains[1] + gains[0] * (users["sector"] == REFLECT)[:, None]
    sent_w = at.power_w * (abs(at.near[at.senders]) ** 2 * gain).sum(axis=1)
    output_w = sent_w @ cp.square(amplitude) + best.outcome.score.surface_power_w - sent_w.sum()
    price = site.offload_price * cost.sender_draw_slope(at.power_w)
    lowest, highest = users["power_min_w"], users["power_max_w"]
    output = output_w / max(site.surface_power_max_w, 1e-100)
    sending = (price * at.power_w * at.upload_s) @ cp.square(amplitude)
    limits = [amplitude >= np.sqrt(lowest / at.power_w), amplitude <= np.sqrt(highest / at.power_w)]
    if not at.solve(amplitude, others, output, sending, limits):
        return best

    def moved(length: float) -> Candidate:
        power_w = best.outcome.power_w.copy()
        factor = np.maximum(np.asarray(amplitude.value), 1e-9) ** (2 * length)
        power_w[at.senders] = (at.power_w * factor).clip(lowest, highest)
        return solver.score(best.offload, power_w, best.outcome.theta.copy())

    return _line_search(solver, best, moved)


def _surface_step(at: _Expansion, solver: OffloadSetSolver, best: Candidate) -> Candidate:
    if not best.outcome.score.surface_power_w:
        return best
    arrays = solver.arrays
    count, sector = len(at.senders), arrays.users["sector"][at.senders]
    inputs_w = amplifier_inputs(arrays, best.outcome.power_w)[:2]
    # θ = unit x, so that the budget is |x| ≤ 1; x holds the real parts, then the imaginary.
    unit = np.sqrt(arrays.site.surface_power_max_w / np.where(inputs_w > 0, inputs_w, np.inf))
    x = cp.Variable(2 * unit.size)
    feeds = np.zeros((count, *unit.shape), complex)
    feeds[np.arange(count), sector] = at.near[at.senders] * unit[sector]
    feeds *= np.sqrt(at.power_w)[:, None, None]
    fixed = at.combiners @ at.direct[at.senders].T * np.sqrt(at.power_w)
    own, others = [], []
    for k in range(count):
        slopes, rest = (feeds * at.cascade[k]).reshape(count, -1), np.arange(count) != k
        own.append(_real(fixed[k, k] / at.signals[k, k], slopes[k] / at.signals[k, k], x))
        leaks = [_real(turn * fixed[k, rest], turn * slopes[rest], x) for turn in (1, 1j)]
        noise = cp.multiply(np.tile((at.cell_noise[k] * unit).ravel(), 2), x)
        others.append(cp.hstack([*leaks * (count > 1), noise, at.station_noise[k]]) / at.root_b[k])
    if not at.solve(cp.hstack(own), others, cp.sum_squares(x), 0, []):
        return best
    real, imaginary = np.asarray(x.value).reshape(2, *unit.shape)
    change = (real + 1j * imaginary) * unit - at.theta

    def moved(length: float) -> Candidate:
        theta = best.outcome.theta.copy()
        theta[:2] += length * to_planes(change)
        return solver.score(best.offload, best.outcome.power_w, theta)

    return _line_search(solver, best, moved)


def _real(constant: Any, slopes: np.ndarray, x: cp.Variable) -> Any:
    """Re(constant + slopes z), for the complex z whose parts x holds."""
    return constant.real + np.concatenate((slopes.real, -slopes.imag), axis=-1) @ x


def _line_search(
    solver: OffloadSetSolver, best: Candidate, moved: Callable[[float], Candidate]
) -> Candidate:
    """The bound is cautious, so a longer step is often better."""
    for length in _STEP_LENGTHS:
        best = better(best, moved(length))
        if solver.time_limit.expired:
            break
    return best


def _flips(solver: OffloadSetSolver, current: Candidate) -> Iterator[Candidate]:
    """Each user's flip, with the surface's pattern kept. A newcomer tries both extreme powers."""
    for k in solver.screened["reachable"].nonzero()[0]:
        if solver.time_limit.expired:
            return
        user, flips = solver.arrays.users[k], []
        for power_w in [0.0] if current.offload[k] else [user["power_min_w"], user["power_max_w"]]:
            powers = current.outcome.power_w.copy()
            powers[k] = power_w
            flips.append(solver.score(powers > 0, powers, current.outcome.theta * powers.any()))
        best = min(flips, key=lambda each: each.rank)
        if best.rank[1] < math.inf:
            yield best
