"""SAGE's MILP on single rounds: how much its surrogate loses, and how long it takes."""

import functools
import itertools
from typing import Any

import numpy as np

from offloom import api
from offloom.core.schema import Instance
from offloom.dispatch.methods.strategies import DYNAMIC_CAP, STRATEGIES, task_places
from offloom.dispatch.model.pairs import all_idle, best_pairs, chains_of
from offloom.dispatch.plan import DispatchPlan
from offloom.papers.claims import Claim, fact, near
from offloom.papers.evidence import Evidence, Score
from offloom.papers.experiment import Arm, Experiment
from offloom.papers.sage import published
from offloom.papers.sage.budgets import Budget
from offloom.papers.views import means
from offloom.study.analysis.statistics import Estimate
from offloom.study.output.content import Cell, Sheet

_P_MIN = STRATEGIES["mo"][1]
_TIE = 1e-9


def _first_round(seed: int, **options: Any) -> Instance:
    return api.generate("dispatch", seed, **options)


@functools.cache
def _splits(executors: int, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each subset of executors with each team of up to `most` in it, and where a subset starts."""
    everyone = np.arange(2**executors)
    teams = everyone[np.bitwise_count(everyone) <= most]
    subset, team = np.nonzero(everyone[:, None] & teams == teams)
    return subset, teams[team], np.searchsorted(subset, everyone)


def true_optimum(budget: int, instance: Any, rng: np.random.Generator) -> DispatchPlan:
    """The most expected weight under MO's p_min and cap, over all subsets of the executors."""
    round_ = instance.arrays
    pairs = best_pairs(round_, round_.lossy_links, _P_MIN, 0.0)
    executors, places = len(round_.stock), task_places(round_, DYNAMIC_CAP)
    members = np.arange(2**executors)[:, None] >> np.arange(executors) & 1 == 1
    best, stages = np.zeros(2**executors), []
    for j, weight in enumerate(round_.weight):
        value = weight * (1 - np.where(members, 1 - pairs.score[:, j] / weight, 1).prod(axis=1))
        subset, team, starts = _splits(executors, int(places[j]))
        earned = best[subset ^ team] + value[team]
        best = np.maximum.reduceat(earned, starts)
        stages.append((subset, team, earned))
    free = int(np.where(members.sum(axis=1) <= budget, best, -1).argmax())
    task_of = all_idle(executors)
    for j, (subset, team, earned) in reversed([*enumerate(stages)]):
        chosen = team[subset == free][earned[subset == free].argmax()]
        task_of[members[chosen] & (pairs.score[:, j] > 0)] = j
        free ^= chosen
    return DispatchPlan(instance, chains_of(pairs, task_of))


def table_3(budget: Budget) -> Experiment:
    """How much expected weight the MILP's surrogate objective loses against the optimum."""
    rounds = {"scenario": functools.partial(_first_round, scenario="HD,BL")}

    def arm(name: str, method: Any, most: int | None, **options: Any) -> Arm:
        return Arm(name, method, budget.rounds, rounds, options, most)

    pairs = {
        most: (
            arm("surrogate", "mo", most, budget=most),
            arm("optimum", functools.partial(true_optimum, most), most),
        )
        for most in published.TABLE_3
    }
    arms = [*itertools.chain(*pairs.values()), arm("planner", "planner", None, price_factor=0)]
    scores = {most: [Score(x, "expected_weight") for x in pair] for most, pair in pairs.items()}

    def gaps(evidence: Evidence) -> Sheet:
        rows: list[list[Cell]] = []
        for most, both in scores.items():
            found, best = (score.values(evidence) for score in both)
            gap = 1 - found / np.maximum(best, _TIE)
            ours = Estimate.of(gap > _TIE), Estimate.of(gap), float(gap.max())
            rows += [[most, "ours", *ours], [most, "the paper", *published.TABLE_3[most]]]
        caption = (
            "First rounds of HD and BL, with MO's p_min and λ. The paper gives neither its values "
            "nor how it drew its instances, and the gap depends on both."
        )
        columns = ["budget", "source", "lower true reward", "mean gap", "largest gap"]
        return Sheet(evidence.name, caption, columns, rows)

    def small(most: int) -> Claim:
        gap = published.TABLE_3[most][1]
        text = f"At budget {most}, the surrogate loses at most twice what the paper reports"
        return near(text, scores[most][0], scores[most][1], 2 * gap, f"{-gap:.2%}")

    weights = means(
        "The planner has no budget, cap or p_min.",
        arms,
        ["expected_weight"],
        x="budget",
        name="-weights",
    )
    title = "Table 3: the surrogate against the true reward"
    return Experiment(title, arms, [gaps, weights], [*map(small, scores)])


def table_14(budget: Budget) -> Experiment:
    """The time of a decision as rounds grow, with SCIP and with our min-cost flow."""
    methods = {
        "MILP in SCIP": ("mo", {"solver": "scip"}),
        "MILP as a flow": ("mo", {}),
        "sage": (budget.sage().method, {}),
        "planner": ("planner", {}),
    }
    arms: dict[tuple[str, tuple[int, ...]], Arm] = {}
    for size in [*published.TABLE_14][: budget.variants]:
        counts = dict(zip(("sensors", "executors", "tasks"), size, strict=True))
        rounds = {"scenario": functools.partial(_first_round, scenario="HD,BL", **counts)}
        for name, (method, options) in methods.items():
            arms[name, size] = Arm(name, method, budget.timed_rounds, rounds, options, str(size))
    paper = {
        arms[name, size]: [time_ms]
        for size, times in [*published.TABLE_14.items()][: budget.variants]
        for name, time_ms in zip(("MILP in SCIP", "sage"), times, strict=True)
    }

    def times(evidence: Evidence, name: str) -> list[np.ndarray]:
        return [Score(x, "decision_ms").values(evidence) for x in arms.values() if x.name == name]

    def in_time(evidence: Evidence) -> tuple[bool, str]:
        slowest = max(ms.max() for ms in times(evidence, "MILP in SCIP"))
        return slowest < 3000, f"at most {slowest:,.0f} ms"

    def dominated(evidence: Evidence) -> tuple[Estimate, str]:
        both = zip(times(evidence, "MILP in SCIP"), times(evidence, "sage"), strict=True)
        least = min((Estimate.of(np.log(scip / sage)) for scip, sage in both), key=lambda x: x.mean)
        return least, f"SCIP takes at least {np.exp(least.mean):.0f} times our whole SAGE decision"

    caption = (
        "Our SAGE is the network and the flow, and the paper's is the network and SCIP, on "
        "another machine."
    )
    return Experiment(
        "Table 14: time for a decision",
        [*arms.values()],
        [means(caption, [*arms.values()], ["decision_ms"], paper, "sensors, executors, tasks")],
        [
            fact("SCIP solves every case within 3 s", "149 ms at the largest size", in_time),
            fact("With SCIP, the MILP takes most of the time", "over 95%", dominated),
        ],
        solver="pyscipopt",
    )
