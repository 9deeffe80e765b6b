"""What a learner sees of a scenario, and the plan that its action stands for."""

import math
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Box

from offloom.core.errors import InputError
from offloom.core.schema import Flag, Schema
from offloom.ris.arrays import Arrays
from offloom.ris.interfaces.actions import Reading, act
from offloom.ris.interfaces.observations import LOG_LIMIT, USER_FEATURES, write_observations
from offloom.ris.interfaces.resources import COLUMNS, write_resources
from offloom.ris.model.beams import eigenmodes, random_patterns
from offloom.ris.model.evaluation import run_model
from offloom.ris.plan import RisPlan
from offloom.ris.schema import RisInstance

RandomSource = np.random.Generator | int
Pools = Literal["caps", "full"]
Scaling = Literal["both", "down"]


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
    pools
        On `"paper"`: `"caps"` (the default) gives a sender no more of its pool than it needs, and
        `"full"` spends each pool in full.
    scaling
        On `"paper"`: `"both"` (the default) scales every surface up or down to the same output.
        `"down"` lowers a learned one to the budget but never raises it.
    resources
        On `"paper"`: also observe each user's costs and limits. False by default.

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
    pools: Pools = "caps"
    scaling: Scaling = "both"
    resources: Flag = False

    def observation_space(self, users: int, antennas: int, cells: int) -> Box:
        """The space of one observation at these sizes."""
        bound = max(LOG_LIMIT, math.sqrt(max(antennas, cells)) + 1)
        return Box(-bound, bound, (self._observation_size(users, antennas, cells),), np.float32)

    def action_space(self, users: int, antennas: int, cells: int) -> Box:
        """The space of one action at these sizes: values from -1 to 1."""
        return Box(-1.0, 1.0, (self._action_size(users, cells),), np.float32)

    def observe(self, instance: RisInstance) -> np.ndarray:
        """The instance's observation, in single precision."""
        return self.observe_batch(instance.arrays.pick(None))[0]

    def plan(self, instance: RisInstance, action: Any, rng: RandomSource) -> RisPlan:
        """The plan that `action` stands for. `rng`, or a seed, draws a random surface.

        Raises `InputError` for an action of the wrong shape, or one that is not finite.
        """
        _, *decisions = self._decide(instance.arrays.pick(None), [action], rng)
        offload, power_w, compute_hz, theta = (each[0] for each in decisions)
        return RisPlan(instance, run_model(instance.arrays, offload, power_w, theta, compute_hz))

    def observe_batch(self, batch: Arrays) -> np.ndarray:
        """An observation for each scenario of a batch."""
        out = np.empty((len(batch.users), self._observation_size(*batch.sizes)), np.float32)
        orders = _orders(batch)
        write_observations(batch, orders, self.interface == "paper", out)
        if self.resources and self.interface == "paper":
            write_resources(batch, orders, out)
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
        resources = (len(COLUMNS) * users + antennas) * self.resources
        return USER_FEATURES * users + 1 + (channels + resources) * (self.interface == "paper")

    def _action_size(self, users: int, cells: int) -> int:
        learned = self.surface == "learned"
        paper = self.interface == "paper"
        return 3 * users + 4 * cells * learned if paper else (2 + learned) * users

    def _decide(self, batch: Arrays, actions: Any, rng: RandomSource) -> list[np.ndarray]:
        count, (users, _, cells) = len(batch.users), batch.sizes
        actions = _checked(actions, (count, self._action_size(users, cells)))
        compact, learned = self.interface == "compact", self.surface == "learned"
        if learned:
            theta = np.zeros((count, 3, 2, cells))
        else:
            theta = random_patterns(np.random.default_rng(rng), count, cells)
        steers = learned and compact
        modes = eigenmodes(batch.surface_to_bs)[1] if steers else np.empty((0, 0, 0), complex)
        one_rule = not compact and self.scaling == "both"
        scale_up = one_rule or compact or not learned
        reading = Reading(compact, self.pools == "full", scale_up, one_rule)
        return [*act(batch, _orders(batch), actions, modes, reading, theta), theta]


def _checked(actions: Any, shape: tuple[int, int]) -> np.ndarray:
    try:
        values = np.array(actions, float, order="C")
    except (TypeError, ValueError):
        raise InputError("action: is not an array of numbers; give values from -1 to 1") from None
    if values.shape != shape:
        raise InputError(
            f"action: has shape {values.shape}; give {shape[1]} values for each of {shape[0]} "
            "scenarios"
        )
    if not np.isfinite(values).all():
        raise InputError("action: holds NaN or an infinity; give values from -1 to 1")
    return values
