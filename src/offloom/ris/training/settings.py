"""What can be set for each of the four learners."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from offloom.core.schema import Count, Flag, Probability, whole
from offloom.learn.common.continuous import ContinuousSettings
from offloom.learn.common.learner import Width
from offloom.learn.dsac import DsacSettings
from offloom.learn.sac import SacSettings
from offloom.learn.td3 import DdpgSettings, Td3Settings
from offloom.ris.interfaces import Interface, Pools, Scaling
from offloom.ris.scenarios.generator import Scenario


class RisSettings(Interface, ContinuousSettings):
    """What the four learners take beside their own settings.

    The presets choose. A default here is what a run has if its record lacks the setting.
    """

    pools: Pools = "full"
    scaling: Scaling = "down"
    network: Literal["auto", "flat"] = "auto"
    """`auto` is shared among users on `compact`, and equivariant on `paper` with `resources`."""
    actor_layers: Annotated[int, *whole(0, 16)] = 4
    """The steps that the equivariant actor takes on the surface and the powers."""
    actor_width: Width = 24
    """Of each user's code in that actor. `hidden` and `activation` are then the critics' alone."""
    variety: Probability = 0.0
    """The share of generated scenarios with fewer antennas and cells, and other loads and gains."""
    log_reward: Flag = True
    """Learn from -log(-reward), so that a few very late scenarios do not drown the rest."""
    episode_steps: Count = 1
    scenario: Scenario = Field(default_factory=Scenario)
    fresh_tasks: Flag = False
    """With your own instances, keep their channels and draw new tasks at each step."""

    @property
    def shared(self) -> bool:
        return self.network == "auto" and self.interface == "compact"

    @property
    def equivariant(self) -> bool:
        return self.network == "auto" and self.interface == "paper" and self.resources

    @model_validator(mode="after")
    def _precise_enough(self) -> Self:
        if self.equivariant and self.precision != "float32":
            raise ValueError(
                "precision: the equivariant networks invert matrices, which needs float32; remove "
                "it, or use the flat preset"
            )
        return self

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
