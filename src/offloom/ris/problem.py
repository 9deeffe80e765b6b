"""The `ris` problem, as the catalog sees it."""

from offloom.core.errors import import_extra
from offloom.core.problem import Method, Options, Problem, deferred
from offloom.ris.methods import baselines, exact
from offloom.ris.methods.learned.policies import POLICIES
from offloom.ris.methods.planner import planner
from offloom.ris.plan import RisPlan
from offloom.ris.scenarios.example import example
from offloom.ris.scenarios.generator import Scenario, generate
from offloom.ris.scenarios.warmup import warm_up_plans
from offloom.ris.schema import RisInstance, RisPlanFile


def _ao_sca(instance: RisInstance, options: Options) -> RisPlan:
    import_extra("cvxpy", "exact")
    from offloom.ris.methods.ao_sca import ao_sca

    return ao_sca(instance, options)


PROBLEM = Problem(
    summary="Offload through an active reconfigurable surface.",
    instance_type=RisInstance,
    plan_type=RisPlan,
    plan_file_type=RisPlanFile,
    scenario_type=Scenario,
    generate=generate,
    example=example,
    methods={
        "planner": Method(
            "Prices each user, descends on the surface and powers, and tries other sets.",
            planner.planner,
            planner.PlannerOptions,
        ),
        "fast": Method(
            "The planner with one short descent, trusting its prices.",
            planner.fast,
            planner.PlannerOptions,
        ),
        "all-local": Method("Nobody offloads.", baselines.all_local),
        "full-offload": Method(
            "Everyone offloads at full power, through a random surface, into equal shares.",
            baselines.full_offload,
        ),
        "random-surface": Method(
            "The planner on random phases, with only their gain free.", baselines.random_surface
        ),
        "no-surface": Method("The planner with the surface off.", baselines.no_surface),
        "ao-sca": Method(
            "Alternates convex steps on the powers and the surface. Needs the exact extra.", _ao_sca
        ),
        "reference": Method(
            "Many starts on every offload set that the bound allows, for up to 14 users.",
            exact.reference,
            exact.ReferenceOptions,
        ),
        **POLICIES.methods,
    },
    baselines=("all-local", "full-offload", "random-surface", "no-surface"),
    headline=("reward", "feasible", "energy_j"),
    maximises=True,
    load_policy=POLICIES.load,
    load_importer=deferred("offloom.ris.importers.command:command"),
    load_recipes=deferred("offloom.ris.training.recipes:RECIPES"),
    warm_up_plans=warm_up_plans,
)
