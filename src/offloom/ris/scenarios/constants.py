"""An instance's constants as flat options, for the generator and the importers."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from offloom.core.schema import NonNegative, Positive, Schema
from offloom.ris import schema
from offloom.ris.arrays import Site
from offloom.ris.schema import Amplifiers, Device, Edge, Objective, Radio, RisInstance

_SECTIONS: dict[str, type[Schema]] = {
    "radio": Radio,
    "edge": Edge,
    "surface": Amplifiers,
    "objective": Objective,
}
# Options for the keys whose own names would clash.
_RENAMED = {
    ("edge", "kappa"): "edge_kappa",
    ("surface", "noise_w"): "surface_noise_w",
    ("surface", "power_max_w"): "surface_power_max_w",
    ("objective", "kind"): "objective",
}


def _default(model: type[Schema], key: str) -> Any:
    return model.model_fields[key].default


class Constants(Schema):
    """The optional fields of an instance's file, each under one flat name."""

    bandwidth_hz: Positive = _default(Radio, "bandwidth_hz")
    noise_w: Positive = _default(Radio, "noise_w")
    cpu_hz: NonNegative = _default(Edge, "cpu_hz")
    gpu_hz: NonNegative = _default(Edge, "gpu_hz")
    edge_kappa: NonNegative = _default(Edge, "kappa")
    surface_noise_w: NonNegative = _default(Amplifiers, "noise_w")
    surface_power_max_w: NonNegative = _default(Amplifiers, "power_max_w")
    static_power_w: NonNegative = _default(Amplifiers, "static_power_w")
    efficiency: schema.Efficiency = _default(Amplifiers, "efficiency")
    objective: Literal["deadline", "paper"] = _default(Objective, "kind")
    local_weight: NonNegative = _default(Objective, "local_weight")
    offload_weight: NonNegative = _default(Objective, "offload_weight")
    surface_weight: NonNegative = _default(Objective, "surface_weight")
    latency_weight: NonNegative = _default(Objective, "latency_weight")
    local_ref_j: Positive = _default(Objective, "local_ref_j")
    offload_ref_j: Positive = _default(Objective, "offload_ref_j")
    surface_ref_j: Positive = _default(Objective, "surface_ref_j")
    local_max_hz: Positive = _default(Device, "local_max_hz")
    power_min_w: Positive = _default(Device, "power_min_w")
    power_max_w: Positive = _default(Device, "power_max_w")
    kappa: NonNegative = _default(Device, "kappa")
    local_energy_max_j: Positive = _default(Device, "local_energy_max_j")

    @model_validator(mode="after")
    def _device_is_valid(self) -> Self:
        Device.parse(self.device())
        return self

    def device(self) -> dict[str, float]:
        """The optional fields of a user."""
        return {name: getattr(self, name) for name in schema.DEVICE_FIELDS}

    def sections(self) -> dict[str, dict[str, Any]]:
        """The shared constants, grouped and named as in an instance's file."""
        return {
            section: {
                key: getattr(self, _RENAMED.get((section, key), key))
                for key in model.model_fields
                if key != "extra"
            }
            for section, model in _SECTIONS.items()
        }

    def site(self) -> Site:
        """The shared constants as kernels read them."""
        parts: list[Any] = [_SECTIONS[name].parse(keys) for name, keys in self.sections().items()]
        return schema.pack_site(*parts)

    def instance(
        self,
        tasks: Sequence[Mapping[str, Any]],
        direct: np.ndarray,
        to_surface: np.ndarray,
        surface_to_bs: np.ndarray,
    ) -> RisInstance:
        """The instance with these tasks, and channels given as planes."""
        sections, device = self.sections(), self.device()
        sections["surface"]["to_bs"] = schema.to_parts(surface_to_bs)
        users = [
            {**device, **task, "to_bs": schema.to_parts(d), "to_surface": schema.to_parts(g)}
            for task, d, g in zip(tasks, direct, to_surface, strict=True)
        ]
        return RisInstance.parse({"problem": "ris", **sections, "users": users})
