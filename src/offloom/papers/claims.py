"""A paper's claims, and the rules that judge them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from offloom.papers.evidence import Evidence, Measure, estimate
from offloom.study.analysis.statistics import Estimate, number_text

HOLDS, FAILS, OPEN = "holds", "fails", "cannot be compared"

RULE = (
    "A claimed gain holds when its paired 95% interval lies above zero and reaches half the "
    "paper's size, and fails when it stays below that half, or below zero where the paper gives "
    "no size. Anything between cannot be compared at this budget, and nor can a claim that rests "
    "on one training seed. Each claim is judged alone, without a correction for their number."
)

_LARGEST_SHARE = 3
"""Beyond it the second is next to nothing, and a percentage says little."""


class Finding(NamedTuple):
    """The verdict on a claim, and what we measured, in words."""

    verdict: str
    ours: str


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, the size that it gives, and the test that judges it."""

    text: str
    paper: str
    judge: Callable[[Evidence], Finding]


def above(text: str, more: Measure, less: Measure, paper: float | None = None) -> Claim:
    """`more` exceeds `less`, in the paper by the share `paper` of `less`."""
    return _gap(text, more, less, 1, paper)


def below(text: str, less: Measure, more: Measure, paper: float | None = None) -> Claim:
    """`less` is under `more`, in the paper by the share `paper` of `more`."""
    return _gap(text, less, more, -1, paper)


def ahead(text: str, more: Measure, less: Measure, paper: float | None = None) -> Claim:
    """`more` exceeds `less`, in the paper by `paper` in the metric's own unit."""

    def judge(evidence: Evidence) -> Finding:
        gap = estimate(evidence, more, less)
        return _finding(_by_size(gap, paper), f"{'+' * (gap.mean > 0)}{gap}", gap, more, less)

    return Claim(text, "higher" if paper is None else f"{paper:+g}", judge)


def _gap(text: str, first: Measure, second: Measure, sign: int, paper: float | None) -> Claim:
    def judge(evidence: Evidence) -> Finding:
        gap = _relative(evidence, first, second)
        verdict, ours = _by_size(gap.scaled(sign), paper), _percent(gap)
        if not abs(gap.mean) < _LARGEST_SHARE:
            ours = " against ".join(
                number_text(estimate(evidence, x).mean) for x in (first, second)
            )
            if paper is None:
                gap = estimate(evidence, first, second)
                verdict = _by_size(gap.scaled(sign), None)
        return _finding(verdict, ours, gap, first, second)

    said = ("higher" if sign > 0 else "lower") if paper is None else f"{100 * sign * paper:+.4g}%"
    return Claim(text, said, judge)


def near(text: str, first: Measure, second: Measure, tolerance: float, paper: str) -> Claim:
    """The two differ by at most the share `tolerance` of the second."""

    def judge(evidence: Evidence) -> Finding:
        gap = _relative(evidence, first, second)
        inside = max(-gap.low, gap.high) <= tolerance
        outside = max(gap.low, -gap.high) > tolerance
        verdict = HOLDS if inside else FAILS if outside else OPEN
        return _finding(verdict, _percent(gap), gap, first, second)

    return Claim(text, paper, judge)


def every(text: str, paper: str, claims: Sequence[Claim]) -> Claim:
    """All of `claims`. One that fails is enough to fail."""

    def judge(evidence: Evidence) -> Finding:
        found = [claim.judge(evidence) for claim in claims]
        verdicts = {finding.verdict for finding in found}
        verdict = next(x for x in (FAILS, OPEN, HOLDS) if x in verdicts or x == HOLDS)
        told = (f"{claim.text}: {x.ours}" for claim, x in zip(claims, found, strict=True))
        return Finding(verdict, "; ".join(told))

    return Claim(text, paper, judge)


def fact(
    text: str, paper: str, test: Callable[[Evidence], tuple[bool, str]], *rests_on: Measure
) -> Claim:
    """A claim that needs no interval. `test` gives whether it is true, and what we found."""

    def judge(evidence: Evidence) -> Finding:
        true, ours = test(evidence)
        return _finding(HOLDS if true else FAILS, ours, Estimate(0), *rests_on)

    return Claim(text, paper, judge)


def incomparable(text: str, paper: str, why: str) -> Claim:
    """A claim that our experiments cannot test, for the reason `why`."""
    return Claim(text, paper, lambda evidence: Finding(OPEN, why))


def _relative(evidence: Evidence, first: Measure, second: Measure) -> Estimate:
    base = abs(float(second.values(evidence)[:, : first.values(evidence).shape[1]].mean()))
    return estimate(evidence, first, second).scaled(1 / base if base else math.nan)


def _by_size(gain: Estimate, paper: float | None) -> str:
    needed = (paper or 0) / 2
    if gain.high < needed or gain.high <= 0:
        return FAILS
    return HOLDS if gain.low > 0 else OPEN


def _finding(verdict: str, ours: str, gap: Estimate, *measures: Measure) -> Finding:
    if math.isnan(gap.mean):
        return Finding(OPEN, "no value")
    if any(measure.one_seed for measure in measures):
        return Finding(OPEN, f"{ours} (one training seed)")
    return Finding(verdict, ours)


def _percent(gap: Estimate) -> str:
    return f"{'+' * (gap.mean > 0)}{gap.scaled(100)}%"
