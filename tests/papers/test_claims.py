from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from offloom.papers.claims import (
    FAILS,
    HOLDS,
    INCOMPARABLE,
    UNSETTLED,
    above,
    ahead,
    below,
    every,
    fact,
    incomparable,
    near,
    of_our_variant,
)
from offloom.study.analysis.statistics import Estimate

NOISE = np.random.default_rng(0).normal(size=400)
NOISE = (NOISE - NOISE.mean()) / NOISE.std()


@dataclass
class Given:
    """Scores whose mean is known, to within a tenth of `spread`."""

    mean: float
    spread: float = 0.0
    why: str | None = None
    cases: int = 400
    is_share: bool = False

    def doubt(self, evidence):
        return self.why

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
        (above("", Given(10), Given(10)), UNSETTLED),
        (above("", Given(10.55, 1), Given(10), 0.1), UNSETTLED),
        (above("", Given(10.45, 1), Given(10), 0.1), UNSETTLED),
        (above("", Given(10.65, 1), Given(10), 0.1), HOLDS),
        (above("", Given(10.35, 1), Given(10), 0.1), FAILS),
        (above("", Given(1, 1, why="short"), Given(10)), UNSETTLED),
        (near("", Given(10, 1), Given(10, why="short"), 0.05, ""), UNSETTLED),
        (fact("", "", lambda _: (True, "")), HOLDS),
        (fact("", "", lambda _: (False, "")), FAILS),
        (fact("", "", lambda _: (False, ""), Given(1, why="short")), UNSETTLED),
        (fact("", "", lambda _: (Estimate.of(NOISE + 0.2), "")), HOLDS),
        (fact("", "", lambda _: (Estimate.of(NOISE + 0.05), "")), UNSETTLED),
        (fact("", "", lambda _: (Estimate.of(NOISE - 0.05), "")), UNSETTLED),
        (fact("", "", lambda _: (Estimate.of(NOISE - 0.2), "")), FAILS),
        (incomparable("", "", "unmeasured"), INCOMPARABLE),
        (above("", Given(10.5, 20), Given(10), 0.1), UNSETTLED),
        (above("", Given(10, 1), Given(10), 0.1), FAILS),
        (above("", Given(10, 1), Given(10)), UNSETTLED),
        (above("", Given(20, 1, why="short"), Given(10)), UNSETTLED),
        (above("", Given(np.nan), Given(10)), UNSETTLED),
        (above("", Given(11, 1), Given(10, cases=60), 0.1), HOLDS),
        (below("", Given(9, 1), Given(10), 0.1), HOLDS),
        (below("", Given(1, 1), Given(0)), FAILS),
        (below("", Given(11, 1), Given(10), 0.1), FAILS),
        (ahead("", Given(11, 1), Given(10), 1.5), HOLDS),
        (ahead("", Given(11, 1), Given(10), 3), FAILS),
        (near("", Given(10.2, 1), Given(10), 0.05, ""), HOLDS),
        (near("", Given(9, 1), Given(10), 0.05, ""), FAILS),
        (near("", Given(10.5, 1), Given(10), 0.05, ""), UNSETTLED),
    ],
)
def test_the_verdict_follows_the_interval(claim, verdict):
    assert claim.judge(None).verdict == verdict


def test_one_part_that_fails_or_is_open_decides_for_all():
    true, false, close = (above("", Given(mean, 1), Given(10)) for mean in (11, 9, 10))
    parts = [true, true], [true, close], [close, false, true]
    assert [every("", "", claims).judge(None).verdict for claims in parts] == [
        HOLDS,
        UNSETTLED,
        FAILS,
    ]


def test_runs_of_one_seed_are_paired():
    def runs(shift):
        scores = np.array([[5.0], [10.0], [15.0]]) + shift + NOISE
        return SimpleNamespace(
            values=lambda evidence: scores, doubt=lambda evidence: None, is_share=False
        )

    assert above("", runs(1), runs(0)).judge(None).verdict == HOLDS


def test_a_gap_is_told_as_a_share_of_the_second():
    claim = below("", Given(-12, 1), Given(-10), 0.159)
    assert (claim.paper, claim.judge(None).ours) == ("-15.9%", "-20.00 ± 0.98%")


def test_a_real_gain_under_the_bar_is_told_in_words():
    notes = [above("", Given(x, 1), Given(10), 0.1).judge(None).note for x in (10, 10.3, 10.5, 11)]
    real = "the effect is real, but "
    assert notes == [
        "",
        f"{real}under half the paper's",
        f"{real}may be under half the paper's",
        "",
    ]


def test_training_that_allows_no_verdict_is_named_beside_the_estimate():
    short = above("a", Given(11, 1, why="sage is still improving"), Given(10))
    assert short.judge(None)[:3] == (UNSETTLED, "+10.00 ± 0.98%", "sage is still improving")
    whole = every("", "", [short, short, above("b", Given(9, 1), Given(10))]).judge(None)
    assert (whole.verdict, whole.note) == (UNSETTLED, "sage is still improving")


def share(mean, spread=0.0):
    return Given(mean, spread, is_share=True)


@pytest.mark.parametrize(
    ("claim", "verdict", "room"),
    [
        (ahead("", share(1), share(1), 0.1), UNSETTLED, False),
        (ahead("", share(0), share(0), 0.1), UNSETTLED, False),
        (ahead("", share(1), share(0.98, 0.01), 0.1), UNSETTLED, False),
        (below("", share(0), share(0), 0.3), UNSETTLED, False),
        (below("", share(0.005, 0.001), share(0)), UNSETTLED, False),
        (near("", share(1), share(1), 0.01, ""), UNSETTLED, False),
        (ahead("", share(1), share(0.98, 0.01)), HOLDS, True),
        (ahead("", share(0.6, 0.1), share(1), 0.1), FAILS, True),
        (ahead("", Given(1), Given(0.98, 0.01), 0.1), FAILS, True),
    ],
)
def test_a_metric_without_room_settles_nothing(claim, verdict, room):
    found = claim.judge(None)
    assert (found.verdict, "no room" not in found.note) == (verdict, room)


def test_many_parts_make_a_chance_failure_no_likelier():
    barely, true = (above("", Given(mean, 1), Given(10)) for mean in (9.89, 11))
    assert every("", "", [barely]).judge(None).verdict == FAILS
    assert every("", "", [barely, *[true] * 5]).judge(None).verdict == UNSETTLED


def test_a_claim_with_a_part_about_our_variant_is_about_our_variant():
    theirs = above("", Given(11), Given(10))
    assert not every("", "", [theirs]).variant
    assert every("", "", [theirs, *of_our_variant([theirs])]).variant
