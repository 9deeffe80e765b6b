"""What can be set for RMAPPO, MAPPO and MADDPG, beside the learners' own settings."""

from typing import Literal

from offloom.learn.common.multi_agent import MultiAgentSettings
from offloom.learn.maddpg import MaddpgSettings
from offloom.learn.mappo import MappoSettings
from offloom.workflow.methods.learned.game import Fairness
from offloom.workflow.scenarios.generator import Scenario


class GameSettings(MultiAgentSettings):
    """The options of the environment, which the three methods share."""

    fairness: Fairness = "alpha"
    scenario: Scenario = Scenario()
    """The generator's options, unless the user's own instances replace it."""


class RmappoSettings(GameSettings, MappoSettings):
    """RMAPPO's settings: MAPPO's, always with a GRU."""

    recurrent: Literal[True] = True


class PlainMappoSettings(GameSettings, MappoSettings):
    """MAPPO's settings, never with a GRU."""

    recurrent: Literal[False] = False


class GameMaddpgSettings(GameSettings, MaddpgSettings):
    """MADDPG's settings, with the options of the environment."""
