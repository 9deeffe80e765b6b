"""Admission control: which jobs get the cores of one edge server, to save the most energy."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, model_validator

from offloom.core.errors import index_ids, require_known
from offloom.core.plan import Plan, Table
from offloom.core.problem import Method, Problem
from offloom.core.schema import Instance, Name, NonNegative, PlanFile, Record, Schema, whole

Cores = Annotated[int, *whole(1, 1024)]


class Request(Record):
    id: Name
    cores: Cores
    saving_j: NonNegative


class AdmissionInstance(Instance):
    problem: Literal["admission"] = "admission"
    cores: Cores
    jobs: Annotated[list[Request], Field(max_length=1000)]

    @model_validator(mode="after")
    def _ids_differ(self):
        index_ids((job.id for job in self.jobs), "jobs")
        return self


class AdmissionPlanFile(PlanFile):
    admitted: list[Name]


class AdmissionPlan(Plan):
    """The model: a plan scores itself, whichever method made it."""

    def __init__(self, instance, admitted):
        self.admitted = admitted
        metrics = {
            "saving_j": float(sum(job.saving_j for job in admitted)),
            "cores_used": sum(job.cores for job in admitted),
        }
        super().__init__(instance, metrics)

    @classmethod
    def read(cls, instance, document):
        ids = AdmissionPlanFile.parse(document).admitted
        jobs = {job.id: job for job in instance.jobs}
        for name in ids:
            require_known(name, jobs, "admitted")
        return cls(instance, [jobs[name] for name in dict.fromkeys(ids)])

    def decisions(self):
        return {"admitted": [job.id for job in self.admitted]}

    def violations(self):
        used, cores = self.metrics["cores_used"], self.instance.cores
        return [f"the jobs take {used} cores, and there are {cores}"] if used > cores else []

    def table(self):
        rows = [(job.id, job.cores, job.saving_j) for job in self.admitted]
        return Table(("job", "cores", "saving_j"), rows)

    def draw(self, figure):
        axes = figure.subplots()
        axes.barh([job.id for job in self.admitted], [job.saving_j for job in self.admitted])
        axes.set_xlabel("saving (J)")


def planner(instance, options):
    """Dynamic programming over the cores in use."""
    best = [(0.0, ())] * (instance.cores + 1)
    for job in instance.jobs:
        for cores in range(instance.cores, job.cores - 1, -1):
            saving_j, jobs = best[cores - job.cores]
            if saving_j + job.saving_j > best[cores][0]:
                best[cores] = saving_j + job.saving_j, (*jobs, job)
    return AdmissionPlan(instance, best[-1][1])


def first_come(instance, options):
    admitted, free = [], instance.cores
    for job in instance.jobs:
        if job.cores <= free:
            admitted.append(job)
            free -= job.cores
    return AdmissionPlan(instance, admitted)


class Scenario(Schema):
    jobs: Annotated[int, *whole(1, 1000)] = 12
    cores: Cores = 16


def generate(seed, scenario):
    rng = np.random.default_rng(seed)
    jobs = [
        {"id": f"job{n}", "cores": rng.integers(1, 7), "saving_j": rng.uniform(1, 10)}
        for n in range(scenario.jobs)
    ]
    return AdmissionInstance.parse({"cores": scenario.cores, "jobs": jobs})


def import_jobs(jobs: list[str], cores: int = 16, **reading):
    """Make an instance from jobs written as CORES:JOULES."""
    pairs = (job.partition(":") for job in jobs)
    rows = [
        {"id": f"job{n}", "cores": int(needed), "saving_j": float(saving)}
        for n, (needed, _, saving) in enumerate(pairs)
    ]
    return AdmissionInstance.parse({"cores": cores, "jobs": rows})


PROBLEM = Problem(
    summary="Admit jobs to the cores of one edge server.",
    instance_type=AdmissionInstance,
    plan_type=AdmissionPlan,
    plan_file_type=AdmissionPlanFile,
    scenario_type=Scenario,
    generate=generate,
    example=lambda: generate(0, Scenario()),
    methods={
        "planner": Method("The most energy saved, exactly.", planner),
        "first-come": Method("Each job in turn, if it still fits.", first_come),
    },
    baselines=("first-come",),
    headline=("saving_j", "cores_used"),
    maximises=True,
    load_importer=lambda: import_jobs,
)
