"""The code that trained a run, and whether today's code may go on with it."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from offloom.core.errors import InputError
from offloom.core.io.files import read_json, write_json
from offloom.core.schema import FORMAT_VERSION
from offloom.learn.storage.folder import RECORD

_MOST_NAMED = 3


class Provenance:
    """Compares `code`, a recipe's `source_digests`, with what the record in `folder` holds."""

    def __init__(self, folder: Path, code: Mapping[str, str]) -> None:
        self._folder, self._code = folder, dict(code)
        self._record = read_json(folder / RECORD)

    def record_start(self) -> None:
        """Note that this code trains the run from its start."""
        self._write(code=self._code, later_code=[])

    def check_resumable(self, finished: bool, resume: bool) -> None:
        """Refuse a run that other code may have trained. With `resume`, only warn."""
        first, later = self._record.get("code"), self._record.get("later_code", [])
        known = [*later] if first is None else [first, *later]
        changed = sorted({name for code in known for name, _ in code.items() ^ self._code.items()})
        allowed = resume
        if not self._code:
            doubt = "this recipe is your own, so offloom cannot tell whether its code has changed"
        elif changed:
            names = ", ".join(changed[:_MOST_NAMED]) + " and more" * (len(changed) > _MOST_NAMED)
            doubt = f"the code has changed since this run was trained ({names})"
        elif first is None:
            doubt = "an earlier release began this run, and did not record its code"
            allowed = resume or not finished or bool(later)
        else:
            return
        if not allowed:
            going_on = "keep its policy" if finished else "go on from its checkpoint"
            raise InputError(
                f"{self._folder}: {doubt}; name another folder to train with today's code, or "
                f"add --resume (resume=True) to {going_on}"
            )
        logging.getLogger(__name__).warning(
            "%s: %s. To train with today's code alone, name another folder.", self._folder, doubt
        )

    def record_resumed(self) -> None:
        """Note that this code has a part in the run."""
        later = self._record.get("later_code", [])
        if self._code not in (self._record.get("code"), *later):
            self._write(later_code=[*later, self._code])

    def _write(self, **fields: Any) -> None:
        self._record |= {"version": FORMAT_VERSION, **fields}
        write_json(self._folder / RECORD, self._record)
