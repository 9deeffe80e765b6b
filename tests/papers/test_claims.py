from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from offloom.papers.claims import FAILS, HOLDS, OPEN, above, ahead, below, every, near

NOISE = np.random.default_rng(0).normal(size=400)
NOISE = (NOISE - NOISE.mean()) / NOISE.std()


@dataclass
class Given:
    """Scores whose mean is known, to within a tenth of `spread`."""

    mean: float
    spread: float = 0.0
    one_seed: bool = False
    cases: int = 400

    def values(self, evidence):
        return (self.mean + self.spread * NOISE)[None, : self.cases]


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (above("", Given(11, 1), Given(10), 0.1), HOLDS),
        (above("", Given(-9, 1), Given(-10), 0.1), HOLDS),
        (above("", Given(11, 1), Given(10), 0.72), FAILS),
        (above("", Given(11, 1), Given(10)), HOLDS),
        (above("", Given(9, 1), Given(10)), FAILS),
        (above("", Given(10), Given(10)), FAILS),
        (above("", Given(10.5, 20), Given(10), 0.1), OPEN),
        (above("", Given(10, 1), Given(10), 0.1), FAILS),
        (above("", Given(10, 1), Given(10)), OPEN),
        (above("", Given(20, 1, one_seed=True), Given(10)), OPEN),
        (above("", Given(np.nan), Given(10)), OPEN),
        (above("", Given(11, 1), Given(10, cases=60), 0.1), HOLDS),
        (below("", Given(9, 1), Given(10), 0.1), HOLDS),
        (below("", Given(1, 1), Given(0)), FAILS),
        (below("", Given(11, 1), Given(10), 0.1), FAILS),
        (ahead("", Given(11, 1), Given(10), 1.5), HOLDS),
        (ahead("", Given(11, 1), Given(10), 3), FAILS),
        (near("", Given(10.2, 1), Given(10), 0.05, ""), HOLDS),
        (near("", Given(9, 1), Given(10), 0.05, ""), FAILS),
        (near("", Given(10.5, 1), Given(10), 0.05, ""), OPEN),
    ],
)
def test_the_verdict_follows_the_interval(claim, verdict):
    assert claim.judge(None).verdict == verdict


def test_one_part_that_fails_or_is_open_decides_for_all():
    true, false, close = (above("", Given(mean, 1), Given(10)) for mean in (11, 9, 10))
    parts = [true, true], [true, close], [close, false, true]
    assert [every("", "", claims).judge(None).verdict for claims in parts] == [HOLDS, OPEN, FAILS]


def test_runs_of_one_seed_are_paired():
    def runs(shift):
        scores = np.array([[5.0], [10.0], [15.0]]) + shift + NOISE
        return SimpleNamespace(values=lambda evidence: scores, one_seed=False)

    assert above("", runs(1), runs(0)).judge(None).verdict == HOLDS


def test_a_gap_is_told_as_a_share_of_the_second():
    claim = below("", Given(-12, 1), Given(-10), 0.159)
    assert (claim.paper, claim.judge(None).ours) == ("-15.9%", "-20.00 ± 0.98%")
