"""How to train a method (`Recipe`), and one request to do so (`Job`).

Each problem lists its recipes as `RECIPES` in `training/recipes.py`.
"""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from offloom.core.errors import require_known
from offloom.core.sources import source_digests
from offloom.learn.common.learner import Learner, Settings
from offloom.learn.export import Export

SettingsT = TypeVar("SettingsT", bound=Settings)


@dataclass(frozen=True)
class Job(Generic[SettingsT]):
    """One request to train a method.

    Parameters
    ----------
    problem, method
        The names that the run and its policy are recorded under.
    settings
        What `Recipe.configure` gave.
    seed
        Fixes the whole run. 0 by default.
    device
        A PyTorch device, `"cpu"` by default.
    instances
        The user's own instances. None by default, which means generated ones.

    Examples
    --------
    >>> Job("pole", "dqn", Settings(steps=300)).seed
    0
    """

    problem: str
    method: str
    settings: SettingsT
    seed: int = 0
    device: str = "cpu"
    instances: tuple[Any, ...] = ()
    """The user's own instances, validated and of this problem. Without any, use the generator."""


@dataclass(frozen=True)
class Recipe:
    """How to build, score and export the learner of one method. The fields are below.

    Examples
    --------
    >>> from offloom.learn.dqn import Dqn, DqnSettings
    >>> presets = {"quick": {"steps": 300}}
    >>> recipe = Recipe(DqnSettings, presets, lambda job: Dqn("CartPole-v1", job.settings))
    >>> recipe.configure("quick", {"batch": 32}).batch
    32
    """

    settings: type[Settings]
    """The learner's settings, extended with the options of the environment and the networks."""
    presets: Mapping[str, Mapping[str, Any]]
    """`quick` and `paper`: the settings that differ from the defaults."""
    build: Callable[[Job], Learner]
    """The learner in its environment. It raises `InputError` for instances that do not suit."""
    export: Callable[[Any, Job], Export] = lambda learner, job: learner.export()
    evaluate: Callable[[Any, Job], Mapping[str, float]] | None = None
    """Scores for the log, taken before a run and 20 times in it. It must not change the learner."""
    former_presets: Mapping[str, str] = field(default_factory=dict)
    """For a preset that has changed, the one that holds what it meant to runs stored before."""

    def configure(self, preset: str, *overrides: Mapping[str, Any]) -> Settings:
        """The settings of a preset, with each of `overrides` on top.

        Parameters
        ----------
        preset
            A key of `presets`.
        *overrides
            Settings by name. A name may be a path, such as `scenario.users`.

        Returns
        -------
        Settings
            An instance of the recipe's `settings` class.

        Raises
        ------
        InputError
            The preset or a setting is unknown, or a value is not allowed.
        """
        require_known(preset, self.presets, "preset")
        merged: dict[str, Any] = {}
        for layer in (self.presets[preset], *overrides):
            _merge(merged, layer)
        return self.settings.parse(merged)

    def source_digests(self) -> dict[str, str]:
        """Of the model, environment, networks and learner. Empty for a user's own recipe."""
        parts = filter(None, (self.settings, self.build, self.export, self.evaluate))
        modules = {module for part in parts for module in _modules_of(part)}
        return source_digests(*modules) if all(x.startswith("offloom.") for x in modules) else {}


def _modules_of(part: Any) -> Iterator[str]:
    if isinstance(part, functools.partial):
        for inner in (part.func, *part.args, *part.keywords.values()):
            yield from _modules_of(inner)
    else:
        yield getattr(part, "__module__", None) or ""


def _merge(into: dict[str, Any], layer: Mapping[str, Any]) -> None:
    for path, value in layer.items():
        key, _, rest = str(path).partition(".")
        if rest or isinstance(value, Mapping):
            if not isinstance(into.get(key), dict):
                into[key] = {}
            _merge(into[key], {rest: value} if rest else value)
        else:
            into[key] = value
