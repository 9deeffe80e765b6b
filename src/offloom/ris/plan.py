"""A plan for one slot: reading it, scoring it and spelling it out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from offloom.core.errors import InputError, InvalidPlanError, require_known, short_repr
from offloom.core.plan import Plan, Table
from offloom.ris.arrays import TOLERANCE, from_planes, surface_off, to_planes
from offloom.ris.checks.explanations import why_late
from offloom.ris.checks.violations import broken_limits
from offloom.ris.model.beams import modes_of
from offloom.ris.model.cost import NEVER_S, is_late
from offloom.ris.model.evaluation import Evaluation, run_model
from offloom.ris.model.screening import screen
from offloom.ris.schema import Coefficients, RisInstance, RisPlanFile, Vector, to_parts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BLOCKS = ("theta11", "theta12", "theta22")


def evaluate(
    instance: RisInstance, offload: Any, power_w: Any, theta: Any = None, compute_hz: Any = None
) -> RisPlan:
    """Score decisions given as arrays, in the order of the instance's users.

    The limits are checked only by the plan's `violations()`.

    Parameters
    ----------
    instance
        A `ris` instance, its dict or its file's path.
    offload
        (K,): true for each user who offloads.
    power_w
        (K,): transmit powers in watts. Those of local users are ignored.
    theta
        (2, M) or (3, M): the complex rows θ11, θ12 and optionally θ22. By default it is off.
    compute_hz
        (K,): cycles a second. By default, each user gets its best rate.

    Returns
    -------
    RisPlan

    Raises
    ------
    InputError
        For a wrong shape, or a value that is not finite.
    InvalidPlanError
        For a negative power, a rate that is not above 0, or an upload that never ends.

    Examples
    --------
    >>> evaluate("examples/ris/two_users.json", offload=[0, 0], power_w=[0, 0]).metrics["late"]
    ['cam']
    """
    instance = RisInstance.load(instance)
    users, _, cells = instance.arrays.sizes
    chosen = _numbers("offload", offload, float, (users,)) > 0
    powers = _numbers("power_w", power_w, float, (users,)) * chosen
    rates = None if compute_hz is None else _numbers("compute_hz", compute_hz, float, (users,))
    planes = surface_off(cells)
    if theta is not None:
        blocks = _numbers("theta", theta, complex, (2, cells), (3, cells))
        planes[: len(blocks)] = to_planes(blocks)
    return RisPlan.from_decisions(instance, chosen, powers, planes, rates)


def _numbers(name: str, values: Any, kind: type, *shapes: tuple[int, ...]) -> np.ndarray:
    try:
        array: np.ndarray = np.array(values, kind)
    except (TypeError, ValueError):
        raise InputError(f"{name}: is not an array; give numbers of shape {shapes[0]}") from None
    if array.shape not in shapes:
        raise InputError(f"{name}: has shape {array.shape}; give {shapes[0]}")
    if not np.isfinite(array).all():
        raise InputError(f"{name}: holds NaN or an infinity; give finite numbers")
    return array


class RisPlan(Plan[RisInstance]):
    """A scored plan: who offloads, at what power and rate, and the surface's coefficients.

    Attributes
    ----------
    outcome
        Arrays in the users' order: `offload`, `power_w`, `compute_hz`, `upload_s` and `latency_s`.
    late
        For each user, whether it misses its deadline.
    """

    def __init__(self, instance: RisInstance, outcome: Evaluation) -> None:
        score, ids = outcome.score, instance.ids
        late = is_late(outcome.latency_s, instance.arrays.users["deadline_s"])
        metrics = {
            "reward": score.reward,
            "cost": score.cost,
            "violation": score.violation,
            "energy_j": score.local_energy_j + score.offload_energy_j + score.surface_energy_j,
            "feasible": score.late_users == 0,
            "late": [ids[k] for k in late.nonzero()[0]],
            "late_users": score.late_users,
            "latency_s": dict(zip(ids, outcome.latency_s.tolist(), strict=True)),
            "local_energy_j": score.local_energy_j,
            "offload_energy_j": score.offload_energy_j,
            "surface_energy_j": score.surface_energy_j,
            "surface_power_w": score.surface_power_w,
        }
        super().__init__(instance, metrics)
        self.outcome, self.late = outcome, late

    @property
    def theta(self) -> np.ndarray:
        """θ11, θ12 and θ22 as complex rows."""
        return from_planes(self.outcome.theta)

    @classmethod
    def from_decisions(
        cls,
        instance: RisInstance,
        offload: np.ndarray,
        power_w: np.ndarray,
        theta: np.ndarray,
        compute_hz: np.ndarray | None = None,
    ) -> Self:
        """The plan for anyone's arrays, unless they are too broken to score."""
        _refuse(instance, power_w < 0, "has a negative power_w")
        outcome = run_model(instance.arrays, offload, power_w, theta, compute_hz)
        _refuse(instance, outcome.compute_hz <= 0, "has no compute rate above 0")
        _refuse(instance, ~(outcome.upload_s < NEVER_S), "uploads with no power or no channel")
        if not np.isfinite(outcome.score.reward):
            raise InvalidPlanError(["its powers, gains or rates are so extreme that they overflow"])
        return cls(instance, outcome)

    @classmethod
    def read(cls, instance: RisInstance, document: Mapping[str, Any]) -> Self:
        stored, ids = RisPlanFile.parse(document), instance.ids
        known = dict.fromkeys(ids)
        for name in stored.decisions:
            require_known(name, known, "decisions")
        theta = read_surface(stored.surface, instance.arrays.sizes[2])
        _refuse(instance, np.array([i not in stored.decisions for i in ids]), "has no decision")
        chosen = [stored.decisions[name] for name in ids]
        offload = np.array([each.offload for each in chosen])
        power_w = np.array([each.power_w for each in chosen])
        compute_hz = np.array([each.compute_hz for each in chosen])
        _refuse(instance, ~offload & (power_w != 0), "runs locally, so its power_w must be 0")
        plan = cls.from_decisions(instance, offload, power_w, theta, compute_hz)
        plan.method = stored.method
        return plan

    def decisions(self) -> dict[str, Any]:
        outcome, ids = self.outcome, self.instance.ids
        columns = outcome.offload.tolist(), outcome.power_w.tolist(), outcome.compute_hz.tolist()
        blocks = outcome.theta if outcome.theta[2].any() else outcome.theta[:2]
        return {
            "decisions": {
                name: {"offload": offload, "power_w": power_w, "compute_hz": compute_hz}
                for name, offload, power_w, compute_hz in zip(ids, *columns, strict=True)
            },
            "surface": dict(zip(_BLOCKS, map(to_parts, blocks), strict=False)),
        }

    def violations(self) -> list[str]:
        return broken_limits(self.instance, self.outcome)

    def missed_deadlines(self) -> list[str]:
        return self._lateness() if self.instance.arrays.site.hard_deadlines else []

    def remarks(self) -> list[str]:
        budget_w, output_w = self.instance.surface.power_max_w, self.outcome.score.surface_power_w
        surface = f"The surface radiates {output_w:.3g} W of its {budget_w:.3g} W."
        let_be_late = [] if self.instance.arrays.site.hard_deadlines else self._lateness()
        return [surface if self.outcome.theta.any() else "The surface is off.", *let_be_late]

    def _lateness(self) -> list[str]:
        late, arrays = self.late.nonzero()[0], self.instance.arrays
        if not len(late):
            return []
        least_s = screen(arrays, modes_of(arrays)[0][0])["least_upload_s"]
        return [why_late(self.instance, self.outcome, k, least_s[k]) for k in late]

    def table(self) -> Table:
        outcome = self.outcome
        columns = ("power_w", "compute_hz", "upload_s", "latency_s")
        figures = np.transpose([getattr(outcome, name) for name in columns]).tolist()
        rows = [
            (user.id, user.sector, user.task, "edge" if sent else "local", *own, user.deadline_s)
            for user, sent, own in zip(self.instance.users, outcome.offload, figures, strict=True)
        ]
        return Table(("user", "sector", "task", "runs", *columns, "deadline_s"), rows)

    def draw(self, figure: Figure) -> None:
        from offloom.ris.plot.picture import draw

        draw(self, figure)


def _refuse(instance: RisInstance, broken: np.ndarray, complaint: str) -> None:
    if broken.any():
        ids = instance.ids
        raise InvalidPlanError(
            [f"user {short_repr(ids[k])} {complaint}" for k in broken.nonzero()[0]]
        )


def read_surface(stored: Coefficients | None, cells: int) -> np.ndarray:
    """The planes of a stored surface, which must have `cells` cells and be reciprocal."""
    theta = np.zeros((4, 2, cells))
    for place, name in enumerate((*_BLOCKS, "theta21")):
        block: Vector | None = getattr(stored, name, None)
        if block and len(block.re) != cells:
            raise InputError(
                f"surface.{name}: has {len(block.re)} values, but the instance's surface.to_bs "
                f"has {cells} cells; give one for each"
            )
        if block:
            theta[place] = block.re, block.im
    differs = abs(theta[3] - theta[1]).max() > TOLERANCE * abs(theta[1]).max()
    if stored and stored.theta21 and differs:
        raise InvalidPlanError(["theta21 differs from theta12, but the surface is reciprocal"])
    return theta[:3]
