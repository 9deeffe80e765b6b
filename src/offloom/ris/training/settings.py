"""What can be set for each of the four learners."""

from typing import Literal, Self

from pydantic import Field, model_validator

from offloom.core.schema import Count, Flag
from offloom.learn.common.continuous import ContinuousSettings
from offloom.learn.dsac import DsacSettings
from offloom.learn.sac import SacSettings
from offloom.learn.td3 import DdpgSettings, Td3Settings
from offloom.ris.interfaces import Interface
from offloom.ris.scenarios.generator import Scenario


class RisSettings(Interface, ContinuousSettings):
    """What the four learners take beside their own settings."""

    network: Literal["auto", "flat"] = "auto"
    """`auto` shares its layers among the users on `compact`, and is `flat` on `paper`."""
    log_reward: Flag = True
    """Learn from -log(-reward), so that a few very late scenarios do not drown the rest."""
    episode_steps: Count = 1
    scenario: Scenario = Field(default_factory=Scenario)
    fresh_tasks: Flag = False
    """With your own instances, keep their channels and draw new tasks at each step."""

    @property
    def shared(self) -> bool:
        return self.network == "auto" and self.interface == "compact"

    @model_validator(mode="after")
    def _future_counts(self) -> Self:
        if self.discount and self.episode_steps == 1:
            raise ValueError(
                "discount: has no effect on episodes of one step; set it to 0, or raise "
                "episode_steps"
            )
        return self


class RisDsacSettings(DsacSettings, RisSettings):
    """DSAC-T's settings, with the options of the environment and the networks."""


class RisSacSettings(SacSettings, RisSettings):
    """SAC's settings, with the options of the environment and the networks."""


class RisTd3Settings(Td3Settings, RisSettings):
    """TD3's settings, with the options of the environment and the networks."""


class RisDdpgSettings(DdpgSettings, RisSettings):
    """DDPG's settings, with the options of the environment and the networks."""
