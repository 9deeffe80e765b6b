"""The learned methods at run time: an observation, an ONNX model and the plan for its action."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING, Literal

import numpy as np

from offloom.core.errors import InputError, prefix_errors
from offloom.core.learned import Learned, Policies
from offloom.core.problem import Options
from offloom.core.schema import Count, Name
from offloom.ris.interfaces import Interface
from offloom.ris.methods.learned.scope import SCOPE
from offloom.ris.plan import RisPlan
from offloom.ris.schema import RisInstance

if TYPE_CHECKING:
    from offloom.core.policy import Policy

SIZES = ("users", "antennas", "cells")


class Details(Interface):
    """What a policy's manifest holds beside the model."""

    sizes: dict[Literal["users", "antennas", "cells"], Count]
    """Those that the network is tied to. The others may be anything."""
    preset: Name
    changes: dict[str, str]
    """The run's settings that differ from the preset, sizes aside, as `--set` takes them."""


def decide(policy: Policy, instance: RisInstance, options: Options) -> RisPlan:
    """The plan for the policy's action. Refuses sizes that the network cannot take."""
    with prefix_errors("the policy's details"):
        details = Details.parse(policy.details)
    _require_fit(policy.method, details, instance)
    [actions] = policy.run(observation=details.observe(instance)[None])
    return details.plan(instance, actions[0], np.random.default_rng(options.seed))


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
