"""The instance that `offloom example ris` writes."""

from offloom.ris.scenarios.generator import Scenario, generate
from offloom.ris.schema import RisInstance


def example() -> RisInstance:
    """A generated slot of the default size."""
    return generate(7, Scenario())
