"""A paper's claims, and the rules that judge them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from offloom.papers.evidence import Evidence, Measure, estimate
from offloom.study.analysis.statistics import LEVEL, Estimate, number_text

HOLDS, FAILS = "holds", "fails"
UNSETTLED, INCOMPARABLE = "not settled at this budget", "cannot be compared"
VERDICTS = (HOLDS, FAILS, UNSETTLED, INCOMPARABLE)

RULE = (
    "The bar for a claimed gain is half the paper's, or zero where the paper gives no size. A "
    "claim holds when its whole paired 95% interval is above the bar, fails when the whole "
    "interval is below it, and is otherwise not settled at this budget. Nor is it settled when its "
    "metric has no room, or when it rests on a learner with fewer than three training seeds, or "
    "one whose runs have neither levelled off nor met the paper's schedule. It cannot be compared "
    "where the paper measures nothing or we cannot test it. Each claim is judged alone, without a "
    "correction for their number."
)

_LARGEST_SHARE = 3
"""Beyond it the second is next to nothing, and a percentage says little."""
_AT_THE_LIMIT = 0.01
_NO_ROOM = "the metric has no room"


class Finding(NamedTuple):
    """The verdict on a claim, what we measured, and what the verdict alone does not say."""

    verdict: str
    ours: str
    note: str = ""
    p: float = 0.0
    """The two-sided p-value of the distance from the bar."""


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, the size that it gives, and the test that judges it."""

    text: str
    paper: str
    test: Callable[[Evidence], Finding]
    rests_on: Sequence[Measure] = ()
    variant: bool = False
    """Whether it tests a variant of ours, and so says nothing of the paper."""

    def judge(self, evidence: Evidence) -> Finding:
        """The test's finding, unsettled if the training that it rests on allows no verdict."""
        found = self.test(evidence)
        doubts = dict.fromkeys(filter(None, (x.doubt(evidence) for x in self.rests_on)))
        return Finding(UNSETTLED, found.ours, "; ".join(doubts)) if doubts else found


def of_our_variant(claims: Iterable[Claim], variant: bool = True) -> list[Claim]:
    """`claims`, marked as tests of a variant of ours, to be counted apart from the paper's."""
    return [replace(claim, variant=variant) for claim in claims]


def above(text: str, more: Measure, less: Measure, paper: float | None = None) -> Claim:
    """`more` exceeds `less`, in the paper by the share `paper` of `less`."""
    return _gap(text, more, less, 1, paper)


def below(text: str, less: Measure, more: Measure, paper: float | None = None) -> Claim:
    """`less` is under `more`, in the paper by the share `paper` of `more`."""
    return _gap(text, less, more, -1, paper)


def ahead(text: str, more: Measure, less: Measure, paper: float | None = None) -> Claim:
    """`more` exceeds `less`, in the paper by `paper` in the metric's own unit."""

    def test(evidence: Evidence) -> Finding:
        gap, bar = estimate(evidence, more, less), (paper or 0) / 2
        if _no_room(evidence, more, less, 1, bar):
            return Finding(UNSETTLED, _both(evidence, more, less), _NO_ROOM)
        return _against(gap, bar, f"{'+' * (gap.mean > 0)}{gap}")

    return Claim(text, "higher" if paper is None else f"{paper:+g}", test, (more, less))


def _gap(text: str, first: Measure, second: Measure, sign: int, paper: float | None) -> Claim:
    def test(evidence: Evidence) -> Finding:
        gap, base = estimate(evidence, first, second), _base(evidence, first, second)
        bar, both = base * (paper or 0) / 2, _both(evidence, first, second)
        if _no_room(evidence, first, second, sign, bar):
            return Finding(UNSETTLED, both, _NO_ROOM)
        ours = _percent(gap.scaled(1 / base)) if abs(gap.mean) < _LARGEST_SHARE * base else both
        return _against(gap.scaled(sign), bar, ours)

    said = ("higher" if sign > 0 else "lower") if paper is None else f"{100 * sign * paper:+.4g}%"
    return Claim(text, said, test, (first, second))


