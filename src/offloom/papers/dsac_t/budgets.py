"""How long the learners train at each preset, and the arms that follow."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from offloom.papers.experiment import Arm, Trained

MAIN = "equivariant"
NETWORKS = (MAIN, "flat", "compact")
"""The first two are on the paper's interface. The paper's claims are judged on the first."""
_PRESETS = {MAIN: "quick", "flat": "flat", "compact": "compact"}
_PAPER_CELLS = 128


@dataclass(frozen=True)
class Budget:
    """How much training and how many cases a preset gives the paper's experiments."""

    steps: Mapping[str, int | None]
    """By network. None takes the whole `paper` recipe."""
    seeds: int
    cases: int
    slow_cases: int
    """For AO-SCA, which takes seconds."""
    cells: tuple[int, ...]
    learners: tuple[str, ...] = ("dsac-t", "sac", "td3", "ddpg")
    changes: Mapping[str, Any] = field(default_factory=dict)
    """To the settings of every run."""
    random_surface_factor: int = 1
    """A policy that cannot steer the surface has noisier rewards, and levels off later."""

    def __str__(self) -> str:
        runs = "; ".join(
            f"{network}, {steps:,} in episodes of one step"
            if steps
            else f"{network}, 200,000 in episodes of 100 discounted by 0.99, with wider layers"
            for network, steps in self.steps.items()
        )
        if (factor := self.random_surface_factor) > 1:
            runs += f"; {factor} times as many on a random surface"
        return (
            f"Training steps by network: {runs}. The paper states no training budget. Training "
            f"seeds: {self.seeds}. Methods meet {self.cases:,} scenarios and AO-SCA the first "
            f"{self.slow_cases:,}, against the paper's 300."
        )

    def learner(self, method: str, network: str = MAIN, **settings: Any) -> Trained:
        if (steps := self.steps[network]) is None:
            return Trained(method, self.seeds, "paper", settings)
        chosen = {"steps": steps, **self.changes, **settings}
        return Trained(method, self.seeds, _PRESETS[network], chosen)

    def on_a_random_surface(self) -> Trained:
        steps = self.steps[MAIN]
        longer: dict[str, Any] = {"steps": self.random_surface_factor * steps} if steps else {}
        return self.learner("dsac-t", surface="random", **longer)

    def learner_arms(self) -> dict[str, dict[str, Arm]]:
        """By network, and then by learner."""
        return {
            network: {
                x: Arm(x, self.learner(x, network), self.cases, x=network) for x in self.learners
            }
            for network in self.steps
        }

    def untrained_arm(self) -> Arm:
        """The actor that all four learners start from. It does not move in a run's first step."""
        start = Trained("dsac-t", 1, _PRESETS[MAIN], {**self.changes, "steps": 1})
        return Arm("untrained", start, self.cases, x=MAIN)


def _steps(*steps: int | None) -> dict[str, int | None]:
    return dict(zip(NETWORKS, steps, strict=False))


_SMALLEST = {"actor_layers": 0, "warm_up": 0, "hidden": [8]}
BUDGETS = {
    "tiny": Budget(_steps(128, 128), 1, 2, 1, (_PAPER_CELLS,), ("dsac-t", "td3"), _SMALLEST),
    "quick": Budget(_steps(8_000, 12_000, 32_000), 3, 300, 10, (16, 64, _PAPER_CELLS)),
    # The steps of the recipes' own presets, so these runs are also the shipped policies'.
    "long": Budget(
        _steps(32_000, 48_000, 256_000),
        3,
        300,
        60,
        (16, 32, 64, _PAPER_CELLS),
        random_surface_factor=4,
    ),
    "paper": Budget(_steps(128_000, None, 1_024_000), 5, 300, 300, (16, 32, 64, _PAPER_CELLS)),
}
