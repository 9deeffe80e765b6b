"""The learners on public yardsticks, and their time to reach them beside Stable-Baselines3.

Finished runs are kept in runs/learners, so the command resumes. Delete that folder to start afresh.
"""

import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium.wrappers.vector import TransformObservation
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import NormalActionNoise

from benchmarks.harness import duration, print_table, run_sections
from offloom.core.io.files import read_json, write_json
from offloom.learn.dqn import Dqn, DqnSettings
from offloom.learn.dsac import Dsac, DsacSettings
from offloom.learn.mappo import Mappo, MappoSettings
from offloom.learn.sac import Sac, SacSettings
from offloom.learn.td3 import Ddpg, DdpgSettings, Td3, Td3Settings

KEPT = Path("runs/learners")
SEEDS = (0, 1, 2)
EPISODES = 100
STEPS_BETWEEN_TESTS = 1_000
POSITIONS = np.array([1, 0, 1, 0], np.float32)

Decide = Callable[[np.ndarray], np.ndarray]


class Task(NamedTuple):
    name: str
    mark: float
    most_steps: int
    blind: bool = False
    """Hide CartPole's two velocities, so that the task needs memory."""

    def envs(self, count: int) -> gymnasium.vector.VectorEnv:
        envs = gymnasium.make_vec(self.name, count)
        return TransformObservation(envs, lambda seen: seen * POSITIONS) if self.blind else envs


CARTPOLE = Task("CartPole-v1", 475, 50_000)
PENDULUM = Task("Pendulum-v1", -200, 20_000)
TASKS = {
    "dqn": CARTPOLE,
    "sac": PENDULUM,
    "td3": PENDULUM,
    "ddpg": PENDULUM,
    "dsac-t": PENDULUM,
    "recurrent-ppo": Task("CartPole-v1", 475, 400_000, blind=True),
}
LEARNERS: dict[str, Any] = {
    "dqn": (Dqn, DqnSettings),
    "sac": (Sac, SacSettings),
    "td3": (Td3, Td3Settings),
    "ddpg": (Ddpg, DdpgSettings),
    "dsac-t": (Dsac, DsacSettings),
    "recurrent-ppo": (Mappo, MappoSettings),
}

# Chosen on seeds from 100 up.
_SMALL = {
    "envs": 4,
    "hidden": (64, 64),
    "batch": 128,
    "warm_up": 1_000,
    "learning_rate": 3e-3,
    "discount": 0.98,
    "target_rate": 0.02,
    "updates_per_step": 0.5,
}
OURS: dict[str, dict[str, Any]] = {
    "dqn": {
        "envs": 16,
        "hidden": (64,),
        "head": (64,),
        "batch": 128,
        "learning_rate": 5e-3,
        "reward_scale": 0.1,
        "updates_per_step": 0.125,
        "target_every": 16,
        "epsilon_steps": 4_000,
    },
    "sac": _SMALL | {"temperature": 0.2},
    "td3": _SMALL,
    "ddpg": _SMALL,
    "dsac-t": _SMALL | {"temperature": 0.2},
    "recurrent-ppo": {"recurrent": True, "discount": 0.98, "learning_rate": 3e-3, "width": 32},
}

_ZOO_DETERMINISTIC = {
    "gamma": 0.98,
    "buffer_size": 200_000,
    "learning_starts": 10_000,
    "action_noise": NormalActionNoise(np.zeros(1), np.full(1, 0.1)),
    "gradient_steps": 1,
    "train_freq": 1,
    "learning_rate": 1e-3,
    "policy_kwargs": {"net_arch": [400, 300]},
}
ZOO: dict[str, dict[str, Any]] = {
    "dqn": {
        "learning_rate": 2.3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1_000,
        "gamma": 0.99,
        "target_update_interval": 10,
        "train_freq": 256,
        "gradient_steps": 128,
        "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04,
        "policy_kwargs": {"net_arch": [256, 256]},
    },
    "sac": {"learning_rate": 1e-3},
    "td3": _ZOO_DETERMINISTIC,
    "ddpg": _ZOO_DETERMINISTIC,
}


def mean_return(task: Task, decide: Decide, seed: int) -> float:
    envs = task.envs(EPISODES)
    observation, _ = envs.reset(seed=seed)
    returns, playing = np.zeros(EPISODES), np.ones(EPISODES, bool)
    while playing.any():
        observation, reward, terminated, truncated, _ = envs.step(decide(observation))
        returns += reward * playing
        playing &= ~(terminated | truncated)
    return float(returns.mean())


