"""Small plans that between them call every kernel that a method can reach."""

from collections.abc import Iterable, Iterator

from offloom.core.problem import WarmUpPlan
from offloom.dispatch.scenarios.cases import generate
from offloom.dispatch.scenarios.generator import Scenario
from offloom.dispatch.schema import DispatchInstance, Params


def warm_up_plans(methods: Iterable[str]) -> Iterator[WarmUpPlan]:
    """The plans that a server makes before it answers, given the methods' names."""
    paper_round = generate(0, Scenario())
    for method in methods:
        yield paper_round, method, {"reserve": True}
    searched = generate(0, Scenario.parse({"executors": 36}))  # Too many to plan by subsets.
    yield searched, "planner", {"price_factor": 0}
    yield searched, "planner", {"price_factor": 0, "time_limit_s": 1e-3}
    yield paper_round.model_copy(update={"params": Params(), "rounds_left": 100}), "planner", {}
    yield generate(0, Scenario.parse({"executors": 1, "stock_ratio": 0})), "mappo", {}  # Idles.
    yield _large_round(300, 0), "maxo", {}  # Large enough to take prices from a sample.
    for method in ("planner", "maxo"):  # So many chains that the time limit cuts them short.
        yield _large_round(100, 500), method, {"time_limit_s": 1e-9}


def _large_round(size: int, sensors: int) -> DispatchInstance:
    things = [{"id": str(n), "position_m": [n, 0]} for n in range(max(size, sensors))]
    lists = {"executors": things[:size], "tasks": things[:size], "sensors": things[:sensors]}
    return DispatchInstance.parse(lists | {"params": {"mu_per_m": 0, "nu_per_m": 0}})
