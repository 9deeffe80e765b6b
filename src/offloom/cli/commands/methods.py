import offloom
from offloom.cli import terminal
from offloom.cli.exiting import skip_last_collection
from offloom.cli.options import ProblemName


def methods(problem: ProblemName) -> None:
    """List a problem's methods."""
    skip_last_collection()
    terminal.print_table(("method", "what it does"), list(offloom.methods(problem).items()))
