"""What a learner sees of a scenario, and the plan that its action stands for."""

import math
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Box

from offloom.core.errors import InputError
from offloom.core.jit.kernel import kernel
from offloom.core.schema import Schema
from offloom.ris.arrays import Arrays
from offloom.ris.model import compute_rates
from offloom.ris.model.beams import add_beam, eigenmodes, random_patterns
from offloom.ris.model.channels import amplifier_inputs, amplifier_output, rescale
from offloom.ris.model.cost import is_late, total_cost
from offloom.ris.model.linalg import squared_norm
from offloom.ris.plan import RisPlan
from offloom.ris.schema import RisInstance

_USER_FEATURES = 7
_SCORE_FIELDS = 5
_LOG_LIMIT = 20.0
# Typical of the default scenario. Gains are over the noise, so a channel's scale does not matter.
_TYPICAL_BITS, _TYPICAL_DEADLINE_S, _TYPICAL_LOAD = 2e5, 0.4, 0.3
_TYPICAL_DIRECT_PER_W, _TYPICAL_NEAR_PER_W, _TYPICAL_ONWARD_PER_W = 3e-3, 500.0, 500.0
_LEAST_SHARE = 0.05
_PAPER_GAIN = 100.0
_BEAM_LOG_RANGE = 2.0


@kernel(vectorised=True, internal=True)
def _centred_log(value: float, typical: float) -> float:
    return min(max(math.log(value / typical), -_LOG_LIMIT), _LOG_LIMIT)


@kernel(vectorised=True, internal=True)
def _write_features(arrays: Arrays, order: np.ndarray, out: np.ndarray) -> None:
    noise_w, (antennas, _, cells) = arrays.site.noise_w, arrays.surface_to_bs.shape
    for place in range(len(order)):
        k, at = order[place], _USER_FEATURES * place
        user = arrays.users[k]
        load = user.cycles / (user.deadline_s * user.local_max_hz)
        direct = squared_norm(arrays.direct[k]) / (antennas * noise_w)
        near = squared_norm(arrays.to_surface[k]) / (cells * noise_w)
        out[at], out[at + 1] = user.task, user.sector
        out[at + 2] = _centred_log(user.data_bits, _TYPICAL_BITS)
        out[at + 3] = _centred_log(user.deadline_s, _TYPICAL_DEADLINE_S)
        out[at + 4] = _centred_log(load, _TYPICAL_LOAD)
        out[at + 5] = _centred_log(direct, _TYPICAL_DIRECT_PER_W) / 4  # It spans far more.
        out[at + 6] = _centred_log(near, _TYPICAL_NEAR_PER_W)
    onward = 0.0
    for n in range(antennas):
        onward += squared_norm(arrays.surface_to_bs[n]) / (antennas * cells * noise_w)
    out[_USER_FEATURES * len(order)] = _centred_log(onward, _TYPICAL_ONWARD_PER_W)


@kernel(vectorised=True, internal=True)
def _write_row(planes: np.ndarray, out: np.ndarray) -> int:
    """Write a row's real parts and then its imaginary parts, at unit RMS. Returns their count."""
    size, total = planes.shape[1], squared_norm(planes)
    scale = math.sqrt(size) / math.sqrt(total) if total > 0.0 else 0.0
    for m in range(size):
        out[m], out[size + m] = scale * planes[0, m], scale * planes[1, m]
    return 2 * size


@kernel(vectorised=True, internal=True)
def _pick(batch: Arrays, b: int) -> Arrays:
    return Arrays(
        batch.users[b], batch.direct[b], batch.to_surface[b], batch.surface_to_bs[b], batch.site
    )


@kernel(vectorised=True)
def _observe(batch: Arrays, orders: np.ndarray, with_channels: bool, out: np.ndarray) -> None:
    for b in range(len(out)):
        arrays, order = _pick(batch, b), orders[b]
        _write_features(arrays, order, out[b])
        if with_channels:
            at = _USER_FEATURES * len(order) + 1
            for n in range(len(arrays.surface_to_bs)):
                at += _write_row(arrays.surface_to_bs[n], out[b, at:])
            for k in order:
                at += _write_row(arrays.to_surface[k], out[b, at:])
            for k in order:
                at += _write_row(arrays.direct[k], out[b, at:])


