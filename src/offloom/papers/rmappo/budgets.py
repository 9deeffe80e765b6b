"""How long the learners train at each preset, and the arms that follow."""

from dataclasses import dataclass
from typing import Any

from offloom.papers.experiment import Arm, Trained

PAPER_EPISODES = 500
PAPER_ALPHA = 0.3
PAPER_RATE = 1e-4
LEVEL_EPISODES = 4_000
"""By then RMAPPO and MAPPO have levelled off at the paper's rate. It is 500 rounds of updates."""
MADDPG_FACTOR = 2
"""MADDPG rests on a plateau at that point and then improves again, so it trains longer."""


@dataclass(frozen=True)
class Budget:
    """How much training and how many cases a preset gives the paper's experiments."""

    episodes: int
    seeds: int
    """For the comparison of the three learners."""
    other_seeds: int
    """For every other arm that a claim rests on. The rest have one."""
    cases: int
    turn_episodes: int = 0
    """If any, Figure 7 adds the learners in our turn-taking game."""
    maddpg_factor: int = 1
    learners: tuple[str, ...] = ("rmappo", "mappo", "maddpg")
    rates: tuple[float, ...] = (2e-5, 4e-5, 5e-5, 7e-5, PAPER_RATE)
    robots: tuple[int, ...] = (5, 10, 15, 20)
    alphas: tuple[float, ...] = (0.1, PAPER_ALPHA, 1.0)

    def __str__(self) -> str:
        longer = f" (MADDPG for {self.episodes * self.maddpg_factor:,})" * (self.maddpg_factor > 1)
        return (
            f"Learners play the paper's simultaneous game for {self.episodes:,} episodes{longer}, "
            f"with one gradient step for each. The paper trains for {PAPER_EPISODES} episodes and "
            "does not say how many steps those make, so only runs that have levelled off get a "
            f"verdict, except in Figure 6, which is about speed. Figure 7 has {self.seeds} seeds, "
            f"other claims {self.other_seeds}, and arms without a claim 1. Methods meet "
            f"{self.cases:,} instances; the paper gives a count only for Figure 8, which has 9."
        )

    def fixed(self, method: str, x: Any = None, **scenario: Any) -> Arm:
        return Arm(method, method, self.cases, scenario, x=x)

    def learner(
        self,
        method: str,
        fairness: str,
        *,
        name: str | None = None,
        x: Any = None,
        seeds: int | None = None,
        rate: float = PAPER_RATE,
        timed: bool = False,
        **scenario: Any,
    ) -> Arm:
        """Trained with the paper's recipe in `scenario`, and judged there.

        It must level off for a verdict, unless the claim is `timed`: about the speed of learning.
        """
        episodes = self.episodes * (self.maddpg_factor if method == "maddpg" else 1)
        settings = {"episodes": episodes, "fairness": fairness, "learning_rate": rate}
        trained = Trained(
            method,
            seeds or self.other_seeds,
            "paper",
            settings | {"scenario": scenario},
            paper_schedule=timed and self.episodes >= PAPER_EPISODES,
        )
        return Arm(name or method, trained, self.cases, scenario, x=x)

    def in_turns(self, method: str) -> Arm:
        """Our variant: the quick recipe, on the default scenario alone."""
        settings = {"episodes": self.turn_episodes, "scenario": {}}
        trained = Trained(method, self.other_seeds, "quick", settings)
        return Arm(f"{method} in turns", trained, self.cases)


BUDGETS = {
    "tiny": Budget(
        16,
        2,
        1,
        2,
        32,
        learners=("rmappo", "maddpg"),
        rates=(2e-5, PAPER_RATE),
        robots=(2,),
        alphas=(0.3,),
    ),
    "quick": Budget(PAPER_EPISODES, 3, 1, 20, robots=(5, 10, 15)),
    "long": Budget(LEVEL_EPISODES, 3, 3, 100, 16_000, MADDPG_FACTOR),
    "paper": Budget(LEVEL_EPISODES, 9, 9, 300, 16_000, MADDPG_FACTOR),
}
