"""What can be set for SAGE and for MAPPO, beside the learners' own settings."""

from typing import Annotated, Literal

from pydantic import Field

from offloom.core.schema import Flag, Index, whole
from offloom.dispatch.env.single_agent import Controls
from offloom.dispatch.scenarios.generator import Scenario
from offloom.dispatch.training.action_set import GRID
from offloom.learn.dqn import DqnSettings
from offloom.learn.mappo import MappoSettings


class SageSettings(DqnSettings, Controls):
    """DQN's settings, with the action set, the generator's options and the encoder."""

    scenario: Scenario = Field(default_factory=Scenario)
    encoder: Literal["full", "untyped", "ungated", "homogeneous", "mlp"] = "full"
    """Table 10's ablations: one projection for both kinds of node, no gates, both, or no graph."""
    scan_actions: Annotated[int, *whole(1, len(GRID))] | None = None
    """Replace `strategies` with this many, found by grid scan and K-means."""
    varied_envs: Annotated[int, *whole(0, 4096)] = 0
    """Days on varied fleets and fields, played beside the `envs` episodes of `scenario`."""


class FleetSettings(MappoSettings):
    """MAPPO's settings, with the generator's options and the curriculum."""

    scenario: Scenario = Field(default_factory=Scenario)
    reserve: Flag = False
    easy_episodes: Index = 2_000
    """The scenario RC is left out for this many episodes."""
