"""Whether a change altered any plan: `python -m benchmarks.fingerprints [PROBLEM...] > FILE`.

Prints a digest of every method's plans on fixed seeds, and of what the environments return. It uses
public names alone, so with PYTHONPATH it also runs on another checkout; compare the two outputs.
"""

import hashlib
import json
import logging
import sys
from pathlib import Path

import gymnasium
import numpy as np

import offloom

EXAMPLES = Path(__file__).parents[1] / "examples"
SEEDS = range(30_000, 30_004)
SCENARIOS = {
    "dispatch": [{}, {"executors": 3}, {"executors": 40, "tasks": 30, "pool_size": 45}],
    "workflow": [{"robots": 1, "tasks": 4}, {"robots": 2, "tasks": 4, "kind": "makespan"}, {}],
    "ris": [{"users": 3, "cells": 8}, {}, {"deadline_scale": 0.4}, {"objective": "paper"}],
}
FILES = {"dispatch": ["round"], "workflow": ["robot", "classic"], "ris": ["two_users"]}
# These take too long on the others.
SMALL_ONLY = {"exact": 2, "ao-sca": 1, "reference": 1}


def digest(value):
    text = json.dumps(value, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def as_a_user_writes(problem, instance):
    """Without the fields that keep the paper's model, so that the defaults apply."""
    document = instance.to_dict()
    if problem == "dispatch":
        del document["params"]
    elif problem == "workflow":
        del document["radio"], document["objective"]["deadlines"]
    return offloom.load(document)


def plans(problem):
    groups = [
        [offloom.generate(problem, seed, **scenario) for seed in SEEDS]
        for scenario in SCENARIOS[problem]
    ]
    for group in groups:
        group[-1] = as_a_user_writes(problem, group[-1])
    groups[0] += [offloom.load(EXAMPLES / problem / f"{name}.json") for name in FILES[problem]]
    print(problem, "instances", digest([[x.to_dict() for x in group] for group in groups]))
    for method in offloom.methods(problem):
        for number, group in enumerate(groups[: SMALL_ONLY.get(method)]):
            made = [offloom.plan(x, method, seed=seed) for seed, x in enumerate(group)]
            said = [(x.to_dict(), x.missed_deadlines(), x.remarks(), x.table()) for x in made]
            print(problem, method, number, digest(said), flush=True)


def environment(problem):
    if problem == "workflow":
        batch = offloom.workflow.Batch()
        view, steps = batch.reset(SEEDS), []
        while view.active.any():
            view, rewards = batch.step(view.mask.argmax(axis=2))
            steps.append(digest([view.observation, rewards]))
    else:
        env = gymnasium.make_vec(f"offloom/{problem.capitalize()}-v0", num_envs=4)
        env.action_space.seed(0)
        steps = [digest(env.reset(seed=SEEDS[0])[0])]
        steps += [digest(env.step(env.action_space.sample())[:4]) for _ in range(12)]
    print(problem, "environment", digest(steps))


def comparison(problem):
    methods = offloom.catalog.find(problem).baselines[:2]
    rows = offloom.compare(problem, methods, cases=6, seed=SEEDS[0], workers=1).rows
    scores = rows.drop(columns="decision_ms").select_dtypes(np.number)
    print(problem, "comparison", digest(scores.to_numpy()))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for name in sys.argv[1:] or SCENARIOS:
        plans(name)
        environment(name)
        comparison(name)
