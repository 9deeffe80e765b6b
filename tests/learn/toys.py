"""Tiny environments whose answers are known."""

import itertools

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from offloom.learn.dqn import Dqn, DqnSettings
from offloom.learn.dsac import Dsac, DsacSettings
from offloom.learn.maddpg import Maddpg, MaddpgSettings
from offloom.learn.mappo import Mappo, MappoSettings
from offloom.learn.recipe import Recipe
from offloom.learn.sac import Sac, SacSettings
from offloom.learn.td3 import Ddpg, DdpgSettings, Td3, Td3Settings

_OFF_POLICY = {"envs": 4, "hidden": (32,), "batch": 32, "warm_up": 32, "updates_per_step": 0.25}
_TEAM = {"width": 16}
LEARNERS = {
    "dqn": (Dqn, DqnSettings, _OFF_POLICY | {"head": (), "target_every": 10}),
    "sac": (Sac, SacSettings, _OFF_POLICY),
    "td3": (Td3, Td3Settings, _OFF_POLICY),
    "ddpg": (Ddpg, DdpgSettings, _OFF_POLICY),
    "dsac-t": (Dsac, DsacSettings, _OFF_POLICY),
    "mappo": (Mappo, MappoSettings, _TEAM),
    "rmappo": (Mappo, MappoSettings, _TEAM | {"recurrent": True}),
    "maddpg": (Maddpg, MaddpgSettings, _TEAM),
}
CONTINUOUS = ("sac", "td3", "ddpg", "dsac-t")
TEAMS = ("mappo", "rmappo", "maddpg")


def make(name, env, seed=0, **settings):
    kind, settings_type, small = LEARNERS[name]
    return kind(env, settings_type.parse({"steps": 10**6} | small | settings), seed)


def actions_for(name):
    return spaces.Box(-1, 1, (1,)) if name in CONTINUOUS else spaces.Discrete(2)


class Endless(gymnasium.Env):
    """Pays 1 a step whatever is done, until a time limit that it may also call an ending."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, action_space, limit=2, terminates=False):
        self.action_space, self.limit, self.terminates = action_space, limit, terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.time += 1
        over = self.time == self.limit
        return np.ones(1, np.float32), 1.0, over and self.terminates, over, {}


class Counter(gymnasium.Env):
    """Shows its episode and step, always in the same buffer."""

    observation_space = spaces.Box(0, 1e6, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self):
        self.buffer = np.zeros(2, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.buffer[:] = self.buffer[0] + 1, 0
        self.length = self.np_random.integers(1, 5)
        return self.buffer, {}

    def step(self, action):
        self.buffer[1] += 1
        over = self.buffer[1] == self.length
        return self.buffer, float(over), over and action == 0, over, {}


class Aim(gymnasium.Env):
    """One step, in which the best action is the point shown. The box is lopsided."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Box(np.float32([0, -30]), np.float32([1, -10]))

    @staticmethod
    def best(shown):
        return np.array([0.5, -20]) + 0.6 * shown * np.array([0.5, 10])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        miss = (action - self.best(self.shown)) / [0.5, 10]
        return self.shown, -float(miss @ miss), True, False, {}


class Lottery(Endless):
    """One step with a Gaussian reward."""

    def step(self, action):
        return np.ones(1, np.float32), self.np_random.normal(3, 2), True, False, {}


class OneLegal(gymnasium.Env):
    """Allows one action in a thousand, never action 0, and raises at any other."""

    action_space = spaces.Discrete(1000)
    observation_space = spaces.Dict(
        {"time": spaces.Discrete(4), "action_mask": spaces.MultiBinary(1000)}
    )

    def _observe(self):
        self.legal = self.np_random.integers(1, 1000)
        return {"time": self.time, "action_mask": (np.arange(1000) == self.legal).astype(np.int8)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._observe(), {}

    def step(self, action):
        assert action == self.legal
        self.time += 1
        return self._observe(), 1.0, self.time == 3, False, {}


class Recall(gymnasium.Env):
    """Shows a sign once, and two steps later pays for naming it."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.time = int(self.np_random.integers(2)), 0
        return np.float32([2 * self.sign - 1, 0]), {}

    def step(self, action):
        self.time += 1
        over = self.time == 3
        return np.float32([0, self.time / 3]), float(over and action == self.sign), over, False, {}


class Seats(ParallelEnv):
    """Three agents pick a seat, then two of them pick again. A shared seat pays nobody.

    All get the team's reward. Agent c may not take seat 0, which it would like best.
    """

    possible_agents = ("a", "b", "c")
    LIKING = np.array([[1.0, 0.6, 0.1], [0.7, 0.2, 0.9], [2.0, 0.8, 0.3]])
    MASKS = np.int8([[1, 1, 1], [1, 1, 1], [0, 1, 1]])

    def observation_space(self, agent):
        return spaces.Dict(
            {"observation": spaces.Discrete(3), "action_mask": spaces.MultiBinary(3)}
        )

    def action_space(self, agent):
        return spaces.Discrete(3)

    @classmethod
    def pay(cls, seats):
        return sum(cls.LIKING[who, at] for who, at in enumerate(seats) if seats.count(at) == 1)

    @classmethod
    def best_mean_return(cls):
        first, second = (
            max(map(cls.pay, itertools.product(*map(np.flatnonzero, cls.MASKS[:agents]))))
            for agents in (3, 2)
        )
        return first + second * 2 / 3

    def _observe(self):
        return {
            agent: {"observation": self.time, "action_mask": mask}
            for agent, mask in zip(self.agents, self.MASKS, strict=False)
        }

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self._observe(), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        seats = tuple(actions.values())
        assert all(self.MASKS[who, at] for who, at in enumerate(seats))
        self.time += 1
        seen = self._observe()
        self.agents = ["a", "b"] if self.time == 1 else []
        over = {agent: agent not in self.agents for agent in actions}
        each = dict.fromkeys
        return seen, each(actions, self.pay(seats)), over, each(actions, False), each(actions, {})


class OneAgent(gymnasium.Env):
    """A user's adapter: one action makes all agents take their first, or last, allowed one."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, team):
        self.team = team

    def reset(self, *, seed=None, options=None):
        self.seen, _ = self.team.reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        picks = {a: np.flatnonzero(self.seen[a]["action_mask"])[-action] for a in self.team.agents}
        self.seen, rewards, *_ = self.team.step(picks)
        return np.zeros(1, np.float32), sum(rewards.values()), not self.team.agents, False, {}


def recipe(name, env=None, **changes):
    """A short run of a learner on a task with state, randomness and episodes."""
    kind, settings_type, small = LEARNERS[name]
    task = env or ("Pendulum-v1" if name in CONTINUOUS else "CartPole-v1")
    quick = {"episodes": 12, "envs": 2} if name in TEAMS else {"steps": 200, "replay": 60}
    return Recipe(
        settings_type,
        {"quick": small | quick | {"anneal": True}},
        lambda job: kind(task, job.settings, job.seed, job.device),
        **changes,
    )
