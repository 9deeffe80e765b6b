"""`python -m offloom`."""

from offloom.cli.main import main

main()
