"""The loop of DQN, SAC, TD3, DDPG and DSAC-T: step, remember, and update from replay."""

from abc import abstractmethod
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from offloom.core.schema import Count, Index, Positive
from offloom.learn.common.envs import EnvLike, Envs, Fields, Step, fields
from offloom.learn.common.learner import BatchSize, Learner, Losses, Report, Settings, State
from offloom.learn.common.replay import Replay
from offloom.learn.export import Export

Observation = dict[str, Tensor]


class OffPolicySettings(Settings):
    """The settings of the learners that train from a replay of transitions."""

    batch: BatchSize = 256
    replay: Count = 100_000
    """Transitions kept."""
    warm_up: Index = 1_000
    """Steps of random play before the first update."""
    updates_per_step: Annotated[Positive, Field(le=1_000)] = 1.0
    """Updates for each transition gathered; it may be a fraction."""


SettingsT = TypeVar("SettingsT", bound=OffPolicySettings)


class Transitions(NamedTuple):
    """A minibatch drawn from the replay."""

    observation: Observation
    action: Tensor
    reward: Tensor
    discount: Tensor
    """Zero where the episode terminated. A time limit alone leaves it as it is."""
    next_observation: Observation
    """Empty at a discount of 0, where nothing follows that matters."""


class OffPolicy(Learner[SettingsT]):
    """A learner that steps its environments, stores the transitions and updates from replay."""

    policy: nn.Module
    """From observations by key to the deterministic policy's output."""
    output: str

    def __init__(self, env: EnvLike, settings: SettingsT, seed: int, device: str) -> None:
        super().__init__(settings, seed, device)
        self.envs = self.parts["envs"] = Envs(env, settings.envs)
        self.check_spaces()
        self.envs.reset(self.new_seed())
        self.returns = np.zeros(self.envs.count)
        now, no = self.envs.observation, np.zeros(self.envs.count, bool)
        example = self._transitions(now, self.random_actions(), Step(now, self.returns, no, no, no))
        self.replay = self.parts["replay"] = Replay(settings.replay, example)

    @abstractmethod
    def check_spaces(self) -> None: ...

    @abstractmethod
    def random_actions(self) -> np.ndarray: ...

    @abstractmethod
    def explore(self, observation: Observation) -> np.ndarray:
        """The actions to try, in the form that the replay keeps."""

    @abstractmethod
    def to_env(self, actions: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def update(self, batch: Transitions) -> Losses: ...

    def state_dict(self) -> State:
        return super().state_dict() | {"returns": self.returns}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.returns[:] = state["returns"]

    def play_and_update(self) -> Report:
        settings, observation = self.settings, self.envs.observation
        if self.steps < settings.warm_up:
            actions = self.random_actions()
        else:
            with torch.no_grad():
                actions = self.explore(self.tensors(observation))
        step = self.envs.step(self.to_env(actions))
        self.replay.add(self._transitions(observation, actions, step), step.real)
        self.steps = self.replay.added
        self.returns += step.reward
        returns = self.returns[step.ended].tolist()
        self.returns[step.ended] = 0
        self.episodes += len(returns)

        losses: dict[str, Tensor] = {}
        while self.updates < int((self.steps - settings.warm_up) * settings.updates_per_step):
            self.updates += 1
            losses |= self.update(self.sample())
        return self.report(returns, losses)

    def tensors(self, observation: Fields) -> Observation:
        return {key: self.tensor(part) for key, part in observation.items()}

    def decide(self, observations: Any) -> np.ndarray:
        """The actions without noise for a batch of observations."""
        with torch.no_grad():
            return self.policy(**self.tensors(fields(observations))).cpu().numpy()

    def export(self) -> Export:
        return Export.batched(self.policy, self.envs.observation, [self.output], "batch")

    def sample(self) -> Transitions:
        drawn = self.replay.sample(self.settings.batch, self.rng, self.device)
        now = {key: drawn[f"now/{key}"] for key in self.envs.spaces}
        after = {key: drawn[f"next/{key}"] for key in now if self.settings.discount}
        return Transitions(now, drawn["action"], drawn["reward"], drawn["discount"], after)

    def _transitions(self, observation: Fields, actions: np.ndarray, step: Step) -> Fields:
        settings = self.settings
        after = step.next_observation if settings.discount else {}
        return {
            **{f"now/{key}": part for key, part in observation.items()},
            "action": actions,
            "reward": (settings.reward_scale * step.reward).astype(np.float32),
            "discount": (settings.discount * ~step.terminated).astype(np.float32),
            **{f"next/{key}": part for key, part in after.items()},
        }
