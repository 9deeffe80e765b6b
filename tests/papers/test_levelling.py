import json

import numpy as np
import pandas as pd
import pytest

from offloom.papers.evidence import Evidence
from offloom.papers.experiment import Arm, LearningScore, Trained
from offloom.papers.levelling import Curve, why_not_level

AT = np.linspace(0, 1, 21)
LEVEL = 3 - 2 * np.exp(-15 * AT)
# A steady climb, as it looks under a learning rate that falls to zero.
FORCED = 10 + 1 - (1 - AT) ** 2


def runs(score, noise=0.0, seed=0, updates=5_000, annealed=False):
    draws = np.random.default_rng(seed).normal(0, noise, (3, len(AT)))
    return [Curve(AT, score + draw, updates, annealed) for draw in draws]


@pytest.mark.parametrize(
    ("curves", "words"),
    [
        (runs(LEVEL), None),
        (runs(LEVEL - 6, 0.02), None),
        (runs(LEVEL, annealed=True), None),
        (runs(1 + AT), "still improving"),
        (runs(np.log(2 + 50 * AT)), "still improving"),
        (runs(np.where(AT > 0, -10 + 5 * AT, -1000)), "still improving"),
        (runs(FORCED, annealed=True), "still improving"),
        (runs(LEVEL - AT**2), "getting worse"),
        (runs(LEVEL, 0.5), "swings"),
        (runs(np.ones(21)), "not improved"),
        (runs(1 + 0.001 * LEVEL), "not improved"),
        (runs(-LEVEL), "not improved"),
        (runs(LEVEL, updates=504), "only 504"),
        ([Curve(AT[1:], LEVEL[1:], 5_000)], "too few scores"),
        ([Curve(AT[::5], LEVEL[::5], 5_000)], "too few scores"),
    ],
)
def test_only_a_curve_that_rose_and_then_stood_still_is_level(curves, words):
    why = why_not_level(curves)
    assert why is None if words is None else words in why


def test_annealing_cannot_pass_for_a_level():
    slowing = 10 + 1 - (1 - AT) ** 3
    assert why_not_level(runs(slowing)) is None
    assert why_not_level(runs(slowing, annealed=True)) == "is still improving"


@pytest.mark.parametrize(
    ("score", "noise", "least", "most"),
    [(LEVEL, 0.05, 195, 200), (np.ones(21), 0.05, 0, 0), (2 + AT, 0.2, 0, 2)],
)
def test_noise_seldom_changes_the_answer(score, noise, least, most):
    passed = sum(why_not_level(runs(score, noise, seed)) is None for seed in range(200))
    assert least <= passed <= most


def test_an_arm_needs_three_seeds_and_a_level_or_the_papers_schedule(tmp_path):
    def doubt(loss, seeds=3, **declared):
        run = tmp_path / str(len([*tmp_path.iterdir()]))
        run.mkdir()
        log = {"steps": 9_000 * AT, "updates": 2_000 * AT, "evaluation/loss": loss}
        pd.DataFrame(log).to_csv(run / "log.csv")
        (run / "run.json").write_text(json.dumps({"settings": {"anneal": False}}))
        arm = Arm("ppo", Trained("mappo", seeds, "quick", **declared), 1)
        score = LearningScore("evaluation/loss", higher_is_better=False)
        return Evidence("", {}, {arm: [run] * seeds}, score).doubt(arm)

    assert doubt(5 - LEVEL) is None
    assert doubt(5 - AT) == "ppo is still improving"
    assert doubt(5 - AT, paper_schedule=True) is None
    assert "2 of the 3 training seeds" in doubt(5 - LEVEL, 2, paper_schedule=True)
    assert Evidence("", {}, {}).doubt(Arm("greedy", "greedy", 1)) is None
