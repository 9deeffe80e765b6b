"""What `dispatch` gives the catalog."""

from functools import partial

from offloom.core.problem import Method, Problem
from offloom.dispatch.baselines import StrategyOptions, follow_strategy, greedy
from offloom.dispatch.cases import EpisodeCase, generate
from offloom.dispatch.exact import exact
from offloom.dispatch.example import example
from offloom.dispatch.plan import DispatchOptions, DispatchPlan, apply_reserve
from offloom.dispatch.planner import PricedOptions, planner
from offloom.dispatch.policies import POLICIES
from offloom.dispatch.scenarios import Scenario
from offloom.dispatch.schema import DispatchInstance
from offloom.dispatch.strategies import STRATEGIES


def _strategy(name: str, title: str) -> Method:
    point = budget, p_min, _ = STRATEGIES[name]
    summary = f"{title} strategy: at most {budget} chains for 12 executors, each with P >= {p_min}."
    return Method(summary, partial(follow_strategy, point), StrategyOptions)


PROBLEM = Problem(
    instance_type=DispatchInstance,
    plan_type=DispatchPlan,
    scenario_type=Scenario,
    generate=generate,
    example=example,
    methods={
        "planner": Method(
            "The most expected weight less costs, sparing stock that earns more later.",
            planner,
            PricedOptions,
        ),
        "co": _strategy("co", "Conservative"),
        "eo": _strategy("eo", "Economy"),
        "mo": _strategy("mo", "Moderate"),
        "ao": _strategy("ao", "Aggressive"),
        "maxo": _strategy("maxo", "Maximum"),
        "greedy": Method("Chains in falling order of weight times P.", greedy, DispatchOptions),
        "exact": Method("The planner's objective, proven optimal by SCIP.", exact, PricedOptions),
        **POLICIES.methods,
    },
    baselines=(*STRATEGIES, "greedy"),
    headline=(
        *("reward", "completed_weight", "completion_rate", "depleted"),
        *("net_weight", "expected_weight", "coverage", "assigned", "travel_m", "cost"),
    ),
    maximises=True,
    options_type=DispatchOptions,
    amend=apply_reserve,
    draw_case=EpisodeCase,
    load_policy=POLICIES.load,
)
