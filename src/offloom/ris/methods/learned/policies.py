"""The learned methods at run time: an observation, an ONNX model and the plan for its action."""

from __future__ import annotations

import functools
import shlex
from typing import TYPE_CHECKING, Literal, Self

from pydantic import model_validator

from offloom.core.errors import InputError, prefix_errors
from offloom.core.learned import Learned, Policies
from offloom.core.problem import Options
from offloom.core.schema import Count, Flag, Name
from offloom.ris.interfaces import Interface, Pools, Scaling
from offloom.ris.interfaces.real_form import policy_inputs
from offloom.ris.methods.learned.scope import SCOPE
from offloom.ris.plan import RisPlan
from offloom.ris.schema import RisInstance

if TYPE_CHECKING:
    from offloom.core.policy import Policy

SIZES = ("users", "antennas", "cells")


class Details(Interface):
    """What a policy's manifest holds beside the model. The defaults are format version 1's."""

    pools: Pools = "full"
    scaling: Scaling = "down"
    equivariant: Flag = False
    """Whether the model takes one observation's `RealForm`, and not a batch of whole ones."""
    sizes: dict[Literal["users", "antennas", "cells"], Count]
    """Those that the network is tied to. The others may be anything."""
    preset: Name
    changes: dict[str, str]
    """The run's settings that differ from the preset, sizes aside, as `--set` takes them."""

    @model_validator(mode="after")
    def _sees_enough(self) -> Self:
        if self.equivariant and not (self.interface == "paper" and self.resources):
            raise ValueError("equivariant: needs the paper interface with resources; restore them")
        return self


@functools.lru_cache(maxsize=32)
def _details(policy: Policy) -> Details:
    with prefix_errors("the policy's details"):
        details = Details.parse(policy.details)
    if "pools" in policy.details:
        return details
    # In format version 1, `quick` was today's `compact`, and actions were read otherwise.
    changes = details.changes | {"pools": details.pools, "scaling": details.scaling}
    preset = "compact" if details.preset == "quick" else details.preset
    return details.model_copy(update={"preset": preset, "changes": changes})


def decide(policy: Policy, instance: RisInstance, options: Options) -> RisPlan:
    """The plan for the policy's action. Refuses sizes that the network cannot take."""
    details = _details(policy)
    _require_fit(policy.method, details, instance)
    observation = details.observe(instance)
    if details.equivariant:
        [action] = policy.run(**policy_inputs(observation, instance.arrays.sizes))
    else:
        [[action]] = policy.run(observation=observation[None])
    return details.plan(instance, action, options.seed)


def _require_fit(method: str, details: Details, instance: RisInstance) -> None:
    sizes = dict(zip(SIZES, instance.arrays.sizes, strict=True))
    for name, trained_for in details.sizes.items():
        if sizes[name] != trained_for:
            raise InputError(
                f"{name}: the instance has {sizes[name]}, but this {method} policy takes only "
                f"{trained_for}; train one with: {_training_command(method, details, sizes)}"
            )


def _training_command(method: str, details: Details, sizes: dict[str, int]) -> str:
    changes = details.changes | {f"scenario.{name}": str(size) for name, size in sizes.items()}
    options = [word for key, value in changes.items() for word in ("--set", f"{key}={value}")]
    folder = f"runs/{method}-{'x'.join(map(str, sizes.values()))}"
    start = ["offloom", "train", method, "--problem", "ris", "--preset", details.preset]
    return shlex.join([*start, *options, "--out", folder])


POLICIES = Policies(
    "ris",
    {
        "dsac-t": Learned("The paper's learner, distributional soft actor-critic.", decide),
        "sac": Learned("Soft actor-critic, with the networks and budget of dsac-t.", decide),
        "td3": Learned("Twin delayed DDPG, with the networks and budget of dsac-t.", decide),
        "ddpg": Learned("Deterministic policy gradient, with those of dsac-t too.", decide),
    },
    SCOPE,
)
