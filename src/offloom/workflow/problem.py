"""The workflow problem, as the catalog sees it."""

from functools import partial

from offloom.core.problem import Method, Problem
from offloom.workflow import baselines
from offloom.workflow.exact import exact
from offloom.workflow.example import example
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.planner import PlannerOptions, planner
from offloom.workflow.policies import POLICIES
from offloom.workflow.scenarios import Scenario, generate
from offloom.workflow.schema import WorkflowInstance

PROBLEM = Problem(
    instance_type=WorkflowInstance,
    plan_type=WorkflowPlan,
    scenario_type=Scenario,
    generate=generate,
    example=example,
    methods={
        "planner": Method(
            "Annealing over nodes and order, from the best list schedule.", planner, PlannerOptions
        ),
        "local": Method(
            "Every task on its workflow's owner.", partial(baselines.follow, baselines.local)
        ),
        "edge": Method(
            "Every task on its owner's home edge server.", partial(baselines.follow, baselines.edge)
        ),
        "cloud": Method("Every task in the cloud.", partial(baselines.follow, baselines.cloud)),
        "random": Method(
            "Every task on a random feasible node.", partial(baselines.follow, baselines.random)
        ),
        "heft": Method(
            "Tasks by upward rank, each where it finishes first.",
            partial(baselines.follow, baselines.heft),
        ),
        "greedy": Method(
            "Workflows by deadline, each task where it costs least.",
            partial(baselines.follow, baselines.greedy),
        ),
        "exact": Method("Branch and bound, for about ten tasks.", exact, PlannerOptions),
        **POLICIES.methods,
    },
    baselines=("heft", "greedy", "local", "edge", "cloud"),
    headline=("loss", "makespan_s", "mean_latency_s", "mean_energy_j", "miss_rate"),
    maximises=False,
    load_policy=POLICIES.load,
)
