import numpy as np
import pytest
import torch

import offloom
from benchmarks import dispatch_sites
from offloom.core.learned import shipped_folder
from offloom.core.policy import read_policy
from offloom.core.ranges import outside
from offloom.dispatch.methods.learned import scope
from offloom.dispatch.methods.learned.summary import SUMMARY, observe_sample
from offloom.dispatch.methods.strategies import STRATEGIES
from offloom.dispatch.scenarios.episodes import current_round
from offloom.dispatch.training.recipes import RECIPES
from offloom.dispatch.training.varied import SiteDay, VariedGame, draw_day
from offloom.learn.recipe import Job
from offloom.learn.storage.checkpoint import load_checkpoint, save_checkpoint
from tests.dispatch import oracle

TINY = {"steps": 300, "envs": 4, "varied_envs": 6, "warm_up": 100, "batch": 8}
GAME = VariedGame(None, {})


def learner_of(*instances):
    settings = RECIPES["sage"].configure("varied", TINY)
    return RECIPES["sage"].build(Job("dispatch", "sage", settings, instances=instances))


def as_file(round_):
    """The round as a user would write it, with the default costs left unsaid."""

    def unless_infinite(value):
        return None if np.isinf(value) else value

    launch, per_m, default, _ = round_.costs[0].tolist()
    executors = [
        {"id": f"e{i}", "position_m": round_.executor_m[i].tolist(), "stock": round_.stock[i]}
        | {"speed_mps": round_.speed_mps[i], "capacity": round_.capacity[i]}
        | {"range_m": unless_infinite(round_.range_m[i])}
        | {"success": {str(c): x for c, x in enumerate(round_.success[i].tolist())}}
        for i in range(len(round_.stock))
    ]
    tasks = [
        {"id": f"t{j}", "position_m": round_.task_m[j].tolist(), "weight": round_.weight[j]}
        | {"class": str(round_.task_class[j]), "max_executors": int(round_.max_executors[j])}
        | {"deadline_s": unless_infinite(round_.deadline_s[j])}
        for j in range(len(round_.weight))
    ]
    sensors = [{"id": f"s{s}", "position_m": xy} for s, xy in enumerate(round_.sensor_m.tolist())]
    links = [
        {"sensor": f"s{s}", "executor": f"e{i}", "quality": quality}
        for (i, s), quality in np.ndenumerate(round_.link_quality[:, : len(sensors)])
    ]
    params = {} if default else {"launch_cost": launch, "cost_per_m": per_m}
    lists = {"executors": executors, "tasks": tasks, "sensors": sensors, "links": links}
    return {"problem": "dispatch", "rounds_left": round_.rounds_left, "params": params, **lists}


def test_a_sites_reward_is_the_net_weight_of_the_same_round_as_a_file():
    days = (draw_day(GAME, seed) for seed in range(40))
    single = [day for day in days if isinstance(day, SiteDay) and day.site.rounds == 1]
    assert len(single) > 15
    for n, day in enumerate(single):
        plan = offloom.plan(as_file(day.round()), [*STRATEGIES][n % 5])
        reward = pytest.approx(day.scale * plan.metrics["net_weight"])
        assert day.last_rewards()[n % 5] == reward
        assert day.play(n % 5) == reward


def test_a_sites_last_round_is_remembered_under_every_strategy():
    learner = learner_of()
    place, rewards = next(iter(learner.envs.vector.last_rewards().items()))
    summary = learner.envs.observation[SUMMARY][place]
    learner.advance()
    kept = {name: column[:5] for name, column in learner.replay.filled.items()}
    assert kept["reward"] == pytest.approx(rewards)
    assert (kept["action"].tolist(), kept["discount"].any()) == ([0, 1, 2, 3, 4], False)
    assert (kept[f"now/{SUMMARY}"] == summary).all()


