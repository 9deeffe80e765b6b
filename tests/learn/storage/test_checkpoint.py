"""What a checkpoint holds of a learner and of its environment, and that old ones still open."""

import copy
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import offloom
from offloom import InputError, catalog
from offloom.dispatch.training.environments import FleetsVectorEnv
from offloom.learn.common.envs import Envs
from offloom.learn.recipe import Job
from offloom.learn.run import Run
from offloom.learn.storage import encoding
from offloom.learn.storage.checkpoint import load_checkpoint, save_checkpoint
from tests.learn.toys import LEARNERS, Endless, OneAgent, Recall, actions_for, make
from tests.workflow.cases import assorted, islands

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(
    ("name", "settings"), [("mappo", {"width": 8}), ("rmappo", {}), ("dqn", {})]
)
def test_a_checkpoint_of_another_size_or_learner_is_refused(tmp_path, name, settings):
    save_checkpoint(tmp_path / "saved", {"learner": make("mappo", Recall())})
    with pytest.raises(InputError, match="saved: is for another learner or size"):
        load_checkpoint(tmp_path / "saved", {"learner": make(name, Recall(), **settings)})


def fixture_learner(name):
    """What wrote the fixtures, after 12 steps. Never renew them: every release must open them."""
    sizes = {"width": 2} if name in ("rmappo", "maddpg") else {"hidden": (2,), "warm_up": 4}
    return make(name, Endless(actions_for(name)), envs=1, **sizes)


@pytest.mark.parametrize("name", ["dqn", "dsac-t", "rmappo", "maddpg"])
def test_checkpoints_of_format_1_still_load(name):
    learner = fixture_learner(name)
    load_checkpoint(FIXTURES / f"{name}.safetensors", {"learner": learner})
    assert (learner.steps, learner.episodes) == (12, 6)
    updates = learner.updates
    for _ in range(4):
        learner.advance()
    assert learner.updates > updates > 0


class Aliased(Recall):
    def __init__(self):
        self.table = np.zeros((2, 2))
        self.row = self.table[0]
        self.first = self.second = np.zeros(2)
        self.channel, self.last, self.itself = np.zeros(2, complex), None, self


def test_an_environments_views_complex_numbers_and_scalars_survive(tmp_path):
    first, second = (Envs(gymnasium.vector.SyncVectorEnv([Aliased]), 1) for _ in range(2))
    first.reset(0)
    second.reset(0)
    saved, loaded = (envs.vector.envs[0].unwrapped for envs in (first, second))
    saved.table += 1
    saved.second, saved.channel, saved.last = np.ones(2), np.array([1j, 2 - 1j]), np.float32(0.1)
    save_checkpoint(tmp_path / "saved", {"envs": first})
    load_checkpoint(tmp_path / "saved", {"envs": second})
    loaded.row += 1
    assert loaded.table.tolist() == [[2, 2], [1, 1]]
    assert (loaded.first.tolist(), loaded.second.tolist()) == ([0, 0], [1, 1])
    assert loaded.channel.tolist() == [1j, 2 - 1j]
    assert type(loaded.last) is np.float32


def test_prioritised_replay_resumes_exactly(tmp_path):
    unbroken, resumed = (make("maddpg", Endless(actions_for("maddpg")), priority=1) for _ in "ab")
    unbroken.advance()
    save_checkpoint(tmp_path / "saved", {"learner": unbroken})
    load_checkpoint(tmp_path / "saved", {"learner": resumed})
    for learner in (unbroken, resumed):
        learner.advance()
    assert resumed.critic.weights.equal(unbroken.critic.weights)


def advanced(learner, rounds):
    for _ in range(rounds):
        learner.advance()
    return learner


def saved_bytes(part, folder):
    save_checkpoint(folder / "bytes", {"part": part})
    return (folder / "bytes").read_bytes()


@pytest.fixture
def reflected(monkeypatch):
    """The classes whose attributes a checkpoint reads."""
    classes, usual = set(), encoding._attributes
    monkeypatch.setattr(encoding, "_attributes", lambda x: classes.add(type(x)) or usual(x))
    return classes


@pytest.mark.parametrize("instances", [0, 2])
@pytest.mark.parametrize("problem", catalog.BUILT_IN)
def test_no_recipe_is_stored_by_its_attributes(problem, instances, reflected, tmp_path):
    own = (offloom.generate(problem),) * instances
    for method, recipe in catalog.find(problem).load_recipes().items():
        job = Job(problem, method, recipe.configure("quick", {"envs": 2}), instances=own)
        save_checkpoint(tmp_path / "saved", Run(recipe, job, tmp_path).state)
    assert reflected == set()


@pytest.mark.parametrize(("name", "env"), [("dqn", "Dispatch"), ("sac", "Ris")])
def test_only_gymnasiums_wrappers_are_stored_by_their_attributes(name, env, reflected, tmp_path):
    unbroken, resumed = (make(name, f"offloom/{env}-v0", seed, envs=1) for seed in (0, 1))
    save_checkpoint(tmp_path / "saved", {"learner": advanced(unbroken, 12)})
    load_checkpoint(tmp_path / "saved", {"learner": resumed})
    np.testing.assert_equal(*(advanced(x, 12).replay.filled for x in (unbroken, resumed)))
    assert gymnasium.vector.SyncVectorEnv in reflected
    assert not [kind for kind in reflected if kind.__module__.startswith("offloom")]


