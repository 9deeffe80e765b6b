"""A training run's folder: its record, checkpoint and logs."""
