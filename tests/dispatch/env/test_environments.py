import copy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.wrappers import vector
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec

import offloom
from offloom.dispatch.model.pairs import feasible_pairs
from tests.dispatch import oracle

EXAMPLE = Path(__file__).parents[3] / "examples/dispatch/round.json"
FLEETS = [None, EXAMPLE, oracle.random_round(3, 6, 0), oracle.random_round(4, 14, 60)]


def play(env, action, seed):
    env.reset(seed=seed)
    total, over = 0.0, False
    while not over:
        _, reward, over, _, info = env.step(action)
        total += reward
    return total, info["metrics"]


@pytest.mark.parametrize("fleet", FLEETS)
def test_the_environments_pass_their_libraries_checks(fleet):
    env = gymnasium.make("offloom/Dispatch-v0", fleet=fleet)
    check_env(env.unwrapped, skip_render_check=True)
    assert play(env, 4, seed=0)[1]["completed_weight"] > 0
    parallel_api_test(offloom.dispatch.parallel_env(fleet), num_cycles=20)
    parallel_seed_test(lambda: offloom.dispatch.parallel_env(fleet))


@pytest.mark.parametrize("reserve", [False, True])
def test_the_environment_plays_the_episodes_that_compare_does(reserve):
    env = gymnasium.make("offloom/Dispatch-v0", reserve=reserve)
    methods = ["co", "eo", "mo", "ao", "maxo"]
    rows = offloom.compare("dispatch", methods, cases=9, method_options={"reserve": reserve}).rows
    for row in rows.to_dict("records"):
        total, metrics = play(env, methods.index(row["method"]), row["seed"])
        assert total == pytest.approx(row["reward"])
        assert metrics == {name: row[name] for name in metrics}


def test_a_batch_of_one_steps_as_the_single_environment():
    single, batch = gymnasium.make("offloom/Dispatch-v0"), gymnasium.make_vec("offloom/Dispatch-v0")
    for seed in range(6):
        (observation, _), (observations, _) = single.reset(seed=seed), batch.reset(seed=seed)
        over, step = False, seed
        while not over:
            assert data_equivalence(observation, {k: v[0] for k, v in observations.items()})
            observation, reward, over, _, info = single.step(step % 5)
            observations, rewards, overs, _, infos = batch.step(np.array([step % 5]))
            assert (reward, over) == (rewards[0], overs[0])
            step += 1
        assert data_equivalence(observation, infos["final_obs"][0])
        assert info["metrics"]["reward"] == infos["final_info"]["metrics"]["reward"][0]


def test_resets_after_a_seed_repeat_and_never_give_an_episode_twice():
    env = gymnasium.make("offloom/Dispatch-v0")
    first, again = (
        [env.reset(seed=seed)[0]["executors"].tobytes() for seed in (0, *[None] * 150)]
        for _ in range(2)
    )
    assert first == again
    assert len(set(first)) == 151


def test_a_batch_keeps_its_books_and_its_old_observations():
    batch = gymnasium.make_vec("offloom/Dispatch-v0", num_envs=32)
    first, _ = batch.reset(seed=0)
    kept, returns, ended = copy.deepcopy(first), np.zeros(32), 0
    batch.action_space.seed(0)
    for _ in range(30):
        observation, rewards, over, _, info = batch.step(batch.action_space.sample())
        assert observation in batch.observation_space
        returns += rewards
        if over.any():
            assert returns[over] == pytest.approx(info["final_info"]["metrics"]["reward"][over])
            assert (observation["situation"][over, 5] == 0).all()
            returns[over], ended = 0, ended + over.sum()
    assert ended >= 96
    assert data_equivalence(first, kept)


def test_the_graph_describes_the_round():
    instance = offloom.generate("dispatch", seed=6)
    seen, _ = gymnasium.make("offloom/Dispatch-v0").reset(seed=6)
    tasks, first = instance.tasks, instance.executors[0]
    assert seen["situation"][:6] == pytest.approx(
        [
            np.mean([link.quality for link in instance.links]),
            np.mean([task.deadline_s for task in tasks]) / 6,
            len(tasks) / 8,
            first.stock / first.capacity,
            np.mean([task.weight >= 0.65 for task in tasks]),
            0,
        ]
    )
    own = [first.stock / first.capacity, *np.divide(first.position_m, 100), first.speed_mps / 60]
    assert seen["executors"][0] == pytest.approx([*own, *first.success.values()])
    assert seen["task_mask"].sum() == len(tasks)
    pairs = {(c.executor, c.task) for c in oracle.feasible_chains(instance.to_dict())}
    assert {(f"e{i}", f"t{j}") for i, j in np.argwhere(seen["adjacency"])} == pairs


@pytest.mark.parametrize("action", [5, -1, 0.5, [1, 2]])
def test_a_wrong_action_is_refused(action):
    env = gymnasium.make("offloom/Dispatch-v0").unwrapped
    env.reset(seed=0)
    with pytest.raises(offloom.InputError, match="from 0 to 4"):
        env.step(action)


