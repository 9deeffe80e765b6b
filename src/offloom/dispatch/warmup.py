"""Small plans that between them call every kernel that a method can reach."""

from collections.abc import Iterator
from typing import Any

from offloom.dispatch.cases import generate
from offloom.dispatch.problem import PROBLEM
from offloom.dispatch.scenarios import Scenario
from offloom.dispatch.schema import DispatchInstance, Params
from offloom.dispatch.subsets import MOST_EXECUTORS


def rehearsals() -> Iterator[tuple[DispatchInstance, str, dict[str, Any]]]:
    paper_round = generate(0, Scenario())
    for method in PROBLEM.methods:
        yield paper_round, method, {"reserve": True}
    searched = generate(0, Scenario.parse({"executors": 3 * MOST_EXECUTORS}))
    yield searched, "planner", {"price_factor": 0}
    yield searched, "planner", {"time_limit_s": 1e-3}
    stocked = {"params": Params(), "rounds_left": 100}
    yield paper_round.model_copy(update=stocked), "planner", {}
    # Large enough for prices from a sample, and for a time limit to cut a method short.
    large = generate(0, Scenario.parse({"executors": 800, "tasks": 800, "sensors": 80}))
    yield large, "maxo", {}
    for method in ("planner", "maxo"):
        yield large, method, {"time_limit_s": 1e-9}
