"""Finished cases, kept on disk as they end."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from offloom.core.errors import InputError
from offloom.core.schema import FORMAT_VERSION


class ResultCache:
    """One method's finished cases: a file of JSON lines that only grows."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> dict[str, Any]:
        """Each case's result, by the case's key."""
        results: dict[str, Any] = {}
        with suppress(OSError), self.path.open("rb") as lines:
            for line in lines:
                # A kill or a full disk can tear a line. Its cases simply run again.
                with suppress(ValueError, KeyError, TypeError, RecursionError):
                    entry = json.loads(line)
                    if entry["version"] == FORMAT_VERSION:
                        results |= entry["outcomes"]
        return results

    def clear(self) -> None:
        """Forget every case."""
        with suppress(OSError):  # If the folder is at fault, `add` says so.
            self.path.unlink()

    def add(self, results: Mapping[str, Any]) -> None:
        """Append results, by their cases' keys. Raises `InputError` if the folder is at fault."""
        line = json.dumps({"version": FORMAT_VERSION, "outcomes": results})
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab", buffering=0) as file:
                file.write(f"\n{line}".encode())  # The break comes first, to end a torn line.
        except OSError as error:
            raise InputError(
                f"{self.path.parent}: cannot be written ({error.strerror}); make room or choose "
                "another place, and repeat the command"
            ) from None
