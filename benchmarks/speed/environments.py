"""`python -m benchmarks.speed.environments PROBLEM FORM SIZE` prints one step's seconds."""

import json
import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import offloom
from benchmarks.harness import median_seconds
from benchmarks.speed.inputs import FIRST_SEED

BATCH = 64
_STEPS = 16

Play = tuple[Callable[[], None], int]
"""A call that plays on, resets included, and the steps of one environment that it makes."""


def _id(problem: str) -> str:
    return f"offloom/{problem.capitalize()}-v0"


def _drawn(space: gymnasium.Space, count: int) -> list[Any]:
    space.seed(FIRST_SEED)
    return [space.sample() for _ in range(count)]


def _single(problem: str, size: dict[str, int]) -> Play:
    env = gymnasium.make(_id(problem), **size)
    env.reset(seed=FIRST_SEED)
    actions = _drawn(env.action_space, 16 * _STEPS)

    def play() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return play, len(actions)


def _vector(problem: str, size: dict[str, int]) -> Play:
    envs = gymnasium.make_vec(_id(problem), num_envs=BATCH, **size)
    envs.reset(seed=FIRST_SEED)
    actions = _drawn(envs.action_space, _STEPS)

    def play() -> None:
        for action in actions:
            envs.step(action)

    return play, BATCH * _STEPS


def _agents(problem: str, size: dict[str, int]) -> Play:
    env = getattr(offloom, problem).parallel_env(**size)
    seen, _ = env.reset(seed=FIRST_SEED)
    steps = 40

    def play() -> None:
        nonlocal seen
        for _ in range(steps):
            seen, *_ = env.step({name: seen[name]["action_mask"].argmax() for name in env.agents})
            if not env.agents:
                seen, _ = env.reset()

    return play, steps


def _batch(problem: str, size: dict[str, int]) -> Play:
    batch = getattr(offloom, problem).Batch(**size)

    def play() -> None:
        view = batch.reset(range(FIRST_SEED, FIRST_SEED + BATCH))
        while view.active.any():
            view, _ = batch.step(np.argmax(view.mask, axis=2))

    return play, BATCH * size["tasks"]


def forms(problem: str) -> dict[str, Callable[[str, dict[str, int]], Play]]:
    """The environments that a problem has, by their names in the table."""
    registered, public = _id(problem) in gymnasium.registry, dir(getattr(offloom, problem))
    offered = [
        ("Gymnasium", _single, registered),
        ("PettingZoo", _agents, "parallel_env" in public),
        (f"batch of {BATCH}", _vector, registered),
        (f"batch of {BATCH}", _batch, "Batch" in public),
    ]
    return {name: form for name, form, present in offered if present}


if __name__ == "__main__":
    problem, form, size = sys.argv[1:]
    play, steps = forms(problem)[form](problem, json.loads(size))
    print(median_seconds(play, least=1) / steps)