def test_every_round_of_training_is_within_the_recorded_ranges():
    class Packed:
        def __init__(self, round_):
            self.arrays = round_

    ranges = read_policy(shipped_folder("dispatch", "sage"), "dispatch").trained_on
    costs = {scope.LAUNCH_COST, scope.CROSSING_COST}
    for seed in range(150):
        day = draw_day(GAME, seed)
        while not day.over:
            # Costs follow the day's mean weight, which one of several rounds may fall short of.
            excused = costs if day.actions or day.round().rounds_left > 1 else set()
            assert set(outside(scope.measure(Packed(day.round())), ranges)) <= excused
            assert all(0 <= part.min() <= part.max() <= 1 for part in day.observe().values())
            day.play(seed % 5)
            assert day.round().stock.min() >= 0


@pytest.mark.parametrize(
    ("params", "doubted"),
    [
        ({}, False),
        ({"cost_per_m": 3e-3}, False),
        ({"cost_per_m": 6e-3}, True),
        ({"launch_cost": 0.7}, True),
    ],
)
def test_costs_beyond_those_of_training_get_a_notice(params, doubted):
    lists = {
        "executors": [{"id": "a", "position_m": [0, 0]}],
        "tasks": [{"id": "b", "position_m": [1000, 0]}],
    }
    notices = offloom.plan({"problem": "dispatch", "params": params, **lists}, "sage").notices
    assert any("the stated cost" in notice for notice in notices) == doubted


def test_a_plan_sees_an_episodes_round_as_training_does():
    episodes = GAME.source.draw(np.random.default_rng(3), 1, 3)
    instance = offloom.generate("dispatch", 3)
    assert (instance.arrays.task_m == current_round(episodes, 0).task_m).all()
    seen = observe_sample(instance.arrays, 12, 8)
    assert all(np.array_equal(seen[name], part) for name, part in GAME.observe(episodes).items())


def test_the_summary_of_a_plain_round_has_its_closed_form():
    fleet = [{"id": str(i), "position_m": [0, 0], "success": 0.4} for i in range(16)]
    tasks = [{"id": str(j), "position_m": [0, 0], "weight": 3} for j in range(32)]
    document = {"problem": "dispatch", "executors": fleet, "tasks": tasks}
    instance = offloom.load(document | {"params": {"levels_m": [0], "launch_cost": 0.6}})
    whole = [0.5, 0.5, 1 / 3, 1 / 7, 1, 1, 0, 0.75, 1, 0, 1, 1 / 3, np.log(17) / np.log(32), 1, 1]
    chains = [0.4, 1, 1, 0.5, 1, 1, 0, 1 / 3, 1 / 3]
    assert observe_sample(instance.arrays, 12, 8)[SUMMARY][0] == pytest.approx(whole + chains)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    unbroken, resumed = learner_of(), learner_of()
    while unbroken.progress < 0.5:
        unbroken.advance()
    assert any(day.actions for day in unbroken.envs.vector.days)
    save_checkpoint(tmp_path / "half", {"learner": unbroken})
    load_checkpoint(tmp_path / "half", {"learner": resumed})
    assert torch.equal(unbroken.learn().q.weights, resumed.learn().q.weights)
    assert np.array_equal(unbroken.replay.filled["reward"], resumed.replay.filled["reward"])


def test_own_instances_are_not_silently_mixed_with_drawn_ones():
    with pytest.raises(offloom.InputError, match=r"varied_envs: .* quick preset"):
        learner_of(offloom.load(oracle.random_round(0, 4, 9)))


def test_shipped_sage_keeps_up_with_the_best_strategy_on_the_public_sites(shared_data):
    small = [site for _, site in dispatch_sites.sites() if len(site["tasks"]) <= 100]
    nets = np.array(
        [[dispatch_sites.net_weight(x, m) for x in small] for m in ("sage", *STRATEGIES)]
    )
    sage, *fixed = (nets / nets[1:].max(axis=0)).mean(axis=1)
    assert sage > 0.98 * max(fixed)
