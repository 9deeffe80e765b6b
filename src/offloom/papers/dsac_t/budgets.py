"""How long the learners train at each preset, and the arms that follow."""

from dataclasses import dataclass
from typing import Any

from offloom.papers.experiment import Arm, Trained

_PAPER_CELLS = 128
_SHORT_RUN = {
    "envs": 16,
    "updates_per_step": 1 / 16,
    "batch": 64,
    "hidden": [128, 128],
    "learning_rate": 1e-3,  # Better than 1e-4 for both DSAC-T and TD3, on seed 100.
    "replay": 10_000,
}


@dataclass(frozen=True)
class Budget:
    """How much training and how many cases a preset gives the paper's experiments."""

    paper_steps: int | None
    """On the paper's interface, with `_SHORT_RUN`. None takes the whole `paper` recipe."""
    compact_steps: int
    seeds: int
    cell_seeds: int
    cases: int
    slow_cases: int
    """For AO-SCA, which takes seconds."""
    cells: tuple[int, ...]
    learners: tuple[str, ...] = ("dsac-t", "sac", "td3", "ddpg")

    def __str__(self) -> str:
        run = (
            "50,000 updates, on batches of 256, of three layers of 256"
            if self.paper_steps is None
            else f"about {self.paper_steps // 16:,} updates, on batches of 64, of two layers of "
            "128. That is far below the 50,000 larger updates of the paper preset"
        )
        return (
            f"On the paper's interface, in episodes of 100 steps discounted by 0.99, learners make "
            f"{run}. On the compact one they take {self.compact_steps:,} steps. The paper states "
            f"no training budget. Training seeds: {self.seeds}, and {self.cell_seeds} for Figure "
            f"4. Methods meet {self.cases:,} scenarios and AO-SCA the first {self.slow_cases:,}, "
            "against the paper's 300."
        )

    def learner(self, method: str, interface: str, seeds: int, **settings: Any) -> Trained:
        steps = self.compact_steps if interface == "compact" else self.paper_steps
        if steps is None:
            return Trained(method, seeds, "paper", settings)
        settings |= {"steps": steps, "warm_up": min(2_000, steps // 4)}
        if interface == "compact":
            return Trained(method, seeds, "quick", settings)
        return Trained(method, seeds, "paper", _SHORT_RUN | settings)

    def learner_arms(self, interface: str) -> dict[str, Arm]:
        return {
            method: Arm(
                method, self.learner(method, interface, self.seeds), self.cases, x=interface
            )
            for method in self.learners
        }


BUDGETS = {
    "tiny": Budget(128, 512, 1, 1, 2, 1, (_PAPER_CELLS,), ("dsac-t", "td3")),
    "quick": Budget(6_400, 32_000, 3, 1, 300, 10, (16, 64, _PAPER_CELLS)),
    "long": Budget(64_000, 256_000, 3, 2, 300, 60, (16, 64, _PAPER_CELLS)),
    "paper": Budget(None, 1_024_000, 5, 3, 300, 300, (16, 32, 64, _PAPER_CELLS, 256)),
}
