"""Where an environment's episodes come from: the generator, or a user's own fleet."""

import logging
import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from offloom.core.errors import InputError
from offloom.core.io.files import PathLike
from offloom.dispatch.arrays import LAUNCH, PER_M
from offloom.dispatch.scenarios.episodes import Episodes, Pools
from offloom.dispatch.scenarios.generator import Scenario, draw_episodes
from offloom.dispatch.schema import DispatchInstance

FleetLike = DispatchInstance | Mapping[str, Any] | PathLike

MAX_BATCH_VALUES = 100_000_000
"""The numbers that an environment holds, in all of its episodes and observations."""

_BLOCK_BYTES = 2**19

# The generator's options that a user's fleet, or its tasks, replace.
_FLEET_OPTIONS = (
    *("sensors", "executors", "coordinators", "speed_mps", "capacity", "stock_ratio", "success"),
    *("link_scale", "density", "two_hop_quality", "least_quality", "quality_noise", "hop_delay_s"),
    *("mu_per_m", "nu_per_m", "levels_m", "lossy_links"),
)
_TASK_OPTIONS = (
    *("high_priority_share", "class_weight", "tolerance_s", "max_executors", "lifetime_s"),
    *("high_priority_lifetime_s", "task_speed_mps", "high_priority_speed_mps", "field_m"),
)


class EpisodeSource:
    """Draws episodes with the generator's `options`, on a user's `fleet` if there is one.

    A `fleet` is an instance, its dict or its path.
    """

    def __init__(self, fleet: FleetLike | None, options: Mapping[str, Any]) -> None:
        self.scenario = Scenario.parse(options)
        self.fleet = None if fleet is None else _load_fleet(fleet, self.scenario)
        self.executor_ids = (
            [executor.id for executor in self.fleet.executors]
            if self.fleet
            else [f"e{i}" for i in range(self.scenario.executors)]
        )

    def check_size(self, count: int, observed: Iterable[np.ndarray]) -> None:
        """Refuse `count` episodes that would fill memory. `observed` has a leading batch axis."""
        executors, scenario = len(self.executor_ids), self.scenario
        fleet = self.fleet.arrays if self.fleet else None
        columns = len(fleet.sensor_m) + fleet.success.shape[1] if fleet else scenario.sensors
        values = 2 * executors * columns + scenario.slots * (scenario.rounds + len(Pools._fields))
        most = MAX_BATCH_VALUES // (values + sum(math.prod(part.shape[1:]) for part in observed))
        if not most:
            raise InputError(
                f"tasks: an episode of this size holds more than the limit of {MAX_BATCH_VALUES:,} "
                "numbers; use fewer executors or tasks, or a smaller pool_size"
            )
        if count > most:
            raise InputError(f"num_envs: {count:,} take too much memory; use at most {most:,}")

    def draw(self, rng: np.random.Generator, count: int, seed: int | None = None) -> Episodes:
        """With a `seed`, the scenarios come in turn from there; otherwise at random."""
        choices = len(self.scenario.scenario)
        if seed is None:
            kinds = rng.integers(choices, size=count)
        else:
            kinds = (seed % choices + np.arange(count)) % choices
        return draw_episodes(rng, kinds, self.scenario, self.fleet.arrays if self.fleet else None)


class EpisodeQueue:
    """Episodes one by one. They are drawn in blocks, where each costs a tenth as much."""

    OWNER_PATHS: ClassVar = {"episodes": "episodes", "block": "queue/block", "taken": "queue/taken"}
    """The part of `VERSION_1_PATHS` that the environments with a queue share."""

    def __init__(self, source: EpisodeSource) -> None:
        self.source, self.taken = source, 0
        self.block: Episodes | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"block": self.block, "taken": self.taken}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.block, self.taken = state["block"], state["taken"]

    def next(self, rng: np.random.Generator, seed: int | None) -> Episodes:
        """With a `seed`, this is the episode that `generate` and `compare` draw from it."""
        if seed is not None or self.block is None:
            self.block, self.taken = self.source.draw(rng, 1, seed), 0
        elif self.taken == len(self.block.state.over):
            size = sum(array[0].nbytes for group in self.block[1:] for array in group)
            self.block, self.taken = self.source.draw(rng, max(1, _BLOCK_BYTES // size)), 0
        self.taken += 1
        one, (rules, *groups) = slice(self.taken - 1, self.taken), self.block
        parts: list[Any] = [type(g)(*[array[one].copy() for array in g]) for g in groups]
        return Episodes(rules, *parts)


def _load_fleet(source: FleetLike, scenario: Scenario) -> DispatchInstance:
    fleet = DispatchInstance.load(
        {"tasks": (), **source} if isinstance(source, Mapping) else source
    )
    if not fleet.executors:
        raise InputError("fleet: has no executors; give a dispatch instance with at least one")
    for option in _FLEET_OPTIONS + _TASK_OPTIONS * bool(fleet.tasks):
        if getattr(scenario, option) != Scenario.model_fields[option].default:
            raise InputError(f"{option}: has no effect beside a fleet; change the fleet instead")
    if fleet.arrays.costs[:, [LAUNCH, PER_M]].any():
        logging.getLogger(__name__).warning(
            "The environments pay the paper's reward, which leaves out the fleet's launch_cost "
            "and cost_per_m."
        )
    return fleet
