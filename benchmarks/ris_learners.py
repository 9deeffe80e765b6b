"""The four learners on `ris`: their tuning, their order, their limits and their speed.

Finished runs are kept in `runs/ris`, so the command can be stopped and repeated.
"""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

import offloom
from benchmarks.harness import duration, median_seconds, print_table, run_sections
from benchmarks.trained import SEEDS, trained
from offloom.core.io.files import read_json, write_json
from offloom.learn.common.trainable import Trainable
from offloom.learn.recipe import Job
from offloom.ris.env.single_agent import RisVectorEnv
from offloom.ris.interfaces import Interface
from offloom.ris.schema import RisInstance
from offloom.ris.training.networks import SharedActor
from offloom.ris.training.recipes import RECIPES

CASES = 1_000
FEATURES = 7
TUNING_SEED = 100
RATES = ((3e-3, 3e-3), (8e-3, 1e-3))
"""The critics' and the actor's."""
SHORT_PAPER_RUN = {"interface": "paper", "steps": 64_000, "learning_rate": 1e-3}
LONG_RUN = {"steps": 1_024_000}
CPU_TIMES = Path("runs/ris/cpu-seconds.json")


def cases(count: int = CASES, **scenario: int) -> list[RisInstance]:
    return [offloom.generate("ris", seed, **scenario) for seed in range(count)]


def score(method: str | Path, instances: Sequence[RisInstance]) -> np.ndarray:
    """[cases, (reward, feasible)], from plans that must all be valid."""
    plans = [offloom.plan(instance, method) for instance in instances]
    if broken := [violation for plan in plans for violation in plan.violations()]:
        raise SystemExit(f"{method} made an invalid plan: {broken[0]}")
    return np.array([[plan.metrics["reward"], plan.metrics["feasible"]] for plan in plans])


def cells(scores: np.ndarray) -> tuple[str, str]:
    reward, feasible = scores.reshape(-1, 2).mean(0)
    return f"{reward:.4f}", f"{feasible:.1%}"


def with_error(values: np.ndarray) -> str:
    return f"{values.mean():.4f} ± {1.96 * values.std(ddof=1) / len(values) ** 0.5:.4f}"


def run(method: str, seed: int, variant: str = "", **settings: object) -> tuple[Path, float]:
    """A finished run, and the most CPU time that one call has spent on it."""
    start = time.process_time()
    folder = trained("ris", method, seed, variant, **settings)
    times = read_json(CPU_TIMES) if CPU_TIMES.exists() else {}
    times[folder.name] = max(times.get(folder.name, 0), time.process_time() - start)
    write_json(CPU_TIMES, times)
    return folder, times[folder.name]


def tuning() -> None:
    """The same trials for each learner, at half the budget, scored on the log's own scenarios."""

    def rows():
        for method, recipe in RECIPES.items():
            for critics, actor in RATES:
                tried = {"steps": 128_000, "learning_rate": critics, "actor_learning_rate": actor}
                job = Job("ris", method, recipe.configure("quick", tried), TUNING_SEED)
                reward = recipe.evaluate(recipe.build(job).learn(), job)["reward"]
                yield method, critics, actor, f"{reward:.4f}"

    print_table("Tuning", ("Method", "Critics' rate", "Actor's rate", "Reward"), rows())


def order() -> None:
    instances = cases()

    def rows():
        first = None
        for method in RECIPES:
            folders, seconds = zip(*(run(method, seed) for seed in SEEDS), strict=True)
            scores = np.array([score(folder, instances) for folder in folders])
            rewards = scores[..., 0].mean(0)
            first = rewards if first is None else first
            by_seed = "; ".join(cells(each)[0] for each in scores)
            cpu = f"{statistics.median(seconds):.0f}"
            feasible = cells(scores)[1]
            yield method, with_error(rewards), feasible, by_seed, with_error(rewards - first), cpu
        for method in ("planner", "fast", "random-surface", "full-offload"):
            yield method, *cells(score(method, instances)), "", "", ""

    columns = ("Method", "Reward", "Feasible", "By seed", "Over dsac-t", "Training, CPU s")
    print_table("Compact interface", columns, rows())


def sizes() -> None:
    """The shipped policies, away from the size that they were trained on."""
    changes = [("users", 4), ("users", 6), ("users", 14), ("users", 20)]
    changes += [("antennas", 4), ("antennas", 16), ("cells", 16), ("cells", 256)]
    methods = (*RECIPES, "fast")

    def rows():
        for name, size in changes:
            instances = cases(200, **{name: size})
            scores = (cells(score(method, instances)) for method in methods)
            yield f"{size} {name}", *(f"{reward} ({feasible})" for reward, feasible in scores)

    print_table("Other sizes: reward (feasible)", ("Size", *methods), rows())