class Referee:
    """The one stopping rule and the one pair of clocks, which stop while a policy is tested."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.tests = 0
        self.record = {"wall_s": 0.0, "cpu_s": 0.0}
        self._start_clocks()

    def _start_clocks(self) -> None:
        self.wall, self.cpu = time.perf_counter(), time.process_time()

    def stops(self, steps: int, updates: int, new_policy: Callable[[], Decide]) -> bool:
        """A run stops once it makes the mark on fixed episodes and then on unseen ones."""
        if not updates or steps // STEPS_BETWEEN_TESTS == self.tests:
            return False
        self.record["wall_s"] += time.perf_counter() - self.wall
        self.record["cpu_s"] += time.process_time() - self.cpu
        self.tests = steps // STEPS_BETWEEN_TESTS
        score = mean_return(self.task, new_policy(), seed=10**6)
        if score >= self.task.mark:
            score = mean_return(self.task, new_policy(), seed=10**6 + self.tests * EPISODES)
        self.record |= {"steps": steps, "updates": updates, "return": score}
        self._start_clocks()
        return score >= self.task.mark or steps >= self.task.most_steps


class _Refereed(BaseCallback):
    def __init__(self, referee: Referee) -> None:
        super().__init__()
        self.referee = referee

    def _on_step(self) -> bool:
        return not self.referee.stops(self.num_timesteps, self.model._n_updates, self._policy)

    def _policy(self) -> Decide:
        return lambda observation: self.model.predict(observation, deterministic=True)[0]


def run_peer(name: str, seed: int) -> dict[str, float]:
    task = TASKS[name]
    model = getattr(sb3, name.upper())("MlpPolicy", task.name, seed=seed, device="cpu", **ZOO[name])
    referee = Referee(task)
    model.learn(task.most_steps, _Refereed(referee))
    return referee.record


def run_ours(name: str, seed: int) -> dict[str, float]:
    task, (kind, settings_type) = TASKS[name], LEARNERS[name]
    settings = settings_type(steps=task.most_steps, **OURS[name])
    learner = kind(task.envs(settings.envs) if task.blind else task.name, settings, seed)
    new_policy = functools.partial(_remembering, learner) if task.blind else lambda: learner.decide
    referee = Referee(task)
    while not referee.stops(learner.steps, learner.updates, new_policy):
        learner.advance()
    return referee.record


def _remembering(learner: Mappo) -> Decide:
    allowed, memory = torch.ones(EPISODES, 1, 2, dtype=torch.bool), []

    @torch.no_grad()
    def decide(observation: np.ndarray) -> np.ndarray:
        logits, *memory[:] = learner.policy(torch.tensor(observation[:, None]), allowed, *memory)
        return logits.argmax(2)[:, 0].numpy()

    return decide


def kept(run: Callable[[str, int], dict[str, float]], name: str) -> dict[str, list[float]]:
    """Each figure of a learner's runs, by seed."""
    paths = {seed: KEPT / f"{run.__name__}-{name}-{seed}.json" for seed in SEEDS}
    for seed, path in paths.items():
        if not path.exists():
            write_json(path, run(name, seed))
    records = [read_json(path) for path in paths.values()]
    return {key: [record[key] for record in records] for key in records[0]}


def _spread(values: list[float], form: str) -> str:
    each = "; ".join(format(value, form) for value in values)
    return f"{statistics.median(values):{form}} ({each})"


def yardsticks() -> None:
    rows = []
    for name, task in TASKS.items():
        runs = kept(run_ours, name)
        label = task.name + ", no velocities" * task.blind
        figures = (_spread(runs[key], ",.0f") for key in ("return", "steps", "updates"))
        rows.append([name, label, task.mark, *figures])
    print_table("Yardsticks", ["Learner", "Task", "Mark", "Return", "Steps", "Updates"], rows)


def race() -> None:
    rows = []
    for name in ZOO:
        theirs, ours = kept(run_peer, name), kept(run_ours, name)
        for label, runs in (("Stable-Baselines3", theirs), ("offloom", ours)):
            reached = sum(score >= TASKS[name].mark for score in runs["return"])
            rows.append([name, label, f"{reached} of {len(SEEDS)}", _spread(runs["steps"], ",")])
            for clock in ("wall_s", "cpu_s"):
                share = statistics.median(runs[clock]) / statistics.median(theirs[clock])
                rows[-1] += [_spread(runs[clock], ".1f"), f"{share:.2f}"]
    columns = ["Learner", "Library", "Reached", "Steps", "Wall, s", "Share", "CPU, s", "Share"]
    print_table("Time to the mark", columns, rows)


def _cpu_seconds(update: Callable[[int], object], updates: int = 200) -> float:
    update(10)
    start = time.process_time()
    update(updates)
    return (time.process_time() - start) / updates


def _update_seconds(name: str) -> tuple[float, float]:
    """Theirs and ours, with the Zoo's layers and batch on both sides."""
    task, (kind, settings_type) = TASKS[name], LEARNERS[name]
    model = getattr(sb3, name.upper())("MlpPolicy", task.name, seed=0, device="cpu", **ZOO[name])
    model.learning_starts = 10_000
    model.learn(1_000)
    sizes = {"hidden": model.policy.net_arch, "batch": model.batch_size}
    sizes |= {"head": ()} if kind is Dqn else {}
    learner = kind(task.name, settings_type(steps=1_000, **sizes)).learn()

    def ours(updates: int) -> None:
        for _ in range(updates):
            learner.updates += 1
            learner.update(learner.sample())

    return _cpu_seconds(lambda updates: model.train(updates, model.batch_size)), _cpu_seconds(ours)


def equal_settings() -> None:
    times = {name: _update_seconds(name) for name in ZOO}
    rows = [
        [name, *map(duration, pair), f"{pair[1] / pair[0]:.2f}"] for name, pair in times.items()
    ]
    columns = ["Learner", "Stable-Baselines3", "offloom", "Share"]
    print_table("CPU time of an update at equal settings", columns, rows)


if __name__ == "__main__":
    run_sections(yardsticks, race, equal_settings)
