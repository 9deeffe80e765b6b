"""The workflow problem, as the catalog sees it."""

from offloom.core.problem import Method, Problem, deferred
from offloom.workflow.methods import baselines
from offloom.workflow.methods.exact import exact
from offloom.workflow.methods.learned.policies import POLICIES
from offloom.workflow.methods.planner.planner import PlannerOptions, planner
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.scenarios.example import example
from offloom.workflow.scenarios.generator import Scenario, generate
from offloom.workflow.scenarios.warmup import warm_up_plans
from offloom.workflow.schema import WorkflowInstance, WorkflowPlanFile

PROBLEM = Problem(
    summary="Schedule DAGs on robots, edge servers and a cloud.",
    instance_type=WorkflowInstance,
    plan_type=WorkflowPlan,
    plan_file_type=WorkflowPlanFile,
    scenario_type=Scenario,
    generate=generate,
    example=example,
    methods={
        "planner": Method(
            "Annealing over nodes and order, from the best list schedule.", planner, PlannerOptions
        ),
        **baselines.METHODS,
        "exact": Method("Branch and bound, for about ten tasks.", exact, PlannerOptions),
        **POLICIES.methods,
    },
    baselines=("heft", "greedy", "local", "edge", "cloud"),
    headline=("loss", "makespan_s", "mean_latency_s", "mean_energy_j", "miss_rate"),
    maximises=False,
    load_policy=POLICIES.load,
    load_importer=deferred("offloom.workflow.importers.command:command"),
    load_recipes=deferred("offloom.workflow.training.recipes:RECIPES"),
    warm_up_plans=warm_up_plans,
)
