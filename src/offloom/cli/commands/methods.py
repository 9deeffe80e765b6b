"""The command `offloom methods`."""

import offloom
from offloom.cli import terminal
from offloom.cli.options import ProblemName
from offloom.cli.shutdown import skip_last_collection


def methods(problem: ProblemName) -> None:
    """List a problem's methods."""
    skip_last_collection()
    terminal.print_table(("method", "what it does"), list(offloom.methods(problem).items()))
