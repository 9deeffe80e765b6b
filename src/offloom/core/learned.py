"""A problem's learned methods: the policies that ship with it, and users' training runs."""

from __future__ import annotations

import functools
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from offloom.core.errors import InputError, prefix_errors, require_known
from offloom.core.io.files import read_json
from offloom.core.plan import Plan
from offloom.core.problem import Method, Options
from offloom.core.ranges import Ranges, outside, spelled

if TYPE_CHECKING:
    from offloom.core.policy import Policy


class Learned(NamedTuple):
    """One learned method: its line in `offloom methods`, and how its policy makes a plan."""

    summary: str
    decide: Callable[[Policy, Any, Options], Plan]
    """`decide(policy, instance, options)`."""


class Scope(NamedTuple):
    """How a problem tells whether an instance is like those that a policy was trained on."""

    measure: Callable[[Any], Ranges]
    """`measure(instance)`: its own quantities. It follows every decision, so it must be quick."""
    trained_on: Callable[[Mapping[str, Any], Sequence[Any]], Ranges]
    """`trained_on(settings, instances)`: all that a run can meet, from its settings as JSON."""
    settings_for: Callable[[str, Any], Mapping[str, object]]
    """`settings_for(method, instance)`: what training on this instance needs beyond `quick`."""


def shipped_folder(problem: str, method: str) -> Path:
    """The folder of a policy that comes with one of offloom's own problems."""
    return Path(__file__).parents[1] / problem / "trained" / method


@dataclass(frozen=True)
class Policies:
    """Gives a `Problem` its learned `methods` and its `load_policy`. ONNX loads on first use."""

    problem: str
    learned: Mapping[str, Learned]
    scope: Scope
    options: type[Options] = Options
    trained: Path | None = None
    """For a problem in another package: where its policies lie, in a folder for each method."""

    @property
    def methods(self) -> dict[str, Method]:
        return {
            name: self._method(name, functools.partial(_shipped, self.problem, name, self.trained))
            for name in self.learned
        }

    def load(self, folder: Path) -> Method:
        from offloom.core.policy import load_policy

        policy = load_policy(folder, self.problem)
        with prefix_errors(folder):
            require_known(policy.method, self.learned, "method")
        if policy.trained_on is None:
            policy.trained_on = self._recorded(folder)
        return self._method(policy.method, lambda: policy)

    def _recorded(self, folder: Path) -> Ranges:
        """The ranges of a run whose manifest has none. They are empty if nothing tells them."""
        try:
            record = read_json(folder / "run.json")
            # Of a user's instances, the record keeps only checksums.
            if record.get("instances") == [] and isinstance(record.get("settings"), dict):
                return self.scope.trained_on(record["settings"], ())
        except InputError:
            pass
        return {}

    def _method(self, name: str, policy: Callable[[], Policy]) -> Method:
        summary = self.learned[name].summary
        return Method(summary, lambda *given: self._solve(policy(), *given), self.options, True)

    def _solve(self, policy: Policy, instance: Any, options: Options) -> Plan:
        plan = self.learned[policy.method].decide(policy, instance, options)
        if not policy.trained_on:
            doubt = f"The {policy.method} policy does not record what it was trained on."
        elif names := outside(self.scope.measure(instance), policy.trained_on):
            # The instance's own values stay out, so that many plans share one sentence.
            known = ", ".join(f"{name} ({spelled(policy.trained_on[name])})" for name in names)
            doubt = (
                f"The instance is outside what the {policy.method} policy was trained on: {known}."
            )
        else:
            return plan
        command = self._command(policy.method, instance)
        plan.notices.insert(
            0, f"{doubt} Use the planner, or train a policy on the instance's FILE with: {command}"
        )
        return plan

    def _command(self, method: str, instance: Any) -> str:
        words = ["offloom", "train", method, "--problem", self.problem, "--instance", "FILE"]
        for key, value in self.scope.settings_for(method, instance).items():
            words += "--set", f"{key}={value}"
        return shlex.join([*words, "--out", f"runs/my-{method}"])


@functools.cache
def _shipped(problem: str, method: str, trained: Path | None) -> Policy:
    from offloom.core.policy import read_policy

    return read_policy(trained / method if trained else shipped_folder(problem, method), problem)
