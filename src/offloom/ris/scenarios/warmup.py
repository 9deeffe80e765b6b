"""Small plans that between them call every kernel that a method can reach."""

from collections.abc import Iterable, Iterator

from offloom.core.problem import WarmUpPlan
from offloom.ris.scenarios.generator import Scenario, generate


def warm_up_plans(methods: Iterable[str]) -> Iterator[WarmUpPlan]:
    """The plans that a server makes before it answers, given the methods' names."""
    paper_slot = generate(0, Scenario())
    small_slot = generate(0, Scenario.parse({"users": 2, "antennas": 2, "cells": 2}))
    for method in methods:
        slow = method in ("ao-sca", "reference")
        yield small_slot if slow else paper_slot, method, {}
