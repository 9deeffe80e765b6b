"""What every learner shares: its budget, its randomness and the round that it repeats."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor

from offloom.core.errors import InputError, OffloomError, short_repr
from offloom.core.schema import Count, Flag, Positive, Probability, Schema, whole
from offloom.learn.common.networks import Builder
from offloom.learn.common.precision import Precision, in_bfloat16, resolve
from offloom.learn.common.trainable import Trainable
from offloom.learn.export import Export

Width = Annotated[int, *whole(1, 8192)]
Widths = Annotated[tuple[Width, ...], Field(max_length=16)]
BatchSize = Annotated[int, *whole(1, 65_536)]
Report = dict[str, Sequence[float]]
Losses = Mapping[str, Tensor]
State = dict[str, Any]

RETURN = "charts/return"


class DivergedError(OffloomError):
    """A loss, a return or a weight is no longer finite."""


class Settings(Schema):
    """What every learner accepts. Training ends at `steps` or `episodes`, whichever comes first."""

    steps: Count | None = None
    """Environment steps, summed over the environments."""
    episodes: Count | None = None
    envs: BatchSize = 1
    """Environments played side by side, unless they come already batched."""
    discount: Probability = 0.99
    learning_rate: Positive = 1e-3
    anneal: Flag = False
    """Lower the learning rates linearly to zero over the run."""
    max_gradient_norm: Positive | None = None
    reward_scale: Positive = 1.0
    """Multiplies the rewards that are learned from. The log shows them unscaled."""
    threads: Annotated[int, *whole(1, 256)] = 1
    """PyTorch's threads, which a learner sets for the whole process."""
    precision: Literal["float32", "bfloat16", "auto"] = "float32"
    """Of the networks in training. `auto` is bfloat16 where the device has it natively."""

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if self.steps is None and self.episodes is None:
            raise ValueError("steps: is missing; set steps or episodes, so that training ends")
        return self


SettingsT = TypeVar("SettingsT", bound=Settings)


def find_device(name: str) -> torch.device:
    """The PyTorch device of this name. Raises `InputError` if it cannot be used."""
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    # Each backend has its own way of saying that it is absent.
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(
            f"device: {short_repr(name)} is not available to PyTorch; use cpu, "
            "or a GPU such as cuda:0"
        ) from None
    return device


class Learner(ABC, Generic[SettingsT]):
    """The base of all learners. `advance` plays and updates once, and `learn` to the end."""

    def __init__(self, settings: SettingsT, seed: int, device: str) -> None:
        torch.set_num_threads(settings.threads)
        # Having freed one large block, glibc stops handing memory back after every update.
        np.empty(30 * 2**20, np.uint8)
        self.settings = settings
        self.device = find_device(device)
        self.precision: Precision = resolve(settings.precision, self.device)
        # The one source of randomness, so that a checkpoint is the same for every device.
        self.rng = np.random.default_rng(seed)
        self.steps = self.episodes = self.updates = 0
        self._trainables: list[Trainable] = []
        self.parts: dict[str, Any] = {}
        """The objects that have a `state_dict` of their own, by their keys in a checkpoint."""

    @abstractmethod
    def play_and_update(self) -> Report:
        """One round of the learner's loop."""

    @abstractmethod
    def export(self) -> Export:
        """The deterministic policy, described for ONNX."""

    def state_dict(self) -> State:
        """All that training changes, not copied. The keys are the checkpoint's format."""
        parts = {key: part.state_dict() for key, part in self.parts.items()}
        return {**self.counts, "rng": self.rng, **parts}

    def load_state_dict(self, state: State) -> None:
        """Take on the state of a learner that was built with the same arguments."""
        self.steps, self.episodes, self.updates = (state[key] for key in self.counts)
        self.rng.bit_generator.state = state["rng"].bit_generator.state
        for key, part in self.parts.items():
            part.load_state_dict(state[key])

    @property
    def counts(self) -> dict[str, int]:
        """The steps, episodes and updates so far."""
        return {"steps": self.steps, "episodes": self.episodes, "updates": self.updates}

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        steps, episodes = self.settings.steps or math.inf, self.settings.episodes or math.inf
        return min(1.0, max(self.steps / steps, self.episodes / episodes))

    def advance(self) -> Report:
        """Play and update once. Raises `DivergedError` if anything has stopped being finite."""
        if self.settings.anneal:
            for trainable in self._trainables:
                trainable.rate_share = 1 - self.progress
        # Adam's moments for idle units decay into denormal numbers, which are very slow.
        torch.set_flush_denormal(True)
        try:
            with self._at_precision():
                report = self.play_and_update()
        finally:
            torch.set_flush_denormal(False)
        weights = [trainable.weights.sum().item() for trainable in self._trainables]
        for name, values in {**report, "a weight": weights}.items():
            if not math.isfinite(sum(values)):
                raise DivergedError(
                    f"{name} is not finite at step {self.steps:,}; lower learning_rate or "
                    "reward_scale, and check the environment's rewards and observations"
                )
        return report

    def _at_precision(self) -> contextlib.AbstractContextManager[None]:
        if self.precision == "float32":
            return contextlib.nullcontext()
        networks = (x for each in self._trainables for x in (each.network, each.target))
        return in_bfloat16(networks, self.device)

    def learn(self) -> Self:
        """Spend the whole budget, without logs or checkpoints."""
        while self.progress < 1:
            self.advance()
        return self

    def new_seed(self) -> int:
        return int(self.rng.integers(2**62))

    def trainable(self, key: str, build: Builder, rate: float | None = None) -> Trainable:
        """Build a network, which checkpoints hold under `key`.

        Its weights come from this learner's seed, and PyTorch's own generator stays as it was.
        """
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.new_seed())
            network = build().to(self.device)
        rate = rate or self.settings.learning_rate
        trainable = self.parts[key] = Trainable(network, rate, self.settings.max_gradient_norm)
        self._trainables.append(trainable)
        return trainable

    def tensor(self, array: np.ndarray) -> Tensor:
        """A copy of `array` on the learner's device, with floats in single precision."""
        # A copy has PyTorch's alignment, on which the last bits of a product can depend.
        dtype = torch.float32 if array.dtype.kind == "f" else None
        return torch.asarray(np.asarray(array, order="C"), dtype=dtype, copy=True).to(self.device)

    def normal(self, like: Tensor) -> Tensor:
        """Standard normal noise of this shape, from the learner's generator."""
        return self.tensor(self.rng.standard_normal(like.shape, np.float32))

    def report(self, returns: Sequence[float], losses: Losses) -> Report:
        """A round's returns and losses, under the names that the log gives them."""
        return {RETURN: returns} | {f"losses/{key}": [loss.item()] for key, loss in losses.items()}