def variants() -> None:
    instances = cases()

    def rows():
        jobs = [(method, "paper", SHORT_PAPER_RUN) for method in RECIPES]
        jobs += [("dsac-t", "random", {"surface": "random"}), ("dsac-t", "long", LONG_RUN)]
        for method, variant, settings in jobs:
            folder, seconds = run(method, SEEDS[0], variant, **settings)
            yield method, variant, *cells(score(folder, instances)), f"{seconds:.0f}"
        paper, rng = Interface(interface="paper"), np.random.default_rng(0)
        shape = paper.action_space(*instances[0].arrays.sizes).shape

        def random_actions(instance, _):
            return paper.plan(instance, rng.uniform(-1, 1, shape), rng)

        yield "random actions", "paper", *cells(score(random_actions, instances)), ""

    columns = ("Method", "Variant", "Reward", "Feasible", "Training, CPU s")
    print_table("Variants of the quick preset", columns, rows())


def _with_gpu_tasks_offloaded(actor: SharedActor, observations: np.ndarray) -> torch.Tensor:
    """Offloading goes by a sign, which has no slope, so the actor sets the rest alone."""
    seen = torch.from_numpy(observations)
    is_gpu = seen[:, :-1:FEATURES]
    return torch.cat([0.5 * is_gpu - 0.25, actor(seen).tanh()], 1)


def _actor_from_the_simulator(rounds: int = 3_000) -> SharedActor:
    """A wider actor that needs no critic, since it may try many actions on one scenario."""
    torch.manual_seed(TUNING_SEED)
    rng, compact, env = np.random.default_rng(TUNING_SEED), Interface(), RisVectorEnv(64)
    actor = SharedActor(RECIPES["td3"].configure("quick", {"hidden": [48, 48]}), FEATURES, 2, 1)
    trainable = Trainable(actor, 4e-3, None)
    env.reset(seed=TUNING_SEED)
    for done in range(rounds):
        output = _with_gpu_tasks_offloaded(actor, env.reset()[0])
        action, slope = output.detach().numpy(), 0
        for step in rng.normal(0, 0.05, (2, *action.shape)):
            up, down = (
                compact.score_batch(env.batch, action + way * step, rng)["reward"]
                for way in (1, -1)
            )
            slope += step * np.log(up / down)[:, None]
        trainable.rate_share = 1 - done / rounds
        trainable.minimise((output * torch.from_numpy(slope)).sum())
    return actor


def _searched(instance: RisInstance, action: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The best action that 600 tries find for this very scenario, channels and all."""
    compact, batch = Interface(), instance.arrays.pick(None)
    tries = batch.pick(np.zeros(10, int))
    for _ in range(60):
        steps = rng.normal(0, 0.3, (10, len(action))) * (rng.random((10, len(action))) < 0.3)
        steps[0] = 0
        tried = (action + steps).clip(-1, 1)
        action = tried[compact.score_batch(tries, tried, rng)["reward"].argmax()]
    return action


def ceiling() -> None:
    """What `compact` allows. Both rows are searches, so neither is a proof."""
    instances, actor, compact = cases(), _actor_from_the_simulator(), Interface()

    def act(instance):
        with torch.no_grad():
            return _with_gpu_tasks_offloaded(actor, compact.observe(instance)[None])[0].numpy()

    methods = {
        "An actor trained on the simulator's differences": lambda instance, rng: compact.plan(
            instance, act(instance), rng
        ),
        "Its action, then a search on each case": lambda instance, rng: compact.plan(
            instance, _searched(instance, act(instance), rng), rng
        ),
    }
    rows = ((name, *cells(score(method, instances))) for name, method in methods.items())
    print_table("The limit of the compact interface", ("Policy", "Reward", "Feasible"), rows)


def timing() -> None:
    """A whole decision through `offloom.plan`, on loaded instances."""
    instances = cases(20)

    def rows():
        for method in (*RECIPES, "fast"):
            times = [
                median_seconds(lambda: offloom.plan(instance, method), 0.03)  # noqa: B023
                for instance in instances
            ]
            yield method, duration(statistics.median(times)), duration(max(times))

    print_table("Time for a decision", ("Method", "Median case", "Slowest case"), rows())


if __name__ == "__main__":
    run_sections(tuning, order, sizes, variants, ceiling, timing)