@pytest.mark.parametrize("problem", ["dispatch", "workflow"])
def test_a_pettingzoo_environment_goes_on_from_its_state(problem, reflected, tmp_path):
    def play(env, seen, steps):
        history = []
        for _ in range(steps):
            picks = {a: np.flatnonzero(seen[a]["action_mask"])[-1] for a in env.agents}
            seen, rewards, *_ = env.step(picks)
            seen = seen if env.agents else env.reset()[0]
            history.append((seen, rewards, env.state()))
        return history

    first, second = (getattr(offloom, problem).parallel_env() for _ in range(2))
    second.reset(seed=1)
    seen = play(first, first.reset(seed=0)[0], 13)[-1][0]
    save_checkpoint(tmp_path / "saved", {"env": first})
    load_checkpoint(tmp_path / "saved", {"env": second})
    np.testing.assert_equal(play(first, seen, 13), play(second, seen, 13))
    assert reflected == set()


@pytest.mark.parametrize("name", LEARNERS)
def test_a_state_dict_is_a_learners_whole_state(name, tmp_path):
    first, second = (make(name, Endless(actions_for(name)), seed) for seed in (0, 1))
    rounds = 2 if hasattr(first, "teams") else 12
    second.load_state_dict(copy.deepcopy(advanced(first, rounds).state_dict()))
    whole, resumed = (saved_bytes(advanced(x, rounds), tmp_path) for x in (first, second))
    assert whole == resumed


def test_a_workflow_batch_of_mixed_sizes_and_stranded_tasks_goes_on_from_its_state():
    instances = [islands({"a": {}, "b": {"pin": ["m1"]}, "join": {}}), assorted(1, 12, 5)]
    first, second = (offloom.workflow.Batch([*instances, assorted(2, 5, 3)]) for _ in range(2))
    view, rng = first.reset(range(12)), np.random.default_rng(0)
    while view.active.any():
        second.load_state_dict(copy.deepcopy(first.state_dict()))
        picks = (view.mask * (1 + rng.random(view.mask.shape))).argmax(2)
        view, rewards = first.step(picks)
        np.testing.assert_equal(second.step(picks), (view, rewards))
    assert np.inf in [episode.loss for episode in second.episodes]


class Engine(Recall):
    """Keeps its state where attributes cannot reach it, as a physics engine does."""

    def __init__(self):
        self.visited, self.scratch = set(), 0

    def step(self, action):
        self.visited.add(len(self.visited))
        self.scratch += 1
        return super().step(action)

    def state_dict(self):
        return {"visited": sorted(self.visited), "pose": (torch.ones(2), self.np_random)}

    def load_state_dict(self, state):
        self.visited, self.pose = set(state["visited"]), state["pose"]


def test_an_environments_own_state_dict_is_used_through_wrappers(tmp_path):
    wrapped = gymnasium.wrappers.TimeLimit(Engine(), 9)
    first, second = (make("dqn", wrapped, seed, envs=1) for seed in (0, 1))
    save_checkpoint(tmp_path / "saved", {"learner": advanced(first, 2)})
    load_checkpoint(tmp_path / "saved", {"learner": second})
    saved, loaded = (learner.envs.vector.envs[0] for learner in (first, second))
    assert (loaded.unwrapped.visited, loaded.unwrapped.scratch) == ({0, 1}, 0)
    assert loaded.get_wrapper_attr("_elapsed_steps") == 2
    tensor, generator = loaded.unwrapped.pose
    assert tensor.equal(torch.ones(2))
    assert generator.random() == saved.unwrapped.np_random.random()


def test_a_key_that_an_environment_deleted_stays_deleted(tmp_path):
    env = Recall()
    env.waiting = {"a": 1, "b": 2}
    first, second = (make("dqn", env, envs=1) for _ in range(2))
    del first.envs.vector.envs[0].unwrapped.waiting["a"]
    save_checkpoint(tmp_path / "saved", {"learner": first})
    load_checkpoint(tmp_path / "saved", {"learner": second})
    assert second.envs.vector.envs[0].unwrapped.waiting == {"b": 2}


SMALL_DISPATCH = {"executors": 2, "sensors": 2, "coordinators": 1, "tasks": 2, "pool_size": 6}
WRAPPED = {
    "workflow-adapted": lambda: OneAgent(offloom.workflow.parallel_env(robots=2, tasks=3)),
    "dispatch-wrapped": lambda: gymnasium.make("offloom/Dispatch-v0", **SMALL_DISPATCH),
    "dispatch-fleets": lambda: FleetsVectorEnv(2, (None,), **SMALL_DISPATCH),
    "ris-wrapped": lambda: gymnasium.make("offloom/Ris-v0", users=1, antennas=1, cells=2),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_offlooms_environments_of_format_1_go_on_as_they_would_have(name):
    """The JSON holds the rewards that the release which saved the checkpoint went on to get."""
    method = "sac" if name.startswith("ris") else "dqn"
    learner = make(method, WRAPPED[name](), 1, envs=1, hidden=(1,))
    load_checkpoint(FIXTURES / f"{name}.safetensors", {"learner": learner})
    rewards = json.loads((FIXTURES / f"{name}.json").read_text("utf-8"))
    assert advanced(learner, 12).replay.filled["reward"] == pytest.approx(rewards, 1e-5)
