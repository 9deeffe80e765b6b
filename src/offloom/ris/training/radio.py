"""The uplink, for the networks that have it built in. It works on a `RealForm` of tensors.

Powers are shares of each user's most, and the surface's output is 1. Leading axes are a batch.
"""

import torch
from torch import Tensor

from offloom.ris.interfaces.real_form import USER_PARTS, RealForm

TINY = 1e-12
"""A floor for divisors. It is never added, since the exporter drops so small a term."""
_LEAST_ERROR = 1e-5


def user_parts(form: RealForm) -> dict[str, Tensor]:
    """The `USER_PARTS` by name."""
    return dict(zip(USER_PARTS, form.users.split([*USER_PARTS.values()], -1), strict=True))


def at_budget(theta: Tensor, weighted: Tensor) -> Tensor:
    """θ scaled to an output of 1. `weighted` is θ times the `Radio.inputs`."""
    return theta / (theta * weighted).sum((-2, -1), keepdim=True).clamp(min=TINY).sqrt()


class Radio:
    """The uplink of the users whose `sends` is 1. θ is [2, 2 cells]: θ11 and θ12."""

    def __init__(self, form: RealForm, parts: dict[str, Tensor], sends: Tensor) -> None:
        self.form, self.block, self.enters = form, parts["block"], parts["enters"]
        self.beam_block = parts["beam_block"] * sends
        self.near_power = form.near * form.near
        # A root's slope is infinite at zero.
        self.least_power = (parts["least_power"] * sends).clamp(min=TINY)
        self.power_range = (sends - self.least_power).relu()

    def power(self, level: Tensor) -> Tensor:
        """Each user's power, from its place in its range, 0 to 1."""
        return self.least_power + self.power_range * level

    def inputs(self, power: Tensor) -> Tensor:
        """The power that enters each coefficient of θ."""
        return (self.enters * power).mT @ self.near_power + self.form.idle

    def beams(self, aims: Tensor) -> Tensor:
        """The sum, by sector, of each sender's conj(g) ∘ Hᴴu, with g at unit RMS."""
        return self.beam_block.mT @ ((aims @ self.form.link) * self.form.near)

    def signals(self, theta: Tensor, power: Tensor) -> Tensor:
        """√p h, where h = d + H(θ ∘ g)."""
        form = self.form
        half = ((self.block @ theta) * form.near) @ form.link.mT + form.half_direct
        return (form.swap @ half @ form.times_i + half) * power.sqrt()

    def noise(self, theta: Tensor) -> Tensor:
        """The covariance of the station's own noise and of what the surface adds."""
        form = self.form
        gains = (theta * theta).sum(-2, keepdim=True) * form.idle[..., :1, :]
        half = (form.link * gains) @ form.link.mT
        return form.times_i.mT @ half @ form.times_i + half + form.noise

    def receive(self, signals: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Each user's MMSE combiner, and its error's logarithm, -ln(1 + SINR)."""
        combiners = signals @ torch.linalg.inv_ex(signals.mT @ signals + noise).inverse
        error = 1 - (combiners * signals).sum(-1, keepdim=True)
        return combiners, error.clamp(_LEAST_ERROR, 1 - _LEAST_ERROR).log()
