"""What `dispatch` gives the catalog."""

from functools import partial

from offloom.core.problem import Method, Problem, deferred
from offloom.dispatch.methods.baselines import StrategyOptions, follow_strategy, greedy
from offloom.dispatch.methods.exact import exact
from offloom.dispatch.methods.learned.policies import POLICIES
from offloom.dispatch.methods.planner.planner import PricedOptions, planner
from offloom.dispatch.methods.strategies import STRATEGIES
from offloom.dispatch.plan import DispatchOptions, DispatchPlan, apply_reserve
from offloom.dispatch.scenarios.cases import EpisodeCase, generate
from offloom.dispatch.scenarios.example import example
from offloom.dispatch.scenarios.generator import Scenario
from offloom.dispatch.scenarios.warmup import warm_up_plans
from offloom.dispatch.schema import DispatchInstance, DispatchPlanFile


def _strategy(name: str, title: str) -> Method:
    point = budget, p_min, _ = STRATEGIES[name]
    summary = f"{title} strategy: at most {budget} chains for 12 executors, each with P >= {p_min}."
    return Method(summary, partial(follow_strategy, point), StrategyOptions)


PROBLEM = Problem(
    summary="Send mobile executors to tasks.",
    instance_type=DispatchInstance,
    plan_type=DispatchPlan,
    plan_file_type=DispatchPlanFile,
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
    load_importer=deferred("offloom.dispatch.importers.command:command"),
    load_recipes=deferred("offloom.dispatch.training.recipes:RECIPES"),
    warm_up_plans=warm_up_plans,
)
