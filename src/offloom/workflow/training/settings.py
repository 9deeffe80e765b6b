"""What can be set for RMAPPO, MAPPO and MADDPG, beside the learners' own settings."""

from typing import Literal

from offloom.learn.common.learner import BatchSize
from offloom.learn.common.multi_agent import MultiAgentSettings
from offloom.learn.maddpg import MaddpgSettings
from offloom.learn.mappo import MappoSettings
from offloom.workflow.methods.learned.rewards import Fairness
from offloom.workflow.scenarios.generator import Scenario


class GameSettings(MultiAgentSettings):
    """The options of the environment, which the three methods share."""

    game: Literal["turns", "simultaneous"] = "simultaneous"
    """The default is what a run that does not record its game has played."""
    fairness: Fairness = "alpha"
    scenario: Scenario | None = None
    """The generator's options. Without any, `turns` trains on a mix of floors and clusters."""
    plays: BatchSize = 8
    """In `turns`, how many of a round's `envs` episodes share an instance."""

    @property
    def floor(self) -> Scenario:
        """The generator's options, or their defaults."""
        return self.scenario or Scenario()


class RmappoSettings(GameSettings, MappoSettings):
    """RMAPPO's settings: MAPPO's, always with a GRU."""

    recurrent: Literal[True] = True


class PlainMappoSettings(GameSettings, MappoSettings):
    """MAPPO's settings, never with a GRU."""

    recurrent: Literal[False] = False


class GameMaddpgSettings(GameSettings, MaddpgSettings):
    """MADDPG's settings, with the options of the environment."""
