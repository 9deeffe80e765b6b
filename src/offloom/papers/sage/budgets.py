"""How long SAGE trains at each preset, and the arms that follow."""

from dataclasses import dataclass
from typing import Any

from offloom.papers.experiment import Arm, Trained

_QUICK_EPISODES = 48_000


@dataclass(frozen=True)
class PaperSchedule:
    """The paper's own settings, for its 8,000 episodes or for as many steps as they take."""

    steps: int | None = None

    def sage(self, seeds: int, settings: dict[str, Any]) -> Trained:
        length = {"episodes": None, "steps": self.steps} if self.steps else {}
        return Trained("sage", seeds, "paper", length | settings, paper_schedule=True)

    def __str__(self) -> str:
        length = f"{self.steps:,} rounds, which is about " if self.steps else ""
        return f"the paper's own settings and schedule: {length}8,000 episodes"


@dataclass(frozen=True)
class QuickSchedule:
    """Our faster settings, with exploration and target copies scaled to the number of episodes."""

    episodes: int

    def sage(self, seeds: int, settings: dict[str, Any]) -> Trained:
        share = self.episodes / _QUICK_EPISODES
        scaled = {"epsilon_steps": round(50_000 * share), "target_every": round(400 * share)}
        return Trained("sage", seeds, "quick", {"episodes": self.episodes, **scaled, **settings})

    def __str__(self) -> str:
        return (
            f"our quick settings, not the paper's: {self.episodes:,} episodes with about "
            f"{self.episodes * 7 // 64:,} updates, against the paper's 56,000"
        )


@dataclass(frozen=True)
class Budget:
    """How much training and how many cases a preset gives the paper's experiments."""

    main: PaperSchedule | QuickSchedule
    """For the main comparison and the encoders of Table 10."""
    others: PaperSchedule | QuickSchedule
    mappo_episodes: int | None
    """With our quick settings. None takes the paper's settings and its 5,000 episodes."""
    variant_seeds: int
    cases: int
    rounds: int
    """Single rounds, for Table 3."""
    seeds: int = 3
    timed_rounds: int = 20
    variants: int | None = None
    """How many of each ablation's variants to train; all by default."""

    def __str__(self) -> str:
        mappo = (
            f"our quick settings, for {self.mappo_episodes:,} episodes"
            if self.mappo_episodes
            else "the paper's settings, for its 5,000 episodes"
        )
        return (
            f"SAGE and the encoders of Table 10 train with {self.main}. MAPPO trains with {mappo}. "
            f"Tables 2 and 11 to 13 train with {self.others}. Training seeds: {self.seeds}, and "
            f"{self.variant_seeds} for ablations. Methods meet {self.cases:,} episodes, against "
            "the paper's 60."
        )

    def fixed(self, method: str, **arm: Any) -> Arm:
        return Arm(method, method, self.cases, **arm)

    def sage(self) -> Arm:
        return Arm("sage", self.main.sage(self.seeds, {}), self.cases)

    def mappo(self) -> Arm:
        trained = (
            Trained("mappo", self.seeds, "quick", {"episodes": self.mappo_episodes})
            if self.mappo_episodes
            else Trained("mappo", self.seeds, "paper", paper_schedule=True)
        )
        return Arm("mappo", trained, self.cases)

    def encoder(self, name: str, kind: str) -> Arm:
        """SAGE with this encoder, on the schedule of the main comparison."""
        return Arm(name, self.main.sage(self.variant_seeds, {"encoder": kind}), self.cases)

    def variant(self, name: str, scenario: Any = None, **settings: Any) -> Arm:
        """SAGE on the other ablations' schedule, trained and judged in `scenario`."""
        settings["scenario"] = scenario = scenario or {}
        return Arm(name, self.others.sage(self.variant_seeds, settings), self.cases, scenario)


_TINY, _QUICK = QuickSchedule(240), QuickSchedule(6_000)

BUDGETS = {
    "tiny": Budget(_TINY, _TINY, 64, 1, 6, 3, seeds=1, timed_rounds=2, variants=1),
    "quick": Budget(_QUICK, _QUICK, 3_200, 1, 600, 200),
    # The first 1,000 rounds only fill the replay, which leaves the paper's 56,000 updates.
    "long": Budget(PaperSchedule(57_000), QuickSchedule(_QUICK_EPISODES), None, 3, 1_500, 1_000),
    "paper": Budget(PaperSchedule(), PaperSchedule(), None, 3, 6_000, 1_000),
}
