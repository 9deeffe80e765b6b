"""The generator, and the environment in both forms."""

import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test
from pettingzoo.utils import parallel_to_aec

import offloom
from offloom.workflow import Batch, parallel_env
from offloom.workflow.scenarios.batch_generator import draw
from offloom.workflow.scenarios.generator import Scenario
from tests.workflow.cases import CLASSIC, assorted, drifting_robot, islands, joined
from tests.workflow.reference import Reference, placements

END, RISE = 5, 9


def play(batch, seeds, pick):
    views, rewards = [batch.reset(seeds)], []
    while views[-1].active.any():
        view, reward = batch.step(pick(views[-1]))
        views.append(view)
        rewards.append(reward)
    return views, np.array(rewards)


def least(column):
    return lambda view: np.where(view.mask, view.observation[..., column], 9).argmin(axis=2)


@pytest.mark.parametrize("options", [{}, {"robots": 1, "tasks": 1}, {"robots": 3, "tasks": 2}])
def test_arrays_drawn_in_a_batch_are_those_of_the_instance_file(options, tmp_path):
    offloom.generate("workflow", 7, **options).save(tmp_path / "site.json")
    drawn = draw([3, 7, 0], Scenario.parse(options)).arrays[1]
    for ours, loaded in zip(drawn, offloom.load(tmp_path / "site.json").arrays, strict=True):
        assert np.array_equal(ours, loaded)


def test_generated_graphs_have_one_entry_one_exit_and_few_parents():
    arrays = offloom.generate("workflow", robots=40, tasks=12).arrays
    parents, children = (
        np.bincount(arrays.dependencies[end], minlength=480).reshape(40, 12)
        for end in ("child", "parent")
    )
    assert (set(parents[:, 0]), set(parents[:, 1:-1].flat)) == ({0}, {1, 2})
    assert ((children == 0) == (np.arange(12) == 11)).all()


def test_every_option_of_the_generator_changes_the_instance():
    others = {"kind": "makespan", "deadlines": "hard", "network": "shared"}
    others |= {"arrival_rate_hz": 1.0, "runtime_spread": 0.1}
    floor = {"robots": 3, "tasks": 8}
    for name, value in Scenario.parse(floor).model_dump(exclude={"extra"}).items():
        base = floor | ({"arrival_rate_hz": 0.5} if name == "duration_s" else {})
        plain = offloom.generate("workflow", **base).to_dict()
        other = others.get(name) or (
            value + 1 if type(value) is int else np.multiply(value, 0.1).tolist()
        )
        assert offloom.generate("workflow", **base | {name: other}).to_dict() != plain, name


@pytest.mark.parametrize("instance", [None, CLASSIC, assorted(1, 14, 4)])
def test_the_pettingzoo_contract(instance):
    env = parallel_env(instance)
    parallel_api_test(env)
    seen, _ = env.reset(seed=0)
    assert all(env.observation_space(agent).contains(seen[agent]) for agent in env.agents)
    assert env.state_space.contains(env.state())


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")
def test_pettingzoos_wrappers_and_its_render_mode_are_served():
    env = parallel_env(robots=2, tasks=3, render_mode=None)
    api_test(parallel_to_aec(env), num_cycles=5)
    assert env.render() is None
    with pytest.raises(offloom.InputError, match="render_mode: 'human'"):
        parallel_env(render_mode="human")


def test_a_step_needs_a_reset_and_known_agents():
    env = parallel_env(robots=2, tasks=1)
    with pytest.raises(offloom.InputError, match="call reset"):
        env.step({"job0": 0, "job1": 1})
    env.reset(seed=0)
    with pytest.raises(offloom.InputError, match="'job11' is unknown; did you mean 'job1'"):
        env.step({"job0": 0, "job1": 1, "job11": 1})
    with pytest.raises(offloom.InputError, match="is not a node index for each agent"):
        env.step({"job0": 0, "job1": [1]})