@kernel(vectorised=True, internal=True)
def _between(low: float, high: float, action: float) -> float:
    return low + (high - low) * (action + 1.0) / 2.0


@kernel(vectorised=True, internal=True)
def _choose_senders(
    arrays: Arrays, action: np.ndarray, compact: bool, offload: np.ndarray, power_w: np.ndarray
) -> None:
    for k in range(len(offload)):
        user = arrays.users[k]
        too_slow = is_late(user.cycles, compute_rates.local_limit(user) * user.deadline_s)
        offload[k] = action[0, k] > 0.0 or (compact and too_slow)
        power_w[k] = _between(user.power_min_w, user.power_max_w, action[1, k])
    compute_rates.keep_unserved_local(arrays, offload, power_w)


@kernel(vectorised=True)
def _act(
    batch: Arrays,
    orders: np.ndarray,
    actions: np.ndarray,
    modes: np.ndarray,
    compact: bool,
    fill_budget: bool,
    theta: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Decide and score each scenario. `theta` comes in as a pattern and leaves as the surface."""
    offload, power_w = np.empty(orders.shape, np.bool_), np.empty(orders.shape)
    compute_hz, scores = np.empty(orders.shape), np.empty((len(orders), _SCORE_FIELDS))
    for b in range(len(orders)):
        arrays, budget_w = _pick(batch, b), batch.site.surface_power_max_w
        _choose_senders(arrays, actions[b], compact, offload[b], power_w[b])
        for place in range(orders.shape[1]):
            k = orders[b, place]
            if offload[b, k] and len(modes):
                weight = math.exp(_BEAM_LOG_RANGE * actions[b, 2, k])
                add_beam(arrays, k, modes[b, place % modes.shape[1]], weight, theta[b])
        inputs_w = amplifier_inputs(arrays, power_w[b])
        if fill_budget or amplifier_output(inputs_w, theta[b]) > budget_w:
            rescale(inputs_w, theta[b], budget_w)
        upload_s = compute_rates.upload_or_stay(arrays, offload[b], power_w[b], theta[b])
        if compact:
            rates = compute_rates.best_rates(arrays, offload[b], upload_s)
        else:
            shares = np.empty(orders.shape[1])
            for k in range(len(shares)):
                shares[k] = _between(_LEAST_SHARE, 1.0, actions[b, 2, k])
            rates = compute_rates.split_pools(arrays, offload[b], shares)
        score = total_cost(arrays, offload[b], power_w[b], rates, theta[b], upload_s)[0]
        for k in range(len(rates)):
            compute_hz[b, k] = rates[k]
        scores[b, 0], scores[b, 1] = score.reward, score.cost
        scores[b, 2], scores[b, 3] = score.violation, score.late_users
        scores[b, 4] = score.local_energy_j + score.offload_energy_j + score.surface_energy_j
    return scores, offload, power_w, compute_hz


def _orders(batch: Arrays) -> np.ndarray:
    """The users of each scenario by W/T, largest first."""
    return (-batch.users["cycles"] / batch.users["deadline_s"]).argsort(kind="stable")


class Interface(Schema):
    """The observations and actions of `offloom/Ris-v0`, to use a policy on any instance.

    Parameters
    ----------
    interface
        `"compact"` (the default) observes seven features a user and steers by beams. `"paper"`
        observes every channel and sets every cell. `docs/ris.md` lists the values.
    surface
        `"learned"` (the default), or `"random"` for uniform phases and no actions for the surface.

    Examples
    --------
    >>> instance, interface = RisInstance.load("examples/ris/two_users.json"), Interface()
    >>> interface.observe(instance).shape
    (15,)
    >>> interface.plan(instance, np.ones(6), np.random.default_rng(0)).violations()
    []
    """

    interface: Literal["compact", "paper"] = "compact"
    surface: Literal["learned", "random"] = "learned"

    def observation_space(self, users: int, antennas: int, cells: int) -> Box:
        """The space of one observation at these sizes."""
        bound = max(_LOG_LIMIT, math.sqrt(max(antennas, cells)) + 1)
        return Box(-bound, bound, (self._observation_size(users, antennas, cells),), np.float32)

    def action_space(self, users: int, antennas: int, cells: int) -> Box:
        """The space of one action at these sizes: values from -1 to 1."""
        return Box(-1.0, 1.0, (self._action_size(users, cells),), np.float32)

    def observe(self, instance: RisInstance) -> np.ndarray:
        """The instance's observation, in single precision."""
        return self.observe_batch(instance.arrays.pick(None))[0]

    def plan(self, instance: RisInstance, action: Any, rng: np.random.Generator) -> RisPlan:
        """The plan that `action` stands for. `rng` draws the phases of a random surface.

        Raises `InputError` for an action of the wrong shape, or one that is not finite.
        """
        _, *decisions = self._decide(instance.arrays.pick(None), [action], rng)
        offload, power_w, compute_hz, theta = (each[0] for each in decisions)
        return RisPlan.from_decisions(instance, offload, power_w, theta, compute_hz)

    def observe_batch(self, batch: Arrays) -> np.ndarray:
        """An observation for each scenario of a batch."""
        out = np.empty((len(batch.users), self._observation_size(*batch.sizes)), np.float32)
        _observe(batch, _orders(batch), self.interface == "paper", out)
        return out

    def score_batch(
        self, batch: Arrays, actions: Any, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """The reward and the info's metrics of each scenario's action, by name."""
        reward, cost, violation, late, energy_j = self._decide(batch, actions, rng)[0].T.copy()
        return {
            "reward": reward,
            "cost": cost,
            "violation": violation,
            "feasible": late == 0,
            "energy_j": energy_j,
        }

    def _observation_size(self, users: int, antennas: int, cells: int) -> int:
        channels = 2 * (antennas * cells + users * cells + users * antennas)
        return _USER_FEATURES * users + 1 + (channels if self.interface == "paper" else 0)

    def _action_size(self, users: int, cells: int) -> int:
        learned = self.surface == "learned"
        paper = self.interface == "paper"
        return 3 * users + 4 * cells * learned if paper else (2 + learned) * users

    def _decide(self, batch: Arrays, actions: Any, rng: np.random.Generator) -> list[np.ndarray]:
        count, (users, antennas, cells) = len(batch.users), batch.sizes
        actions = _clipped(actions, (count, self._action_size(users, cells)))
        compact, learned = self.interface == "compact", self.surface == "learned"
        orders = _orders(batch)
        by_place = actions[:, : 3 * users].reshape(count, -1, users)
        by_user = np.empty(by_place.shape)
        by_user[np.arange(count)[:, None], :, orders] = by_place.swapaxes(1, 2)
        theta = np.zeros((count, 3, 2, cells)) if learned else random_patterns(rng, count, cells)
        modes = np.empty((0, antennas, antennas), complex)
        if learned and compact:
            modes = eigenmodes(batch.surface_to_bs)[1]
        elif learned:
            theta[:, :2] = _PAPER_GAIN * actions[:, 3 * users :].reshape(count, 2, 2, cells)
        return [*_act(batch, orders, by_user, modes, compact, compact or not learned, theta), theta]


def _clipped(actions: Any, shape: tuple[int, int]) -> np.ndarray:
    try:
        values = np.asarray(actions, float)
    except (TypeError, ValueError):
        raise InputError("action: is not an array of numbers; give values from -1 to 1") from None
    if values.shape != shape:
        raise InputError(
            f"action: has shape {values.shape}; give {shape[1]} values for each of {shape[0]} "
            "scenarios"
        )
    if not np.isfinite(values).all():
        raise InputError("action: holds NaN or an infinity; give values from -1 to 1")
    return values.clip(-1.0, 1.0)
