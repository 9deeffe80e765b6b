"""Making an instance from other tools' files: workflows in `graphs/`, positions in `tracks/`."""
