import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

from offloom import InputError
from offloom.learn.common.trainable import Trainable
from offloom.learn.dsac import mean_and_deviation
from offloom.learn.sac import tanh_gaussian
from tests.learn.toys import CONTINUOUS, Aim, Counter, Endless, Lottery, OneLegal, actions_for, make

QUICK_VALUES = {"discount": 0.5, "learning_rate": 0.02, "anneal": True, "steps": 600}


def learned_value(name, env):
    settings = {} if name == "dqn" else {"target_rate": 0.3}
    if name in ("sac", "dsac-t"):
        settings |= {"temperature": 1e-9}
    learner = make(name, env, **QUICK_VALUES, **settings).learn()
    seen = torch.ones(1, 1)
    if name == "dqn":
        return learner.policy(observation=seen).max().item()
    return learner.critic.network(seen, learner.policy(seen))[0, 0, 0].item()


@pytest.mark.parametrize("name", ["dqn", *CONTINUOUS])
def test_a_time_limit_is_not_an_ending(name):
    """Taken for an ending, this limit would give 4/3 in place of 1 / (1 - 0.5)."""
    assert learned_value(name, Endless(actions_for(name))) == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("name", ["dqn", *CONTINUOUS])
def test_a_step_both_terminated_and_truncated_does_not_bootstrap(name):
    learner = make(name, Endless(actions_for(name), limit=1, terminates=True), steps=8).learn()
    targets = learner.targets(learner.sample())
    assert (torch.stack(targets) if name == "dsac-t" else targets).unique().tolist() == [1]


@pytest.mark.parametrize("next_step", [False, True])
def test_no_transition_spans_a_reset_and_the_last_is_kept(next_step):
    envs = SyncVectorEnv([Counter] * 3, copy=False) if next_step else Counter()
    learner = make("dqn", envs, steps=120, warm_up=120).learn()
    kept = learner.replay.filled
    assert (kept["next/observation"] - kept["now/observation"] == [0, 1]).all()
    assert kept["reward"].sum() == learner.episodes > 20


def test_the_replay_keeps_the_newest_transitions():
    learner = make("dqn", Counter(), envs=1, steps=50, warm_up=50, replay=7).learn()
    whole = make("dqn", Counter(), envs=1, steps=50, warm_up=50).learn()
    newest = whole.replay.filled["now/observation"][-7:].tolist()
    assert sorted(learner.replay.filled["now/observation"].tolist()) == newest


def test_dqn_never_takes_or_values_a_forbidden_action():
    learner = make("dqn", OneLegal(), steps=200, epsilon_steps=50)
    for network in (learner.q.network, learner.q.target):
        network.advantage[-1].bias.data[0] = 1e3
    learner.learn()
    assert learner.targets(learner.sample()).abs().max() < 10
    seen = learner.envs.observation
    assert (learner.decide(seen) == seen["action_mask"].argmax(1)).all()


def test_dqn_chooses_with_one_network_and_values_with_the_other():
    learner = make("dqn", Endless(spaces.Discrete(2)), steps=8, discount=0.5).learn()
    for network, advantages in ((learner.q.network, [1, -1]), (learner.q.target, [-4, 4])):
        for parameter in network.parameters():
            parameter.data.zero_()
        network.advantage[-1].bias.data[:] = torch.tensor(advantages)
        network.value[-1].bias.data[:] = 10
    assert learner.targets(learner.sample()).unique().tolist() == [1 + 0.5 * (10 - 4)]


def test_dqn_can_count_its_budget_and_target_copies_in_episodes():
    settings = {"steps": None, "episodes": 60, "target_unit": "episodes", "target_every": 20}
    learner = make("dqn", Endless(spaces.Discrete(2), limit=5), **settings).learn()
    assert (learner.steps, learner.updates, learner.target_copies) == (300, 67, 3)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_learners_find_the_best_action_in_a_lopsided_box(name):
    settings = {"temperature": 0.03} if name in ("sac", "dsac-t") else {"noise": 0.5}
    settings |= {"discount": 0, "learning_rate": 0.02, "anneal": True, "actor_every": 2}
    settings |= {"actor_learning_rate": 0.01, "envs": 8}
    learner = make(name, Aim(), steps=1600, warm_up=200, batch=64, **settings).learn()
    shown = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    miss = (learner.decide(shown) - Aim.best(shown)) / [0.5, 10]
    assert np.abs(miss).mean() < 0.1  # The middle of the box misses by 0.3.


@pytest.mark.parametrize("name", CONTINUOUS)
def test_noise_is_centred_scaled_and_independent(name):
    learner = make(name, Aim())
    last = learner.actor.network[-1]
    last.weight.data.zero_()
    last.bias.data[:2], last.bias.data[2:] = 0, np.log(0.1)
    with torch.no_grad():
        actions = learner.to_env(learner.explore({"observation": torch.zeros(4000, 2)}))
    noise = (actions - [0.5, -20]) / [0.5, 10]
    assert noise.mean(0) == pytest.approx([0, 0], abs=0.01)
    assert noise.std(0) == pytest.approx([0.1, 0.1], rel=0.05)
    assert abs(np.corrcoef(noise.T)[0, 1]) < 0.06