def near(text: str, first: Measure, second: Measure, tolerance: float, paper: str) -> Claim:
    """The two differ by at most the share `tolerance` of the second."""

    def test(evidence: Evidence) -> Finding:
        base = _base(evidence, first, second)
        if not base or _stuck(evidence, first, second):
            return Finding(UNSETTLED, _both(evidence, first, second), _NO_ROOM)
        gap = estimate(evidence, first, second).scaled(1 / base)
        return _against(replace(gap, mean=tolerance - abs(gap.mean)), 0, _percent(gap))

    return Claim(text, paper, test, (first, second))


def every(text: str, paper: str, claims: Sequence[Claim]) -> Claim:
    """All of `claims`. It holds if each does, and fails if one does, allowing for their number.

    Without that allowance each part would add a chance to fail by luck, and none to hold.
    """

    def test(evidence: Evidence) -> Finding:
        found = [(claim.text, claim.test(evidence)) for claim in claims]
        ours = "; ".join(f"{name}: {x.ours}" for name, x in found)
        note = "; ".join(f"{name}: {x.note}" for name, x in found if x.note)
        if any(x.verdict == FAILS and x.p * len(found) < 1 - LEVEL for _, x in found):
            return Finding(FAILS, ours, note)
        return Finding(HOLDS if {x.verdict for _, x in found} == {HOLDS} else UNSETTLED, ours, note)

    rests_on = [measure for claim in claims for measure in claim.rests_on]
    return Claim(text, paper, test, rests_on, any(claim.variant for claim in claims))


def fact(
    text: str,
    paper: str,
    test: Callable[[Evidence], tuple[bool | Estimate, str]],
    *rests_on: Measure,
) -> Claim:
    """A claim with a test of its own, which gives its answer and what we found.

    The answer is True or False where chance plays no part. Otherwise it is an estimate of the
    margin over the claim's bar, which is judged by its interval like any other.
    """

    def answered(evidence: Evidence) -> Finding:
        answer, ours = test(evidence)
        if isinstance(answer, Estimate):
            return _against(answer, 0, ours)
        return Finding(HOLDS if answer else FAILS, ours)

    return Claim(text, paper, answered, rests_on)


def incomparable(text: str, paper: str, why: str) -> Claim:
    """A claim that the paper does not measure, or that we cannot test, for the reason `why`."""
    return Claim(text, paper, lambda evidence: Finding(INCOMPARABLE, "-", why))


def _against(gain: Estimate, bar: float, ours: str) -> Finding:
    if math.isnan(gain.mean):
        return Finding(UNSETTLED, "no value")
    verdict = HOLDS if gain.low > bar else FAILS if gain.high < bar else UNSETTLED
    notes = {
        FAILS: "the effect is real, but under half the paper's",
        UNSETTLED: "the effect is real, but may be under half the paper's",
    }
    note = notes.get(verdict, "") if gain.low > 0 else ""
    return Finding(verdict, ours, note, replace(gain, mean=gain.mean - bar).p)


def _stuck(evidence: Evidence, first: Measure, second: Measure) -> bool:
    """Whether both have one and the same value in every case."""
    values = np.concatenate([side.values(evidence).ravel() for side in (first, second)])
    return bool(values.min() == values.max())


def _no_room(evidence: Evidence, first: Measure, second: Measure, sign: int, bar: float) -> bool:
    """Whether both are stuck, or are shares so near their limit that no gain can pass the bar."""
    limit = float(sign > 0)
    own, other = (abs(limit - side.values(evidence).mean()) for side in (first, second))
    at_the_limit = second.is_share and other <= bar and own <= max(bar, _AT_THE_LIMIT)
    return at_the_limit or _stuck(evidence, first, second)


def _base(evidence: Evidence, first: Measure, second: Measure) -> float:
    return abs(float(second.values(evidence)[:, : first.values(evidence).shape[1]].mean()))


def _both(evidence: Evidence, first: Measure, second: Measure) -> str:
    return " against ".join(number_text(estimate(evidence, x).mean) for x in (first, second))


def _percent(gap: Estimate) -> str:
    return f"{'+' * (gap.mean > 0)}{gap.scaled(100)}%"