def test_agents_who_copy_a_plan_earn_its_coverage():
    env, plan = offloom.dispatch.parallel_env(), offloom.plan(offloom.generate("dispatch", seed=3))
    seen, _ = env.reset(seed=3)
    assert (seen["e0"]["observation"].shape, seen["e0"]["action_mask"].shape) == ((231,), (46,))
    assert env.state().shape == (79,)
    rewards = env.step({f"e{i}": j + 1 for i, j, _, _ in plan.chains})[1]
    assert set(rewards.values()) == {plan.metrics["coverage"]}


def test_only_the_likeliest_picks_beyond_a_tasks_limit_are_kept():
    fleet = {
        "executors": [
            {"id": name, "position_m": [0, 0], "stock": 2, "success": success}
            for name, success in (("weak", 0.3), ("strong", 0.8))
        ],
        "tasks": [{"id": "t", "position_m": [9, 0], "max_executors": 1}],
    }
    env = offloom.dispatch.parallel_env(fleet)
    env.reset(seed=0)
    seen, rewards, *_ = env.step({"weak": 1, "strong": 1})
    assert rewards["weak"] == pytest.approx(0.8 * np.exp(-0.05))
    assert (seen["weak"]["observation"][0], seen["strong"]["observation"][0]) == (1, 0.5)


@pytest.mark.parametrize("option", [{"executors": 50}, {"mu_per_m": 5}, {"tolerance_s": 1}])
def test_options_that_a_fleet_replaces_are_refused(option):
    with pytest.raises(offloom.InputError, match="no effect beside a fleet"):
        offloom.dispatch.parallel_env(EXAMPLE, **option)


def test_feasible_pairs_equal_the_oracles():
    for seed in range(40):
        document = oracle.random_round(seed)
        found = np.argwhere(feasible_pairs(offloom.load(document).arrays))
        expected = {chain[:2] for chain in oracle.feasible_chains(document) if chain.success}
        assert {(f"e{i}", f"t{j}") for i, j in found} == expected


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_gymnasiums_vector_wrappers_count_the_same_episodes(mode):
    batch = gymnasium.make_vec("offloom/Dispatch-v0", num_envs=8, autoreset_mode=mode)
    if mode == "NextStep":
        batch = vector.FlattenObservation(batch)
    batch = vector.DictInfoToList(vector.RecordEpisodeStatistics(batch))
    batch.reset(seed=0)
    infos = [info for _ in range(17) for info in batch.step(np.full(8, 4))[4] if info]
    assert len(infos) >= 16
    for info in infos:
        metrics = (info if mode == "NextStep" else info["final_info"])["metrics"]
        assert info["episode"]["r"] == pytest.approx(metrics["reward"])


@pytest.mark.parametrize(("mode", "over_next"), [("NextStep", False), ("Disabled", True)])
def test_other_autoreset_modes_give_the_last_observation_with_the_last_reward(mode, over_next):
    same, other = (
        gymnasium.make_vec("offloom/Dispatch-v0", rounds=1, autoreset_mode=name)
        for name in ("SameStep", mode)
    )
    same.reset(seed=0)
    other.reset(seed=0)
    fresh, reward, _, _, info = same.step([4])
    last, *rest = other.step([4])
    assert data_equivalence({k: v[0] for k, v in last.items()}, info["final_obs"][0])
    assert rest[:2] == [reward, True]
    following, *rest = other.step([4])
    assert data_equivalence(following, last if over_next else fresh)
    assert rest[:2] == [0, over_next]


def test_a_reset_mask_restarts_only_its_episodes():
    batch = gymnasium.make_vec("offloom/Dispatch-v0", num_envs=3, scenario="BL")
    batch.reset(seed=0)
    before = batch.step([0, 0, 0])[0]
    after, _ = batch.reset(options={"reset_mask": np.array([False, True, False])})
    assert after["situation"][:, 5].tolist() == [1 / 8, 0, 1 / 8]
    assert all(np.array_equal(after[name][::2], before[name][::2]) for name in before)
    with pytest.raises(offloom.InputError, match="3 booleans"):
        batch.reset(options={"reset_mask": [1]})


def test_misuse_of_an_environment_is_named():
    with pytest.raises(gymnasium.error.ResetNeeded):
        gymnasium.make_vec("offloom/Dispatch-v0").step([0])
    with pytest.raises(offloom.InputError, match="num_envs: 0 is not allowed"):
        gymnasium.make_vec("offloom/Dispatch-v0", num_envs=0)
    with pytest.raises(offloom.InputError, match="reserve: 'false' is not allowed"):
        offloom.dispatch.parallel_env(reserve="false")


def test_agents_play_whole_episodes_alike_in_turn_and_in_parallel():
    together = offloom.dispatch.parallel_env(render_mode=None)
    in_turn = parallel_to_aec(offloom.dispatch.parallel_env())
    for seed in (0, None):
        seen, _ = together.reset(seed=seed)
        in_turn.reset(seed=seed)
        while together.agents:
            picks = {agent: np.flatnonzero(seen[agent]["action_mask"])[-1] for agent in seen}
            assert together.state() in together.state_space
            for agent in together.agents:
                assert data_equivalence(in_turn.observe(agent), seen[agent])
                in_turn.step(picks[agent])
            seen, rewards, ended, _, infos = together.step(picks)
            assert (rewards, ended, infos) == (in_turn.rewards, in_turn.terminations, in_turn.infos)
        assert infos["e0"]["metrics"]["stock_used"] > 0