def test_the_single_form_plays_the_batchs_episodes_and_repeats_its_seeds():
    views, rewards = play(Batch(), [4, 0], least(RISE))
    env, after = parallel_env(), []
    for _ in range(2):
        env.reset(seed=0)
        for view, reward in zip(views, rewards, strict=False):
            assert np.array_equal(env.state(), view.observation[1])
            _, given, *_, infos = env.step(dict(zip(env.agents, least(RISE)(view)[1], strict=True)))
            assert list(given.values()) == reward[1].tolist()
        assert not env.agents
        assert infos["job0"]["loss"] == pytest.approx(env.plan().metrics["loss"])
        assert offloom.check(offloom.generate("workflow", 0), env.plan()).ok
        after.append(env.reset()[0]["job0"]["observation"])
    assert np.array_equal(*after)
    assert not np.array_equal(after[0], views[0].observation[1, 0])


def test_returns_equal_the_loss_on_instances_of_mixed_sizes():
    documents = [joined(assorted(seed, 8 + seed, 3 + seed % 3)) for seed in range(12)]
    batch, rng = Batch(documents), np.random.default_rng(0)
    views, rewards = play(batch, range(12), lambda v: (v.mask * rng.random(v.mask.shape)).argmax(2))
    for env, document in enumerate(documents):
        reference, placed = Reference(document), placements(batch.plan(env).to_dict())
        assert reference.is_valid(placed)
        ratio = reference.metrics(placed)["loss"] / offloom.plan(document, "heft").metrics["loss"]
        power = 1 if reference.goal["kind"] == "makespan" else 1 + reference.goal["alpha"]
        assert rewards[:, env].sum() / len(document["workflows"]) == pytest.approx(-(ratio**power))
    for observation, mask, active in views:
        assert not observation[~(mask & active[..., None])].any()
        assert (observation[mask & active[..., None]][:, :5].sum(axis=1) == 1).all()
        assert (mask[~active] == (np.arange(batch.nodes) == 0)).all()


def test_picking_the_earliest_end_is_heft():
    batch = Batch(CLASSIC)
    play(batch, [0], least(END))
    assert batch.plan().decisions() == offloom.plan(CLASSIC, "heft").decisions()


def test_observations_and_rewards_of_a_worked_example():
    """All on the robot: task a costs 0.325, and b 1.95 and a sixth of the late weight."""
    heft = offloom.plan(drifting_robot(), "heft").metrics
    per_s, per_loss = 1 / heft["makespan_s"], 1 / heft["loss"]
    first, second = 0.325 * per_loss, (1.95 + 20 / 6) * per_loss
    expected = {
        "alpha": [first**1.3, (first + second) ** 1.3 - first**1.3],
        "running-average": [first, second * (2 * first) ** 0.3],
        "none": [first, second],
    }
    for fairness, costs in expected.items():
        batch = Batch(drifting_robot(), fairness)
        views, rewards = play(batch, [0], lambda view: [[0]])
        assert -rewards.ravel() == pytest.approx(costs)
    assert views[0].mask.tolist() == [[[True, False, False]]]
    assert views[1].observation[0, 0, :, :5].argmax(axis=1).tolist() == [0, 2, 4]
    rank_s = (3 + 0.6 + 0.2) / 3
    row = [3.5 * per_s, 5, 5, 4.5 * per_loss, 5, 0.5, 3 * per_s, rank_s * per_s, 0.5, 0, first]
    assert views[1].observation[0, 0, 0, 5:] == pytest.approx(row)


@pytest.mark.parametrize("actions", [{"w": 1}, {"w": -3}, {"w": 7}, {"w": 0.0}, {}, [0]])
def test_a_forbidden_action_is_refused(actions):
    env = parallel_env(drifting_robot())
    env.reset()
    with pytest.raises(offloom.InputError, match="actions"):
        env.step(actions)


def test_stranding_a_task_ends_that_episode_alone():
    batch = Batch(islands({"a": {}, "b": {"pin": ["m1"]}, "join": {}}))
    picks = iter([[[0], [1]], [[1], [1]], [[0], [1]]])
    views, rewards = play(batch, [0, 0], lambda view: next(picks))
    assert views[2].active.tolist() == [[False], [True]]
    assert rewards.sum(axis=0).ravel().tolist() == [-101, -3]
    assert batch.plan(1).metrics["loss"] == 3
    with pytest.raises(offloom.NoPlanError, match="'join' of 'w' is stranded"):
        batch.plan(0)
