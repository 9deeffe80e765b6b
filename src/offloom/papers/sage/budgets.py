"""How long SAGE trains at each preset, and the arms that follow."""

from dataclasses import dataclass
from typing import Any

from offloom.papers.experiment import Arm, Trained

_QUICK_EPISODES = 48_000


@dataclass(frozen=True)
class Budget:
    """How much training and how many cases a preset gives the paper's experiments."""

    recipe: str
    episodes: int
    mappo_episodes: int
    variant_episodes: int
    seeds: int
    variant_seeds: int
    cases: int
    rounds: int
    """Single rounds, for Table 3."""
    timed_rounds: int = 20
    variants: int | None = None
    """How many of each ablation's variants to train; all by default."""

    def __str__(self) -> str:
        schedule = (
            "The schedule is the paper's."
            if self.recipe == "paper"
            else "SAGE makes one update in 64 rounds, on batches of 128, with the quick recipe's "
            f"settings: about {self.episodes * 7 // 64:,} updates, below the paper's 56,000 in "
            "8,000 episodes. MAPPO updates after every 32 episodes, and the paper's after each of "
            "5,000."
        )
        return (
            f"SAGE trains for {self.episodes:,} episodes, MAPPO for {self.mappo_episodes:,} and "
            f"each ablation for {self.variant_episodes:,}. {schedule} Training seeds: "
            f"{self.seeds}, and {self.variant_seeds} for ablations. Methods meet {self.cases:,} "
            "episodes, against the paper's 60."
        )

    def fixed(self, method: str, **arm: Any) -> Arm:
        return Arm(method, method, self.cases, **arm)

    def sage(self) -> Arm:
        return Arm("sage", self._sage(self.episodes, self.seeds, {}), self.cases)

    def mappo(self) -> Arm:
        settings = {"episodes": self.mappo_episodes}
        return Arm("mappo", Trained("mappo", self.seeds, self.recipe, settings), self.cases)

    def variant(
        self, name: str, scenario: Any = None, x: float | None = None, **settings: Any
    ) -> Arm:
        """SAGE at the ablations' budget, trained and judged in `scenario`."""
        settings["scenario"] = scenario = scenario or {}
        trained = self._sage(self.variant_episodes, self.variant_seeds, settings)
        return Arm(name, trained, self.cases, scenario, x=x)

    def _sage(self, episodes: int, seeds: int, settings: dict[str, Any]) -> Trained:
        share = episodes / _QUICK_EPISODES
        scaled = {"epsilon_steps": round(50_000 * share), "target_every": round(400 * share)}
        own = {"episodes": episodes, **(scaled if self.recipe == "quick" else {}), **settings}
        return Trained("sage", seeds, self.recipe, own)


BUDGETS = {
    "tiny": Budget("quick", 240, 64, 240, 1, 1, 6, 3, timed_rounds=2, variants=1),
    "quick": Budget("quick", 6_000, 3_200, 6_000, 3, 1, 600, 200),
    "long": Budget("quick", 48_000, 16_000, 24_000, 3, 3, 1_500, 1_000),
    "paper": Budget("paper", 8_000, 5_000, 8_000, 3, 3, 6_000, 1_000),
}
