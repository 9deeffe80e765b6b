"""What a run measured, beside what its plan predicted."""
