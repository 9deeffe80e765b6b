"""Fill the kernel cache before the tests: `python -m tests.compile_kernels PROBLEM...`."""

import logging
import sys

from offloom import catalog
from offloom.service.workers.warmup import warm_up

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warm_up({name: catalog.find(name).methods for name in sys.argv[1:]})
