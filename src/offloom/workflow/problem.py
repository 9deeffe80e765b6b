"""The workflow problem, as the catalog sees it."""

from collections.abc import Mapping
from typing import Any

from offloom.core.io.files import PathLike
from offloom.core.methods import MethodLike, announce, find_method, run_method
from offloom.core.problem import Method, Problem, deferred
from offloom.workflow.env.arrivals.play import draw_case, play_through
from offloom.workflow.methods import baselines
from offloom.workflow.methods.exact import exact
from offloom.workflow.methods.learned.policies import POLICIES
from offloom.workflow.methods.planner.planner import PlannerOptions, planner
from offloom.workflow.plan import WorkflowPlan
from offloom.workflow.scenarios.example import example
from offloom.workflow.scenarios.generator import Scenario, generate
from offloom.workflow.scenarios.warmup import warm_up_plans
from offloom.workflow.schema import WorkflowInstance, WorkflowPlanFile


def simulate(
    instance: WorkflowInstance | Mapping[str, Any] | PathLike,
    method: MethodLike = "planner",
    seed: int = 0,
    *,
    duration_s: float | None = None,
    **options: Any,
) -> WorkflowPlan:
    """Play an instance through time, with a method that never sees the future.

    The method is called at each release. It gets an ordinary instance of the work released so far,
    with what is finished or running and the tracks until then.

    Parameters
    ----------
    instance
        A workflow instance, its dict or its path.
    method
        As in `offloom.plan`; `"planner"` by default.
    seed
        Fixes the run times, which are the same for every method, and is the method's own seed.
    duration_s
        For how long after the last release streams go on. By default, 100 of the longest period.
    options
        The method's options, such as `time_limit_s`, for each of its calls.

    Returns
    -------
    WorkflowPlan
        What happened: each task's node, start and finish, the transfers, and the metrics.

    Raises
    ------
    InputError
        For refused input.
    NoPlanError
        If the method finds no valid plan for a release.

    Examples
    --------
    >>> import offloom
    >>> instance = offloom.generate("workflow", robots=2, tasks=3, arrival_rate_hz=0.1)
    >>> happened = offloom.workflow.simulate(instance, "greedy")
    >>> happened.metrics["decisions"] == len(instance.workflows)
    True
    """
    loaded = WorkflowInstance.load(instance)
    name, found = find_method(PROBLEM, method)
    parsed = found.options.parse({"seed": seed, **options})
    happened = play_through(
        loaded, lambda seen: run_method(PROBLEM, name, found, seen, parsed), parsed.seed, duration_s
    )
    happened.method = name
    announce(happened.notices)
    return happened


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
    draw_case=draw_case,
    simulate=simulate,
    load_policy=POLICIES.load,
    load_importer=deferred("offloom.workflow.importers.command:command"),
    load_recipes=deferred("offloom.workflow.training.recipes:RECIPES"),
    warm_up_plans=warm_up_plans,
)
