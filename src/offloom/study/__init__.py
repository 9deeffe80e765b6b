"""Comparing methods on identical cases, and training them by name. No problem is named here."""
