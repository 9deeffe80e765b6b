"""What Gymnasium and PettingZoo allow, and a learner must take or refuse."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from pettingzoo import AECEnv, ParallelEnv

from offloom import InputError
from offloom.learn.common.envs import Envs
from tests.learn.toys import make


@pytest.mark.parametrize(
    ("env", "words"), [(AECEnv(), "its parallel form"), (ParallelEnv(), "no possible_agents")]
)
def test_teams_that_cannot_be_batched_are_refused(env, words):
    with pytest.raises(InputError, match=words):
        make("mappo", env)


def test_a_box_of_whole_numbers_is_refused():
    env = gymnasium.make("Pendulum-v1")
    env.action_space = spaces.Box(-2, 2, (1,), np.int64)
    with pytest.raises(InputError, match="actions: the Box holds int64"):
        make("sac", env)


def test_copying_an_environment_leaves_the_autoreset_of_others_alone():
    """Older Gymnasiums keep the mode in metadata that all environments of a class share."""
    theirs = gymnasium.make_vec("CartPole-v1", 2, "sync")
    assert Envs("CartPole-v1", 2).mode == AutoresetMode.SAME_STEP
    assert Envs(theirs, 2).mode == AutoresetMode.NEXT_STEP
