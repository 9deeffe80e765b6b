import numpy as np
import pytest
import torch
from gymnasium import spaces

from offloom.learn.storage.checkpoint import load_checkpoint, save_checkpoint
from offloom.learn.teams import View
from tests.learn.toys import TEAMS, Endless, OneLegal, Recall, Seats, make


def play(learner):
    return learner.play(learner.teams, seed=1, explore=True)[0]


@pytest.mark.parametrize(
    ("name", "settings"),
    [*((name, {}) for name in TEAMS), *((name, {"priority": 0.6}) for name in ("mappo", "maddpg"))],
)
def test_a_team_finds_the_enumerated_optimum(name, settings):
    if name == "maddpg":
        settings = {"batch": 32, "updates_per_round": 4, "actor_learning_rate": 3e-3, "width": 32}
        settings["logit_weight"] = 0.03
    learner = make(name, Seats(), episodes=640, envs=16, learning_rate=0.01, **settings)
    assert learner.evaluate(Seats(), 0).mean() < Seats.best_mean_return() - 0.05
    assert learner.learn().evaluate(Seats(), 0).mean() == pytest.approx(Seats.best_mean_return())


def test_only_the_recurrent_learner_recalls():
    settings = {"episodes": 480, "envs": 32, "learning_rate": 0.01}
    assert make("rmappo", Recall(), **settings).learn().evaluate(Recall(), 0).mean() == 1
    assert make("mappo", Recall(), **settings).learn().evaluate(Recall(), 0).mean() < 0.8


@pytest.mark.parametrize("name", TEAMS)
def test_a_time_limit_is_not_an_ending(name):
    """Taken for an ending, this limit would give 1.5 or less in place of 1 / (1 - 0.5)."""
    settings = {"target_rate": 0.3} if name == "maddpg" else {"normalise_values": False}
    settings |= {"discount": 0.5, "learning_rate": 0.03, "anneal": True, "episodes": 30, "envs": 2}
    learner = make(name, Endless(spaces.Discrete(1)), **settings).learn()
    view = play(learner).view
    actions = [view.mask.float()] if name == "maddpg" else []
    assert learner.critic.network(view, *actions)[0, 0].item() == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("name", TEAMS)
def test_a_step_both_terminated_and_truncated_does_not_bootstrap(name):
    learner = make(name, Endless(spaces.Discrete(2), limit=1, terminates=True))
    episodes = play(learner)
    targets = learner.targets(episodes) if name == "maddpg" else learner.advantages(episodes)[1]
    assert torch.allclose(targets, torch.ones(()))


@pytest.mark.parametrize("name", TEAMS)
def test_a_forbidden_action_is_never_taken_and_losses_stay_finite(name):
    learner = make(name, OneLegal(), episodes=16)
    for network in (learner.actor.network, learner.actor.target):
        network.last.bias.data[0] = 1e3
    assert learner.learn().evaluate(OneLegal(), 0).tolist() == [3] * 8
    if name == "maddpg":
        valued = []
        learner.critic.target.register_forward_pre_hook(lambda _, inputs: valued.append(inputs))
        learner.targets(learner.recall(learner.draw()[0]))
        [(view, actions)] = valued
        assert actions[view.mask].sum() == actions.sum() > 0


def test_replayed_episodes_give_the_log_probabilities_of_the_rollout():
    """The episodes differ in length, and their environments have reset in the padding."""
    learner = make("rmappo", "CartPole-v1")
    learner.actor.weights.mul_(4)
    batch = play(learner).select(torch.tensor([5, 0, 2]))
    assert len(batch.acting.sum(0).unique()) > 1
    log_policy = learner.logits(learner.actor.network, batch.view)[:-1].log_softmax(3)
    replayed = log_policy.gather(3, batch.action[..., None]).squeeze(3)
    assert torch.allclose(replayed[batch.acting], batch.log_probability[batch.acting], atol=1e-4)


