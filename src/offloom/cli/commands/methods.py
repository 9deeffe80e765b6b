"""The command `offloom methods`."""

import offloom
from offloom.cli import terminal
from offloom.cli.options import ProblemName


def methods(problem: ProblemName) -> None:
    """List a problem's methods."""
    terminal.print_table(("method", "what it does"), list(offloom.methods(problem).items()))
