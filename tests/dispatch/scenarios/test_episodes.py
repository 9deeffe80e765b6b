import copy

import numpy as np
import pytest

import offloom
from offloom.dispatch.scenarios.cases import EpisodeCase
from offloom.dispatch.scenarios.generator import Scenario, draw_episodes
from offloom.papers.sage import published
from tests.dispatch import oracle


def replay(seed, method):
    """An episode by the rules, on the generator's draws alone."""
    scenario = Scenario()
    _, _, pools, state = draw_episodes(np.random.default_rng(seed), np.array([seed % 3]), scenario)
    document = offloom.generate("dispatch", seed=seed).to_dict()
    position, velocity, weight, kind, tolerance, lifetime, places = (a[0] for a in pools)
    waiting = list(range(np.count_nonzero(state.status)))
    active = [waiting.pop(0) for _ in range(state.active_size[0, 0])]
    reward = completed = 0.0
    for number in range(8):
        document["rounds_left"] = 8 - number
        document["tasks"] = [
            {
                "id": str(slot),
                "position_m": position[slot].tolist(),
                "weight": weight[slot],
                "class": f"class{kind[slot]}",
                "deadline_s": min(tolerance[slot], lifetime[slot]),
                "max_executors": places[slot],
            }
            for slot in active
        ]
        chains = oracle.chains_in(document, offloom.plan(document, method))
        reward += oracle.expected_weight(document, chains) / weight[active].sum()
        for executor in document["executors"]:
            executor["stock"] -= any(chain.executor == executor["id"] for chain in chains)
        for slot in list(active):
            chance = 1 - np.prod([1 - c.chance for c in chains if c.task == str(slot)])
            lifetime[slot] -= 1.25
            position[slot] += 1.25 * velocity[slot]
            velocity[slot][(position[slot] < 0) | (position[slot] > 100)] *= -1
            position[slot] = 100 - abs(100 - abs(position[slot]))
            if state.random_draws[0, number, slot] < chance:
                completed += weight[slot]
                active.remove(slot)
            elif lifetime[slot] <= 0:
                reward -= 0.3 * weight[slot]
                active.remove(slot)
        if number == 7:
            break
        if all(executor["stock"] < 1 for executor in document["executors"]):
            return reward - 0.3 * weight[waiting].sum(), completed, 1
        if len(active) < 5:
            while waiting and len(active) < state.active_size[0, number + 1]:
                active.append(waiting.pop(0))
        if not active:
            break
    return reward, completed, 0


@pytest.mark.parametrize("method", ["co", "maxo", "planner"])
def test_episodes_equal_a_replay_by_the_rules(method):
    rows = offloom.compare("dispatch", [method], cases=18).rows
    expected = [replay(seed, method) for seed in range(18)]
    assert rows[["reward", "completed_weight", "depleted"]].to_numpy() == pytest.approx(
        np.array(expected)
    )
    assert rows["scenario"].tolist() == ["HD", "RC", "BL"] * 6


def test_each_round_of_an_episode_packs_as_its_file_does():
    def decide(instance):
        for given, packed in zip(
            instance.arrays, offloom.load(instance.to_dict()).arrays, strict=True
        ):
            np.testing.assert_array_equal(given, packed)
            assert np.asarray(given).dtype == np.asarray(packed).dtype
        return offloom.plan(instance)

    for sensors in (0, 8):
        assert EpisodeCase(2, Scenario(sensors=sensors)).play(decide)["completed_weight"] > 0


def test_the_papers_tables_7_and_9_are_met():
    fixed = ["co", "eo", "mo", "ao", "maxo", "greedy"]
    ours, inside = offloom.compare("dispatch", fixed, cases=1500, workers=1), 0
    for method in fixed:
        means = [ours.estimate(method, metric).mean for metric in published.METRICS]
        means += [ours.estimate(method, "reward", scenario=x).mean for x in published.SCENARIOS]
        paper = published.TABLE_7[method] + published.TABLE_9[method]
        inside += sum(x.low <= mean <= x.high for x, mean in zip(paper, means, strict=True))
    assert inside >= 50


def test_the_planner_completes_far_more_than_any_strategy():
    table = offloom.compare("dispatch", ["planner", "mo", "maxo"], cases=300).table
    planner, *strategies = table["completed_weight"]
    assert planner > 1.18 * max(strategies)


def test_draws_follow_table_4():
    _, fleets, pools, state = draw_episodes(
        np.random.default_rng(0), np.ones(3000, int), Scenario()
    )
    ratio, pool_size = fleets.stock / fleets.capacity, np.count_nonzero(state.status, axis=1)
    assert (ratio.min(), ratio.max()) == pytest.approx((0.1, 0.35), abs=1e-3)
    assert (pool_size.min(), pool_size.max()) == (24, 45)
    assert (pools.weight >= 0.65).mean() == pytest.approx(0.35, abs=0.01)
    assert set(fleets.capacity[fleets.executor_type == 2]) == {3, 4, 5, 6}
    assert (fleets.link_delay_s[:, 0, 0] == 0.01).mean() == pytest.approx(0.55, abs=0.03)


def altered(value):
    if isinstance(value, tuple):
        return tuple(map(altered, value))
    if isinstance(value, bool | str):
        return not value if isinstance(value, bool) else "BL"
    return value - 1 if isinstance(value, int) and value > 1 else value if value == 1 else value / 2


@pytest.mark.parametrize("option", Scenario.model_fields)
def test_every_option_changes_the_episodes(option):
    def drawn(**options):
        episodes = draw_episodes(
            np.random.default_rng(0), np.zeros(9, int), Scenario.parse(options)
        )
        return [np.asarray(part).tolist() for group in episodes for part in group]

    special = {"pool_size": 20, "least_quality": 0.5}
    default = copy.copy(getattr(Scenario(), option))
    value = special.get(option, 0.5 if default is None else altered(default))
    assert drawn(**{option: value}) != drawn()


def test_one_number_or_span_serves_every_type_of_executor():
    arrays = offloom.generate("dispatch", speed_mps=20, capacity=[2, 3]).arrays
    assert (set(arrays.speed_mps), set(arrays.capacity)) == ({20}, {2, 3})