def test_td3_smooths_each_target_action_with_its_own_clipped_noise():
    learner = make("td3", Aim(), steps=8, batch=4000).learn()
    learner.actor.target_weights.zero_()
    tried = []
    learner.critic.target.register_forward_pre_hook(lambda _, inputs: tried.append(inputs[1]))
    learner.targets(learner.sample())
    assert tried[0].abs().max() == 0.5
    assert tried[0].std(0).tolist() == pytest.approx([0.2, 0.2], rel=0.05)
    assert abs(torch.corrcoef(tried[0].T)[0, 1]) < 0.06


def test_the_squashed_density_equals_that_of_torch_distributions():
    output, noise = torch.tensor(np.random.default_rng(0).normal(0, 0.5, (50, 9))).split(6, 1)
    action, log_density = tanh_gaussian(output, noise)
    normal = torch.distributions.Normal(output[:, :3], output[:, 3:].exp())
    squashed = torch.distributions.TransformedDistribution(
        normal, torch.distributions.TanhTransform()
    )
    assert torch.allclose(log_density, squashed.log_prob(action).sum(1))


def test_dsac_gradients_are_the_papers():
    """The mean learns from the expected target, and the deviation from the clipped drawn one."""
    rng = np.random.default_rng(0)
    q, sigma = rng.normal(size=(2, 64)), rng.uniform(0.2, 2, (2, 64))
    expected, drawn = rng.normal(0, 4, (2, 64))
    learner = make("dsac-t", Aim(), target_rate=0.25)
    learner.updates = 5
    learner.running_deviation[:], learner.running_variance[:] = 0.5, 3.0
    inputs = [learner.tensor(part).requires_grad_() for part in (q, sigma)]
    loss = learner.critic_loss(*inputs, learner.tensor(expected), learner.tensor(drawn))
    by_q, by_sigma = torch.autograd.grad(loss, inputs)

    bound = 3 * (0.75 * 0.5 + 0.25 * sigma.mean(1, keepdims=True))
    omega = 0.75 * 3.0 + 0.25 * (sigma**2).mean(1, keepdims=True)
    clipped = np.clip(drawn, q - bound, q + bound)
    assert (clipped != drawn).any()
    scale = -(omega + 0.1) / 64
    assert np.allclose(by_q, scale * (expected - q) / (sigma**2 + 0.1), atol=1e-5)
    pull = ((clipped - q) ** 2 - sigma**2) / (sigma**3 + 0.1)
    assert np.allclose(by_sigma, scale * pull, atol=1e-5)


def test_dsac_draws_its_target_from_the_critic_with_the_smaller_mean():
    settings = {"steps": 8, "batch": 4000, "discount": 0.5, "temperature": 1e-9}
    learner = make("dsac-t", Endless(actions_for("dsac-t")), **settings).learn()
    learner.critic.target_weights.zero_()
    learner.critic.target.layers[-1].bias[:, 0] = torch.tensor([[8.0, 1.0], [4.0, 30.0]])
    expected, drawn = learner.targets(learner.sample())
    assert expected.unique().tolist() == [3]
    assert drawn.std().item() == pytest.approx(15, rel=0.05)
    assert (drawn - 3).abs().max() == 45


def test_dsac_learns_the_mean_and_deviation_of_a_gaussian_reward():
    settings = {"envs": 16, "updates_per_step": 0.1, "batch": 128, "target_rate": 0.1}
    settings |= {"steps": 3000, "learning_rate": 0.02, "anneal": True, "discount": 0}
    learner = make("dsac-t", Lottery(actions_for("dsac-t")), **settings).learn()
    mean, deviation = mean_and_deviation(
        learner.critic.network(torch.ones(1, 1), torch.zeros(1, 1))
    )
    assert mean.flatten().tolist() == pytest.approx([3, 3], abs=0.25)
    assert deviation.flatten().tolist() == pytest.approx([2, 2], abs=0.25)


def test_a_trainable_takes_the_steps_of_adam_with_clipping():
    ours, theirs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    trainable, adam = Trainable(ours, 0.1, max_norm=2.0), torch.optim.Adam(theirs.parameters(), 0.1)
    for scale in (0.1, 9.0, 1.0):
        trainable.minimise(ours(torch.full((1, 3), scale)).square().sum())
        adam.zero_grad()
        theirs(torch.full((1, 3), scale)).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 2.0)
        adam.step()
    assert torch.allclose(ours.weight, theirs.weight, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "env", "words"),
    [
        ("dqn", "Pendulum-v1", "use Discrete actions"),
        ("mappo", "Pendulum-v1", "use Discrete actions"),
        ("sac", "CartPole-v1", "use Box actions"),
        ("dqn", "Blackjack-v1", "FlattenObservation"),
        ("td3", Endless(gymnasium.spaces.Box(-np.inf, 1, (1,))), "finite bounds"),
    ],
)
def test_an_environment_that_does_not_fit_is_refused(name, env, words):
    with pytest.raises(InputError, match=words):
        make(name, env)
