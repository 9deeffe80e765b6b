"""How long the learners train at each preset, and the arms that follow."""

from dataclasses import dataclass
from typing import Any

from offloom.papers.experiment import Arm, Trained

PAPER_EPISODES = 500
PAPER_ALPHA = 0.3
PAPER_RATE = 1e-4


@dataclass(frozen=True)
class Budget:
    """How much training and how many cases a preset gives the paper's experiments."""

    episodes: int
    seeds: int
    """For the comparison of the three learners."""
    other_seeds: int
    cases: int
    longer: bool = False
    """Whether Figure 7 adds runs of the quick recipe, which is the longer one."""
    learners: tuple[str, ...] = ("rmappo", "mappo", "maddpg")
    rates: tuple[float, ...] = (2e-5, 4e-5, 5e-5, 7e-5, PAPER_RATE)
    robots: tuple[int, ...] = (5, 10, 15, 20)
    alphas: tuple[float, ...] = (0.1, PAPER_ALPHA, 1.0)

    def __str__(self) -> str:
        against = "the paper's" if self.episodes == PAPER_EPISODES else "below the paper's 500"
        return (
            f"Learners train for {self.episodes:,} episodes, which is {against}, on {self.seeds} "
            f"seeds for Figure 7 and {self.other_seeds} elsewhere. Methods meet {self.cases:,} "
            "instances; the paper gives a count only for Figure 8, which has 9."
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
        **scenario: Any,
    ) -> Arm:
        """Trained with the paper's recipe in `scenario`, and judged there."""
        settings = {"episodes": self.episodes, "fairness": fairness, "learning_rate": rate}
        trained = Trained(
            method,
            seeds or self.other_seeds,
            "paper",
            settings | {"scenario": scenario},
            paper_schedule=self.episodes >= PAPER_EPISODES,
        )
        return Arm(name or method, trained, self.cases, scenario, x=x)


BUDGETS = {
    "tiny": Budget(
        16,
        2,
        1,
        2,
        learners=("rmappo", "maddpg"),
        rates=(2e-5, PAPER_RATE),
        robots=(2,),
        alphas=(0.3,),
    ),
    "quick": Budget(PAPER_EPISODES, 3, 1, 20, robots=(5, 10, 15)),
    "long": Budget(PAPER_EPISODES, 5, 3, 100, longer=True),
    "paper": Budget(PAPER_EPISODES, 9, 9, 300, longer=True),
}
