"""On shared links, an episode's return is that of the plan which `check` scores."""

import numpy as np
import pytest

import offloom
from offloom.workflow.model.accounts import ACCOUNT, score_schedule
from tests.workflow.networks import warehouse


def both_returns(instance, seed):
    """The mean return and the last loss of random picks, with the plan, in each game."""
    rng, env, total = np.random.default_rng(seed), offloom.workflow.parallel_env(instance), 0.0
    seen, infos = env.reset(seed=0)
    while env.agents:
        actions = {a: rng.choice(np.flatnonzero(seen[a]["action_mask"])) for a in env.agents}
        seen, rewards, _, _, infos = env.step(actions)
        total += np.mean([*rewards.values()])
    yield total, infos[env.possible_agents[0]]["loss"], env.plan()
    env, total = offloom.workflow.turn_env(instance), 0.0
    env.reset(seed=0)
    while not env.terminations[agent := env.agent_selection]:
        env.step(rng.choice(np.flatnonzero(env.observe(agent)["action_mask"])))
        total += env.rewards[agent]
    yield total, env.infos[agent]["loss"], env.plan()


@pytest.mark.parametrize("period_s", [None, 0.4])
def test_the_return_is_the_simulators_loss(period_s):
    instance = offloom.load(warehouse(1, robots=4, frames=1, period_s=period_s, wifi_bps=3e7))
    alone = offloom.workflow.Batch(instance)
    alone.reset([0])
    for total, loss, plan in both_returns(instance, 0):
        verdict = offloom.check(instance, plan)
        assert verdict.valid
        assert loss == pytest.approx(verdict.metrics["loss"])
        assert total == pytest.approx(-((loss / alone.episodes[0].scale) ** 1.3), rel=1e-5)


def test_a_batch_generates_shared_floors_and_refuses_arrivals():
    scenario = {"robots": 3, "tasks": 2, "network": "shared"}
    batch = offloom.workflow.Batch(**scenario)
    view = batch.reset([4])
    while view.active.any():
        view, _ = batch.step(view.mask.shape[2] - 1 - view.mask[..., ::-1].argmax(axis=2))
    instance = offloom.generate("workflow", 4, **scenario)
    assert batch.loss() == pytest.approx(offloom.check(instance, batch.plan()).metrics["loss"])
    guessed = score_schedule(instance.arrays, batch.episodes[0].schedule, np.empty(3, ACCOUNT))
    assert batch.loss() > guessed[1]
    with pytest.raises(offloom.InputError, match="arrival_rate_hz"):
        offloom.workflow.Batch(arrival_rate_hz=1.0).reset([0])


def test_a_policy_says_when_crowding_has_misled_it(cases):
    plan = offloom.plan(cases / "network" / "cameras.json", "rmappo")
    assert any("as if each transfer" in notice for notice in plan.notices)