def test_advantages_use_raw_returns_also_after_loading(tmp_path):
    def build():
        return make("mappo", Endless(spaces.Discrete(2)), discount=0.9, gae_lambda=0.5)

    saved, loaded = build(), build()
    saved.critic.weights.zero_()
    saved.critic.network.last.bias.data[:] = 2
    for returns in ([90.0, 90.0], [110.0, 110.0]):
        saved.normaliser.include(torch.tensor(returns))
    save_checkpoint(tmp_path / "saved", {"learner": saved})
    load_checkpoint(tmp_path / "saved", {"learner": loaded})
    value = 2 * 10 + 100
    surprise = 1 + 0.9 * value - value
    for learner in (saved, loaded):
        advantage, returns = learner.advantages(play(learner))
        assert advantage[:, 0, 0].tolist() == pytest.approx([surprise * 1.45, surprise])
        assert returns[1, 0, 0].item() == pytest.approx(value + surprise)


@pytest.mark.parametrize("name", TEAMS)
def test_finished_agents_are_left_out_of_the_losses(name):
    plain, meddled = make(name, Seats()), make(name, Seats())
    plain.update(play(plain))
    episodes = play(meddled)
    finished = ~episodes.acting
    assert finished.any()
    episodes.reward[finished], episodes.action[finished] = 50.0, 2
    episodes.view.observation[:-1][finished] = 7.0
    meddled.update(episodes)
    assert torch.equal(plain.actor.weights, meddled.actor.weights)
    assert torch.equal(plain.critic.weights, meddled.critic.weights)


class Growing:
    """A native batch with a curriculum: episodes gain a step each round. Agent 0 acts once."""

    def reset(self, seed, episodes):
        self.time, self.length = 0, 2 + episodes // 4
        return self._view()

    def _view(self):
        active = np.tile([self.time == 0, self.time < self.length], (4, 1))
        return View(np.zeros((4, 2, 1)), np.ones((4, 2, 3), bool), np.zeros((4, 0)), active)

    def step(self, actions):
        self.time += 1
        return self._view(), np.ones((4, 2)), np.zeros((4, 2), bool)


@pytest.mark.parametrize("name", TEAMS)
def test_a_native_batch_follows_its_curriculum_and_late_rewards_reach_a_finished_agent(name):
    learner = make(name, Growing(), episodes=8, discount=0.5).learn()
    assert learner.steps == 4 * (2 + 3)
    assert play(learner).reward[0, 0].tolist() == [1 + 0.5 + 0.25 + 0.125, 1]


def test_priorities_favour_surprising_episodes_and_weights_undo_it():
    learner = make("mappo", Seats(), priority=1, priority_correction=1, epochs=500, minibatches=1)
    advantage = torch.tensor([1.0, -3.0]).view(1, 2, 1)
    drawn = learner.minibatches(advantage, torch.ones(1, 2, 1, dtype=torch.bool))
    envs, weights = map(torch.cat, zip(*drawn, strict=True))
    assert envs.float().mean().item() == pytest.approx(0.75, abs=0.04)
    assert (envs * weights[:, 0]).mean().item() == pytest.approx(0.5, abs=0.04)


def test_maddpg_replays_surprising_episodes_more_and_weighs_them_less():
    learner = make("maddpg", Seats(), priority=1, priority_correction=1, batch=4000, replay=2)
    learner.remember(learner.play(learner.teams, 0, explore=True)[0])
    learner.errors[:] = 1.0, 3.0
    rows, weights = learner.draw()
    assert rows.mean() == pytest.approx(0.75, abs=0.03)
    assert (rows * weights).mean() == pytest.approx(0.5, abs=0.03)
    learner.advance()
    assert len(set(learner.errors) - {1.0, 3.0}) > 0


def test_maddpgs_targets_can_be_lambda_returns():
    learner = make("maddpg", Endless(spaces.Discrete(2)), discount=0.9, return_lambda=0.5)
    learner.critic.target_weights.zero_()
    learner.critic.target.last.bias.data[:] = 2
    last = 1 + 0.9 * 2
    expected = [1 + 0.9 * (0.5 * 2 + 0.5 * last), last]
    assert learner.targets(play(learner))[:, 0, 0].tolist() == pytest.approx(expected)
