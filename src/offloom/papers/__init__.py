"""The papers' experiments, declared on top of `compare` and `train`."""
