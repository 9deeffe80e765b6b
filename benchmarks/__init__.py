"""Every timing and quality figure. Run one with `python -m benchmarks.NAME`."""

import os

# Figures are for one core, and the libraries read these as they load.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
